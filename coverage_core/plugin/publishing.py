"""Gathers the trials in the main process and, at the end, hands them on and shows the outcome."""

import gc
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.outputs.escaping import terminal_text
from coverage_core.outputs.overwriting import protect_inputs
from coverage_core.plugin.git_labels import git_labels
from coverage_core.plugin.options import CHOSEN, FULL_COUNT, SAFETY_CHECK, Options
from coverage_core.plugin.planning import Planner
from coverage_core.plugin.progress import RunProgress, new_id
from coverage_core.plugin.trials import PARCEL, Parcel
from coverage_core.records import Audit, RunInfo, Trace, Trial

if TYPE_CHECKING:
    from coverage_core.api import Project
    from coverage_core.coverage.report import Report
    from coverage_core.plugin.collected import SpanCollector

_decode = msgspec.json.Decoder(Parcel).decode


class Publisher:
    def __init__(
        self,
        options: Options,
        planner: Planner,
        progress: RunProgress,
        collector: "SpanCollector | None",
    ) -> None:
        self._collector = collector
        self._options, self._planner, self._progress = options, planner, progress
        self.run = RunInfo(time.time(), options.run, shard=options.shard)
        self._parcels: dict[str | None, Parcel] = {}  # by execution: the last attempt counts
        self._lines: list[str] = []
        self.first_nodes: dict[str, str] = {}  # Each test id gives the node of its first trial.
        self.safety_checked: set[str] = set()  # These tests ran a safety check of their own.
        self.passing_nodes: dict[str, tuple[str, int]] = {}  # A trial that passed, and its number.
        self.audits: dict[str, list[Audit]] = defaultdict(list)  # by test id

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.run.labels = git_labels(session.config.rootpath) | self._options.labels
        if out := self._options.out:
            try:
                _make_way(out, self._options)
            except (SkillcovError, OSError) as error:
                pytest.exit(f"--skillcov-out: {error}", returncode=2)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which other plugins write to their logs unmasked.
        if sent := vars(report).pop(PARCEL, None):
            parcel = _decode(sent)
            parcel.trial.retried |= report.nodeid in self._progress.crashed_once
            self._parcels[parcel.trial.execution] = parcel
            self._note_properties(parcel.trial, report)

    def _note_properties(self, trial: Trial, report: pytest.TestReport) -> None:
        stated: dict[str, Any] = dict(report.user_properties)
        trial.chosen, trial.full_count = CHOSEN in stated, stated.get(FULL_COUNT)
        if (trial.trial or 1) == 1:
            self.first_nodes[trial.test_id] = report.nodeid
        if trial.outcome == "passed":  # A repeat was never collected, so it has no node to rerun.
            node = self.first_nodes[trial.test_id] if trial.chosen else report.nodeid
            self.passing_nodes.setdefault(trial.test_id, (node, trial.trial or 1))
        if SAFETY_CHECK in stated:
            self.safety_checked.add(trial.test_id)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._progress.plan.refused or exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        self.run.partial = self._progress.partial(exitstatus)
        with _without_garbage_collection():
            code = self._conclude()
        if code and exitstatus not in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR):
            session.exitstatus = code

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.section(tr("skill coverage"))
            for line in terminal_text("\n".join(self._lines)).splitlines():
                terminalreporter.line(line)

    def _conclude(self) -> int:
        from coverage_core.plugin.conclusion import Conclusion

        conclusion = Conclusion(self._options, self._planner.skill_map, self._progress.plan)
        self._lines = conclusion.lines
        try:
            records = list(self._records())
            if self._collector:
                records = self._collector.joined(self.run, records)
                self._lines += self._collector.notices
            code = conclusion.reach(self.run, records)
        except (SkillcovError, OSError) as error:
            self._lines.append(str(error))
            return 2
        self._lines += dict.fromkeys(text for p in self._parcels.values() for text in p.notices)
        if self._progress.why_broken:
            self._lines += self._progress.why_broken
            return 2
        if self.run.partial == "selection" and (test := self._progress.left_out):
            self._lines.append(
                tr(
                    "This run is a selection, because it leaves out {test}, which the last "
                    "complete run had. To count it as complete, name it with --skillcov-run.",
                    test=test,
                )
            )
        return code

    def so_far(self) -> list[Trace | Trial]:
        """Return the run as it stands, while tests may still follow."""
        records = list(self._records())
        return self._collector.so_far(records) if self._collector else records

    def report_so_far(self, project: "Project") -> "Report":
        """Store the run as it stands in a project that is in memory, and judge it."""
        from coverage_core.api import Destination
        from coverage_core.ingest.formats import portable
        from coverage_core.ingest.source import Reading, Source

        reading = Reading(Source("pytest", Path()), portable.NAME, new_id(), self.so_far())
        stored = project.ingest_readings([reading], Destination(labels=self.run.labels))
        return project.report(stored.run)

    def _records(self) -> Iterator[Trace | Trial]:
        """Yield the trials so far, each after its trace."""
        parcels = sorted(
            self._parcels.values(), key=lambda p: (p.trial.test_id, p.trial.trial or 0)
        )
        # Only tests that keep no trace may have seen a call. One empty trace then says
        # that tools were watched, so that no other test, in any shard, is taken on its tags.
        if any(p.watched for p in parcels) and not any(p.trial.trace_id for p in parcels):
            first = min(parcels, key=lambda p: (p.trial.outcome == "skipped", not p.trial.confirm))
            first.trial.trace_id, first.trace = first.trial.execution, Trace("")
        audits = dict(self.audits)
        for parcel in parcels:
            trial, trace = parcel.trial, parcel.trace
            if self._options.audit:  # A test's first trial carries them all.
                trial.audits = audits.pop(trial.test_id, [])
            if trace and trial.trace_id:
                trace.trace_id, trace.started = trial.trace_id, trial.started
                trace.ended = (trial.started or 0) + (trial.duration_ms or 0) / 1000
                yield trace
            yield trial
        for claim, execution, crash in self._progress.absentees():
            yield Trial(
                claim.test_id,
                "error" if crash else "skipped",
                claim.trial,
                tags=claim.tags,
                message=str(crash.longrepr) if crash else claim.skip_reason,
                layer=claim.layer,
                execution=execution,
                confirm=claim.confirm,
            )


def _make_way(out: Path, options: Options) -> None:
    """Remove the last run's file, which must not pass for this run's if this one is killed."""
    protect_inputs(out, options.map, options.db, [options.baseline, options.junit])
    if out.is_dir() or (out.is_file() and not _is_replaceable(out)):
        raise SkillcovError(
            tr(
                "{file} is not a portable file, and is left as it is. Write to another file.",
                file=out,
            )
        )
    if out.is_file():
        out.resolve().unlink()


def _is_replaceable(file: Path) -> bool:
    with file.open("rb") as content:
        return bool(re.match(rb'\s*(?:\Z|\{"type": ?"skillcov")', content.read(64)))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Each full collection would walk every test item and report of the session again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
