"""Opens the project and the run that a command's options name."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from coverage_core.cli import options
from coverage_core.cli.console import progress_bar, warn
from coverage_core.errors import SkillcovError
from coverage_core.language import tr

if TYPE_CHECKING:
    from coverage_core.api import Project, Run


def open_project(map_path: Path | None = None, db: Path | None = None) -> "Project":
    """Open a project. The library is loaded only now, so that `--help` stays quick."""
    from coverage_core.api import Project

    return Project(map_path, db)


def open_run(
    project: "Project",
    files: list[str] | None,
    run: str | None,
    columns: list[str] | None = None,
    skip_bad: bool = False,
) -> "tuple[Project, Run]":
    """Return a stored run or, given FILES, the run that they make, with the project that has it."""
    if files and run:
        raise SkillcovError(tr("Give either FILES or --run, not both."))
    if files:
        project = read_files(project, files, columns=options.pairs(columns), skip_bad=skip_bad)
        return project, project.runs()[0]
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


def read_files(project: "Project", files: list[str], **how: Any) -> "Project":
    """Return a copy of the project in memory, whose only run is made of these files."""
    from coverage_core.outputs.ingests import note_lines

    project = project.in_memory()
    with progress_bar() as progress:
        ingested = project.ingest(files, progress=progress, **how)
    warn(*note_lines(ingested))
    return project
