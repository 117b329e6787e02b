"""Ties work in other threads to the test that began it, so that it cannot prove the next test.

A thread, or a job in a pool, belongs to the test that started it. Once a thread takes its work
from a queue, a socket or another thread's context, it serves whichever test is running. So do
the threads that it starts, and those of shared fixtures.
"""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial, wraps
from queue import Queue
from threading import Thread, current_thread
from typing import Any

from coverage_core.capture.recording import OWNER, Recorder, working_for

__tracebackhide__ = True


def follow_threads() -> None:
    """Note from now on for whom each thread works. Python has no hook for this."""
    start = Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @wraps(start)
    def starting(thread: Thread) -> None:
        _assign(thread, working_for())
        start(thread)

    @wraps(submit)
    def submitting(pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, partial(_run_for, working_for(), job), *args, **kwargs)

    for owner, name, replacement in (
        (Thread, "start", starting),
        (ThreadPoolExecutor, "submit", submitting),
        (Queue, "get", _serving(Queue.get)),
        (socket.socket, "accept", _serving(socket.socket.accept)),
    ):
        setattr(owner, name, replacement)


def _assign(thread: Thread, test: Recorder | None) -> None:
    with suppress(AttributeError):  # Another library's kind of thread may take no attributes.
        setattr(thread, OWNER, test)


def _run_for(test: Recorder | None, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    _assign(current_thread(), test)
    return job(*args, **kwargs)


def _serving(take: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(take)
    def taking(*args: Any, **kwargs: Any) -> Any:
        _assign(current_thread(), None)
        return take(*args, **kwargs)

    return taking
