"""The methods of `Project` for a weekly review: demand, next tests, and who writes them."""

from pathlib import Path

from msgspec import convert

from coverage_core.api.demand import MeasuringDemand
from coverage_core.review.demand import Demand
from coverage_core.review.history import newest_run
from coverage_core.review.meeting import GapAssignment, Meeting
from coverage_core.review.next_tests import Gap
from coverage_core.store.notes import read_notes, write_note
from coverage_core.store.runs import Run

_ASSIGNMENTS = "gaps"


class Reviewing(MeasuringDemand):
    """Says what to test next, and keeps track of who will."""

    def meeting(
        self,
        run: str | Run | None = None,
        baseline: str | Path | None = None,
        layer: str | None = None,
        since: Run | None = None,
    ) -> Meeting:
        """Gather all that a review of one run looks at. Each part is computed when asked for."""
        shown, newest = self.run(run), None if run else newest_run(self.runs())
        newer = newest if newest and newest.run_id != shown.run_id else None
        return Meeting(self, shown, baseline, layer, since, newer)

    def demand(self, run: str | Run | None = None) -> Demand:
        """Return what production asks for, and how much of that the run's tests prove, if any."""
        if run is None and not self.runs() and (demand := self.demand_for(None)):
            return demand
        return self.meeting(run).required_demand()

    def next_tests(
        self, run: str | Run | None = None, *, top: int = 10, by_demand: bool = False
    ) -> list[Gap]:
        """List the gaps to close next, ranked by their gain in coverage or by demand."""
        return list(self.meeting(run).next_tests(by_demand).distinct(top))

    def assignments(self) -> dict[str, GapAssignment]:
        """Return who closes each gap, by its tag. An assignment lasts from run to run."""
        return convert(read_notes(self.store, _ASSIGNMENTS), dict[str, GapAssignment])

    def assign(self, tag: str, assignee: str = "", note: str = "", *, by: str = "") -> None:
        """Give a gap to someone. With neither a name nor a note, take its assignment away.

        The note is the team's own words and not a log, so it is not masked.
        """
        assignment = GapAssignment(assignee.strip(), note.strip(), by)
        write_note(self.store, _ASSIGNMENTS, tag, assignment if assignee or note else None)
