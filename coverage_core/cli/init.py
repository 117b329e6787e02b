"""`skillcov init`."""

from typing import Annotated

from typer import Argument

from coverage_core.cli import options
from coverage_core.cli.console import say, warn
from coverage_core.language import tr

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
    db: options.DbPath = None,
    column: options.Columns = None,
    lang: options.Language = None,
) -> None:
    """Draft a skill map from FILES, or else from the stored run. Never overwrites one."""
    from coverage_core.api import Project

    project = Project(map_file, db)
    draft = project.draft_map(files or [], options.pairs(column))
    for name in draft.passed_over:
        warn(tr("{file}: passed over; nothing to draft from could be read in it.", file=name))
    say(tr("Wrote {file}. Skills: {count}", file=project.map_path, count=len(draft.skills)))
    if draft.from_logs:
        say(tr("Review it, remove its “draft: true” line, then run “skillcov check”."))
    else:
        say(tr("Edit it, then run “skillcov check”."))
