"""Ties threads and asyncio tasks to the test that started them, so none proves the next test.

The owner is a context variable. Tasks inherit it by themselves, and Python has no hook for the
rest, so we wrap a few methods of the standard library. Work changes hands in two ways only:

- It waits on a queue that the running test has fed, and so works for that test.
- It accepts a connection. That makes it a server, which works for whichever test is running.
"""

import asyncio
import inspect
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial, wraps
from queue import Queue
from threading import Thread, current_thread, main_thread
from typing import Any
from weakref import WeakKeyDictionary

from coverage_core.capture.recording import Recorder, is_late, is_running, owner

__tracebackhide__ = True

_fed_by: WeakKeyDictionary[Any, Recorder] = WeakKeyDictionary()  # by queue


def follow_background_work() -> None:
    """Keep track from now on of the test that each thread and task works for."""
    surround(Thread, "start", _start)
    surround(ThreadPoolExecutor, "submit", _submit)
    surround(asyncio.Runner, "run", _run_on_loop)
    surround(Queue, "put", _put)
    surround(Queue, "get", _get)
    surround(asyncio.Queue, "put_nowait", _put)
    surround(asyncio.Queue, "get", _await_item)
    surround(socket.socket, "accept", _accept)


def surround(holder: Any, name: str, around: Callable[..., Any]) -> None:
    """Replace a function of a class or a module by one that calls `around(original, …)`."""
    original = getattr(holder, name)

    def plain(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await around(original, *args, **kwargs)

    replacement = awaited if inspect.iscoroutinefunction(original) else plain
    setattr(holder, name, wraps(original)(replacement))


def _start(start: Any, thread: Any, /) -> Any:
    if test := owner.get():
        run = thread.run

        def run_for_test() -> None:
            vars(thread).pop("run", None)  # The thread must not keep itself alive.
            _run_for(test, run)

        thread.run = run_for_test
    return start(thread)


def _submit(submit: Any, pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> Any:
    return submit(pool, partial(_run_for, owner.get(), job), *args, **kwargs)


def _run_for(test: Recorder | None, job: Any, /, *args: Any, **kwargs: Any) -> Any:
    owner.set(test)
    return job(*args, **kwargs)


def _run_on_loop(run: Any, runner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A runner that tests share keeps the context of its first use, so bring that up to date."""
    with suppress(AttributeError, RuntimeError):  # It has no context yet, or is running in it.
        runner._context.run(owner.set, owner.get())
    return run(runner, *args, **kwargs)


def _put(put: Any, queue: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (test := owner.get()) and is_running(test):
        with suppress(TypeError):  # A subclass may be unhashable.
            _fed_by[queue] = test
    return put(queue, *args, **kwargs)


def _get(get: Any, queue: Any, /, block: bool = True, timeout: float | None = None) -> Any:
    item = get(queue, block, timeout)
    if block:  # urllib3 takes its connections from a queue too, but does not wait for them.
        _take_over_from(queue)
    return item


async def _await_item(get: Any, queue: Any, /) -> Any:
    item = await get(queue)
    _take_over_from(queue)
    return item


def _take_over_from(queue: Any) -> None:
    with suppress(TypeError):
        if is_late() and (test := _fed_by.get(queue)) and is_running(test):
            owner.set(test)


def _accept(accept: Any, listener: Any, /) -> Any:
    connection = accept(listener)
    # The test itself is no server. On Windows it accepts whenever it makes an event loop.
    if current_thread() is not main_thread() or asyncio._get_running_loop():
        owner.set(None)
    return connection
