"""Turns whatever a tool takes or gives into text that can be stored."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import msgspec

Value = TypeVar("Value")


def as_text(value: object) -> str | None:
    """Return text as it is, and anything else as JSON. A strange value must not break a test."""
    if value is None or isinstance(value, str):
        return value and valid(value)
    try:
        return _encode(value).decode()
    except Exception:  # a cycle, a tuple as a key, half an emoji
        if not isinstance(value, Mapping):
            return described(value)
        return _encode({described(k): _encodable(v) for k, v in value.items()}).decode()


def storable(value: Value) -> Value:
    """Make all the text of a record plain and valid. Frameworks have their own kinds of `str`."""
    plain: Any = value
    if isinstance(value, str):
        plain = valid(value)
    elif isinstance(value, list):
        plain = list(map(storable, value))
    elif isinstance(value, msgspec.Struct):
        plain = type(value)(*map(storable, msgspec.structs.astuple(value)))
    return cast(Value, plain)


def _encodable(value: object) -> object:
    try:
        return msgspec.Raw(_encode(value))
    except Exception:
        return described(value)


def _plain(value: Any) -> object:
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    if hasattr(type(value), "tolist"):  # NumPy
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else described(value)


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


def described(value: object, how: Callable[[object], str] = str) -> str:
    """Return `how(value)`, or the name of the value's class if that raises an error."""
    try:
        return valid(how(value))
    except Exception:
        return f"<{type(value).__name__}>"


def valid(text: str) -> str:
    """Replace what UTF-8 cannot hold, such as half an emoji."""
    return text.encode(errors="replace").decode()
