"""`skillcov demo`: the bundled example, in a temporary folder."""

import shutil
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option

from coverage_core import settings
from coverage_core.cli import options
from coverage_core.cli.console import deliver, warn
from coverage_core.cli.opening import open_project
from coverage_core.language import tr

if TYPE_CHECKING:
    from coverage_core.api import Project


def demo(
    no_dashboard: Annotated[
        bool, Option("--no-dashboard", help="Print the example's report instead.")
    ] = False,
    port: Annotated[int | None, Option(min=1, max=65535, help="The dashboard's port.")] = None,
    lang: options.Language = None,
) -> None:
    """Open the dashboard on an example with synthetic history. Your own data is not touched."""
    from coverage_core.outputs.exports import render_report

    warn(tr("Building the example: twelve weeks of synthetic history…"))
    with TemporaryDirectory(prefix="skillcov-demo-", ignore_cleanup_errors=True) as name:
        project = build_demo(Path(name))
        if no_dashboard:
            deliver(render_report(project.meeting(), "text", "skill"), None)
        else:
            from coverage_core.cli.dashboard import serve

            serve(project.map_path, project.db_path, port, read_only=False)


def build_demo(folder: Path) -> "Project":
    """Put a copy of the example's map, and a database of its history, into the folder."""
    example = settings.bundled("data") / "travel"
    folder.mkdir(parents=True, exist_ok=True)
    map_path = shutil.copyfile(example / settings.DEFAULT_MAP, folder / settings.DEFAULT_MAP)
    project = open_project(map_path, folder / settings.DEFAULT_DB)
    sys.path.insert(0, str(example))
    try:
        import_module("demo_history").store_history(project)
    finally:
        sys.path.remove(str(example))
    return project
