"""Shares independent tasks between this process and one more for each further core."""

import gc
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TypeVar

from coverage_core.ingest.scratch import scratch_space

Task = TypeVar("Task")
Done = TypeVar("Done")

_FEWEST_TASKS_EACH = 3  # a process takes about as long to start as two tasks do
_MOST_WORKERS = 7  # this process could not store what more of them would read
_QUEUED_EACH = 2
_MOST_HELD = 6  # finished tasks that wait here for an earlier one


def results_of(work: Callable[[Task], Done], tasks: Sequence[Task]) -> Generator[Done, None, None]:
    """Yield the result of each task, in order. This process does the first while others start."""
    if not (count := _workers_for(len(tasks))):
        yield from map(work, tasks)
        return
    # Unlike multiprocessing, loky neither forks our threads nor runs the user's script again.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, initializer=_serve, initargs=(os.getpid(),))
    left, spare_files = deque(tasks[1:]), list[Path]()
    begun: deque[Future[Done | _Saved]] = deque()
    with scratch_space() as scratch, ExitStack() as stack:
        stack.callback(pool.shutdown, kill_workers=True)

        def hand_out() -> int:
            """Keep the workers busy, and return how many tasks are finished and waiting."""
            busy = sum(not future.done() for future in begun)
            while busy < min(_QUEUED_EACH * count, len(left)):
                file = spare_files.pop() if spare_files else scratch.file(str(len(left)))
                begun.append(pool.submit(_save, work, left.popleft(), file))
                busy += 1
            return len(begun) - busy

        hand_out()
        yield work(tasks[0])
        while left or begun:
            if hand_out() < _MOST_HELD and left and not (begun and begun[0].done()):
                begun.append(Future())
                begun[-1].set_result(work(left.popleft()))
            elif isinstance(done := begun.popleft().result(), _Saved):
                yield pickle.loads(done.file.read_bytes())
                spare_files.append(done.file)
            else:
                yield done


class _Saved(NamedTuple):
    """A worker's result, in a private file. In a pipe, it would wait for our busy threads."""

    file: Path


def _save(work: Callable[[Task], Done], task: Task, file: Path) -> _Saved:
    file.write_bytes(pickle.dumps(work(task), pickle.HIGHEST_PROTOCOL))
    return _Saved(file)


def _workers_for(tasks: int) -> int:
    if tasks < 2 * _FEWEST_TASKS_EACH:
        return 0
    from loky import cpu_count  # it knows a container's limit

    return int(min(cpu_count() - 1, tasks // _FEWEST_TASKS_EACH - 1, _MOST_WORKERS))


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(200_000, 20, 100)  # records hold no cycles
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or NumPy starts a thread for each core
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
