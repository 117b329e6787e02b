"""The downloads, made by the same functions as the command's files."""

import re
from collections.abc import Callable
from functools import partial

from coverage_core.api.display import render_diff, render_report, render_table, traffic_table
from coverage_core.api.results import Demand, Diff, Meeting
from coverage_core.language import tr
from dashboard.widgets.controls import Files


def file_name(kind: str, suffix: str, *about: str | None) -> str:
    """Name a download after its runs, so that the files of different weeks stay apart."""
    words = re.findall(r"\w[\w.]*", " ".join(filter(None, about)))
    return f"{'-'.join([kind, *words])[:120]}.{suffix}"


def report_files(meeting: Meeting) -> Files:
    def file(kind: str, suffix: str, *form: str) -> tuple[str, Callable[[], bytes]]:
        return file_name(kind, suffix, meeting.run.name), partial(render_report, meeting, *form)

    return {
        tr("Review pack (HTML)"): file("review", "html", "html"),
        tr("Workbook (xlsx)"): file("coverage", "xlsx", "xlsx"),
        tr("Headline figures (CSV)"): file("figures", "csv", "csv", "figure"),
        tr("Skills (CSV)"): file("skills", "csv", "csv", "skill"),
        tr("Scenarios (CSV)"): file("scenarios", "csv", "csv", "scenario"),
        tr("Summary (Markdown)"): file("coverage", "md", "markdown"),
        tr("Report (JSON)"): file("report", "json", "json"),
    }


def traffic_file(demand: Demand) -> Files:
    name = file_name("production", "csv", str(demand.weeks[-1].monday))
    render = partial(render_table, traffic_table(demand), "csv")
    return {tr("Production by week (CSV)"): (name, render)}


def diff_files(diff: Diff) -> Files:
    def file(suffix: str, format_: str) -> tuple[str, Callable[[], bytes]]:
        name = file_name("changes", suffix, diff.old.name, "to", diff.new.name)
        return name, partial(render_diff, diff, format_)

    return {
        tr("Changes (HTML)"): file("html", "html"),
        tr("Changes (xlsx)"): file("xlsx", "xlsx"),
        tr("Changes (CSV)"): file("csv", "csv"),
        tr("Changes (Markdown)"): file("md", "markdown"),
    }
