"""Records each trial where it runs, and sends it along with pytest's teardown report."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import pytest
from msgspec import Struct

from coverage_core.plugin import TRACE
from coverage_core.plugin.junit import properties_of
from coverage_core.plugin.marks import claim_of
from coverage_core.plugin.planning import CLAIM
from coverage_core.plugin.progress import new_id
from coverage_core.plugin.trace import SkillTrace
from coverage_core.plugin.values import as_text
from coverage_core.recording import decorator_in_use, record_to, recording_to
from coverage_core.records import Outcome, Trace, Trial

PARCEL = "skillcov_parcel"  # the attribute of the report, in JSON so that xdist carries it
_FAULTS = ("failed", "error")


class Parcel(Struct, gc=False):
    trial: Trial
    trace: Trace | None  # None: its tags are to be believed
    decorated: bool  # the decorator was in use by the time that it ended


@dataclass
class _Attempt:
    execution: str
    earlier: Trial | None  # what the attempt before this one came to
    trace: SkillTrace = field(default_factory=SkillTrace)
    reports: list[tuple[Outcome, str | None]] = field(default_factory=list)
    started: float | None = None
    seconds: float = 0
    trial: Trial | None = None

    def verdict(self) -> tuple[Outcome, str | None]:
        """Reports are of set-up, any subtests, the test itself, and teardown."""
        if self.trace.error is not None:
            return "error", as_text(self.trace.error)
        subtests = self.reports[1:-2]
        all_skipped = all(outcome == "skipped" for outcome, _ in subtests)
        decisive = self.reports if all_skipped else self.reports[-2:]
        faults = (report for report in self.reports if report[0] in _FAULTS)
        skips = (report for report in decisive if report[0] == "skipped")
        return next(faults, None) or next(skips, ("passed", None))


class TrialRecorder:
    def __init__(self, junit: bool) -> None:
        self._junit = junit
        self._item: pytest.Item | None = None
        self._attempt = _Attempt("", None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        last, retry = self._attempt, item is self._item
        earlier = last.trial
        if retry and earlier is None:  # pytest-retry starts again before it reports a failure
            earlier = Trial(item.nodeid, "failed", cause=last.trace.cause)
            _carry_over(last.earlier, earlier)
        self._attempt = _Attempt(last.execution, earlier) if retry else _Attempt(new_id(), None)
        self._item = item
        item.stash[TRACE] = self._attempt.trace
        record_to(self._attempt.trace)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function":
            return (yield)
        with recording_to(None):  # it serves many tests, and the first one happens to trigger it
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        record_to(None)  # cleaning up with a tool does not test it

    def pytest_sessionfinish(self) -> None:
        record_to(None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        attempt = self._attempt
        if item is not self._item:
            return report  # made by another plugin, for a test that was never set up
        attempt.reports.append(_said_by(report))
        attempt.started = attempt.started or report.start
        attempt.seconds = report.stop - attempt.started
        if report.when == "teardown":
            del item.stash[TRACE]
            parcel = _parcel(item, attempt)
            attempt.trial = parcel.trial
            setattr(report, PARCEL, msgspec.json.encode(parcel).decode())
            if self._junit:
                report.user_properties += properties_of(parcel.trial)
        elif self._junit and report.failed:  # it may become a test case of its own
            report.user_properties += properties_of(_parcel(item, attempt).trial)
        return report


def _said_by(report: pytest.TestReport) -> tuple[Outcome, str | None]:
    if hasattr(report, "wasxfail"):
        return "failed", as_text(
            f"{'xpass' if report.passed else 'xfail'} {report.wasxfail}".strip()
        )
    if report.passed:
        return "passed", None
    details = report.longrepr
    if report.skipped:
        return "skipped", as_text(details[-1] if isinstance(details, tuple) else None)
    crash = getattr(details, "reprcrash", None)
    message = crash.message if crash else str(details)
    return "failed" if report.when == "call" else "error", as_text(message)


def _parcel(item: pytest.Item, attempt: _Attempt) -> Parcel:
    # Marks and properties may have been added while the test ran.
    planned, claim, noted = item.stash[CLAIM], claim_of(item), attempt.trace
    outcome, message = attempt.verdict()
    own_trace = claim.confirm and (noted.wanted or decorator_in_use())
    named_trace = dict(item.user_properties).get("trace_id")  # of a log that is ingested later
    trial = Trial(
        test_id=planned.test_id,
        outcome=outcome,
        trial=planned.trial,
        score=noted.score,
        tags=claim.tags,
        trace_id=str(named_trace) if named_trace else attempt.execution if own_trace else None,
        message=message,
        started=attempt.started,
        duration_ms=max(attempt.seconds, 0) * 1000,
        grades=noted.grades,
        layer=claim.layer,
        cause=noted.cause if outcome in _FAULTS or noted.cause == "safety" else None,
        execution=attempt.execution,
    )
    _carry_over(attempt.earlier, trial)
    believed = not claim.confirm or (named_trace and not (noted.wanted or noted.calls))
    return Parcel(trial, None if believed else noted.trace, decorator_in_use())


def _carry_over(earlier: Trial | None, trial: Trial) -> None:
    """A retry undoes neither a failure, by skipping, nor a safety breach."""
    if earlier is None:
        return
    trial.retried = earlier.retried or earlier.outcome in _FAULTS
    if trial.outcome == "skipped":
        trial.outcome, trial.message, trial.cause = earlier.outcome, earlier.message, earlier.cause
    trial.message = trial.message or earlier.message
    if earlier.cause == "safety":
        trial.cause = "safety"
