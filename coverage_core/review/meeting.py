"""Everything that the weekly review looks at for one run. Each part is computed when asked for."""

from functools import cached_property
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from coverage_core.coverage.report import Report
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.review.demand import Demand
from coverage_core.review.diff import Diff
from coverage_core.review.gate import Verdict, judge_gate
from coverage_core.review.history import Point, previous_run
from coverage_core.review.next_tests import NextTests
from coverage_core.store.runs import Run


class GapAssignment(Struct, frozen=True):
    """Who will close a gap."""

    assignee: str = ""
    note: str = ""


class MeetingSource(Protocol):
    """What a meeting asks of its project."""

    @property
    def db_path(self) -> Path | None: ...
    def runs(self) -> list[Run]: ...
    def report(self, run: Run, *, layer: str | None) -> Report: ...
    def find(self, name: str | Path) -> Run | Report: ...
    def baseline(self, name: str | Path) -> Report: ...
    def changes_since(self, old: Run | Report, new: Report) -> Diff: ...
    def trend(self, *, weekly: bool) -> list[Point]: ...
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
    ) -> None:
        """`baseline` is for the gate. Changes are shown since it, or else since the run before."""
        self.project, self.run, self._baseline, self._layer = project, run, baseline, layer

    @cached_property
    def report(self) -> Report:
        return self.project.report(self.run, layer=self._layer)

    @cached_property
    def baseline(self) -> Report | None:
        return None if self._baseline is None else self.project.baseline(self._baseline)

    @cached_property
    def verdict(self) -> Verdict:
        return judge_gate(self.report, self.baseline)

    @cached_property
    def diff(self) -> Diff | None:
        """It ends at `report`, so a map edit since the run was stored is a change too."""
        if self._baseline is not None:
            return self.project.changes_since(self.project.find(self._baseline), self.report)
        before = None if self._layer else previous_run(self.project.runs(), self.run)
        return self.project.changes_since(before, self.report) if before else None

    @cached_property
    def trend(self) -> list[Point]:
        """The main branch by week, up to this run."""
        return [p for p in self.project.trend(weekly=True) if p.run.started <= self.run.started]

    @cached_property
    def demand(self) -> Demand | None:
        """None without production traces."""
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
