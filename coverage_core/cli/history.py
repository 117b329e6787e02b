"""`skillcov push` and `skillcov pull`: a team's shared history, and its production traffic."""

from typing import Annotated

from typer import Argument, Exit, Option

from coverage_core.cli import options
from coverage_core.cli.console import progress_bar, say, warn
from coverage_core.cli.opening import open_project, read_files
from coverage_core.errors import SkillcovError
from coverage_core.language import tr


def push(
    location: Annotated[
        str | None,
        Argument(help="A folder, a bucket URL or git:BRANCH. Default: the map's `history`."),
    ] = None,
    files: options.Files = None,
    run: Annotated[
        str | None,
        Option(metavar="NAME", help="A stored run, or a name for FILES. Default: the newest."),
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="K=V", help="For FILES, such as branch=main.")
    ] = None,
    column: options.Columns = None,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Add a stored run, or FILES as one run, to a shared history."""
    from coverage_core.outputs.sharing import push_lines

    project = open_project(map_path, db)
    if files:
        labels, columns = options.pairs(label), options.pairs(column)
        project = read_files(project, files, run=run, labels=labels, columns=columns)
    elif label or column:
        raise SkillcovError(tr("--label and --column need FILES. A stored run is pushed as it is."))
    say(*push_lines(project.push(location, None if files else run)))


def pull(
    place: Annotated[
        str | None,
        Argument(
            help="A history, langfuse, phoenix, mlflow, or one of the map's `sources`. "
            "Default: all that the map names."
        ),
    ] = None,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="How far back to read a service: 2026-03-01, or 7d."),
    ] = None,
    sample: Annotated[
        str | None,
        Option(metavar="SHARE", help="Keep only so many of a service's traces, such as 1%."),
    ] = None,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Fetch what is new in the shared history and in the sources of production traffic."""
    from coverage_core.outputs.sharing import pull_line, pull_warnings

    project = open_project(map_path, db)
    with progress_bar() as progress:
        pulls = project.pull(place, since=since, sample=sample, progress=progress)
        project.refresh_traffic(progress)
    for pulled in pulls:
        if pulled.has_news or not pulled.problem:
            say(pull_line(pulled))
        warn(*pull_warnings(pulled))
    if any(pulled.problem for pulled in pulls):
        raise Exit(2)
