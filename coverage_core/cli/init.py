"""`skillcov init`."""

from typing import Annotated

from typer import Argument

from coverage_core.cli import options
from coverage_core.cli.console import say, warn
from coverage_core.language import tr
from coverage_core.settings import map_path

_Sources = Annotated[
    list[str] | None,
    Argument(
        metavar="FILES",
        help="Logs, test results, a spreadsheet of skills, tool definitions or SKILL.md folders.",
    ),
]


def init(
    files: _Sources = None,
    map_file: options.MapPath = None,
    column: options.Columns = None,
    lang: options.Language = None,
) -> None:
    """Draft a skill map from FILES, or write a starter. Never overwrites one."""
    from coverage_core.ingest.source import ReadOptions
    from coverage_core.skillmap.drafting import write_draft

    path = map_path(map_file)
    draft = write_draft(path, files or [], ReadOptions(columns=options.pairs(column), growing=True))
    for name in draft.passed_over:
        warn(tr("{file}: passed over; nothing to draft from could be read in it.", file=name))
    say(tr("Wrote {file}. Skills: {count}", file=path, count=len(draft.skills)))
    if draft.from_logs:
        say(tr("Review it, remove its “draft: true” line, then run “skillcov check”."))
    else:
        say(tr("Edit it, then run “skillcov check”."))
