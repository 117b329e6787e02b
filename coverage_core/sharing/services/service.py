"""What a pull asks of each service, and what it remembers about it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from coverage_core.ingest.formats import Format
from coverage_core.ingest.values import Json
from coverage_core.sharing.services.client import ServiceClient

TraceTime = tuple[str, float]  # a trace's id, and when it or one of its spans began


class ServiceBookmark(Struct):
    """How far a project of a service has been pulled. Times are Unix seconds."""

    first: float  # nothing earlier is wanted
    start: float  # the next pull lists what began from here on
    share: float = 1.0  # of the traces that are kept
    row: int | None = None  # the last arrival, where the service numbers them
    unfinished_since: float | None = None  # the --since of a pull that has not reached its end


class Service(ABC):
    """Lists the traces that have changed, and fetches each of them whole."""

    client: ServiceClient
    format: Format  # which reads the records of `fetch`
    project: str  # tells apart the bookmarks of one server

    @abstractmethod
    def changed(self, bookmark: ServiceBookmark) -> Iterator[TraceTime]:
        """Yield the traces with news since the bookmark, in any order and maybe several times."""

    @abstractmethod
    def fetch(self, traces: Sequence[TraceTime]) -> Iterator[Json]:
        """Yield all the records of some traces."""

    def last_row(self) -> int | None:
        """Return the number of the last arrival, if the service has such numbers."""
        return None


def iso(seconds: float) -> str:
    """Spell a time as the APIs want it."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"
