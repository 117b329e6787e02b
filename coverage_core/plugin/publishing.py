"""Gathers the trials in the main process and, at the end, hands them on and shows the outcome."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import pytest
from _pytest.terminal import TerminalReporter  # public only from pytest 8.4

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.outputs.escaping import terminal_text
from coverage_core.plugin.git_labels import git_labels
from coverage_core.plugin.options import Options
from coverage_core.plugin.planning import Planner
from coverage_core.plugin.progress import RunProgress
from coverage_core.plugin.trials import PARCEL, Parcel
from coverage_core.records import RunInfo, Trace, Trial

_decode = msgspec.json.Decoder(Parcel).decode


class Publisher:
    def __init__(self, options: Options, planner: Planner, progress: RunProgress) -> None:
        self._options, self._planner, self._progress = options, planner, progress
        self._run = RunInfo(time.time(), options.run, shard=options.shard)
        self._parcels: dict[str | None, Parcel] = {}  # by execution: the last attempt counts
        self._lines: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._run.labels = git_labels(session.config.rootpath) | self._options.labels
        if (out := self._options.out) and out.is_file():
            out.unlink()  # if this run is killed, the last one's results must not pass for its own

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which other plugins write to their logs unmasked.
        if sent := vars(report).pop(PARCEL, None):
            parcel = _decode(sent)
            parcel.trial.retried |= report.nodeid in self._progress.crashed_once
            self._parcels[parcel.trial.execution] = parcel

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._progress.plan.refused or exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        self._run.partial = self._progress.partial(exitstatus)
        with _without_garbage_collection():
            code = self._conclude()
        if code and exitstatus not in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR):
            session.exitstatus = code

    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> None:
        if self._lines:
            terminalreporter.section(tr("skill coverage"))
            for line in terminal_text("\n".join(self._lines)).splitlines():
                terminalreporter.line(line)

    def _conclude(self) -> int:
        from coverage_core.plugin.conclusion import Conclusion

        conclusion = Conclusion(self._options, self._planner.skill_map, self._progress.plan)
        self._lines = conclusion.lines
        try:
            return conclusion.reach(self._run, list(self._records()))
        except (SkillcovError, OSError) as error:
            self._lines.append(str(error))
            return 2

    def _records(self) -> Iterator[Trace | Trial]:
        parcels = sorted(
            self._parcels.values(), key=lambda p: (p.trial.test_id, p.trial.trial or 0)
        )
        # Some test may have been the first to import the tools, and in one worker only.
        decorated = any(parcel.decorated for parcel in parcels)
        for parcel in parcels:
            trial, trace = parcel.trial, parcel.trace
            if trace and (trial.trace_id or decorated) and trial.outcome != "skipped":
                trial.trace_id = trace.trace_id = trial.trace_id or str(trial.execution)
                trace.started = trial.started
                trace.ended = (trial.started or 0) + (trial.duration_ms or 0) / 1000
                yield trace
            elif trial.outcome == "skipped":
                trial.trace_id = None
            yield trial
        for claim, execution, crash in self._progress.absentees():
            yield Trial(
                claim.test_id,
                "error" if crash else "skipped",
                claim.trial,
                tags=claim.tags,
                message=str(crash.longrepr) if crash else tr("The whole module was skipped."),
                layer=claim.layer,
                execution=execution,
            )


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
