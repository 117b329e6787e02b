"""Puts tags, and what else the JUnit reader understands, into `--junitxml`."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from coverage_core.plugin.internals import junit_writer
from coverage_core.plugin.marks import Claim, claim_of
from coverage_core.plugin.options import Options
from coverage_core.plugin.progress import RunProgress

if TYPE_CHECKING:
    from coverage_core.records import Trial

Properties = list[tuple[str, object]]


def properties_of(trial: "Trial") -> Properties:
    """Return the properties by which a JUnit test case is known as this very trial."""
    return _stated(
        test_id=trial.test_id,
        trial=trial.trial,
        trace_id=trial.trace_id,
        score=trial.score,
        cause=trial.cause,
        skillcov_execution=trial.execution,
    )


class JUnit:
    """Adds properties to test cases, and says on the suite whether the run is partial."""

    def __init__(self, config: pytest.Config, options: Options, progress: RunProgress) -> None:
        self._config, self._options, self._progress = config, options, progress

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "teardown" or report.failed or hasattr(report, "wasxfail"):
            report.user_properties += _tags(claim_of(item))
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Write an unexpected pass as a failure. As a plain pass, it would verify its skills."""
        ours = self._options.record or "skill" in dict(report.user_properties)
        xpassed = report.passed and hasattr(report, "wasxfail")
        if ours and xpassed and (xml := junit_writer(self._config)):
            xml.node_reporter(report).append_failure(report)
            xml.stats["passed"] -= 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        progress, options = self._progress, self._options
        tagged = any(claim.tags for claim in progress.plan.to_run.values())
        if not (options.record or tagged or progress.plan.skipped_modules):
            return
        if (xml := junit_writer(self._config)) is None:
            return
        for claim, execution, crash in progress.absentees():
            ids = _stated(test_id=claim.test_id, trial=claim.trial, skillcov_execution=execution)
            for name, value in _tags(claim) + (ids if options.record else []):
                xml.node_reporter(crash or claim.test_id).add_property(name, value)
        partial = progress.partial(exitstatus)
        # Without --skillcov, a selection may be a shard that nobody could label.
        if partial and (options.record or (tagged and partial == "cut-short")):
            xml.add_global_property("skillcov_partial", partial)
        if options.shard:
            xml.add_global_property("skillcov_shard", "{}/{}".format(*options.shard))


def _tags(claim: Claim) -> Properties:
    marked = _stated(layer=claim.layer, skillcov_confirm=None if claim.confirm else "false")
    return [*(("skill", tag) for tag in claim.tags), *marked]


def _stated(**values: object) -> Properties:
    return [(name, value) for name, value in values.items() if value is not None]
