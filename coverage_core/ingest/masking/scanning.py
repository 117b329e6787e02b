"""Finds what the built-in patterns match.

Python's engine is too slow to try every pattern on every value. RE2 tries the outlines of all of
them in one pass, and Python then runs only the patterns whose outline was found. Both are built
from the same text, so the quick pass cannot miss what a pattern would match.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from coverage_core.ingest.masking import field_names, patterns
from coverage_core.ingest.masking.masks import MASK, ONLY_A_MASK
from coverage_core.ingest.masking.patterns import Pattern

_WITHOUT_NUMBERS = (*patterns.SECRETS, patterns.EMAIL, *patterns.PEOPLE)
_PATTERNS = (*_WITHOUT_NUMBERS, *patterns.NUMBERS)
_OPENING_QUOTE = re.compile(r"""\\?["']""")
_LONGEST_MASK = 60
_AT_ONCE = 8  # most texts hold nothing, and calling RE2 costs more than reading a short one

# Text in which a value may be spelled in another way than the patterns will see it: with an
# escape, with look-alike characters, or as a JSON number with an exponent.
_DISGUISED = (r"\\", patterns.HAS_LOOK_ALIKES.pattern, r"[0-9][eE][-+]?[0-9]+\s*[,\]}]")
_OUTLINES = (
    *(pattern.outline for pattern in _PATTERNS),
    *(field.in_json for field in field_names.FIELDS),
    f'{field_names.OF_A_PERSON.pattern}"',
    *_DISGUISED,
    r"\A",  # always found, so that an empty answer can only mean that RE2 gave up
)
_NOTHING = [len(_OUTLINES) - 1]


def may_change(texts: Sequence[bytes]) -> list[bool]:
    """For each text or undecoded JSON, return false only if no built-in rule can change it."""
    find, answers = _outline_set().Match, [False] * len(texts)
    for start in range(0, len(texts), _AT_ONCE):
        batch = texts[start : start + _AT_ONCE]
        if find(b"\n".join(batch)) != _NOTHING:
            answers[start : start + _AT_ONCE] = [find(text) != _NOTHING for text in batch]
    return answers


def scanned(text: str, numbers: bool, mask: Callable[[str, str], str]) -> str:
    """Return the text with each match replaced by `mask(kind, value)`."""
    seen = _as_seen(text)
    for index in _outlines_found(seen):
        if index < len(_PATTERNS if numbers else _WITHOUT_NUMBERS):
            pattern = _PATTERNS[index]
            masks = [(a, b, mask(pattern.kind, seen[a:b])) for a, b in _values(pattern, seen)]
            if masks:
                text, seen = _spliced(text, masks), _spliced(seen, masks)
    return text


def _as_seen(text: str) -> str:
    """Return the text in which the patterns look. Each character keeps its position."""
    if "\\" in text:
        text = patterns.ESCAPE.sub(lambda found: "\n" * len(found[0]), text)
    if not text.isascii() and patterns.HAS_LOOK_ALIKES.search(text):
        text = text.translate(patterns.LOOK_ALIKES)
    return text


@cache
def _outline_set() -> Any:
    import re2

    options = re2.Options()
    options.max_mem = 64 * 2**20  # with the 8 MB that Arrow gives RE2, it is 100 times slower
    outlines = re2.Set.SearchSet(options)
    for outline in _OUTLINES:
        outlines.Add(f"(?m){outline}")  # so that a text is found as a line of a batch too
    outlines.Compile()
    return outlines


def _outlines_found(text: str) -> list[int]:
    return sorted(_outline_set().Match(text.encode(errors="replace")) or range(len(_PATTERNS)))


def _values(pattern: Pattern, text: str) -> Iterator[tuple[int, int]]:
    for found in pattern.regex.finditer(text):
        start, end = found.span("value")
        if quote := _OPENING_QUOTE.match(text, start):
            start = quote.end()
        value = text[start:end]
        if (
            pattern.accepts(value)
            and not ONLY_A_MASK.fullmatch(value)
            and not _in_mask(text, start)
        ):
            yield start, end


def _in_mask(text: str, position: int) -> bool:
    """The mask `<token:hidden>` must not be read as a token that is set to `hidden`."""
    opening = text.rfind("<", max(0, position - _LONGEST_MASK), position)
    mask = MASK.match(text, opening) if opening >= 0 else None
    return mask is not None and mask.end() > position


def _spliced(text: str, replacements: list[tuple[int, int, str]]) -> str:
    parts, done = [], 0
    for start, end, new in replacements:
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])
