"""Lenient access to logged values, whose shape no schema fixes."""

import ast
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import msgspec

from coverage_core.ingest.json_documents import decode

Json: TypeAlias = dict[str, Any]

_encode = msgspec.json.Encoder(enc_hook=str).encode
_LONGEST_REPR = 100_000


def mapping(value: object) -> Json:
    """Return the value if it is an object, else an empty one."""
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    """Return the objects in a list. Any other value has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def dig(value: Any, *keys: str) -> Any:
    """Follow keys into nested objects, and return None where the path ends."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first(values: Mapping[str, Any], *keys: str) -> Any:
    """Return the value of the first of these keys that is filled in."""
    for key in keys:
        if key in values and (value := values[key]) is not None and value != "":
            return value
    return None


def text(value: object) -> str | None:
    """Return text as it is, and anything else as JSON."""
    return value if value is None or isinstance(value, str) else _encode(value).decode()


def number(value: Any) -> float | None:
    """Return the finite number that a value spells, if any."""
    try:
        return result if value is not None and math.isfinite(result := float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def count(value: object) -> int | None:
    """Return a value as a whole number, if it is plausible as a count."""
    result = value if type(value) is int else number(value)
    return int(result) if result is not None and 0 <= result < 2**40 else None


def total(counts: list[Any]) -> int | None:
    """Add up the counts that are known. If none is, the total is unknown too."""
    known = [result for value in counts if (result := count(value)) is not None]
    return sum(known) if known else None


def parsed(value: Any) -> Any:
    """Return the value that a text spells as JSON, perhaps twice over, or as Python prints it."""
    while isinstance(value, str) and value.startswith(("{", "[", '"')):
        try:
            value = decode(value.encode())
        except (ValueError, msgspec.DecodeError, RecursionError):
            return _from_repr(value)
    return value


def _from_repr(value: str) -> Any:
    if len(value) > _LONGEST_REPR or not value.startswith(("{'", "['", "[{'")):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            return decode(_encode(ast.literal_eval(value)))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return value


def unwrapped(value: object, is_record: Callable[[Json], object]) -> Iterator[Json]:
    """Yield the records in a value: itself, or what it holds in arrays and under the usual keys."""
    if isinstance(value, list):
        for item in value:
            yield from unwrapped(item, is_record)
    elif isinstance(value, dict):
        if is_record(value):
            yield value
        else:
            for key in ("data", "spans", "messages", "runs", "traces", "items", "results"):
                if key in value:
                    yield from unwrapped(value[key], is_record)
