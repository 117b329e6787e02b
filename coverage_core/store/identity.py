"""The one rule for identity: is this record one that the store already holds?

A record is known by its producer's id. Without one it is known by its time, and without that by
its place in its file. Two records that are known by the same name are one, unless they cannot
both be true; then both are kept. A field that one of them lacks, a mask, and the spelling of
JSON contradict nothing.

This module decides, and `merging.py` applies the decisions to the tables.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from operator import attrgetter, eq
from typing import TypeVar

import msgspec

from coverage_core.ingest.identity import LONGEST_PAUSE, is_random, longest_pause
from coverage_core.ingest.masking import MASK
from coverage_core.ingest.testnames import canonical
from coverage_core.records import Call, Trace, Trial

Record = TypeVar("Record")

NEXT_REQUEST = 30 * 60  # seconds, within which another request goes on with the conversation
_TRIES = 50  # how many records of one name are compared, which keeps the cost linear
_TOKEN = re.compile(rf'{MASK.pattern[1:-1]}|[^"\\\s]')
_AFTER_MASK = re.compile(r"-[0-9a-f]{12}(?=\]?$)")  # format 1 added no digest to a masked test id
_decode = msgspec.json.Decoder(  # `1.0` is another spelling of `1`
    float_hook=lambda text: int(n) if (n := float(text)).is_integer() else n
).decode


def same_trace(one: Trace, other: Trace, name: str, same_file: bool = False) -> bool:
    """Tell whether two traces with the id `name` can be parts or copies of one conversation."""
    pause = pause_between(one, other)
    if not _same_labels(one, other) or (pause or 0) > longest_pause(name):
        return False
    if is_random(name) or not (one.turns and other.turns) or one.rank != other.rank:
        return True
    if not same_text(one.turns[0], other.turns[0]):
        goes_on = same_file or (pause is not None and 0 < pause <= NEXT_REQUEST)
        return goes_on or among(one.turns[0], other.turns) or among(other.turns[0], one.turns)
    # Two whole answers to one request, whose first calls have one id but are not one call.
    whole = one.reply and other.reply and one.calls and other.calls
    if whole and one.calls[0].call_id and one.calls[0].call_id == other.calls[0].call_id:
        return same_call(one.calls[0], other.calls[0])
    return True


def begins_alike(one: Trace, other: Trace) -> bool:
    """Tell whether one trace is the other or has grown from it. Traces without ids need that."""
    return bool(
        all(map(same_text, one.turns, other.turns))
        and all(map(same_call, one.calls, other.calls))
        and ((one.turns and other.turns) or (one.calls and other.calls) or not _has_content(one))
        and all(map(same_text, replies_of(one), replies_of(other)))
        and _same_time(one.started, other.started)
        and _same_labels(one, other)
    )


def repeated_calls(held: Sequence[Call], offered: Sequence[Call]) -> dict[int, int]:
    """Map the place of each offered call that repeats a held one to the place of that one."""
    keys = [("call_id", "started", "args", "status"), ("call_id",), ("started",), ()]
    pairs = _paired(held, offered, [attrgetter("tool", *key) for key in keys], same_call)
    if len(pairs) in (0, len(held), len(offered)):
        return pairs
    # Equal calls with neither id nor time prove little: one list must end as the other begins.
    for new, old in ((0, len(held) - len(pairs)), (len(offered) - len(pairs), 0)):
        if all(map(same_call, offered[new:], held[old:])):
            return {new + step: old + step for step in range(len(pairs))}
    return {new: old for new, old in pairs.items() if _is_named(held[old], offered[new])}


def same_call(one: Call, other: Call) -> bool:
    """Tell whether two calls of one trace can be the same call."""
    if one.tool != other.tool or not _agree(one.call_id, other.call_id):
        return False
    is_rounded = one.call_id and other.call_id and _same_second(one.started, other.started)
    if not (is_rounded or _same_time(one.started, other.started)):
        # A client and its server log one span.
        return bool(one.call_id and other.call_id and is_random(one.call_id, digits=16))
    if not same_text(one.args, other.args):
        return False
    if (one.result is None) != (other.result is None):  # the answer came later, or was left out
        return True
    return _agree(one.status, other.status) and (
        _is_named(one, other) or same_text(one.result, other.result)
    )


def repeated_trials(held: Sequence[Trial], offered: Sequence[Trial]) -> dict[int, int]:
    """Like `repeated_calls`, for the results of an earlier file and those of a new one.

    Two executions of a suite agree on most results. So a file that contradicts the earlier one
    repeats nothing, and a result with neither trace nor time counts only in a file that has grown.
    """
    pairs = _paired(held, offered, [trial_name], _same_trial)
    matched = set(pairs.values())
    dropped = {trial_name(trial) for place, trial in enumerate(held) if place not in matched}
    if any(trial_name(t) in dropped for place, t in enumerate(offered) if place not in pairs):
        return {}
    return {n: o for n, o in pairs.items() if not dropped or held[o].trace_id or held[o].started}


def trial_name(trial: Trial) -> Hashable:
    """Return what a result is known by."""
    return _test(trial.test_id), trial.trial, trial.trace_id or trial.started


def same_text(one: str | None, other: str | None) -> bool:
    """Compare two texts, of which either may be missing, masked, or JSON in another spelling."""
    if one is None or other is None or one == other:
        return True
    one, other = _respelled(one), _respelled(other)
    if one == other or ("<" not in one and "<" not in other):
        return one == other
    # They agree if all that differs lies between a first and a last mask.
    a, b = _TOKEN.findall(one), _TOKEN.findall(other)
    for _end in ("first", "last"):
        shared = shared_start(a, b)
        a, b = a[shared:][::-1], b[shared:][::-1]
    return a == b or bool(a and b and _hides(a[0], b[0]) and _hides(a[-1], b[-1]))


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    """Count the items with which both sequences begin."""
    return sum(takewhile(bool, map(eq, one, other)))


def among(text: str, texts: Sequence[str]) -> bool:
    """Tell whether a text is one of the latest of some others."""
    return any(same_text(text, other) for other in texts[-_TRIES:])


def pause_between(one: Trace, other: Trace) -> float | None:
    """Return the seconds from the end of the earlier trace to the start of the later one."""
    if one.started is None or other.started is None:
        return None
    return max(one.started, other.started) - min(end_of(one) or 0, end_of(other) or 0)


def end_of(trace: Trace) -> float | None:
    """Return the last time that is known of a trace."""
    return trace.ended or trace.started


def replies_of(trace: Trace) -> list[str]:
    """Return all that the agent said, in order."""
    return [*trace.earlier_replies, trace.reply] if trace.reply else trace.earlier_replies


def _has_content(trace: Trace) -> bool:
    return bool(trace.turns or trace.calls)


def _same_trial(one: Trial, other: Trial) -> bool:
    # Where a trace is split over files, its result's duration differs from file to file.
    details = ("score", "fingerprint", "subject", "execution", "duration_ms")
    return (
        (one.outcome, one.retried) == (other.outcome, other.retried)
        and all(
            _agree(getattr(one, name), getattr(other, name))
            for name in details[: -1 if one.trace_id else None]
        )
        and (
            one.started is None
            or abs(one.started - (other.started or one.started)) <= LONGEST_PAUSE
        )
        and ("<" not in one.test_id or _same_masked_test(one.test_id, other.test_id))
        and same_text(one.message, other.message)
    )


def _same_masked_test(one: str, other: str) -> bool:
    return _agree(*(found and found[0] for found in map(_AFTER_MASK.search, (one, other))))


def _paired(
    held: Sequence[Record],
    offered: Sequence[Record],
    names: Iterable[Callable[[Record], Hashable]],
    same: Callable[[Record, Record], bool],
) -> dict[int, int]:
    """Pair records one to one and in order, trying the most telling name first."""
    pairs: dict[int, int] = {}
    for name in names:
        if len(pairs) == min(len(held), len(offered)):
            break
        taken = set(pairs.values())
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for old, record in enumerate(held):
            if old not in taken:
                waiting[name(record)].append(old)
        for new, record in enumerate(offered):
            if new not in pairs and (queue := waiting.get(name(record))):
                twin = next((o for o in islice(queue, _TRIES) if same(held[o], record)), None)
                if twin is not None:
                    queue.remove(twin)
                    pairs[new] = twin
    return pairs


def _same_labels(one: Trace, other: Trace) -> bool:
    shorter, longer = sorted((_test(one.test_id), _test(other.test_id)), key=len)
    same_test = shorter in ("", longer) or longer.endswith(f".{shorter}")
    return same_test and _agree(one.trial, other.trial)


def _test(test_id: str | None) -> str:
    name = canonical(test_id or "")
    return _AFTER_MASK.sub("", name) if "<" in name else name


def _is_named(one: Call, other: Call) -> bool:
    return bool((one.call_id and other.call_id) or (one.started and other.started))


def _agree(one: object, other: object) -> bool:
    return one is None or other is None or one == other


def _same_time(one: float | None, other: float | None) -> bool:
    return one is None or other is None or abs(one - other) < 0.001


def _same_second(one: float | None, other: float | None) -> bool:
    """An export may leave out the fractions of a second."""
    return bool(one and other and abs(one - other) < 1 and not (one % 1 and other % 1))


def _hides(one: str, other: str) -> bool:
    """Two masks of one kind with different digests hide different values."""
    kinds = [token.partition(":")[0] for token in (one, other) if len(token) > 1]
    return len(kinds) == 1 or len(set(kinds)) == 2 or ":hidden>" in one + other


def _respelled(text: str) -> str:
    if text.startswith(("{", "[")):
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return msgspec.json.encode(_decode(text), order="sorted").decode()
    return text
