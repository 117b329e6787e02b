"""`skillcov dashboard`."""

import os
import runpy
import socket
from pathlib import Path
from typing import Annotated

from typer import Option

from coverage_core import settings
from coverage_core.cli import options
from coverage_core.errors import SkillcovError
from coverage_core.language import current_language, tr

_THIS_MACHINE = ("localhost", "127.0.0.1")
_USUAL_PORTS = range(8501, 8601)


def dashboard(
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Default: the first free one from 8501.")
    ] = None,
    read_only: Annotated[
        bool, Option("--read-only", help="Viewers can change nothing. For a shared instance.")
    ] = False,
    address: Annotated[
        str, Option(metavar="HOST", help="Where to listen. Any other needs sign-in or --read-only.")
    ] = "localhost",
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Open the dashboard in a browser."""
    serve(map_path, db, port, read_only, address)


def serve(
    map_path: str | Path | None,
    db_path: str | Path | None,
    port: int | None,
    read_only: bool = False,
    address: str = "localhost",
) -> None:
    """Run the dashboard in this process, until it is interrupted."""
    launcher = runpy.run_path(str(settings.bundled("dashboard") / "launcher.py"))
    shared = address not in _THIS_MACHINE
    launcher["check_sharing"](address, shared, read_only)
    port = _free_port(address, port)
    if map_path:
        os.environ["SKILLCOV_MAP"] = str(map_path)
    os.environ["SKILLCOV_DB"] = str(settings.db_path(db_path))
    os.environ["SKILLCOV_LANG"] = current_language()
    if read_only:
        os.environ["SKILLCOV_READ_ONLY"] = "1"
    launcher["launch"](address, port, shared)


def _free_port(address: str, wanted: int | None) -> int:
    problem = ""
    for port in [wanted] if wanted else _USUAL_PORTS:
        try:
            socket.create_server((address, port)).close()
        except OSError as error:
            problem = str(error.strerror).partition(" (")[0]
        else:
            return port
    raise SkillcovError(
        tr(
            "Cannot listen on {host}:{port} ({problem}). Choose another --port or --address.",
            host=address,
            port=wanted or _USUAL_PORTS[0],
            problem=problem,
        )
    )
