"""Invents a wrong result from a right one: the same types, keys and lengths, but other values.

Equal values get equal inventions, so a result that states a value twice stays consistent.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from copy import copy
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from random import Random
from typing import Any
from uuid import UUID

from coverage_core.capture.values import as_text
from coverage_core.ingest.failures import is_plain_error
from coverage_core.skillmap.rules import parse_arguments

_SHAPE_KEYS = ("type", "kind", "role")  # Their values say which shape an object has.
# A framework's object is an envelope, in which only these attributes come from the tool.
_FRAMEWORKS = {"mcp", "mcp_types", "langchain_core", "langgraph", "agents", "pydantic_ai"}
_CONTENTS = {"content", "page_content", "text", "structuredContent", "structured_content", "update"}
_WORD = re.compile(r"[^\W_]+")
_SALT = os.urandom(16).hex()
_LATER = timedelta(days=402)  # The year, the month, the day and the weekday all change.


def _rotation(*alphabets: str) -> dict[int, int]:
    """Move each symbol on within its alphabet. A number keeps its length, and a word its sound."""
    before, after = (
        "".join(alphabets),
        "".join(a[len(a) // 2 :] + a[: len(a) // 2] for a in alphabets),
    )
    return str.maketrans(before + before.upper(), after + after.upper())


_SYMBOLS = _rotation("123456789", "aeiou", "bcdfghjklmnpqrstvwxyz")
_HEX = _rotation("123456789", "abcdef")
# Code is likely to parse these, so they must stay valid.
_PARTS = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)(?P<mark>T?)"
    r"|(?P<hour>(?:[01]\d|2[0-3]))(?P<rest>:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)"
    r"|(?P<uuid>(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}))"
    r"|(?P<scheme>https?://)|(?P<zero>(?<![\d.,])0+(?![.,]?\d))|\d+|[^\W\d_]"
)


def invented(value: Any, secrets: Set[str] = frozenset()) -> Any:
    """Return a copy of a tool's result with other values. What cannot be changed stays as it is.

    The `secrets` are those of its words that masking would hide.
    """
    if isinstance(value, Enum):
        members = list(type(value))
        return members[members.index(value) - 1] if value in members else value
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return _text(value, secrets)
    if isinstance(value, int | float | Decimal):
        return _number(value, secrets)
    if isinstance(value, date):
        return value + _LATER if value.year < 9000 else value - _LATER
    if isinstance(value, time):
        return value.replace(hour=(value.hour + 7) % 24)
    if isinstance(value, timedelta):
        return value * 2 + timedelta(minutes=7)
    if isinstance(value, UUID):
        return UUID(_text(str(value), secrets))
    if isinstance(value, bytes):
        return _text(value.decode(errors="surrogateescape"), secrets).encode(
            errors="surrogateescape"
        )
    if isinstance(value, dict) and _is_keyed_by_data(value):
        return {invented(key, secrets): invented(item, secrets) for key, item in value.items()}
    if isinstance(value, Mapping):
        changed: Any = copy(value) if isinstance(value, dict) else dict(value)
        changed.update({key: _field(key, item, secrets) for key, item in value.items()})
        return changed
    if isinstance(value, list | tuple | set | frozenset):
        return getattr(value, "_make", type(value))(invented(item, secrets) for item in value)
    return value if value is None or isinstance(value, PurePath) else _object(value, secrets)


def words_in(value: object) -> set[str]:
    """Return the words and numbers among the values of a result or of arguments, without keys."""
    return {word for leaf in _leaves(as_text(value)) for word in _WORD.findall(leaf)}


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, str) and isinstance(inner := parse_arguments(value), dict | list):
        value = inner
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _is_keyed_by_data(value: dict[Any, Any]) -> bool:
    """Tell prices by hotel, or bookings by number, from a record whose keys name its fields."""
    kinds = set(map(type, value.values()))
    like_data = (isinstance(key, str) and re.match(r"(?![a-z_]).*[\d ]", key) for key in value)
    return all(like_data) and (kinds <= {int, float} or kinds in ({dict}, {list})) and bool(value)


def _field(key: object, value: Any, secrets: Set[str]) -> Any:
    """Invent a field's value, but never one that makes an error: that is too easy to notice."""
    if key in _SHAPE_KEYS and isinstance(value, str):
        return value
    changed = invented(value, secrets)
    return value if is_plain_error({str(key): changed}) else changed


def _object(value: Any, secrets: Set[str]) -> Any:
    """Change the fields of a copy of a dataclass, a pydantic model or a plain object."""
    if (changed := copy(value)) is value:  # It is a class or a function.
        return value
    names = [*getattr(value, "__dict__", ())]
    names += [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    is_envelope = type(value).__module__.partition(".")[0] in _FRAMEWORKS
    for name in dict.fromkeys(names):
        if name in _CONTENTS if is_envelope else not name.startswith("_"):
            with suppress(AttributeError, TypeError):
                object.__setattr__(changed, name, _field(name, getattr(value, name), secrets))
    return changed


def _number(value: int | float | Decimal, secrets: Set[str]) -> Any:
    digits, mark, exponent = str(value).lower().partition("e")
    if not any(map(str.isdigit, digits)):  # It is infinite, or not a number.
        return value
    digits = _blurred(digits, secrets).translate(_SYMBOLS)
    return type(value)(digits + mark + exponent) if value else value + 4


def _text(text: str, secrets: Set[str]) -> str:
    if isinstance(data := parse_arguments(text), dict | list):
        return json.dumps(invented(data, secrets), ensure_ascii=False) if data else text
    return {"true": "false", "false": "true"}.get(text) or _PARTS.sub(
        _part, _blurred(text, secrets)
    )


def _blurred(text: str, secrets: Set[str]) -> str:
    """Draw secret words at random: masking would miss them, and a rotation can be undone."""

    def drawn(found: re.Match[str]) -> str:
        if found[0] not in secrets:
            return found[0]
        choose = Random(_SALT + found[0]).choice
        return "".join(choose("123456789" if c.isdigit() else "abcdef") for c in found[0])

    return _WORD.sub(drawn, text) if secrets else text


def _part(found: re.Match[str]) -> str:
    text = found[0]
    if found["date"]:
        with suppress(ValueError):
            return f"{invented(date.fromisoformat(found['date']))}{found['mark']}"
    if found["hour"]:
        return f"{(int(found['hour']) + 7) % 24:02}{found['rest']}"
    if found["uuid"]:  # Its version and variant stay.
        return text[:14].translate(_HEX) + text[14:23] + text[23:].translate(_HEX)
    if found["zero"]:
        return text[1:] + "4"
    if found["scheme"] or text.isascii():
        return text if found["scheme"] else text.translate(_SYMBOLS)
    # In other scripts, the next letter will do.
    return "".join(n if (n := chr(ord(c) + 1)).isalnum() else c for c in text)
