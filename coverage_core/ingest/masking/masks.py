"""What a mask looks like, and how one is made."""

import hashlib
import re

MASK = re.compile(r"(<[^\s<>:]+:(?:[0-9a-f]{4}|hidden)>)")
# A secret's mask says nothing of its value. A map's own patterns may use these kinds too.
SECRET_KINDS = ("key", "token", "secret", "password", "pin", "cvv")
HIDDEN_SECRET = re.compile(r"<[^\s<>:]+:hidden>")
SECRET_WITH_DIGEST = re.compile(rf"<(?:{'|'.join(SECRET_KINDS)}):[0-9a-f]{{4}}>")
ONLY_A_MASK = re.compile(rf"(?i:(?:bearer|basic|token) +)?{MASK.pattern}")

_WIDE_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")


def kind_of_mask(mask: str) -> str:
    """Return `email` for `<email:3fa1>`."""
    return mask[1:].partition(":")[0]


def mask_with_digest(kind: str, value: str) -> str:
    """Return a mask that is the same for every way of writing the value."""
    if kind == "email":
        value = value.lower().replace("%40", "@")
    elif kind in ("phone", "card", "id"):
        # The last ten digits of a phone number leave out its country code.
        value = digits_of(value).translate(_WIDE_DIGITS)[-10 if kind == "phone" else 0 :] or value
    return f"<{kind}:{digest(value)[:4]}>"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def digits_of(text: str) -> str:
    return "".join(filter(str.isdecimal, text))
