"""The commands about the map: init drafts one, and check validates it."""

from typing import Annotated

from typer import Argument, Option

from coverage_core.cli import options
from coverage_core.cli.console import say, warn
from coverage_core.cli.opening import open_project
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
    project = open_project(map_file, db)
    draft = project.draft_map(files or [], options.pairs(column))
    for name in draft.passed_over:
        warn(tr("{file}: passed over; nothing to draft from could be read in it.", file=name))
    say(tr("Wrote {file}. Skills: {count}", file=project.map_path, count=len(draft.skills)))
    if draft.from_logs:
        say(tr("Review it, remove its “draft: true” line, then run “skillcov check”."))
    else:
        say(tr("Edit it, then run “skillcov check”."))


def check(
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    schema: Annotated[
        bool, Option("--schema", help="Print the map's JSON Schema instead.")
    ] = False,
    lang: options.Language = None,
) -> None:
    """Validate the map, and show where it has drifted from the stored runs."""
    from coverage_core.skillmap.fields import schema_text
    from coverage_core.skillmap.model import SkillMap

    if schema:
        say(schema_text(SkillMap))
        return
    project = open_project(map_path, db)
    skill_map = project.skill_map
    say(
        tr(
            "{file} is valid. Active skills: {skills}. Scenarios: {scenarios}. Paths: {paths}.",
            file=project.map_path,
            skills=len(skill_map.active),
            scenarios=sum(len(skill.scenarios) for skill in skill_map.active),
            paths=len(skill_map.paths),
        )
    )
    say(*(f"  - {note}" for note in project.map_notes()))
