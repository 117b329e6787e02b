"""Helps readers to give traces their ids. The rule for identity is in `store/identity.py`."""

import re
from collections import Counter, defaultdict
from hashlib import sha256

import msgspec

_encode = msgspec.json.Encoder(order="deterministic").encode

# After a longer pause, in seconds, an id names another conversation. Counters start again each
# day, while nobody draws the same random id twice.
LONGEST_PAUSE = 6 * 3600
LONGEST_RANDOM_PAUSE = 30 * 24 * 3600
RANDOM_DIGITS = 20
_HEX = re.compile("[0-9a-f]{16,}")


def is_random(name: str, digits: int = RANDOM_DIGITS) -> bool:
    """Tell whether an id was drawn at random, as a UUID is, rather than counted or typed."""
    runs = _HEX.findall(name.lower().replace("-", ""))
    return any(len(run) >= digits and len(set(run)) > 5 and not run.isdecimal() for run in runs)


def longest_pause(trace_id: str) -> int:
    """Return for how many seconds a trace with this id may fall silent and still go on."""
    return LONGEST_RANDOM_PAUSE if is_random(trace_id) else LONGEST_PAUSE


def digest(value: object) -> str:
    """Return a short hash of a value, which does not depend on the order of its keys."""
    return sha256(_encode(value)).hexdigest()[:20]


class Occurrences:
    """Numbers the repeats of an id within one file: `a`, `a-2`, `a-3`."""

    def __init__(self) -> None:
        # A set of millions of ids would take ten times the memory of these 8 bytes each.
        self._seen: dict[int, bytearray] = defaultdict(bytearray)
        self._repeats: Counter[str] = Counter()

    def distinct(self, name: str) -> str:
        code = hash(name)
        bucket, mark = self._seen[code & 0xFFFF], code.to_bytes(8, signed=True)
        if mark not in bucket:
            bucket += mark
            return name
        self._repeats[name] += 1
        return f"{name}-{self._repeats[name] + 1}"
