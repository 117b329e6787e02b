"""Gathers the trials in the main process, wherever they ran."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from coverage_core.plugin.options import CHOSEN, FULL_COUNT, SAFETY_CHECK, Options
from coverage_core.plugin.planning import Planner
from coverage_core.plugin.progress import RunProgress, new_id
from coverage_core.plugin.trials import PARCEL, Parcel
from coverage_core.records import Audit, RunInfo, Trace, Trial
from coverage_core.sharing.repository import git_labels

if TYPE_CHECKING:
    from coverage_core.api import Ingested, Project
    from coverage_core.coverage.report import Report
    from coverage_core.plugin.collected import SpanCollector

_decode = msgspec.json.Decoder(Parcel).decode


class GatheredRun:
    """The run as it grows. Reruns are chosen from it, and at the end it is published."""

    def __init__(
        self,
        root: Path,
        options: Options,
        planner: Planner,
        progress: RunProgress,
        collector: "SpanCollector | None",
    ) -> None:
        self.options, self.planner, self.progress = options, planner, progress
        labels = git_labels(root) | options.labels
        self.info = RunInfo(time.time(), options.run, labels, shard=options.shard)
        self._collector = collector
        self._parcels: dict[str | None, Parcel] = {}  # by execution: the last attempt counts
        # These four go by test id.
        self.first_nodes: dict[str, str] = {}  # the node of its first trial
        self.passing_nodes: dict[str, tuple[str, int]] = {}  # a trial that passed, and its number
        self.safety_checked: set[str] = set()  # it ran a safety check of its own
        self.audits: dict[str, list[Audit]] = defaultdict(list)

    @cached_property
    def project(self) -> "Project":
        """The project is slow to import, so it is opened only once tests have run."""
        from coverage_core.api import Project

        return Project(self.planner.skill_map, self.options.db)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which other plugins write to their logs unmasked.
        if sent := vars(report).pop(PARCEL, None):
            parcel = _decode(sent)
            parcel.trial.retried |= report.nodeid in self.progress.crashed_once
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

    def records(self) -> list[Trace | Trial]:
        """Return the trials and traces so far, with any spans that other processes have sent."""
        records = list(self._records())
        return self._collector.joined(records) if self._collector else records

    def finish(self, exit_status: int) -> list[Trace | Trial]:
        """Stop gathering, note whether the run is complete, and return its records."""
        self.info.partial = self.progress.partial(exit_status)
        if self._collector and self._collector.stop():
            self.info.partial = "cut-short"
        return self.records()

    def notices(self) -> list[str]:
        """Return what the user should know about calls that may be missing."""
        heard = (text for parcel in self._parcels.values() for text in parcel.notices)
        return [*(self._collector.notices if self._collector else ()), *dict.fromkeys(heard)]

    def report_so_far(self, project: "Project") -> "Report":
        """Store the run as it stands in a project that is in memory, and judge it."""
        info = RunInfo(labels=self.info.labels)
        return project.report(store_run(project, info, self.records(), None).run)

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
            if self.options.audit:  # A test's first trial carries them all.
                trial.audits = audits.pop(trial.test_id, [])
            if trace and trial.trace_id:
                trace.trace_id, trace.started = trial.trace_id, trial.started
                trace.ended = (trial.started or 0) + (trial.duration_ms or 0) / 1000
                yield trace
            yield trial
        for claim, execution, crash in self.progress.absentees():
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


def store_run(
    project: "Project", info: RunInfo, records: list[Trace | Trial], name: str | None
) -> "Ingested":
    """Store records as if they were read from a portable file."""
    from coverage_core.api import Destination
    from coverage_core.ingest.formats import portable
    from coverage_core.ingest.source import Reading, Source

    reading = Reading(Source("pytest", Path()), portable.NAME, new_id(), [info, *records])
    return project.ingest_readings([reading], Destination(name))
