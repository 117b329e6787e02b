"""Registers the parts that the options call for.

Where tests run, `Planner` reads their tags and `TrialRecorder` records them. In the main process,
which under xdist runs no tests, `RunProgress` follows the plan and `Publisher` stores the run.
After the normal run, `Reruns` in the main process may ask `Rerunner` to run some tests again.
"""

import pytest

from coverage_core.plugin.internals import leave_our_asserts_alone
from coverage_core.plugin.options import Options
from coverage_core.plugin.planning import Planner
from coverage_core.plugin.progress import RunProgress

_DRY_RUNS = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test")


def register(config: pytest.Config, options: Options) -> None:
    if options.record or options.skills:
        leave_our_asserts_alone(config)
    planner = Planner(config, options)
    progress = RunProgress(config, options, planner.plan)
    main = not hasattr(config, "workerinput")
    parts: list[object] = [planner, progress] if main else [planner]
    runs_tests = not any(config.getoption(name, False) for name in _DRY_RUNS)
    if options.record and runs_tests:
        from coverage_core.plugin.trials import TrialRecorder

        parts.append(TrialRecorder(config, planner, bool(options.junit)))
        collector = None
        if options.collect:
            from coverage_core.plugin.collected import ExporterSettings, SpanCollector

            parts.append(settings := ExporterSettings(config))
            if main:
                parts.append(collector := SpanCollector(options, planner, settings))
        if main:
            from coverage_core.plugin.publishing import Publisher

            parts.append(publisher := Publisher(options, planner, progress, collector))
        if options.auto_trials or options.audit:
            from coverage_core.plugin.reruns import Rerunner, Reruns

            reruns = Reruns(config, progress) if main else None
            parts += filter(None, [rerunner := Rerunner(reruns), reruns])
        if options.auto_trials and reruns:
            from coverage_core.plugin.auto_trials import AutoTrials

            parts.append(auto := AutoTrials(options, planner, progress, publisher))
            reruns.wishes.append(auto.wish)
        if options.audit:
            from coverage_core.plugin.audit.rounds import AuditRounds
            from coverage_core.plugin.audit.running import AuditRunner

            parts.append(AuditRunner(planner, rerunner.send))
            if reruns:
                parts.append(rounds := AuditRounds(options, planner, progress, publisher))
                reruns.wishes.append(rounds.wish)
                reruns.receive = rounds.receive
    if options.record or options.skills:
        from coverage_core.plugin.tasks.collecting import Tasks

        parts.append(Tasks(planner))
    if options.junit:
        from coverage_core.plugin.junit import JUnit

        parts.append(JUnit(config, options, progress))
    for part in parts:
        config.pluginmanager.register(part, f"skillcov-{type(part).__name__.lower()}")
