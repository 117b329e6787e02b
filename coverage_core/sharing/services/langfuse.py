"""Langfuse, through its Observations API v2 or, on servers that lack it, its traces API."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import count
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from msgspec import Struct, field

from coverage_core.errors import SkillcovError
from coverage_core.ingest.formats.langfuse import FORMAT
from coverage_core.ingest.values import Json
from coverage_core.language import tr
from coverage_core.sharing.services.client import ServiceClient, ServiceError, variable
from coverage_core.sharing.services.service import Service, ServiceBookmark, TraceTime, iso
from coverage_core.skillmap.sources import TrafficSource

Row = TypeVar("Row")

_KEYS = "LANGFUSE_PUBLIC_KEY, LANGFUSE_SECRET_KEY"
_IDS_PER_PAGE = 1000  # the API's limit
_FULL_PAGE = 200  # observations with their texts; Langfuse Cloud allows 5 MB for an answer
_LONGEST_TRACE = 7 * 24 * 3600  # without a lower bound, the server searches all its years
_TOO_LARGE = (413, 422)  # the second is for a query that takes too much memory or time


class _LangfusePaging(Struct, rename="camel"):
    cursor: str | None = None
    total_pages: int = 0


class _LangfusePage(Struct, Generic[Row]):
    data: list[Row]
    meta: _LangfusePaging = field(default_factory=_LangfusePaging)


class _ListedObservation(Struct, rename="camel"):
    start_time: datetime
    trace_id: str | None = None


class _ListedTrace(Struct):
    id: str
    timestamp: datetime


class Langfuse(Service):
    """Reads the Langfuse project to which the keys belong."""

    format = FORMAT

    def __init__(self, source: TrafficSource) -> None:
        public, secret = map(variable, _KEYS.split(", "))
        if not (public and secret):
            raise SkillcovError(tr("Set {keys} to pull from Langfuse.", keys=_KEYS))
        address = variable("LANGFUSE_BASE_URL", "LANGFUSE_HOST") or "https://cloud.langfuse.com"
        self.client = ServiceClient(address, "LANGFUSE_BASE_URL", _KEYS, login=(public, secret))
        self._environment = source.environment or variable("LANGFUSE_TRACING_ENVIRONMENT") or None
        self.project = f"{public} {self._environment}"
        self._has_v2 = True
        self._full_page = _FULL_PAGE

    def changed(self, bookmark: ServiceBookmark) -> Iterator[TraceTime]:
        def page(cursor: str | None) -> tuple[list[_ListedObservation], str | None]:
            found = self.client.ask(
                "api/public/v2/observations",
                _LangfusePage[_ListedObservation],
                fields="core",
                fromStartTime=iso(bookmark.start),
                environment=self._environment,
                limit=_IDS_PER_PAGE,
                cursor=cursor,
            )
            return found.data, found.meta.cursor

        try:
            for seen in self.client.pages(page):
                if seen.trace_id:
                    yield seen.trace_id, seen.start_time.timestamp()
        except ServiceError as error:
            if error.status not in (404, 501):
                raise
            self._has_v2 = False
            yield from self._listed_traces(bookmark.start)

    def fetch(self, traces: Sequence[TraceTime]) -> Iterator[Json]:
        if not self._has_v2:
            yield from self._whole_traces(traces)
            return
        ids, earliest = dict(traces), iso(min(time for _, time in traces) - _LONGEST_TRACE)
        conditions = [
            {"type": "stringOptions", "column": "traceId", "operator": "any of", "value": [*ids]},
            {"type": "datetime", "column": "startTime", "operator": ">=", "value": earliest},
        ]
        found = self.client.pages(lambda cursor: self._observations(conditions, cursor))
        yield from (observation for observation in found if observation.get("traceId") in ids)

    def _observations(self, conditions: object, cursor: str | None) -> tuple[list[Json], Any]:
        try:
            found = self.client.ask(
                "api/public/v2/observations",
                _LangfusePage[Json],
                fields="core,basic,io,metadata,model,usage",
                expandMetadata="attributes",  # otherwise it is cut after 200 characters
                filter=json.dumps(conditions, separators=(",", ":")),
                limit=self._full_page,
                cursor=cursor,
            )
        except ServiceError as error:
            if error.status not in _TOO_LARGE or self._full_page == 1:
                raise
            self._full_page //= 2
            return self._observations(conditions, cursor)
        return found.data, found.meta.cursor

    def _listed_traces(self, start: float) -> Iterator[TraceTime]:
        for number in count(1):
            found = self.client.ask(
                "api/public/traces",
                _LangfusePage[_ListedTrace],
                fields="core",
                fromTimestamp=iso(start),
                environment=self._environment,
                orderBy="timestamp.asc",  # so that new traces do not shift the pages
                limit=100,
                page=number,
            )
            yield from ((trace.id, trace.timestamp.timestamp()) for trace in found.data)
            if number >= found.meta.total_pages:
                return

    def _whole_traces(self, traces: Sequence[TraceTime]) -> Iterator[Json]:
        for trace_id, _ in traces:
            try:
                yield self.client.ask(f"api/public/traces/{quote(trace_id, safe='')}", Json)
            except ServiceError as error:
                if error.status != 404:  # it was deleted after it was listed
                    raise
