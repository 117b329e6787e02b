"""`skillcov ingest`, and the reading of FILES for the commands that take them directly."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from coverage_core.cli import options
from coverage_core.cli.console import progress_bar, say, warn
from coverage_core.errors import SkillcovError
from coverage_core.language import tr

if TYPE_CHECKING:
    from coverage_core.api import Project, Run


def ingest(
    files: Annotated[list[str], Argument(help="Files, folders, globs, or - for stdin.")],
    run: Annotated[
        str | None, Option(metavar="NAME", help="Add to this run. Default: a new one.")
    ] = None,
    production: Annotated[
        bool, Option("--production", help="Real traffic: shows demand, never counts as coverage.")
    ] = False,
    at: Annotated[str | None, Option(metavar="TIME", help="When the run took place.")] = None,
    label: Annotated[list[str] | None, Option(metavar="K=V", help="Such as branch=main.")] = None,
    trial: Annotated[
        int | None, Option(min=0, max=10**9, help="Mark a real repeat, even an identical one.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Start the named run afresh.")] = False,
    column: options.Columns = None,
    skip_bad: options.SkipBad = False,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Store logs and test results. Formats are recognised by content."""
    from coverage_core.api import Project
    from coverage_core.outputs.ingests import file_lines, note_lines, outcome_lines

    project = Project(map_path, db)
    with progress_bar() as progress:
        ingested = project.ingest(
            files,
            run=run,
            production=production,
            at=at,
            labels=options.pairs(label),
            trial=trial,
            replace=replace,
            columns=options.pairs(column),
            skip_bad=skip_bad,
            progress=progress,
        )
    for line in (*file_lines(ingested), *outcome_lines(ingested)):
        say(line)
    for line in note_lines(ingested):
        warn(line)
    if production:
        with progress_bar() as progress:
            project.refresh_traffic(progress)


def open_run(
    files: list[str] | None,
    run: str | None,
    map_path: Path | None,
    db: Path | None,
    columns: list[str] | None = None,
    skip_bad: bool = False,
) -> "tuple[Project, Run]":
    """Open a stored run or, given FILES, read them as the only run of a database in memory."""
    from coverage_core.api import Project

    project = Project(map_path, db)
    if not files:
        chosen = project.run(run)
        if not run and (newest := project.runs()[-1]).name != chosen.name:
            warn(
                tr(
                    "Using {run}, because the newer run {newer} is partial.",
                    run=chosen.name,
                    newer=newest.name,
                )
            )
        return project, chosen
    if run:
        raise SkillcovError(tr("Give either FILES or --run, not both."))
    from coverage_core.outputs.ingests import note_lines

    project = project.in_memory()
    with progress_bar() as progress:
        ingested = project.ingest(
            files, columns=options.pairs(columns), skip_bad=skip_bad, progress=progress
        )
    for line in note_lines(ingested):
        warn(line)
    return project, project.runs()[0]
