"""What one viewer is looking at. Results are shared between viewers until their files change."""

import os
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import streamlit as st

from coverage_core.api import DecisionKind, Project, Run, SourceFile
from coverage_core.api.results import Demand, Diff, Meeting, Report, pick_run, runs_before
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from dashboard import address
from dashboard.access import visitor_with
from dashboard.widgets.progress import work_progress

Value = TypeVar("Value")


class View:
    """Made anew for each click. It holds no connection, so an ingest never waits for a viewer."""

    def __init__(self) -> None:
        self.visitor = visitor_with(st.user)
        for_all = os.environ.get("SKILLCOV_READ_ONLY", "").lower() not in ("", "0", "false")
        self.read_only = for_all or not self.visitor.may_edit

    @cached_property
    def project(self) -> Project:
        if self.visitor.refusal:  # callbacks run before the frame has turned anyone away
            raise SkillcovError(self.visitor.refusal)
        named = Project()
        return _shared(Path.cwd(), (named.map_path, named.db_path), self.read_only)

    @cached_property
    def runs(self) -> list[Run]:
        """Oldest first."""
        return self.remembered(("runs",), self.project.runs)

    @property
    def production_files(self) -> list[SourceFile]:
        return self.remembered(("production",), self.project.production_files)

    @cached_property
    def latest(self) -> Run | None:
        return None if all(run.partial for run in self.runs) else self.run_named(None)

    @cached_property
    def run(self) -> Run:
        if not address.get("run") and not self.latest:
            raise SkillcovError(tr("Every stored run is partial. Choose one in the sidebar."))
        return self.run_named(address.get("run"))

    def run_named(self, name: str | None) -> Run:
        """Return the run of that name or, without a name, the latest complete one."""
        return pick_run(self.runs, name)

    @cached_property
    def meeting(self) -> Meeting:
        """The review of the chosen run, with its changes since the run that the viewer chose."""
        named = [self.run_named(name)] if (name := address.get("since")) else []
        since = next(iter(runs_before(named, self.run)), None)
        key = "meeting", self.run.run_id, since and since.run_id
        chosen = self.run if address.get("run") else None
        return self.remembered(
            (*key, chosen is None), lambda: self.project.meeting(chosen, since=since)
        )

    @cached_property
    def main_line(self) -> list[Run]:
        return self.project.main_line(self.runs)

    def demand(self) -> Demand:
        """Return the demand against the chosen run or, before any is stored, against no tests."""

        def measure() -> Demand:
            with work_progress() as progress:
                found = self.project.demand_for(self.report if self.runs else None, progress)
            return found or self.project.demand()  # which says that no traffic is stored

        return self.remembered(("demand", self.run.run_id if self.runs else None), measure)

    def diff(self, old: Run, new: Run, maps: str) -> Diff:
        """Compare two runs under their own maps ("then"), under "today"'s, or as on "overview"."""

        def compare() -> Diff:
            if maps == "today":
                return self.project.changes_under_current_map(old, new)
            review = self.project.meeting(new, since=old).diff if maps == "overview" else None
            return review or self.project.diff(old, new)

        return self.remembered(("diff", old.run_id, new.run_id, maps), compare)

    def record(self, kind: DecisionKind, subject: str) -> None:
        """Note who has just changed something, if they are signed in."""
        self.project.record_decision(self.visitor.email, kind, subject)

    def remembered(self, what: tuple[object, ...], compute: Callable[[], Value]) -> Value:
        """Compute a value once for all viewers, until the map or the database changes."""
        return self.project.remembered(what, compute)

    @property
    def report(self) -> Report:
        return self.meeting.report

    @property
    def run_line(self) -> str:
        """Which run this is, for a page's subtitle."""
        time = self.clock(self.run.time)
        labels = [f"{key}={value}" for key, value in self.run.labels.items()]
        flags = [tr("partial run")] * self.run.partial
        if self.latest and self.latest.started > self.run.started:
            flags.append(tr("not the latest run"))
        flags += [tr("draft map")] * self.project.skill_map.draft
        if self.run.map_digest not in (None, self.project.skill_map.digest):
            flags.append(tr("under today's map"))
        return " · ".join([self.run.name, f"{time:%Y-%m-%d %H:%M}", *labels, *flags])

    def clock(self, time: datetime) -> datetime:
        """In the map's time zone, and without it, as Plotly knows none."""
        return time.astimezone(self.project.zone).replace(tzinfo=None)

    def evidence(self, **what: object) -> str:
        """A link to the drill-down. It names the run, so that it shows the same next week."""
        return address.to("evidence", **{"run": self.run.name if self.runs else None, **what})


@st.cache_resource(max_entries=2, show_spinner=False, validate=lambda p: p.map_is_current)
def _shared(folder: Path, files: tuple[Path, Path | None], read_only: bool) -> Project:
    """Open one project for all viewers, until its map is edited. The arguments tell them apart."""
    return Project(read_only=read_only)
