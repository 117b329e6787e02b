"""Carries out audit trials where the tests run, out of sight of pytest's results."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import pytest

from coverage_core.capture import stand_ins
from coverage_core.coverage.guards import Aim
from coverage_core.ingest.masking import Masker
from coverage_core.plugin import internals
from coverage_core.plugin.audit.breaker import Breaker
from coverage_core.plugin.audit.recording import Keeper, Recording
from coverage_core.plugin.planning import CLAIM, Planner
from coverage_core.plugin.trace import TRACE
from coverage_core.plugin.trials import PARCEL, Parcel
from coverage_core.records import Audit, Trace

# A rerun with this property is an audit trial. Its value is the id of the skill to break or, for a
# control, the list of tools to withhold.
AUDIT = "skillcov_audit"


class AuditRunner:
    """This records the normal run, then runs each audit trial and passes it to `send` as JSON."""

    def __init__(self, planner: Planner, send: Callable[[str], None]) -> None:
        self._planner, self._send = planner, send
        self._recordings: dict[str, Recording] = defaultdict(Recording)  # by test id
        self._shared = Recording()
        self._false_words: set[str] = set()
        self._keeper = Keeper()
        self._breaker: Breaker | None = None
        self._trace = Trace("")
        self._crashed = False
        self._compared: tuple[object, str, object] | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        """The session's fixtures end after the last trial, and may have kept invented values."""
        breaker = Breaker(Recording(), Masker(), None, false_words=self._false_words)
        breaker.outside_test = True
        with stand_ins.overseen_by(breaker):
            return (yield)

    @pytest.hookimpl(wrapper=True, specname="pytest_runtest_protocol")
    def pytest_runtest_protocol_recorded(self) -> Generator[None, object, object]:
        self._keeper = Keeper()
        with stand_ins.overseen_by(self._keeper):
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        order = dict(item.user_properties).get(AUDIT)
        if not isinstance(order, str | list):
            return None
        test_id, skill_map = item.stash[CLAIM].test_id, self._planner.skill_map
        assert skill_map
        recording = Recording().add(self._recordings[test_id]).add(self._shared)
        aim = next((Aim(skill) for skill in skill_map.active if skill.id == order), None)
        audit = Audit(aim.digest if aim else None, "skipped")
        if unstoppable := recording.unstoppable():
            audit.obstacle, audit.tool = "unstoppable", unstoppable[0]
        else:
            withheld = () if aim else order
            breaker = Breaker(recording, skill_map.masker, aim, withheld, self._false_words)
            self._run(item, breaker, audit)
        self._send(msgspec.json.encode((test_id, audit)).decode())
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        if self._breaker and fixturedef.scope == "session":  # It would stay broken for other tests.
            with self._outside_test():
                return (yield)
        if self._breaker or fixturedef.scope == "function":
            return (yield)
        with stand_ins.overseen_by(keeper := Keeper()):
            value = yield
        self._shared.add(keeper.recording())
        return value

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        with self._outside_test():
            return (yield)

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        if self._breaker and not self._breaker.outside_test:
            self._compared = left, op, right

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        noted = item.stash.get(TRACE, None)
        if self._breaker:
            self._trace = noted.trace if noted else self._trace
            if report.failed and call.excinfo and not _is_a_check(call.excinfo.value):
                self._crashed = True
        elif noted and report.passed and report.when == "call":
            called = {call.tool for call in noted.calls if call.kind == "tool"}
            recording = self._recordings[item.stash[CLAIM].test_id].add(self._keeper.recording())
            recording.called |= called
        return report

    def _run(self, item: pytest.Item, breaker: Breaker, audit: Audit) -> None:
        self._breaker, self._trace = breaker, Trace("")
        self._crashed, self._compared = False, None
        try:
            with stand_ins.overseen_by(breaker):
                last_report = internals.run_unreported(item)[-1]
        finally:
            self._breaker = None
        trial = msgspec.json.decode(getattr(last_report, PARCEL), type=Parcel).trial
        is_judged = trial.outcome and not (self._crashed or trial.retried)
        audit.outcome = trial.outcome if trial.outcome and is_judged else "error"
        audit.message, audit.reply = trial.message, self._trace.reply
        breaker.note_on(audit, self._trace, self._compared if audit.outcome == "failed" else None)

    @contextmanager
    def _outside_test(self) -> Iterator[None]:
        if (breaker := self._breaker) is None:
            yield
            return
        before, breaker.outside_test = breaker.outside_test, True
        try:
            yield
        finally:
            breaker.outside_test = before


def _is_a_check(fault: BaseException) -> bool:
    """Tell a failed assertion from a crash, which even a test without assertions would show."""
    if isinstance(fault, BaseExceptionGroup):
        return all(map(_is_a_check, fault.exceptions))
    return isinstance(fault, AssertionError | pytest.fail.Exception)
