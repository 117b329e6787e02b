"""Arize Phoenix, through the spans of its REST API."""

import base64
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import takewhile
from typing import Any, Generic, TypeVar
from urllib.parse import quote, unquote

from msgspec import Struct

from coverage_core.errors import SkillcovError
from coverage_core.ingest.formats.otel import FORMAT
from coverage_core.ingest.values import Json, dig
from coverage_core.language import tr
from coverage_core.sharing.services.client import ServiceClient, ServiceError, variable
from coverage_core.sharing.services.service import Service, ServiceBookmark, TraceTime, iso
from coverage_core.skillmap.sources import TrafficSource

Row = TypeVar("Row")

_ADDRESSES = ("PHOENIX_ENDPOINT", "PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_BASE_URL")
_PAGE = 1000  # the API's limit


class _PhoenixPage(Struct, Generic[Row]):
    data: list[Row]
    next_cursor: str | None = None


class _SpanContext(Struct):
    trace_id: str


class _ListedSpan(Struct):
    id: str
    context: _SpanContext
    start_time: datetime


class Phoenix(Service):
    """Reads one project. Phoenix numbers spans as they arrive, so even late ones are found."""

    format = FORMAT

    def __init__(self, source: TrafficSource) -> None:
        pairs = (pair.partition("=") for pair in variable("PHOENIX_CLIENT_HEADERS").split(","))
        headers = {name.strip().lower(): unquote(text).strip() for name, _, text in pairs if text}
        if key := variable("PHOENIX_API_KEY"):
            headers.setdefault("authorization", f"Bearer {key}")
        address = variable(*_ADDRESSES).rstrip("/").removesuffix("/v1/traces")
        named = next(filter(variable, _ADDRESSES), _ADDRESSES[0])
        self.client = ServiceClient(address, named, "PHOENIX_API_KEY", headers)
        self.project = (
            source.project or variable("PHOENIX_PROJECT", "PHOENIX_PROJECT_NAME") or "default"
        )

    def last_row(self) -> int:
        newest = next(self._spans(_PhoenixPage[_ListedSpan], limit=1), None)
        return self._row(newest) if newest else 0

    def changed(self, bookmark: ServiceBookmark) -> Iterator[TraceTime]:
        shape, first, start = _PhoenixPage[_ListedSpan], iso(bookmark.first), iso(bookmark.start)
        yield from map(_trace_time, self._spans(shape, start_time=start, limit=_PAGE))
        if (last := bookmark.row) is not None and first < start:
            earlier = self._spans(shape, start_time=first, end_time=start, limit=100)
            yield from map(_trace_time, takewhile(lambda span: self._row(span) > last, earlier))

    def fetch(self, traces: Sequence[TraceTime]) -> Iterator[Json]:
        ids = dict(traces)
        spans = self._spans(_PhoenixPage[Json], trace_id=list(ids), limit=_PAGE)
        return (span for span in spans if dig(span, "context", "trace_id") in ids)

    def _spans(self, shape: type[_PhoenixPage[Row]], **query: Any) -> Iterator[Row]:
        """Yield the spans that fit a query, the last to arrive first."""

        def page(cursor: str | None) -> tuple[list[Row], str | None]:
            path = f"v1/projects/{quote(self.project, safe='')}/spans"
            found = self.client.ask(path, shape, cursor=cursor, **query)
            return found.data, found.next_cursor

        try:
            yield from self.client.pages(page)
        except ServiceError as error:
            if error.status != 404:
                raise
            raise SkillcovError(
                tr(
                    "{address} has no project “{name}”. Name yours in {variable}, or as `project` "
                    "in the map's source.",
                    address=self.client.address,
                    name=self.project,
                    variable="PHOENIX_PROJECT",
                )
            ) from None

    def _row(self, span: _ListedSpan) -> int:
        """A span's id is `Span:17` in Base64."""
        try:
            return int(base64.b64decode(span.id).rpartition(b":")[2])
        except ValueError:
            raise self.client.not_the_api() from None


def _trace_time(span: _ListedSpan) -> TraceTime:
    return span.context.trace_id, span.start_time.timestamp()
