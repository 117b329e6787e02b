"""Runs the user's command as if skillcov were not in between, or waits to be stopped."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

_PAUSE = 0.05  # seconds
_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")


def run_command(
    command: Sequence[str], variables: Mapping[str, str], meanwhile: Callable[[], None]
) -> tuple[int, bool]:
    """Return the exit code as a shell would, and whether a signal came in between."""
    children: list[subprocess.Popen[bytes]] = []
    received: list[int] = []

    def pass_on(number: int) -> None:
        received.append(number)
        # The terminal sends Ctrl-C to both of us, and a second one would abort the clean-up.
        if children and not (number == signal.SIGINT and _in_foreground()):
            children[0].send_signal(number)

    with _on_stop(pass_on):
        try:
            program = shutil.which(command[0]) or command[0]  # Windows has npm as npm.cmd
            children.append(
                subprocess.Popen([program, *command[1:]], env={**os.environ, **variables})
            )
        except OSError as fault:
            raise SkillcovError(
                tr("Cannot run {command} ({problem}).", command=command[0], problem=fault.strerror)
            ) from None
        if received:  # it came while the command was being started
            children[0].terminate()
        while (code := children[0].poll()) is None:
            time.sleep(_PAUSE)
            meanwhile()
    return (code if code >= 0 else 128 - code), bool(received) or code < 0


def wait_for_stop(ready: Callable[[], None], meanwhile: Callable[[], None]) -> None:
    """Return after Ctrl-C or a like signal. `ready` is called once such a signal is safe."""
    received: list[int] = []
    with _on_stop(received.append):
        ready()
        while not received:
            time.sleep(_PAUSE)
            meanwhile()


@contextmanager
def _on_stop(handle: Callable[[int], object]) -> Iterator[None]:
    """Inside the block, a signal that would end this process calls `handle` instead."""
    numbers = [getattr(signal, name) for name in _STOPPING if hasattr(signal, name)]
    before = {
        number: signal.signal(number, lambda number, frame: handle(number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT  # as `nohup` asks
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _in_foreground() -> bool:
    if os.name != "posix":
        return True  # a console there sends Ctrl-C to all of its processes
    for stream in (0, 1, 2):
        with suppress(OSError):  # it is no terminal
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
