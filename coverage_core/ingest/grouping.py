"""Gathers the scattered records of each trace, without holding the whole file."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

from coverage_core.ingest.source import Source

WINDOW_BYTES = 4 * 2**20  # windows lie at fixed places, wherever the reading begins
_LONGEST_GROUP = 50_000


class _OfTrace(Protocol):
    @property
    def trace_id(self) -> str | None: ...


T = TypeVar("T", bound=_OfTrace)


def by_trace(source: Source, items: Iterable[T]) -> Iterator[list[T]]:
    """Group items by trace, and yield a group once a whole window has passed without it.

    Items of that trace that come later form another group, which the store joins to the first.
    """
    recent: dict[str | None, list[T]] = {}
    earlier: dict[str | None, list[T]] = {}
    window_end = WINDOW_BYTES
    for item in items:
        if source.position >= window_end:
            # This trace goes on, so it is not given out. Its reader has just added to it.
            if item.trace_id in earlier:
                recent[item.trace_id] = earlier.pop(item.trace_id)
            yield from earlier.values()
            yield from (group for group in recent.values() if len(group) >= _LONGEST_GROUP)
            earlier = {key: group for key, group in recent.items() if len(group) < _LONGEST_GROUP}
            recent, window_end = {}, (source.position // WINDOW_BYTES + 1) * WINDOW_BYTES
        if source.wants(trace_id := item.trace_id):
            group = recent.get(trace_id)
            if group is None:
                group = recent[trace_id] = earlier.pop(trace_id, [])
            group.append(item)
    yield from earlier.values()
    yield from recent.values()
