"""Records each trial where it runs, and sends it along with pytest's teardown report."""

import json
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import pytest
from msgspec import Struct

from coverage_core.capture.heard import notices
from coverage_core.capture.hooks import start_capture
from coverage_core.capture.recording import record_to, traces_expected
from coverage_core.capture.values import as_text, described, valid
from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.masking.shortened import without_shortened_values
from coverage_core.plugin.junit import properties_of
from coverage_core.plugin.marks import claim_of, skip_reason
from coverage_core.plugin.planning import CLAIM, Planner
from coverage_core.plugin.progress import new_id
from coverage_core.plugin.shared_fixtures import shared_fixtures
from coverage_core.plugin.trace import TRACE, SkillTrace
from coverage_core.records import Outcome, Trace, Trial

PARCEL = "skillcov_parcel"  # the attribute of the report, in JSON so that xdist carries it
_FAULTS = ("failed", "error")
_LONGEST_VALUE = 500  # characters of each side of a failed comparison


class Parcel(Struct, gc=False):
    """What a trial sends to the main process."""

    trial: Trial
    trace: Trace | None
    watched: bool  # by the time that it ended, a tool had @skill_tool or a source was heard
    notices: list[str]  # of the sources that could not be followed


@dataclass
class _Attempt:
    """One attempt at a test. A plugin that retries failures makes several for one trial."""

    execution: str
    earlier: Trial | None  # what the attempt before this one came to
    trace: SkillTrace = field(default_factory=SkillTrace)
    reports: list[tuple[Outcome, str | None]] = field(default_factory=list)
    started: float | None = None
    seconds: float = 0
    trial: Trial | None = None
    compared: tuple[object, str, object] | None = None  # in the last assertion that failed

    def verdict(self) -> tuple[Outcome, str | None]:
        """Return the outcome and message. The reports are: set-up, subtests, call, teardown."""
        if self.trace.error is not None:
            return "error", as_text(self.trace.error)
        subtests = self.reports[1:-2]
        all_skipped = all(outcome == "skipped" for outcome, _ in subtests)
        decisive = self.reports if all_skipped else self.reports[-2:]
        faults = (report for report in self.reports if report[0] in _FAULTS)
        skips = (report for report in decisive if report[0] == "skipped")
        return next(faults, None) or next(skips, ("passed", None))


class TrialRecorder:
    """Gives each attempt of a test a trace, and makes a trial of its reports."""

    def __init__(self, config: pytest.Config, planner: Planner, junit: bool) -> None:
        self._shared, self._planner, self._junit = shared_fixtures(config), planner, junit
        self._item: pytest.Item | None = None
        self._attempt = _Attempt("", None)
        start_capture()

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
        if fixturedef.scope == "function":  # the wider ones are ready, and their calls came first
            self._borrow()
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        self._borrow()

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._attempt.compared = left, op, right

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
        if report.when == "call":  # it may have asked for more fixtures as it ran
            self._borrow()
        attempt.reports.append(self._said_by(report))
        attempt.compared = None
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

    def _borrow(self) -> None:
        if self._item:
            self._shared.lend(self._item, self._attempt.trace)

    def _said_by(self, report: pytest.TestReport) -> tuple[Outcome, str | None]:
        if hasattr(report, "wasxfail"):
            said = f"{'xpass' if report.passed else 'xfail'} {report.wasxfail}"
            return "failed", as_text(said.strip())
        if report.passed:
            return "passed", None
        if report.skipped:
            return "skipped", as_text(skip_reason(report))
        crash = getattr(report.longrepr, "reprcrash", None)
        message = crash.message if crash else str(report.longrepr)
        message = without_shortened_values(message, self._comparison(message))
        return "failed" if report.when == "call" else "error", as_text(message)

    def _comparison(self, message: str) -> str | None:
        """Write out the comparison that failed, with its values masked before they are cut."""
        if self._attempt.compared is None:
            return None
        left, operator, right = self._attempt.compared
        # pytest brackets the parts of a compound assertion, of which this is only the last.
        if f" {operator} " not in message or "assert (" in message or "assert not " in message:
            return None
        masker = self._planner.masker
        try:
            return f"{_shown(left, masker)} {operator} {_shown(right, masker)}"
        except SkillcovError:  # one of the map's patterns took too long
            return None


def _shown(value: object, masker: Masker) -> str:
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except Exception:  # as JSON, an object would show the fields that its `repr` hides
        text = described(value, repr).replace("\\n", " ")
    text = " ".join(masker.text(valid(text)).split())
    text = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
    return f"'{text}'" if isinstance(value, str) else text


def _parcel(item: pytest.Item, attempt: _Attempt) -> Parcel:
    # Marks and properties may have been added while the test ran.
    planned, claim, noted = item.stash[CLAIM], claim_of(item), attempt.trace
    outcome, message = attempt.verdict()
    own_trace = claim.confirm and (noted.wanted or traces_expected())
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
        confirm=claim.confirm,
    )
    _carry_over(attempt.earlier, trial)
    if trial.outcome == "skipped":
        trial.trace_id = None
    left_to_a_log = named_trace and not (noted.wanted or noted.calls)
    kept = trial.trace_id and own_trace and not left_to_a_log
    trace = noted.trace if kept else None
    return Parcel(trial, trace, traces_expected(), list(notices.values()))


def _carry_over(earlier: Trial | None, trial: Trial) -> None:
    """Keep an earlier attempt's safety breach, and its failure if the retry only skipped."""
    if earlier is None:
        return
    trial.retried = earlier.retried or earlier.outcome in _FAULTS
    if trial.outcome == "skipped":
        trial.outcome, trial.message, trial.cause = earlier.outcome, earlier.message, earlier.cause
    trial.message = trial.message or earlier.message
    if earlier.cause == "safety":
        trial.cause = "safety"
