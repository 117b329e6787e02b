"""The tables of one report."""

from typing import TYPE_CHECKING, Any, NamedTuple

from coverage_core.coverage.figures import figure_text, pass_rate, share
from coverage_core.coverage.metrics import RATES
from coverage_core.coverage.report import Metrics, Report, TargetReport
from coverage_core.language import tr
from coverage_core.outputs import phrases, wording
from coverage_core.outputs.audit import audit_text, trace_lines
from coverage_core.outputs.table import Percent, StateCell, Table, YesNo, make_table

if TYPE_CHECKING:
    import pandas as pd


def figures_table(report: Report) -> Table:
    rows = [
        [
            wording.figure_name(figure),
            Percent(value, figure_text(report.coverage, figure, report.map)),
            phrases.verified_count_text(report, figure),
        ]
        for figure in report.coverage.__struct_fields__
        if (value := getattr(report.coverage, figure)) is not None or figure == "depth"
    ]
    return make_table(tr("Coverage"), "figure value detail", rows)


_EVIDENCE = (
    "state failed_trials tags_only layers tests notes remedy "
    "tested passed_trials trials pass_rate proof pass_rate_low pass_rate_high"
)


def _evidence(target: TargetReport, report: Report) -> list[Any]:
    tests = [test.test_id for test in target.tests if test.verifies or not target.verified]
    run_notes = [tr("draft map")] * report.draft + [tr("partial run")] * report.partial
    return [
        StateCell(target.state),
        target.failed_trials,
        target.tags_only,
        ", ".join(map(wording.layer_name, target.layers)),
        wording.some(tests, 10),
        "; ".join(wording.proof_notes(target) + run_notes),
        wording.remedy(target),
        target.tested,
        target.passed_trials,
        target.trials,
        Percent(pass_rate(target), wording.rate_and_interval_text(target)),
        target.proof and wording.proof_name(target.proof),
        *(target.pass_interval or (None, None)),
    ]


def skills_table(report: Report) -> Table:
    rows = []
    for skill in report.skills:
        missing = [scenario.id for scenario in skill.scenarios if not scenario.verified]
        total = len(skill.scenarios)
        about = [skill.id, skill.name, skill.priority, skill.weight, skill.owner, skill.at_risk]
        rows.append(
            [*about, total - len(missing), total, ", ".join(missing), *_evidence(skill, report)]
        )
        rows[-1] += [YesNo(skill.guarded), audit_text(skill)]
    keys = f"id name priority weight owner at_risk scenarios_verified scenarios missing {_EVIDENCE}"
    return make_table(tr("Skills"), f"{keys} guarded audit", rows)


def audit_table(report: Report) -> Table:
    """List the verified skills that the audit did not find guarded, the unguarded ones first."""
    rows = []
    for skill in sorted(report.skills, key=lambda skill: skill.guarded is None):
        if skill.audit and skill.verified and not skill.guarded:
            trial = skill.audit.trial if skill.guarded is False else None
            trace = " › ".join(trace_lines(trial)) if trial else None
            rows.append([skill.id, skill.priority, YesNo(skill.guarded), audit_text(skill), trace])
    return make_table(tr("Audit"), "skill priority guarded detail audit_trace", rows)


def scenarios_table(report: Report) -> Table:
    rows = [
        [
            skill.id,
            part.id,
            part.name,
            part.kind,
            skill.priority,
            skill.owner,
            *_evidence(part, report),
        ]
        for skill in report.skills
        for part in skill.scenarios
    ]
    return make_table(tr("Scenarios"), f"skill scenario name kind priority owner {_EVIDENCE}", rows)


def paths_table(report: Report) -> Table:
    """List the interaction paths with their states."""
    rows = [[path.id, path.name, path.kind, *_evidence(path, report)] for path in report.paths]
    return make_table(tr("Interaction paths"), f"id name kind {_EVIDENCE}", rows)


def tests_table(report: Report) -> Table:
    rows = [
        [
            *(test.test_id, test.trials, test.passed, test.skipped),
            Percent.of(share(test.passed, test.trials)),
            " › ".join(test.tool_paths[0]) if test.tool_paths else None,
        ]
        for test in report.test_results
    ]
    return make_table(tr("Tests"), "test_id trials passed skipped pass_rate tool_path", rows)


def metrics_table(metrics: Metrics) -> Table:
    named = [(rate, wording.metric_name(rate), getattr(metrics, rate)) for rate in RATES]
    named += [
        ("errors", f"{wording.metric_name('errors')}: {wording.cause_name(cause)}", metric)
        for cause, metric in metrics.errors.items()
    ]
    rows = [
        [name, Percent.of(m.value), m.denominator, wording.denominator_text(key, m.denominator)]
        for key, name, m in named
    ]
    if not metrics.errors:
        rows.append(
            [
                wording.metric_name("errors"),
                Percent.of(None),
                0,
                wording.denominator_text("errors", 0),
            ]
        )
    return make_table(tr("Weekly metrics"), "metric value denominator detail", rows)


def report_tables(report: Report) -> dict[str, Table]:
    return {
        "figures": figures_table(report),
        "skills": skills_table(report),
        "scenarios": scenarios_table(report),
        "paths": paths_table(report),
        "tests": tests_table(report),
        "metrics": metrics_table(report.metrics),
    }


def frames(report: Report) -> "dict[str, pd.DataFrame]":
    """Return a report as pandas frames: figures, skills, scenarios, paths, tests and metrics."""
    import pandas as pd

    tables = report_tables(report).items()
    return {name: pd.DataFrame(table.values(), columns=table.keys) for name, table in tables}


class Breaches(NamedTuple):
    """The contract breaches of a run, as a table."""

    table: Table
    checked: int  # the calls and replies that have a schema

    @classmethod
    def of(cls, rows: list[list[object]], checked: int) -> "Breaches":
        keys = "tool part field breaches checked detail trace_id"
        return cls(make_table(tr("Contract breaches"), keys, rows), checked)
