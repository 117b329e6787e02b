"""The commands about the database itself."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coverage_core.cli import options
from coverage_core.cli.console import deliver, protect_inputs, say
from coverage_core.cli.opening import open_project
from coverage_core.language import tr


def runs(
    delete: Annotated[
        str | None, Option(metavar="NAME", help="Delete this run, and its text from the disk.")
    ] = None,
    format_: options.TableFormat = "text",
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """List the stored runs, or delete one."""
    from coverage_core.outputs.exports import render_table
    from coverage_core.outputs.review_tables import runs_table

    project = open_project(map_path, db).require_database()
    if delete is not None:
        project.delete_run(delete)
        say(tr("Deleted run {run}.", run=delete))
    else:
        table = runs_table(project.runs(), project.run_sizes(), project.zone)
        deliver(render_table(table, format_), None)


def sql(
    query: Annotated[str, Argument(help="A SELECT over runs, traces, tool_calls, steps, trials.")],
    format_: options.TableFormat = "text",
    output: options.Output = None,
    map_path: Annotated[Path | None, Option("--map", hidden=True)] = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Run a read-only SQL query."""
    from coverage_core.outputs.exports import render_table
    from coverage_core.outputs.table import Table

    protect_inputs(output, map_path, db, None)
    columns, rows = open_project(db=db).require_database().query(query)
    deliver(render_table(Table("", columns, rows, raw=True), format_), output)


def export(
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Write the whole database as Parquet files."""
    open_project(db=db).export(folder)
    say(tr("Wrote {file}", file=folder))


def restore(
    folder: Annotated[Path, Argument(help="A folder from `skillcov export`.")],
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Make a new database from an export."""
    project = open_project(db=db)
    project.restore(folder)
    say(tr("Wrote {file}", file=project.db_path))


def prune(
    before: Annotated[str, Option(metavar="TIME", help="Such as 2026-03-01.")],
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Delete old production traces, and their text from the disk."""
    deleted = open_project(map_path, db).prune(before)
    say(tr("Production traces deleted: {count:,}.", count=deleted))
