"""The `skillcov` command. Exit codes: 0 done, 1 the gate or a check failed, 2 could not do it."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from itertools import chain
from typing import Any

import typer
from typer.core import TyperGroup

from coverage_core.cli import (
    checks,
    collect,
    dashboard,
    data,
    demo,
    discover,
    history,
    ingest,
    maps,
    reports,
)
from coverage_core.cli.console import warn
from coverage_core.errors import SkillcovError, explaining_missing_packages
from coverage_core.language import tr

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Start": [demo.demo, maps.init, maps.check],
    "Bring in results and traffic": [ingest.ingest, collect.collect, history.push, history.pull],
    "Judge a run": [reports.report, reports.gate, reports.diff, dashboard.dashboard],
    "Decide what to test next": [
        reports.next_tests,
        reports.demand,
        discover.discover,
        discover.candidate,
    ],
    "Check behaviour": [checks.grade, checks.regression, checks.contracts, checks.calibrate],
    "Look after the database": [data.runs, data.sql, data.export, data.restore, data.prune],
}


def _name(command: Callable[..., None]) -> str:
    return command.__name__.removesuffix("_tests")


class _GroupedHelp(TyperGroup):
    """Lists the commands under headings. Typer's own panels need Rich, which is slow to load."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, commands in _COMMANDS.items():
            rows = [
                (name.ljust(width), self.commands[name].get_short_help_str(limit=200))
                for name in map(_name, commands)
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_GroupedHelp,
    help="Skill coverage for LLM agents: which skills do the tests really prove?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in chain.from_iterable(_COMMANDS.values()):
    app.command(_name(command))(command)


def start() -> None:
    """Run `main` as a program, which may tune the garbage collector and handle signals."""
    gc.set_threshold(200_000, 20, 100)  # records hold no cycles, and looking costs a fifth
    received = _exit_on_signals()
    try:
        main()
    except Exception as error:
        if received:  # DuckDB reports an interrupted query as an error of its own
            sys.exit(128 + received[0])
        if os.environ.get("SKILLCOV_DEBUG"):
            raise
        warn(
            tr(
                "skillcov failed unexpectedly ({problem}). To report it, run the command again "
                "with SKILLCOV_DEBUG=1.",
                problem=repr(error),
            )
        )
        sys.exit(2)  # 1 would say that the gate was judged


def _exit_on_signals() -> list[int]:
    """Turn SIGTERM and SIGHUP into an exit that removes temporary files, as Ctrl-C does.

    Return the list to which a signal is added when it arrives.
    """
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one need not wait
        sys.exit(128 + number)

    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` ignores it
            signal.signal(number, stop)
    return received


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn an expected error into a message and exit code 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows pipes default to a legacy code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with explaining_missing_packages():
            app(arguments, prog_name="skillcov")
    except SkillcovError as error:
        warn(str(error))
        sys.exit(2)
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(2)
