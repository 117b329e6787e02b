"""`Project`: everything that the command, the pytest plugin and the dashboard may do.

Each file of this package adds the methods of one subject. Only they and `store/` open the
database. `results` and `display` gather what the dashboard needs to draw their answers.
"""

from coverage_core.api.base import Progress
from coverage_core.api.collecting import Collecting
from coverage_core.api.decisions import DecisionKeeping, DecisionKind
from coverage_core.api.maps import MapKeeping, NewMap
from coverage_core.api.reviews import Reviewing
from coverage_core.api.sharing import Sharing
from coverage_core.api.traces import TraceReading
from coverage_core.api.upkeep import Upkeep
from coverage_core.api.uploads import Upload
from coverage_core.store.ingesting import Destination, Ingested
from coverage_core.store.results import Result
from coverage_core.store.runs import PRODUCTION, Run, SourceFile

__all__ = [
    "PRODUCTION",
    "DecisionKind",
    "Destination",
    "Ingested",
    "NewMap",
    "Progress",
    "Project",
    "Result",
    "Run",
    "SourceFile",
    "Upload",
]


class Project(
    Collecting,
    DecisionKeeping,
    MapKeeping,
    Reviewing,
    Sharing,
    TraceReading,
    Upkeep,
):
    """A skill map and a database. Neither is opened until it is needed."""
