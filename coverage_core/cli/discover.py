"""`skillcov discover`, and `skillcov candidate` to decide on what it found."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from coverage_core.cli import options
from coverage_core.cli.console import deliver, progress_bar, protect_inputs, say, warn
from coverage_core.cli.opening import open_project
from coverage_core.language import tr


def discover(
    files: options.Files = None,
    assignments: Annotated[
        Path | None, Option(metavar="OUT.csv", help="Write each query's skill or candidate.")
    ] = None,
    model: Annotated[
        Literal["english", "multilingual", "offline"] | None,
        Option(
            envvar="SKILLCOV_MODEL",
            help="offline needs no download. Default: $SKILLCOV_MODEL, else as fits the queries.",
        ),
    ] = None,
    top: Annotated[int, Option(min=1, help="How many candidates the text shows.")] = 10,
    format_: options.TableFormat = "text",
    column: options.Columns = None,
    skip_bad: options.SkipBad = False,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Find skills that users ask for and the map lacks, in FILES or in stored production traces."""
    from coverage_core.discovery.candidates import QueryFate
    from coverage_core.outputs import candidates
    from coverage_core.outputs.escaping import csv_bytes
    from coverage_core.outputs.exports import json_bytes

    protect_inputs(assignments, map_path, db, files)
    with progress_bar() as progress:
        discovery, fates = open_project(map_path, db).discover_rows(
            files or (), model, options.pairs(column), skip_bad, progress
        )
    if assignments:
        deliver(csv_bytes(QueryFate._fields, fates()), assignments)
    if format_ == "text":
        say(candidates.discovery_text(discovery, top))
    elif format_ == "json":
        deliver(json_bytes(discovery), None)
    else:
        deliver(candidates.candidates_csv(discovery), None)
        warn(candidates.model_line(discovery.model))
    warn(*discovery.warnings)


def candidate(
    action: Annotated[
        Literal["accept", "merge", "dismiss", "restore"],
        Argument(help="Make it a skill, add it to one, hide it for good, or undo that."),
    ],
    candidate_id: Annotated[str, Argument(metavar="ID", help="As the last discover showed it.")],
    skill_id: Annotated[str | None, Option("--id", help="accept: the new skill's id.")] = None,
    name: Annotated[str | None, Option(help="accept: its name.")] = None,
    priority: Annotated[Literal["P0", "P1", "P2"], Option(help="accept: its priority.")] = "P1",
    tool: Annotated[
        list[str] | None, Option(metavar="NAME", help="accept: a tool that shows it. Repeatable.")
    ] = None,
    into: Annotated[str | None, Option(metavar="SKILL", help="merge: the known skill.")] = None,
    scenario: Annotated[
        str | None, Option(metavar="ID", help="merge: as this new scenario, not as examples.")
    ] = None,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Accept a candidate as a new skill, merge it into a known one, or dismiss it."""
    if (action == "merge") != bool(into) or (scenario and not into):
        raise BadParameter(tr("merge needs --into SKILL; nothing else takes --into or --scenario."))
    project = open_project(map_path, db)
    if action == "restore":
        project.restore_candidate(candidate_id)
        say(tr("“{id}” may be suggested again.", id=candidate_id))
        return
    chosen = project.candidate(candidate_id)
    if action == "dismiss":
        project.dismiss_candidate(chosen)
        say(tr("Dismissed “{name}”. Requests like these will not be suggested.", name=chosen.name))
        return
    if into:
        row = project.merge_candidate(chosen, into, scenario)
        done = tr("Merged into “{id}” in {file}.", id=into, file=project.map_path)
    else:
        row = project.accept_candidate(chosen, skill_id, name, priority, tool or ())
        done = tr(
            "Added the skill “{id}” to {file}.", id=skill_id or chosen.id, file=project.map_path
        )
    if row:
        warn(tr("{file} is a spreadsheet. Paste this row into it:", file=project.map_path))
    say(row or done)
