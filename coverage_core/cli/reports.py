"""The commands that judge runs: report, gate, diff, next and demand."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from coverage_core.cli import options
from coverage_core.cli.console import deliver, progress_bar, protect_inputs, say, warn
from coverage_core.cli.opening import open_project, open_run
from coverage_core.errors import SkillcovError
from coverage_core.language import tr

if TYPE_CHECKING:
    from coverage_core.api import Project

Format = Annotated[
    Literal["text", "json", "csv", "markdown", "html", "xlsx"] | None,
    Option("--format", help="Default: by the name of --output, else text."),
]
_FORMAT_OF = {".json": "json", ".csv": "csv", ".md": "markdown", ".html": "html", ".xlsx": "xlsx"}


def report(
    files: options.Files = None,
    run: options.RunName = None,
    format_: Format = None,
    output: options.Output = None,
    per: Annotated[
        Literal["skill", "scenario", "path", "test", "metric", "figure"],
        Option(help="What a row of the CSV stands for."),
    ] = "skill",
    baseline: options.Baseline = None,
    layer: Annotated[
        Literal["unit", "integration", "e2e"] | None, Option(help="Count only this layer's tests.")
    ] = None,
    column: options.Columns = None,
    skip_bad: options.SkipBad = False,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Report the latest run, a named one, or FILES directly with no database."""
    from coverage_core.outputs.exports import render_report
    from coverage_core.outputs.wording import warnings

    chosen = _format(format_, output)
    protect_inputs(output, map_path, db, [*(files or ()), baseline])
    project, stored = open_run(open_project(map_path, db), files, run, column, skip_bad)
    meeting = project.meeting(stored if run else None, baseline, layer)
    deliver(render_report(meeting, chosen, per), output)
    if chosen in ("json", "csv"):
        warn(*warnings(meeting.report))


def gate(
    files: options.Files = None,
    run: options.RunName = None,
    baseline: options.Baseline = None,
    column: options.Columns = None,
    skip_bad: options.SkipBad = False,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Exit 0 if the run meets the map's gate, 1 if not, 2 if there is too little to judge."""
    from coverage_core.outputs.text import gate_text
    from coverage_core.review.history import newest_run

    project = open_project(map_path, db)
    if not files and not run and (newest := newest_run(project.runs())):
        run = newest.name  # Even a partial one: an older run must not pass in its place.
    project, stored = open_run(project, files, run, column, skip_bad)
    meeting = project.meeting(stored, baseline)
    meeting.verdict.require_decided()
    say(gate_text(meeting.report, meeting.verdict))
    if not meeting.verdict.passed:
        raise Exit(1)


def diff(
    old: Annotated[str, Argument(help="A stored run, or a JSON report.")],
    new: Annotated[str | None, Argument(help="The same. Default: the latest run.")] = None,
    format_: Format = None,
    output: options.Output = None,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Show what changed between two runs, each under its own map, and why."""
    from coverage_core.outputs.exports import render_diff

    chosen = _format(format_, output)
    protect_inputs(output, map_path, db, [old, new] if new else [old])
    deliver(render_diff(open_project(map_path, db).diff(old, new), chosen), output)


def next_tests(
    files: options.Files = None,
    run: options.RunName = None,
    top: Annotated[int, Option(min=1, help="How many gaps to show.")] = 10,
    by: Annotated[Literal["gain", "demand"], Option(help="What ranks them.")] = "gain",
    format_: options.TableFormat = "text",
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Rank the tests to write next, each with its gain and a skeleton."""
    from coverage_core.outputs.exports import render_table
    from coverage_core.outputs.review_tables import next_table
    from coverage_core.outputs.text import next_text

    project, stored = open_run(open_project(map_path, db), files, run)
    if by == "demand":
        _prepare_demand(project)
    meeting = project.meeting(stored)
    if format_ == "text":
        say(next_text(meeting, top, by == "demand"))
    else:
        deliver(render_table(next_table(meeting, top, by == "demand"), format_), None)


def demand(
    run: options.RunName = None,
    format_: options.TableFormat = "text",
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Show what production asks for, and how much of that the tests prove."""
    from coverage_core.outputs.exports import render_demand

    project, stored = open_project(map_path, db), None
    if run or project.runs() or not project.production_files():
        project, stored = open_run(project, None, run)
    _prepare_demand(project)
    deliver(render_demand(project.demand(stored), format_), None)


def _prepare_demand(project: "Project") -> None:
    with progress_bar() as progress:
        failure = project.prepare_demand(progress)
    if failure:
        warn(failure)


def _format(named: str | None, output: Path | None) -> str:
    chosen = named or _FORMAT_OF.get(output.suffix.lower() if output else "", "text")
    if chosen == "xlsx" and output is None and sys.stdout.isatty():
        raise SkillcovError(tr("A workbook needs a file: add --output report.xlsx."))
    return chosen
