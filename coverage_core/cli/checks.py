"""The commands about behaviour: grade, calibrate, contracts and regression."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from coverage_core.cli import options
from coverage_core.cli.console import deliver, progress_bar, protect_inputs, warn
from coverage_core.cli.opening import open_project, open_run
from coverage_core.errors import SkillcovError
from coverage_core.language import tr

if TYPE_CHECKING:
    from coverage_core.api import Project

Format = Annotated[Literal["text", "json"], Option("--format")]
Jobs = Annotated[int, Option(min=1, max=64, help="How many to grade at once.")]
Production = Annotated[bool, Option("--production", help="Use the production traces.")]


def grade(
    tasks: Annotated[str, Argument(help="A *.task.yaml file, or a folder or glob of them.")],
    files: options.Files = None,
    run: options.RunName = None,
    format_: Format = "text",
    output: options.Output = None,
    save: Annotated[
        str | None, Option(metavar="NAME", help="Store the verdicts as a new run, for coverage.")
    ] = None,
    jobs: Jobs = 1,
    column: options.Columns = None,
    skip_bad: options.SkipBad = False,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Apply task scripts to traces that exist already. Exit 1 if any trial fails."""
    from coverage_core.api import Destination
    from coverage_core.outputs import grading
    from coverage_core.outputs.wording import some
    from coverage_core.tasks import stored
    from coverage_core.tasks.loading import is_task_file, load_scripts

    protect_inputs(output, map_path, db, [tasks, *(files or ())])
    home = open_project(map_path, db)
    more = [file for file in files or () if is_task_file(Path(file))]  # from a shell's glob
    scripts = load_scripts([tasks, *more], home.optional_map)
    if save and any(known.name == save for known in home.runs()):
        raise SkillcovError(tr("The run {run} exists. Give --save a new name.", run=save))
    logs = [file for file in files or () if file not in more]
    project, source = open_run(home, logs, run, column, skip_bad)
    with progress_bar() as progress:
        trials = project.recorded_trials(source)
        graded = stored.grade_trials(scripts, trials, jobs, progress)
    deliver(grading.graded_output(graded, format_), output)
    reached = {one.script.task.id for one in graded}
    ungraded = [script for script in scripts if script.task.id not in reached]
    if ungraded:
        ids = some([script.task.id for script in ungraded])
        warn(tr("Not graded, for want of a trace: {tasks}.", tasks=ids))
    if save:
        home.ingest_readings([stored.as_reading(graded, ungraded, source)], Destination(save))
        warn(tr("Stored the verdicts as run {run}.", run=save))
    if not all(one.verdict.passed for one in graded):
        raise Exit(1)


def calibrate(
    labelled: Annotated[Path, Argument(help="A table with the columns reply and label.")],
    rubric: Annotated[str | None, Option(help="For the rows that have none.")] = None,
    min_kappa: Annotated[float | None, Option(min=-1, max=1, help="Exit 1 below this.")] = None,
    min_agreement: Annotated[
        float | None, Option(min=0, max=100, help="Exit 1 below this percentage.")
    ] = None,
    pass_score: Annotated[
        float | None, Option(min=0, max=1, help="Default: the map's, else 0.5.")
    ] = None,
    timeout: Annotated[float, Option(min=0.1, max=3600, help="Seconds for each reply.")] = 60,
    jobs: Jobs = 4,
    format_: Format = "text",
    output: options.Output = None,
    map_path: options.MapPath = None,
    lang: options.Language = None,
) -> None:
    """Compare the judge with replies that you have labelled."""
    from coverage_core.outputs import grading
    from coverage_core.tasks import calibration
    from coverage_core.tasks.script import NO_MAP

    protect_inputs(output, map_path, None, [labelled])
    skill_map = open_project(map_path).optional_map or NO_MAP
    needed = skill_map.pass_score if pass_score is None else pass_score
    with progress_bar() as progress:
        found = calibration.calibrate(
            labelled, rubric, skill_map.masker, needed, timeout, jobs, progress
        )
    deliver(grading.calibration_output(found, format_), output)
    if drift := list(grading.drift(found, min_kappa, min_agreement)):
        warn(*drift)
        raise Exit(1)


def contracts(
    files: options.Files = None,
    run: options.RunName = None,
    production: Production = False,
    format_: options.TableFormat = "text",
    output: options.Output = None,
    column: options.Columns = None,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """List the breaches of the map's JSON Schemas, by tool and field. Exit 1 if there are any."""
    from coverage_core.outputs.exports import render_table

    protect_inputs(output, map_path, db, files)
    project, run_id = _open_traces(open_project(map_path, db), files, run, production, column)
    found = project.breaches(run_id)
    if not found.checked:
        raise SkillcovError(
            tr(
                "Nothing here has a contract to be checked against. Add “contracts”, "
                "“contract_files” or a skill's “reply_schema” to the map."
            )
        )
    if found.table.rows or format_ != "text":
        deliver(render_table(found.table, format_), output)
    else:
        sentence = tr("No breach. Calls and replies checked: {count:,}.", count=found.checked)
        deliver(f"{sentence}\n".encode(), output)
    if found.table.rows:
        raise Exit(1)


def regression(
    trace: Annotated[str, Argument(help="A trace's id, or a test's for its first failed trial.")],
    files: options.Files = None,
    run: options.RunName = None,
    production: Production = False,
    task_id: Annotated[str | None, Option("--id", help="The new task's id.")] = None,
    output: options.Output = None,
    column: options.Columns = None,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Turn a trace into a masked task script to edit. Looks in production and in every run."""
    protect_inputs(output, map_path, db, files)
    if output and output.is_file():
        raise SkillcovError(tr("{file} exists already. Name another with --output.", file=output))
    project, run_id = open_project(map_path, db), None
    if files or run or production:
        project, run_id = _open_traces(project, files, run, production, column)
    deliver(project.regression_task(trace, run_id, task_id).encode(), output)


def _open_traces(
    project: "Project",
    files: list[str] | None,
    run: str | None,
    production: bool,
    columns: list[str] | None,
) -> "tuple[Project, int]":
    """Return the id of a run or of production, with the project that has it."""
    from coverage_core.api import PRODUCTION

    if production and (files or run):
        raise SkillcovError(tr("--production takes no FILES and no --run."))
    if production:
        return project, PRODUCTION
    project, chosen = open_run(project, files, run, columns)
    return project, chosen.run_id
