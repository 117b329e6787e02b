"""Counts a call once, however many sources saw it.

Two sightings are one call if different sources saw the same tool at the same time. Where several
calls of a tool overlap, their arguments and ids say which is which.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import accumulate
from math import inf
from operator import attrgetter

import msgspec
from msgspec import structs

from coverage_core.capture.heard import Sighting
from coverage_core.records import Call

BY_HAND = "by hand"  # the source of what a test records itself, at any time after the call
_began, _ending = attrgetter("began"), attrgetter("ended", "began")


def merge(known: list[Sighting], sightings: Iterable[Sighting]) -> None:
    """Add sightings to the known calls. A failure wins; otherwise what is known stays."""
    by_source = defaultdict(list)
    for sighting in sorted(sightings, key=_ending):
        by_source[sighting.source].append(sighting)
    for source, left in by_source.items():
        free = dict.fromkeys(sorted(known, key=_ending))
        left = _pair(left, free, lambda call: (content_of(call), call.call_id))
        left = _pair(left, free, content_of)
        left = _pair(left, free, lambda call: (call.tool, call.call_id or object()))
        left = _pair(left, free, attrgetter("tool"), _has_part_of_arguments)
        if source != BY_HAND:
            left = _pair(left, free, attrgetter("tool"))
        known += (Sighting(structs.replace(s.call), source, s.began, s.ended) for s in left)


def content_of(call: Call) -> tuple[str, object]:
    """Return what two records of one call share, however its arguments were written."""
    try:
        return call.tool, msgspec.json.encode(
            msgspec.json.decode(call.args or "{}"), order="sorted"
        )
    except (ValueError, RecursionError):
        return call.tool, call.args


def same_arguments(one: Call, other: Call) -> bool:
    """Tell whether two calls are of one tool, with equal arguments."""
    return content_of(one) == content_of(other)


def _pair(
    sightings: list[Sighting],
    free: dict[Sighting, None],
    key: Callable[[Call], object],
    fits: Callable[[Call, Call], bool] = lambda one, other: True,
) -> list[Sighting]:
    """Join each sighting to the free call that fits it and ended first. Return those left over."""
    groups: dict[object, list[Sighting]] = defaultdict(list)
    for known in free if sightings else ():
        groups[key(known.call)].append(known)
    # With the earliest start from each place on, so that a search knows when to give up.
    queues = {
        name: list(zip(group, [*accumulate(map(_began, group[::-1]), min)][::-1], strict=True))
        for name, group in groups.items()
    }
    left = []
    for seen in sightings:
        queue = queues.get(key(seen.call), [])
        if (place := _place_of_twin(seen, queue, fits)) is None:
            left.append(seen)
        else:
            twin, _ = queue.pop(place)
            del free[twin]
            _absorb(twin, seen)
    return left


def _place_of_twin(
    seen: Sighting, queue: list[tuple[Sighting, float]], fits: Callable[[Call, Call], bool]
) -> int | None:
    """Find the first known call that overlaps a sighting in time, and fits it."""
    began, ended = (-inf, inf) if seen.source == BY_HAND else (seen.began, seen.ended)
    for place in range(bisect(queue, began, key=lambda entry: entry[0].ended), len(queue)):
        known, earliest = queue[place]
        if earliest > ended:
            break
        if known.began <= ended and fits(known.call, seen.call):
            return place
    return None


def _absorb(known: Sighting, seen: Sighting) -> None:
    call, other = known.call, seen.call
    if other.status == "error" and call.status != "error":
        call.status, call.result = "error", other.result or call.result
    call.status, call.result = call.status or other.status, call.result or other.result
    call.args, call.call_id = call.args or other.args, call.call_id or other.call_id
    if seen.source == BY_HAND:
        known.source, call.args = BY_HAND, other.args or call.args


def _has_part_of_arguments(one: Call, other: Call) -> bool:
    """Tell whether one call's arguments are among the other's, which may have defaults too."""
    try:
        fewer, more = sorted(
            (msgspec.json.decode(call.args or "{}", type=dict) for call in (one, other)), key=len
        )
    except (ValueError, msgspec.DecodeError, RecursionError):
        return one.args is None or other.args is None
    return bool(fewer.items() <= more.items())
