"""Shares independent tasks between this process and one more for each further core."""

import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from typing import TypeVar

Task = TypeVar("Task")
Done = TypeVar("Done")

_FEWEST_TASKS_EACH = 3  # a process takes about as long to start as two tasks do
_MOST_WORKERS = 7  # this process could not store what more of them would read
_QUEUED_EACH = 2
_MOST_HELD = 6  # finished tasks that wait here for an earlier one


def results_of(work: Callable[[Task], Done], tasks: Sequence[Task]) -> Generator[Done, None, None]:
    """Yield the result of each task, in order. The first is done before any process starts."""
    yield from map(work, tasks[:1])
    left = deque(tasks[1:])
    if not (count := _workers_for(len(left))):
        yield from map(work, left)
        return
    # Unlike multiprocessing, loky neither forks our threads nor runs the user's script again.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, initializer=_serve, initargs=(os.getpid(),))
    begun: deque[Future[Done]] = deque()
    try:
        while left or begun:
            busy = sum(not future.done() for future in begun)
            if left and busy < min(_QUEUED_EACH * count, len(left)):
                begun.append(pool.submit(work, left.popleft()))
            elif left and not (begun and begun[0].done()) and len(begun) - busy < _MOST_HELD:
                begun.append(Future())
                begun[-1].set_result(work(left.popleft()))
            else:
                yield begun.popleft().result()
    finally:
        pool.shutdown(kill_workers=True)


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
