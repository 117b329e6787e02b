"""An MLflow tracking server, through its REST API."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cached_property

from msgspec import Struct

from coverage_core.errors import SkillcovError
from coverage_core.ingest.formats.mlflow import FORMAT
from coverage_core.ingest.values import Json, dig
from coverage_core.language import tr
from coverage_core.sharing.services.client import ServiceClient, ServiceError, variable
from coverage_core.sharing.services.service import Service, ServiceBookmark, TraceTime
from coverage_core.skillmap.sources import TrafficSource

_KEYS = "MLFLOW_TRACKING_TOKEN, MLFLOW_TRACKING_USERNAME, MLFLOW_TRACKING_PASSWORD"
_PAGE = 500  # the API's limit
_AT_ONCE = 4  # as many as a server has workers by default


class _TraceInfo(Struct):
    trace_id: str
    request_time: datetime


class _MlflowPage(Struct):
    traces: list[_TraceInfo] = []
    next_page_token: str | None = None


class Mlflow(Service):
    """Reads one experiment, which the map calls a project."""

    format = FORMAT

    def __init__(self, source: TrafficSource) -> None:
        token, user, password = map(variable, _KEYS.split(", "))
        workspace = variable("MLFLOW_WORKSPACE")
        headers = {"Authorization": token and f"Bearer {token}", "X-MLFLOW-WORKSPACE": workspace}
        self.client = ServiceClient(
            *(variable("MLFLOW_TRACKING_URI"), "MLFLOW_TRACKING_URI", _KEYS),
            {name: value for name, value in headers.items() if value},
            (user, password) if user and password else None,
        )
        self._name = source.project or variable("MLFLOW_EXPERIMENT_NAME")
        self._id = "" if self._name else variable("MLFLOW_EXPERIMENT_ID") or "0"
        self.project = f"{workspace}/{self._name}/{self._id}"

    def changed(self, bookmark: ServiceBookmark) -> Iterator[TraceTime]:
        first, start = int(bookmark.first * 1000), int(bookmark.start * 1000)
        yield from self._search(f"timestamp_ms >= {start}")
        if first < start:  # a trace may be logged only when it ends, long after it began
            began = f"timestamp_ms >= {first} AND timestamp_ms < {start}"
            yield from self._search(f"{began} AND end_time_ms >= {start}")

    def fetch(self, traces: Sequence[TraceTime]) -> Iterator[Json]:
        with ThreadPoolExecutor(_AT_ONCE) as workers:
            yield from filter(None, workers.map(self._whole_trace, dict(traces)))

    def _search(self, condition: str) -> Iterator[TraceTime]:
        place = {"experiment_id": self._experiment_id}
        search = {
            "locations": [{"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": place}],
            "filter": condition,
            "order_by": ["timestamp_ms ASC"],  # so that new traces do not shift the pages
            "max_results": _PAGE,
        }

        def page(token: str | None) -> tuple[list[_TraceInfo], str | None]:
            body = search | ({"page_token": token} if token else {})
            found = self.client.ask("api/3.0/mlflow/traces/search", _MlflowPage, body)
            return found.traces, found.next_page_token

        return ((t.trace_id, t.request_time.timestamp()) for t in self.client.pages(page))

    def _whole_trace(self, trace_id: str) -> Json | None:
        """Only this route, which MLflow's own pages use, finds spans wherever they are kept."""
        try:
            data = self.client.ask(
                "ajax-api/2.0/mlflow/get-trace-artifact", Json, request_id=trace_id
            )
        except ServiceError as error:
            if error.status != 404 or b"error_code" not in error.body:
                raise
            return None  # it was deleted, or its spans have not been uploaded
        return {"info": {"trace_id": trace_id}, "data": data} if data.get("spans") else None

    @cached_property
    def _experiment_id(self) -> str:
        """Ask even for a given id, as the search of an unknown experiment only finds nothing."""
        try:
            found = self.client.ask(
                f"api/2.0/mlflow/experiments/{'get-by-name' if self._name else 'get'}",
                Json,
                experiment_name=self._name or None,
                experiment_id=self._id or None,
            )
        except ServiceError as error:
            if error.status != 404:
                raise
            raise SkillcovError(
                tr(
                    "{address} has no experiment “{name}”. Name yours in {variable}, or as "
                    "`project` in the map's source.",
                    address=self.client.address,
                    name=self._name or self._id,
                    variable="MLFLOW_EXPERIMENT_NAME",
                )
            ) from None
        if (experiment_id := dig(found, "experiment", "experiment_id")) is None:
            raise self.client.not_the_api()
        return str(experiment_id)
