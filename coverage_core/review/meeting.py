"""Everything that the weekly review looks at for one run. Each part is computed when asked for."""

from functools import cached_property
from pathlib import Path
from typing import Protocol

from msgspec import Struct, structs

from coverage_core.coverage.report import Report
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.review.demand import Demand
from coverage_core.review.diff import Diff
from coverage_core.review.gate import Verdict
from coverage_core.review.history import Point, branch_of, runs_before
from coverage_core.review.map_edits import map_edits
from coverage_core.review.next_tests import NextTests
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.runs import Run


class GapAssignment(Struct, frozen=True):
    """Who will close a gap."""

    assignee: str = ""
    note: str = ""
    by: str = ""  # who made the assignment, where people sign in


class MeetingSource(Protocol):
    """What a meeting asks of its project."""

    @property
    def db_path(self) -> Path | None: ...
    def main_line(self) -> list[Run]: ...
    def run_to_compare(self, run: Run) -> Run | None: ...
    def map_of(self, run: Run) -> SkillMap: ...
    def report(self, run: Run, *, layer: str | None) -> Report: ...
    def baseline(self, name: str | Path) -> Report | None: ...
    def judge(self, report: Report, baseline: str | Path | None) -> Verdict: ...
    def changes_since_baseline(self, name: str | Path, new: Report) -> Diff | None: ...
    def changes_since(self, old: Run | Report, new: Report) -> Diff: ...
    def changes_under_current_map(self, old: Run, new: Run) -> Diff: ...
    def trend(self, *, weekly: bool, until: Run) -> list[Point]: ...
    def demand_for(self, report: Report) -> Demand | None: ...
    def assignments(self) -> dict[str, GapAssignment]: ...


class Meeting:
    """The report of one run, with its verdict, changes, trend, demand and next tests."""

    def __init__(
        self,
        project: MeetingSource,
        run: Run,
        baseline: str | Path | None = None,
        layer: str | None = None,
        since: Run | None = None,
        newer: Run | None = None,
    ) -> None:
        """Show changes since `baseline`, which the gate uses too, or `since`, or last week.

        `newer` is the newest run, if this one only stands in for it.
        """
        self._since, self._newer = since, newer
        self.project, self.run, self._baseline, self._layer = project, run, baseline, layer

    @cached_property
    def report(self) -> Report:
        return self.project.report(self.run, layer=self._layer)

    @cached_property
    def baseline(self) -> Report | None:
        return None if self._baseline is None else self.project.baseline(self._baseline)

    @cached_property
    def verdict(self) -> Verdict:
        """The gate's verdict. An older run's pass must not read as today's."""
        verdict = self.project.judge(self.report, self._baseline)
        if not (self._newer and verdict.passed):
            return verdict
        reason = tr(
            "The gate judges the newest run, {newer}, and not this one.", newer=self._newer.name
        )
        return structs.replace(verdict, passed=False, undecided=[reason])

    @cached_property
    def since(self) -> Run | None:
        """The stored run that changes are shown since, unless there is a baseline."""
        return self._since or (None if self._layer else self.project.run_to_compare(self.run))

    @cached_property
    def of_main_line(self) -> "Meeting | None":
        """The review of the main line as it then stood, if this run is of another branch."""
        line = self.project.main_line()
        if self._baseline or self._layer or branch_of(self.run) in (None, *map(branch_of, line)):
            return None
        earlier = runs_before(line, self.run)
        return Meeting(self.project, earlier[-1]) if earlier else None

    @property
    def map_edited(self) -> bool:
        """True if the run was stored with another map than today's."""
        return self.run.map_digest not in (None, self.report.map.digest)

    @cached_property
    def looks_back(self) -> bool:
        """True for an old run whose map has been edited since. Those edits are later news."""
        line = [run for run in self.project.main_line() if run.run_id != self.run.run_id]
        return self.map_edited and runs_before(line, self.run) != line

    @cached_property
    def diff(self) -> Diff | None:
        """What changed up to `report`. For the latest run, later map edits count as changes."""
        project = self.project
        if self._baseline is not None:
            return project.changes_since_baseline(self._baseline, self.report)
        if self.since is None:
            return None
        if not self.looks_back:
            return project.changes_since(self.since, self.report)
        edits = map_edits(project.map_of(self.since), project.map_of(self.run))
        diff = project.changes_under_current_map(self.since, self.run)
        return structs.replace(diff, map_edits=edits)

    @cached_property
    def trend(self) -> list[Point]:
        """The main branch by week, up to this run."""
        return self.project.trend(weekly=True, until=self.run)

    @cached_property
    def demand(self) -> Demand | None:
        """What production asks for, or None if no production traces are stored."""
        return self.project.demand_for(self.report)

    def required_demand(self) -> Demand:
        if self.demand is None:
            raise SkillcovError(
                tr("No production traces are stored. Add some: skillcov ingest FILES --production")
            )
        return self.demand

    def next_tests(self, by_demand: bool = False) -> NextTests:
        if not by_demand:
            return self._next_by_gain
        return NextTests(self.report, {s.id: s.share for s in self.required_demand().skills})

    @cached_property
    def _next_by_gain(self) -> NextTests:
        return NextTests(self.report)
