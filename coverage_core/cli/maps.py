"""`skillcov check`."""

from typing import Annotated

from typer import Option

from coverage_core.cli import options
from coverage_core.cli.console import say
from coverage_core.language import tr


def check(
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    schema: Annotated[
        bool, Option("--schema", help="Print the map's JSON Schema instead.")
    ] = False,
    lang: options.Language = None,
) -> None:
    """Validate the map, and show where it has drifted from the stored runs."""
    from coverage_core.api import Project
    from coverage_core.skillmap.json_schema import schema_text
    from coverage_core.skillmap.model import SkillMap

    if schema:
        say(schema_text(SkillMap))
        return
    project = Project(map_path, db)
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
    for note in project.map_notes():
        say(f"  - {note}")
