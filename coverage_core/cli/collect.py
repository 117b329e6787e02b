"""`skillcov collect`."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from coverage_core.capture.receiver.environment import exporter_variables, no_spans, override_notice
from coverage_core.cli import options
from coverage_core.cli.console import say, warn
from coverage_core.cli.opening import open_project
from coverage_core.errors import SkillcovError
from coverage_core.language import tr

if TYPE_CHECKING:
    from coverage_core.api import Ingested, Project
    from coverage_core.api.collecting import Spool

OTLP_PORT = 4318
# In seconds: soon while someone is trying it out, then seldom, for each time adds a source.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 60


def collect(
    command: Annotated[
        list[str] | None,
        Argument(metavar="-- COMMAND", help="Run this. Without it, listen until stopped."),
    ] = None,
    run: options.TargetRun = None,
    results: Annotated[
        list[str] | None, Option(metavar="FILE", help="Test results that the command writes.")
    ] = None,
    production: options.AsProduction = False,
    label: options.Labels = None,
    replace: options.Replace = False,
    host: Annotated[
        str, Option(help="Any address but this machine's own needs $SKILLCOV_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help=f"Default: a free one with a command, else {OTLP_PORT}."),
    ] = None,
    map_path: options.MapPath = None,
    db: options.DbPath = None,
    lang: options.Language = None,
) -> None:
    """Receive OpenTelemetry spans from an agent in any language, and store them."""
    from coverage_core.api import Destination
    from coverage_core.capture.receiver.child import run_command, wait_for_stop
    from coverage_core.capture.receiver.server import Receiver

    if not (command or run or production):
        raise SkillcovError(tr("Give a command after “--”, or --production, or --run NAME."))
    if production and results:
        raise SkillcovError(tr("--production takes no --results."))
    token = os.environ.get("SKILLCOV_TOKEN")
    port = (0 if command else OTLP_PORT) if port is None else port
    project, code, interrupted = open_project(map_path, db), 0, False
    before = _written(results or [])
    to = Destination(run, production, labels=options.pairs(label), replace=replace)
    with project.spool(to) as spool:
        with Receiver(spool.add, host, port, token, warn) as receiver:
            if command:
                variables = exporter_variables(receiver.url, token, os.environ)
                if notice := override_notice(variables, os.environ):
                    warn(notice)
                code, interrupted = run_command(command, variables, _chores(project, spool))
                receiver.wait_for_quiet(0.1)
            else:
                ready = tr("Receiving spans at {url}. Ctrl-C stops.", url=receiver.url)
                wait_for_stop(partial(warn, ready), _chores(project, spool))
        try:
            _conclude(project, spool, before, interrupted or receiver.lost_spans)
        except SkillcovError as error:
            warn(str(error))
            code = code or 2
    raise Exit(code)


def _chores(project: "Project", spool: "Spool") -> Callable[[], None]:
    """Return a function to call often. From time to time it stores production's ended traces."""
    production, began = spool.destination.production, time.monotonic()
    due = began + _SHORTEST_PAUSE

    def store_if_due() -> None:
        nonlocal due
        if production and time.monotonic() >= due:
            try:
                _show(project.store_spool(spool, everything=False))
            except SkillcovError as error:  # the traces stay in the spool for the next try
                warn(str(error))
            now = time.monotonic()
            due = now + min(max(_SHORTEST_PAUSE, (now - began) / 5), _LONGEST_PAUSE)

    return store_if_due


def _conclude(
    project: "Project", spool: "Spool", before: Mapping[str, Mapping[Path, int]], cut_short: bool
) -> None:
    """Store the spans with the results. If the results are at fault, the spans are still stored."""
    if not spool.has_traces() and not spool.destination.production:
        cut_short = True  # or the results would be taken on their tags
        warn(no_spans())
    try:
        _show(project.store_spool(spool, results=_fresh_results(before), cut_short=cut_short))
    except SkillcovError:
        if before:
            _show(project.store_spool(spool, cut_short=True))
        raise


def _written(results: list[str]) -> dict[str, dict[Path, int]]:
    """Return the files that each name stands for, with the times at which they were written."""
    from coverage_core.ingest.paths import files_under

    found = {}
    for name in results:
        try:
            files = [Path(name)] if Path(name).is_file() else files_under(Path(name))
        except SkillcovError:
            files = []
        found[name] = {file: file.stat().st_mtime_ns for file in files}
    return found


def _fresh_results(before: Mapping[str, Mapping[Path, int]]) -> list[Path]:
    """Return the files that are new or rewritten. An earlier run's say nothing about this one."""
    fresh = []
    for name, files in _written(list(before)).items():
        written = [file for file in files if files[file] != before[name].get(file)]
        if not written:
            raise SkillcovError(tr("{file} was not written while spans were received.", file=name))
        fresh += written
    return fresh


def _show(ingested: "Ingested | None") -> None:
    from coverage_core.outputs.ingests import note_lines, outcome_lines

    if ingested:
        say(*outcome_lines(ingested))
        sys.stdout.flush()  # a service's log is a pipe, which would hold the lines back
        warn(*note_lines(ingested))
