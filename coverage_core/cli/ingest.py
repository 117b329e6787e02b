"""`skillcov ingest`."""

import os
from typing import Annotated

from typer import Argument, Option

from coverage_core.cli import options
from coverage_core.cli.console import progress_bar, say, warn
from coverage_core.cli.opening import open_project


def ingest(
    files: Annotated[list[str], Argument(help="Files, folders, globs, or - for stdin.")],
    run: options.TargetRun = None,
    production: options.AsProduction = False,
    at: Annotated[str | None, Option(metavar="TIME", help="When the run took place.")] = None,
    label: options.Labels = None,
    trial: Annotated[
        int | None, Option(min=0, max=10**9, help="Mark a real repeat, even an identical one.")
    ] = None,
    replace: options.Replace = False,
    column: options.Columns = None,
    skip_bad: options.SkipBad = False,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Store logs and test results. Formats are recognised by content."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own holds 35 MB more
    from coverage_core.outputs.ingests import file_lines, note_lines, outcome_lines

    project = open_project(map_path, db)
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
    say(*file_lines(ingested), *outcome_lines(ingested))
    warn(*note_lines(ingested))
    if production:
        with progress_bar() as progress:
            project.refresh_traffic(progress)
