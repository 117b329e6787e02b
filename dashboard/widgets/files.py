"""The downloads, made by the same functions as the command's files."""

from functools import partial

from coverage_core.api.display import render_diff, render_report
from coverage_core.api.results import Diff, Meeting
from coverage_core.language import tr
from dashboard.widgets.controls import Files


def report_files(meeting: Meeting) -> Files:
    render = partial(render_report, meeting)
    return {
        tr("Review pack (HTML)"): ("review.html", partial(render, "html")),
        tr("Workbook (xlsx)"): ("coverage.xlsx", partial(render, "xlsx")),
        tr("Skills (CSV)"): ("skills.csv", partial(render, "csv", "skill")),
        tr("Scenarios (CSV)"): ("scenarios.csv", partial(render, "csv", "scenario")),
        tr("Summary (Markdown)"): ("coverage.md", partial(render, "markdown")),
        tr("Report (JSON)"): ("report.json", partial(render, "json")),
    }


def diff_files(diff: Diff) -> Files:
    render = partial(render_diff, diff)
    return {
        tr("Changes (HTML)"): ("changes.html", partial(render, "html")),
        tr("Changes (xlsx)"): ("changes.xlsx", partial(render, "xlsx")),
        tr("Changes (CSV)"): ("changes.csv", partial(render, "csv")),
        tr("Changes (Markdown)"): ("changes.md", partial(render, "markdown")),
    }
