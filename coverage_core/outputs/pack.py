"""Decides what goes into a review pack or a diff, be it Markdown, HTML or a workbook."""

from dataclasses import dataclass, field

from coverage_core.coverage.report import Report
from coverage_core.language import tr
from coverage_core.outputs import phrases, report_tables, review_tables
from coverage_core.outputs.table import Table
from coverage_core.outputs.wording import warnings
from coverage_core.review.diff import Diff
from coverage_core.review.gate import Verdict
from coverage_core.review.meeting import Meeting

_NEXT_TESTS = 10


@dataclass(frozen=True)
class Pack:
    title: str
    lines: list[str]  # below the title
    tables: dict[str, Table]  # in reading order; empty ones are left out
    verdict: Verdict | None = None
    warnings: list[str] = field(default_factory=list)
    report: Report | None = None


def diff_pack(diff: Diff) -> Pack:
    unchanged = [] if diff.lost or diff.gained else [tr("No skill or scenario was gained or lost.")]
    return Pack(f"{diff.old.name} → {diff.new.name}", unchanged, _filled(_diff_tables(diff)))


def review_pack(meeting: Meeting, with_history: bool) -> Pack:
    report, diff = meeting.report, meeting.diff
    own = review_tables.meeting_tables(meeting)
    heading = phrases.heading_parts(report)
    title, lines = " · ".join(heading[:2]), [" · ".join([*heading[2:], phrases.tests_text(report)])]
    lines += phrases.headline(report)
    lines += [phrases.spending_text(report.tests.spending)] if report.tests.spending else []
    tables = {"figures": own.pop("figures")}
    if diff:
        lines.append(tr("Changes are since {run}.", run=diff.old.name or tr("the baseline")))
        tables |= _diff_tables(diff)
    tables["next"] = review_tables.next_table(meeting, _NEXT_TESTS)
    tables["assignments"] = review_tables.assignments_table(meeting)
    if diff:  # It may run to pages, so what the meeting decided comes before it.
        tables["test_changes"] = tables.pop("test_changes")
    tables |= {"audit": report_tables.audit_table(report)} | own
    notes = warnings(report)
    if with_history and meeting.project.db_path:
        if main := meeting.of_main_line:
            notes.insert(0, phrases.main_line_text(main))
        tables["trend"] = review_tables.trend_table(meeting.trend)
    if with_history and meeting.demand:
        lines.append(phrases.demand_text(meeting.demand))
        tables["demand"] = review_tables.demand_table(meeting.demand)
        tables["traffic"] = review_tables.traffic_table(meeting.demand)
    return Pack(title, lines, _filled(tables), meeting.verdict, notes, report)


def _diff_tables(diff: Diff) -> dict[str, Table]:
    return {
        "figure_changes": review_tables.figure_changes_table(diff),
        "changes": review_tables.changes_table(diff),
        "map_edits": review_tables.map_edits_table(diff),
        "test_changes": review_tables.test_changes_table(diff),
    }


def _filled(tables: dict[str, Table]) -> dict[str, Table]:
    return {name: table for name, table in tables.items() if table.rows}


def for_reading(name: str, table: Table) -> Table:
    """Keep the columns of a table that fit on a page."""
    columns = {
        "skills": "id name priority state guarded pass_rate scenarios_verified scenarios missing "
        "notes",
        "scenarios": "skill scenario kind state pass_rate notes remedy",
        "paths": "id name kind state pass_rate notes remedy",
        "metrics": "metric value detail",
    }
    table = table.only(*columns[name].split()) if name in columns else table
    texts = table.texts()
    return table.only(*(key for i, key in enumerate(table.keys) if any(row[i] for row in texts)))
