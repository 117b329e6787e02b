"""Follows the run in the main process: what never reported back, and whether the run is whole."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pytest

from coverage_core.plugin.left_out import left_out_test
from coverage_core.plugin.marks import Claim
from coverage_core.plugin.options import Options
from coverage_core.plugin.planning import PLAN_OUTPUT, Plan

_SELECTING = ("keyword", "markexpr", "lf", "deselect", "stepwise", "skillcov_skill")
_RAN_TO_ITS_END = (
    pytest.ExitCode.OK,
    pytest.ExitCode.TESTS_FAILED,
    pytest.ExitCode.NO_TESTS_COLLECTED,
)


class Absentee(NamedTuple):
    """A skipped module, or a test whose worker crashed: only the plan knows its tags."""

    claim: Claim
    execution: str
    crash: pytest.TestReport | None


class RunProgress:
    """Compares the reports that arrive with the plan."""

    def __init__(self, config: pytest.Config, options: Options, plan: Plan) -> None:
        self.plan = plan
        self.crashed_once: set[str] = set()
        self._config, self._options = config, options
        self._crashes: list[pytest.TestReport] = []
        self._finished: set[str] = set()
        self._executions: dict[str, str] = defaultdict(new_id)
        self.broken = False
        self.why_broken: list[str] = []  # pytest itself reports every other reason.

    def break_off(self, why: str) -> None:
        """End the reruns, and count the run as cut short."""
        self.broken = True
        self.why_broken.append(why)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.broken |= report.failed

    def pytest_keyboard_interrupt(self) -> None:
        self.broken = True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when not in ("setup", "call", "teardown"):  # xdist, for a worker that died
            self.crashed_once.add(report.nodeid)
            if report.failed:  # else it is run again
                self._crashes.append(report)
                self._finished.add(report.nodeid)
        elif report.when == "teardown":
            self._finished.add(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if not self.plan.ready:  # Under xdist only the workers collect, and they send it last.
            from msgspec import convert

            sent = getattr(node, "workeroutput", {}).get(PLAN_OUTPUT, {})
            vars(self.plan).update(vars(convert(sent, Plan)))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.plan.refused:  # xdist would make it 1
            session.exitstatus = pytest.ExitCode.INTERRUPTED

    def absentees(self) -> Iterator[Absentee]:
        """Yield the skipped modules and crashed tests, which sent no trial of their own."""
        for node_id, claim in self.plan.skipped_modules.items():
            yield Absentee(claim, self._executions[node_id], None)
        for crash in self._crashes:
            claim = self.plan.to_run.get(crash.nodeid, Claim(crash.nodeid, []))
            yield Absentee(claim, self._executions[crash.nodeid], crash)

    def partial(self, exit_status: int) -> Literal["cut-short", "selection"] | None:
        """Say why the run may lack tests, or return None if it is complete."""
        plan = self.plan
        whole = plan.ready and plan.to_run.keys() <= self._finished and not plan.unreadable_modules
        if self.broken or not whole or exit_status not in _RAN_TO_ITS_END:
            return "cut-short"
        # Under a name or as a shard, a selection is one part of a run that others complete.
        if self._options.run or self._options.shard:
            return None
        return "selection" if self.is_selection() or self.left_out else None

    @cached_property
    def left_out(self) -> str | None:
        """A test that the last complete run had, and that lies outside the folders that ran."""
        options = self._options
        if not options.record or options.run or options.shard or self.is_selection():
            return None
        return left_out_test(self._config, options)

    def is_selection(self) -> bool:
        """Tell whether the command line or a plugin chose only some of the tests."""
        config = self._config
        typed = config.invocation_params
        named = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else []
        return (
            bool(self.plan.deselected)
            or any(config.getoption(name, None) for name in _SELECTING)
            or any(str(argument).startswith("--ignore") for argument in typed.args)
            or any("::" in name or (typed.dir / name).is_file() for name in named)
        )


def new_id() -> str:
    """Return a random id. It avoids `random` and `uuid`, which tests seed and patch."""
    return os.urandom(12).hex()
