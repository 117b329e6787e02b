"""Replaces personal data with masks such as `<email:3fa1>`, and secrets with `<key:hidden>`."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any

import msgspec

from coverage_core.ingest.masking import field_names, masks
from coverage_core.ingest.masking.field_names import Holder, fields_named
from coverage_core.ingest.masking.masks import HIDDEN_SECRET, MASK, SECRET_WITH_DIGEST, kind_of_mask
from coverage_core.ingest.masking.patterns import plain_iban
from coverage_core.ingest.masking.scanning import scanned
from coverage_core.ingest.regexes import timed_regex
from coverage_core.ingest.testnames import canonical

__all__ = ["HIDDEN_SECRET", "MASK", "SECRET_WITH_DIGEST", "Masker", "kind_of_mask", "stands_for"]

# Anchors, look-arounds and repeats that never give back: these depend on what is around a value.
_DEPENDS_ON_SURROUNDINGS = re.compile(r"(?<!(?<!\\)\[)\^|\$|\\[AZzB]|\(\?(?:<?[=!]|>)|[*+?}]\+")
_LABEL_KEYS = ("name", "key", "Name", "Key")
_NAMES_NEXT_ITEM = re.compile(r"--?[\w-]+|(?i:x-[\w-]+|authorization|cookie|api-key)")
_LONGEST_CACHED = 200
_SHORTEST_UNGUESSABLE = 16


class Masker:
    """Masks text, JSON and ids. Masking twice changes nothing more.

    A digest would give a short secret away, so all secrets share one mask. The exception is a
    secret that the map or a task spells out: it keeps a digest, so that its rule can match it.
    """

    def __init__(self, extra: Mapping[str, str] | None = None, stated: str = "") -> None:
        """`extra` is the map's own `mask:`, from a kind to a regular expression.

        `stated` is any text that holds the map's masked literals, such as the map as JSON.
        """
        self.extra = {kind: timed_regex(regex) for kind, regex in (extra or {}).items()}
        self._stated = set(SECRET_WITH_DIGEST.findall(stated))
        self._needs_bare_values = any(map(_DEPENDS_ON_SURROUNDINGS.search, (extra or {}).values()))
        self._short_string = lru_cache(maxsize=20_000)(self._string)
        self._short_scalar = lru_cache(maxsize=20_000, typed=True)(self._scalar)

    @property
    def settings(self) -> tuple[dict[str, str], str]:
        """The arguments that make an equal masker."""
        return self._own_patterns, " ".join(sorted(self._stated))

    def __reduce__(self) -> tuple[type["Masker"], tuple[dict[str, str], str]]:
        return Masker, self.settings  # its caches cannot be sent to another process

    @cached_property
    def literals(self) -> "Masker":
        """The masker for what a rule spells out. From then on, this one knows those secrets."""
        return _DigestMasker(self._own_patterns, self._learn)

    @cached_property
    def digests(self) -> "Masker":
        """A masker that tells all secrets apart, for comparing values that are not stored."""
        return _DigestMasker(self._own_patterns, lambda mask: None)

    def text(self, text: str) -> str:
        """Mask free text. JSON is masked value by value, so that it stays valid."""
        return self._short_string(text) if len(text) < _LONGEST_CACHED else self._string(text)

    def value(self, value: Any, path: str = "") -> Any:
        """Mask decoded JSON, given the name or the dotted path of the field that holds it."""
        key, holder = "", fields_named("")
        for step in path.split("."):
            if not step.isdecimal():
                key, holder = step, fields_named(step, holder)
        return self._value(value, key, holder)

    def trace_id(self, trace_id: str) -> str:
        """Mask an id. Its numbers are kept, and a longer digest keeps two ids apart."""
        masked = self.digests._plain(trace_id, numbers=False)
        return trace_id if masked == trace_id else f"{masked}-{masks.digest(trace_id)[4:12]}"

    def test_id(self, test_id: str) -> str:
        """Mask a test's id. Two tests stay apart, and pytest's and JUnit's spellings agree.

        A digest would give a short secret away, so tests that differ only in one become one test.
        """
        masked = self._of_test_ids.text(test_id)
        if masked == test_id or HIDDEN_SECRET.search(masked):
            return masked
        closing = "]" if masked.endswith("]") else ""
        return f"{masked.removesuffix(closing)}-{masks.digest(canonical(test_id))[:12]}{closing}"

    def extra_may_change(self, text: str) -> bool:
        """Return false only if no pattern of the map matches the text or a JSON value in it."""
        return self._needs_bare_values or any(regex.found_in(text) for regex in self.extra.values())

    @cached_property
    def _of_test_ids(self) -> "Masker":
        return _TestIdMasker(self._own_patterns)

    @property
    def _own_patterns(self) -> dict[str, str]:
        return {kind: regex.pattern for kind, regex in self.extra.items()}

    def _learn(self, mask: str) -> None:
        if mask not in self._stated:
            self._stated.add(mask)
            self._short_string.cache_clear()
            self._short_scalar.cache_clear()

    def _keeps_digest(self, mask: str) -> bool:
        return mask in self._stated

    def _mask(self, kind: str, value: str) -> str:
        mask = masks.mask_with_digest(kind, value)
        is_hidden = kind in masks.SECRET_KINDS and not self._keeps_digest(mask)
        return f"<{kind}:hidden>" if is_hidden else mask

    def _built_in_mask(self, kind: str, value: str) -> str:
        return self._mask(kind, plain_iban(value) if kind == "iban" else value)

    def _value(self, value: Any, key: str, holder: Holder) -> Any:
        if isinstance(value, str) and len(value) >= _LONGEST_CACHED:
            return self._scalar(value, key, holder)
        if isinstance(value, dict):
            return {
                self.text(str(name)): self._value(inner, str(name), _holder(name, value, holder))
                for name, inner in value.items()
            }
        if isinstance(value, list | tuple):
            return [
                self._value(item, key, holder + _named_by(before))
                for before, item in zip([None, *value], value, strict=False)
            ]
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return value
        return self._short_scalar(value, key, holder)

    def _scalar(self, value: str | float, key: str, holder: Holder) -> str | float:
        """Mask one value: as a whole if its field is sensitive, and else as any text."""
        text = _spelled(value)
        if not text or masks.ONLY_A_MASK.fullmatch(text):
            return value
        masked = self.text(text)
        # The masked text is judged too, or masking it again could hide more.
        fitting = (f for f in holder if f.holds_text and (f.accepts(text) or f.accepts(masked)))
        kind = next((field.kind for field in fitting), None)
        if kind is None:
            is_spared = text.isdecimal() and _is_plain_number(key, masked)
            return value if masked == text or (is_spared and self._extra(text) == text) else masked
        if only := masks.ONLY_A_MASK.fullmatch(masked):
            if kind != "key" or kind_of_mask(only[1]) in masks.SECRET_KINDS:
                return masked
        elif masked != text and kind in ("phone", "card", "id"):
            return masked
        return self._built_in_mask(kind, text)

    def _string(self, text: str) -> str:
        if text.lstrip()[:1] in ("{", "[", '"'):
            try:
                return self._json(text)
            except (ValueError, RecursionError):
                pass  # not JSON after all
        return self._plain(text)

    def _json(self, text: str) -> str:
        decoded = msgspec.json.decode(text)
        masked = self._value(decoded, "", ())
        encoded = msgspec.json.encode(masked).decode()
        if masked != decoded:
            return encoded
        # The value of a key that is repeated later was never decoded.
        hides_more = encoded.count(":") < text.count(":") and self._plain(text) != text
        return encoded if hides_more else text

    def _plain(self, text: str, numbers: bool = True) -> str:
        """Mask text until nothing changes: a mask ends a word, which may expose the next value."""
        while True:
            masked = scanned(self._extra(text), numbers, self._built_in_mask)
            if masked == text:
                return text
            text = masked

    def _extra(self, text: str) -> str:
        for kind, regex in self.extra.items():
            parts = MASK.split(text)
            parts[::2] = [regex.replace(part, partial(self._mask, kind)) for part in parts[::2]]
            text = "".join(parts)
        return text


class _DigestMasker(Masker):
    """Gives every secret its digest, and reports each one."""

    def __init__(self, extra: Mapping[str, str], report: Callable[[str], None]) -> None:
        super().__init__(extra)
        self._report = report

    def _keeps_digest(self, mask: str) -> bool:
        self._report(mask)
        return True


class _TestIdMasker(Masker):
    """Gives a digest to the secrets that are too long to be guessed from it."""

    def _mask(self, kind: str, value: str) -> str:
        if len(value) < _SHORTEST_UNGUESSABLE:
            return super()._mask(kind, value)
        return masks.mask_with_digest(kind, value)


def stands_for(stored: Any, literal: Any, path: str) -> bool:
    """Return whether a stored value is a rule's literal, though only one of them is masked.

    That happens when a run was stored by a version that masked other things, and when only the
    fields around a value showed that it is personal. A hidden secret stands for no literal.
    """
    if isinstance(stored, dict) and isinstance(literal, dict):
        pairs: Iterable[tuple[Any, Any, str]]
        pairs = ((stored[key], literal[key], f"{path}.{key}") for key in stored)
        return stored.keys() == literal.keys() and all(stands_for(*pair) for pair in pairs)
    if isinstance(stored, list) and isinstance(literal, list):
        return len(stored) == len(literal) and all(
            map(partial(stands_for, path=path), stored, literal)
        )
    if stored == literal:
        return isinstance(stored, bool) == isinstance(literal, bool)
    if isinstance(literal, str) and MASK.search(literal):
        return bool(_BUILT_IN.digests.value(stored, path) == literal)
    if isinstance(stored, str) and stored.startswith("<") and isinstance(literal, str | int):
        kind, text = kind_of_mask(stored), _spelled(literal)
        is_whole = kind in ("key", "name", "address") or (kind == "phone" and text.isdecimal())
        return is_whole and stored == masks.mask_with_digest(kind, text)
    return False


def _spelled(value: str | float) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _holder(key: Any, siblings: dict[Any, Any], within: Holder) -> Holder:
    """Return what a key may hold. For `name` and `value`, the keys beside it help to tell."""
    holder = fields_named(str(key), within)
    if key in ("value", "Value"):  # as in {"name": "DB_PASSWORD", "value": …}
        for label in map(siblings.get, _LABEL_KEYS):
            if isinstance(label, str) and len(label) < _LONGEST_CACHED and " " not in label:
                holder += fields_named(label)
    elif key in ("name", "Name") and any(
        field_names.OF_A_PERSON.fullmatch(str(k)) for k in siblings
    ):
        holder += (field_names.FULL_NAME_FIELD,)
    return holder


def _named_by(item: Any) -> Holder:
    """In a command's list of words, or in a header's pair, one item names the next."""
    names_next = isinstance(item, str) and _NAMES_NEXT_ITEM.fullmatch(item)
    return fields_named(item) if names_next else ()


def _is_plain_number(key: str, masked: str) -> bool:
    is_id = field_names.ORDINARY_ID.search(key) and masked.startswith("<phone:")
    return bool(is_id or field_names.AMOUNT.search(key))


_BUILT_IN = Masker()
