"""What one viewer is looking at. Results are shared between viewers until their files change."""

import os
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

import streamlit as st

from coverage_core import settings
from coverage_core.api import Project
from coverage_core.coverage.report import Report
from coverage_core.errors import SkillcovError
from coverage_core.language import current_language, tr
from coverage_core.review.demand import Demand
from coverage_core.review.diff import Diff
from coverage_core.review.meeting import Meeting
from coverage_core.store.database import ReadOnlyStore, Store
from coverage_core.store.runs import PRODUCTION, Run, SourceFile, list_sources, pick_run
from dashboard import address

Value = TypeVar("Value")
_Stamp = tuple[tuple[str, int, int] | str, ...]


class View:
    """Made anew for each click. It holds no connection, so an ingest never waits for a viewer."""

    def __init__(self) -> None:
        self.read_only = os.environ.get("SKILLCOV_READ_ONLY", "").lower() not in ("", "0", "false")

    @cached_property
    def project(self) -> Project:
        files = settings.map_path().absolute(), settings.db_path().absolute()
        return _open(files, self.read_only)[0]

    @cached_property
    def runs(self) -> list[Run]:
        """Oldest first."""
        return self.remembered(("runs",), self.project.runs)

    @property
    def production_files(self) -> list[SourceFile]:
        def read() -> list[SourceFile]:
            with self.project.store.reading() as db:
                return list_sources(db, PRODUCTION)

        return self.remembered(("production",), read)

    @cached_property
    def latest(self) -> Run | None:
        return None if all(run.partial for run in self.runs) else pick_run(self.runs)

    @cached_property
    def run(self) -> Run:
        if not address.get("run") and not self.latest:
            raise SkillcovError(tr("Every stored run is partial. Choose one in the sidebar."))
        return pick_run(self.runs, address.get("run"))

    @cached_property
    def meeting(self) -> Meeting:
        return self.remembered(
            ("meeting", self.run.run_id), lambda: Meeting(self.project, self.run)
        )

    def demand(self) -> Demand:
        with st.spinner(tr("Reading production traces…")):
            return self.meeting.required_demand()

    def diff(self, old: Run, new: Run) -> Diff:
        return self.remembered(
            ("diff", old.run_id, new.run_id), lambda: self.project.diff(old, new)
        )

    def remembered(self, what: tuple[object, ...], compute: Callable[[], Value]) -> Value:
        """Until the map or the database changes. Results hold sentences, so by language too."""
        key = what, id(self.project), self._database_stamp, current_language()
        return cast(Value, _remembered(key, self.project, compute)[1])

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
        return address.to("evidence", **{"run": self.run.name, **what})

    @cached_property
    def _database_stamp(self) -> _Stamp:
        path = settings.db_path().resolve()
        return _stamp(path, path.with_name(f"{path.name}.wal"))


def _stamp(*paths: Path) -> _Stamp:
    def of(path: Path) -> tuple[str, int, int] | str:
        try:
            found = path.stat()
        except OSError:
            return str(path)
        return str(path), found.st_mtime_ns, found.st_size

    return tuple(map(of, paths))


def _unchanged(opened: tuple[Project, list[Path], _Stamp | None]) -> bool:
    _, files, stamp = opened
    return _stamp(*files) == stamp


@st.cache_resource(max_entries=2, show_spinner=False, validate=_unchanged)
def _open(paths: tuple[Path, Path], read_only: bool) -> tuple[Project, list[Path], _Stamp | None]:
    """The project, with the files of its map as they were when it was read."""
    project = Project(db=(ReadOnlyStore if read_only else Store)(settings.db_path()))
    stamp = _stamp(paths[0])
    try:
        named = project.optional_map.contract_files if project.optional_map else ()
    except (SkillcovError, OSError):  # the page that needs the map says what is wrong with it
        return project, [], None
    contracts = [paths[0].parent / name for name in named]
    return project, [paths[0], *contracts], stamp + _stamp(*contracts)


@st.cache_resource(max_entries=24, show_spinner=False)
def _remembered(
    key: object, _project: Project, _compute: Callable[[], object]
) -> tuple[Project, object]:
    """It keeps the project alive, so that no other takes its id while `key` holds that."""
    return _project, _compute()
