"""One pull from a service: list the traces with news, fetch them whole, and move the bookmark.

Traces are stored oldest first, in batches, and the bookmark moves only after a batch has landed.
So a pull may stop anywhere. What the next one reads twice, the store knows by its ids.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from msgspec import convert, structs

from coverage_core.errors import SkillcovError
from coverage_core.ingest.identity import digest
from coverage_core.ingest.limits import nesting_limit
from coverage_core.ingest.source import Reading, ReadOptions, Record, Source
from coverage_core.language import tr
from coverage_core.records import Trace
from coverage_core.sharing.services.langfuse import Langfuse
from coverage_core.sharing.services.mlflow import Mlflow
from coverage_core.sharing.services.phoenix import Phoenix
from coverage_core.sharing.services.service import Service, ServiceBookmark, TraceTime
from coverage_core.skillmap.model import SkillMap
from coverage_core.skillmap.sources import TrafficSource, share_of
from coverage_core.store.database import Store
from coverage_core.store.ingesting import Destination, Ingested, store_readings
from coverage_core.store.notes import read_notes, write_note

SERVICES: dict[str, Callable[[TrafficSource], Service]] = {
    "langfuse": Langfuse,
    "mlflow": Mlflow,
    "phoenix": Phoenix,
}

FIRST_DAYS = 30  # how far back a first pull without --since reaches
# Seconds that each pull lists again. A span is sent when it ends, and Langfuse may then take a
# quarter of an hour to show it.
OVERLAP = 3600
TRACES_PER_REQUEST = 50  # their ids must fit in a URL
TRACES_PER_BATCH = 2_000
_BYTES_PER_BATCH = 32 * 2**20
_BOOKMARKS = "service bookmarks"


def is_sampled(trace_id: str, share: float) -> bool:
    """Choose by the id alone, so that every machine and every pull keeps the same traces."""
    return _draw("keep", trace_id) < share


def weight_of(trace_id: str, share: float) -> int | None:
    """Return how many traces a sampled one stands for. At 30% that is 3 or 4, and 3⅓ on average."""
    return int(round(1 / share, 9) + _draw("weigh", trace_id)) if share < 1 else None


def _draw(purpose: str, trace_id: str) -> float:
    """Turn an id into a number that is spread evenly from 0 to 1."""
    drawn = sha256(f"{purpose} {trace_id}".encode(errors="replace")).digest()
    return int.from_bytes(drawn[:4]) / 2**32


@dataclass
class ServicePull:
    """Pulls one source. Afterwards, `share` and `notes` say what the user should know."""

    store: Store
    skill_map: SkillMap | None
    source: TrafficSource
    since: float | None = None
    progress: Callable[[str, int, int], None] | None = None
    share: float = 1.0
    notes: list[str] = field(default_factory=list)

    def ingests(self) -> Iterator[Ingested]:
        """Store what is new, and yield each batch once it has landed."""
        service = SERVICES[self.source.place](self.source)
        # A digest, because Langfuse tells its projects apart by their keys.
        key = digest([self.source.place, service.client.address, service.project])
        with closing(service.client):
            bookmark = self._bookmark(read_notes(self.store, _BOOKMARKS).get(key))
            self.share = bookmark.share
            write_note(self.store, _BOOKMARKS, key, bookmark)  # so that --since outlives a failure
            last_row = service.last_row()
            traces, newest = self._list(service, bookmark)
            bookmark.row = last_row if bookmark.row is None else bookmark.row
            for content, reached in self._batches(service, traces):
                yield self._store(service, content)
                _advance(bookmark, reached)
                write_note(self.store, _BOOKMARKS, key, bookmark)
            _advance(bookmark, newest)
            bookmark.row, bookmark.unfinished_since = last_row, None
            write_note(self.store, _BOOKMARKS, key, bookmark)

    def _bookmark(self, stored: object) -> ServiceBookmark:
        """Decide where to start. --since reaches further back, and never leaves a gap."""
        old, since = convert(stored, ServiceBookmark | None), self.since
        share = share_of(self.source.sample) if self.source.sample else old.share if old else 1.0
        if since is None and old:
            return structs.replace(old, share=share)
        if since is None:
            since = time.time() - FIRST_DAYS * 24 * 3600
            self.notes.append(
                tr(
                    "{place}: a first pull reaches back {days} days. For more, add --since.",
                    place=self.source.name,
                    days=FIRST_DAYS,
                )
            )
        # A first pull that reached too far back, and was stopped, may be given up.
        if not old or (old.unfinished_since == old.first and since > old.start):
            return ServiceBookmark(since, since, share, None, since)
        is_under_way = old.unfinished_since is not None and since >= old.unfinished_since
        if is_under_way and share == old.share:
            return old
        return ServiceBookmark(min(since, old.first), min(since, old.start), share, old.row, since)

    def _list(self, service: Service, bookmark: ServiceBookmark) -> tuple[list[TraceTime], float]:
        """Return the traces to fetch, oldest first, and the latest time that was seen."""
        first_news: dict[str, float] = {}
        newest = 0.0
        for trace_id, began in service.changed(bookmark):
            newest = max(newest, began)
            if is_sampled(trace_id, self.share):
                first_news[trace_id] = min(began, first_news.get(trace_id, began))
        return sorted(first_news.items(), key=lambda trace: (trace[1], trace[0])), newest

    def _batches(self, service: Service, traces: list[TraceTime]) -> Iterator[tuple[bytes, float]]:
        """Yield whole traces as JSON Lines, with the time up to which all are fetched."""
        content, count, reached = bytearray(), 0, 0.0
        for done in range(0, len(traces), TRACES_PER_REQUEST):
            if self.progress:
                self.progress(self.source.name, done, len(traces))
            some = traces[done : done + TRACES_PER_REQUEST]
            try:
                content += "".join(f"{json.dumps(row)}\n" for row in service.fetch(some)).encode()
            except SkillcovError:
                if content:  # what has arrived need not be asked for again
                    yield bytes(content), reached
                raise
            count, reached = count + len(some), some[-1][1]
            if count >= TRACES_PER_BATCH or len(content) >= _BYTES_PER_BATCH:
                yield bytes(content), reached
                content, count = bytearray(), 0
        if content:
            yield bytes(content), reached

    def _store(self, service: Service, content: bytes) -> Ingested:
        # Nobody can mend a record on the server, so a bad one must not hold up all later ones.
        source = Source(self.source.name, Path(), ReadOptions(skip_bad=True), content=content)

        def records() -> Iterator[Record]:
            with nesting_limit(source.name):
                for record in service.format.read(source):
                    if isinstance(record, Trace):  # production keeps no scores
                        record.weight = weight_of(record.trace_id, self.share)
                        yield record

        mark = sha256(f"{self.share} ".encode() + content).hexdigest()
        reading = Reading(source, service.format.name, mark, records())
        return store_readings(self.store, [reading], Destination(production=True), self.skill_map)


def _advance(bookmark: ServiceBookmark, reached: float) -> None:
    """Follow the traces' own times, so that a service which lags behind loses nothing."""
    bookmark.start = max(bookmark.start, min(reached, time.time()) - OVERLAP)
