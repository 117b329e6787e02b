"""Runs other people's code under a time limit, and several pieces of it at once."""

import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple, TypeVar

import psutil

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

MAX_OUTPUT_BYTES = 200 * 2**20
_WATCH_SECONDS = 0.1
_TAIL_BYTES = 500

Item = TypeVar("Item")
Value = TypeVar("Value")


class Finished(NamedTuple):
    """What a program printed, and how it ended."""

    output: bytes
    fault: str | None  # why it did not end well


def run_command(
    words: Sequence[str],
    text: bytes,
    folder: Path,
    env: Mapping[str, str],
    seconds: float,
    memory_mb: int | None = None,
) -> Finished:
    """Run a program with `text` as its input and no shell. What it started is ended with it."""
    # Files, not pipes: a child that inherited a pipe would keep us waiting.
    with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
        given.write(text)
        given.seek(0)
        try:
            process = psutil.Popen(
                words,
                stdin=given,
                stdout=output,
                stderr=errors,
                cwd=folder,
                env=env,
                start_new_session=True,
            )
        except OSError as error:
            raise SkillcovError(_cannot_start(words[0], error.strerror)) from None
        children: set[psutil.Process] = set()
        try:
            fault = _watch(process, seconds, memory_mb, children)
        finally:
            _end(process, children)
        if output.seek(0, os.SEEK_END) > MAX_OUTPUT_BYTES:
            return Finished(b"", tr("It printed more than {mb} MB.", mb=MAX_OUTPUT_BYTES >> 20))
        output.seek(0)
        return Finished(output.read(), fault and f"{fault} {_tail(errors)}".strip())


def program_path(program: str, folder: Path) -> str:
    """Find a program. A path is relative to `folder`, and a bare name is sought as in a shell."""
    if Path(program).name != program:
        return str((folder / Path(program).expanduser()).absolute())
    if found := shutil.which(program):
        return str(Path(found).absolute())
    raise SkillcovError(_cannot_start(program, tr("it is not on the PATH")))


def within(seconds: float, work: Callable[[], Value]) -> Value:
    """Call a function with a time limit. A thread cannot be stopped, so a late one is left."""
    future: Future[Value] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as fault:  # such as sys.exit(), which must not end the whole run
            kept = isinstance(fault, Exception)
            future.set_exception(fault if kept else SkillcovError(repr(fault)))

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    if not wait([future], seconds).done:
        raise SkillcovError(too_slow(seconds))
    return future.result()


def in_parallel(
    work: Callable[[Item], Value],
    items: Sequence[Item],
    jobs: int,
    progress: Callable[[str, int, int], None] | None,
) -> list[Value]:
    """Work on several items at once, keeping their order. After an error, no more are begun."""
    pool, context, done = ThreadPoolExecutor(jobs), copy_context(), []
    try:
        spread = pool.map if jobs > 1 else map
        for value in spread(lambda item: context.copy().run(work, item), items):
            done.append(value)
            if progress:
                progress(tr("Grading"), len(done), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return done


def too_slow(seconds: float) -> str:
    """Say that something ran past its time limit."""
    return tr("It did not finish within its limit of {seconds:.3g} s.", seconds=seconds)


def _cannot_start(program: str, why: str | None) -> str:
    return tr("{program} cannot be started ({why}).", program=program, why=why)


def _watch(
    process: psutil.Popen, seconds: float, memory_mb: int | None, children: set[psutil.Process]
) -> str | None:
    """Wait for the end, and say what went wrong. A child is noted while it has its parent."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        with suppress(psutil.TimeoutExpired):
            code = process.wait(min(left, _WATCH_SECONDS))
            return tr("It ended with exit code {code}.", code=code) if code else None
        with suppress(psutil.Error):
            children.update(alive := process.children(recursive=True))
            if memory_mb and sum(map(_memory_of, alive)) > memory_mb << 20:
                return tr("It used more than its {mb} MB of memory.", mb=memory_mb)
    return too_slow(seconds)


def _memory_of(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:  # It has just ended.
        return 0


def _end(process: psutil.Popen, children: set[psutil.Process]) -> None:
    for member in (process, *children):
        with suppress(psutil.Error):
            member.kill()
    if sys.platform != "win32":  # its group holds the children that it left between two looks
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _tail(file: IO[bytes]) -> str:
    """Keep the last whole lines. A secret that was cut in two would no longer be masked."""
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    text = file.read().decode(errors="replace")
    return (text.partition("\n")[2] if start else text).strip()
