"""Every file that skillcov hands out. The command and the download buttons both come here."""

import msgspec

from coverage_core.coverage.report import to_json
from coverage_core.language import current_language
from coverage_core.outputs import text
from coverage_core.outputs.escaping import csv_bytes
from coverage_core.outputs.pack import Pack, diff_pack, review_pack
from coverage_core.outputs.phrases import demand_text
from coverage_core.outputs.review_tables import (
    changes_table,
    demand_table,
    meeting_tables,
    traffic_table,
)
from coverage_core.outputs.table import Table
from coverage_core.review.demand import Demand
from coverage_core.review.diff import Diff
from coverage_core.review.meeting import Meeting


def render_report(meeting: Meeting, format_: str, per: str = "skill") -> bytes:
    """Write a report. For CSV, `per` says what a row stands for, such as a skill or a test."""
    match format_:
        case "text":
            return text.report_text(meeting.report).encode()
        case "json":
            return json_bytes(meeting.report)
        case "csv":
            return render_table(meeting_tables(meeting)[f"{per}s"], "csv")
    return _render_pack(review_pack(meeting, with_history=format_ != "markdown"), format_)


def render_diff(diff: Diff, format_: str) -> bytes:
    """Write a diff in one of the formats of `skillcov diff`."""
    match format_:
        case "text":
            return text.diff_text(diff).encode()
        case "json":
            return json_bytes(diff)
        case "csv":
            return render_table(changes_table(diff), "csv")
    return _render_pack(diff_pack(diff), format_)


def render_demand(demand: Demand, format_: str) -> bytes:
    """Write demand as text, JSON or CSV."""
    if format_ == "json":
        return json_bytes(demand)
    skills = render_table(demand_table(demand), format_)
    if format_ == "csv":
        return skills
    weeks = render_table(traffic_table(demand), format_)
    return b"\n".join([f"{demand_text(demand)}\n".encode(), skills, weeks])


def render_table(table: Table, format_: str) -> bytes:
    """Write a table. English CSV has stable keys for programs; Chinese CSV is for people."""
    if format_ == "json":
        return json_bytes([dict(zip(table.keys, row, strict=True)) for row in table.values()])
    if format_ == "csv" and current_language() == "en":
        return csv_bytes(table.keys, table.values())
    if format_ == "csv":
        return csv_bytes(table.header, table.texts())
    return text.table_text(table).encode()


def json_bytes(value: object) -> bytes:
    """Write a value as indented JSON."""
    return msgspec.json.format(to_json(value), indent=1) + b"\n"


def _render_pack(pack: Pack, format_: str) -> bytes:
    if format_ == "xlsx":
        from coverage_core.outputs.workbook import workbook

        return workbook(pack)
    if format_ == "html":
        from coverage_core.outputs.html import html

        return html(pack).encode()
    from coverage_core.outputs.markdown import markdown

    return markdown(pack).encode()
