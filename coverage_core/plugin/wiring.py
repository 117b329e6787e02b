"""Registers the parts that the options call for.

Where tests run, `Planner` reads their tags and `TrialRecorder` records them. In the main process,
which under xdist runs no tests, `RunProgress` follows the plan, `GatheredRun` collects the trials,
and `Publisher` stores them. Before that, `Reruns` may ask `Rerunner` to run some tests again.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from coverage_core.plugin.internals import leave_our_asserts_alone
from coverage_core.plugin.options import Options
from coverage_core.plugin.planning import Planner
from coverage_core.plugin.progress import RunProgress

if TYPE_CHECKING:
    from coverage_core.plugin.gathering import GatheredRun

_DRY_RUNS = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test")


def register(config: pytest.Config, options: Options) -> None:
    """Register each part as a plugin of its own. Only those that are needed are imported."""
    for part in list(_parts(config, options)):
        config.pluginmanager.register(part, f"skillcov-{type(part).__name__.lower()}")


def _parts(config: pytest.Config, options: Options) -> Iterator[object]:
    if options.record or options.skills:
        leave_our_asserts_alone(config)
    yield (planner := Planner(config, options))
    progress = RunProgress(config, options, planner.plan)
    is_main = not hasattr(config, "workerinput")
    if is_main:
        yield progress
    if options.record and not any(config.getoption(name, False) for name in _DRY_RUNS):
        from coverage_core.plugin.gathering import GatheredRun
        from coverage_core.plugin.publishing import Publisher
        from coverage_core.plugin.trials import TrialRecorder

        yield TrialRecorder(config, planner, bool(options.junit))
        collector = run = None
        if options.collect:
            from coverage_core.plugin.collected import ExporterSettings, SpanCollector

            yield (settings := ExporterSettings(config))
            if is_main:
                yield (collector := SpanCollector(options, planner, settings))
        if is_main:
            yield (run := GatheredRun(config.rootpath, options, planner, progress, collector))
            yield Publisher(run)
        if options.auto_trials or options.audit:
            yield from _rerunning(config, options, planner, run)
    if options.record or options.skills:
        from coverage_core.plugin.tasks.collecting import Tasks

        yield Tasks(planner)
    if options.junit:
        from coverage_core.plugin.junit import JUnit

        yield JUnit(config, options, progress)


def _rerunning(
    config: pytest.Config, options: Options, planner: Planner, run: "GatheredRun | None"
) -> Iterator[object]:
    """Yield the parts for automatic trials and the audit. `run` is None in xdist's workers."""
    from coverage_core.plugin.auto_trials import AutoTrials
    from coverage_core.plugin.reruns import Rerunner, Reruns

    reruns = Reruns(config, run.progress) if run else None
    yield (rerunner := Rerunner(reruns))
    if reruns:
        yield reruns
    if options.auto_trials and run and reruns:
        yield (auto := AutoTrials(run))
        reruns.wishes.append(auto.wish)
    if options.audit:
        from coverage_core.plugin.audit.rounds import AuditRounds
        from coverage_core.plugin.audit.running import AuditRunner

        yield AuditRunner(planner, rerunner.send)
        if run and reruns:
            yield (rounds := AuditRounds(run))
            reruns.wishes.append(rounds.wish)
            reruns.receive = rounds.receive
