"""The one way to answer for a tool without running it. Production imports it too.

Mocks, replay and tool faults are stand-ins. The decorator and each framework's hook ask them.
"""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from coverage_core.capture.tool_arguments import model_arguments

REAL: Any = object()  # a stand-in's way to say "call the tool itself"
StandIn = Callable[[str, dict[str, Any]], Any]  # given the tool's name and arguments

# For the whole process, because agents call tools from thread pools. True marks a late one.
_stand_ins: list[tuple[StandIn, bool]] = []


@contextmanager
def standing_in(stand_in: StandIn, late: bool = False) -> Iterator[None]:
    """Let a stand-in answer for tools. What it raises is raised as if by the tool.

    No hook can keep a home-made loop from running its tool. With `late`, the stand-in is asked
    afterwards, and its answer replaces the result in the requests to the model.
    """
    _stand_ins.append((stand_in, late))
    try:
        yield
    finally:
        _stand_ins.remove((stand_in, late))


def in_use() -> bool:
    """Tell whether any stand-in would be asked."""
    return bool(_stand_ins)


def answer_for(name: str, args: dict[str, Any]) -> Any:
    """Return the answer for a framework's tool that is about to run, or REAL to run it."""
    return _ask(name, args)


def late_answer_for(name: str, args: dict[str, Any]) -> Any:
    """Return what to tell the model about a tool that has run, or REAL for its own result."""
    return _ask(name, args, late=True)


def replaceable(tool: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Return the tool, made to ask the stand-ins first."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if _stand_ins and (answer := _ask(name, model_arguments(tool, args, kwargs))) is not REAL:
            return _as_given_by(tool, answer)
        return tool(*args, **kwargs)

    return call


def _ask(name: str, args: dict[str, Any], late: bool = False) -> Any:
    """The latest stand-in is asked first."""
    for stand_in, also_late in reversed(_stand_ins):
        if (also_late or not late) and (answer := stand_in(name, args)) is not REAL:
            return answer
    return REAL


def _as_given_by(tool: Callable[..., Any], answer: Any) -> Any:
    items = answer if isinstance(answer, list) else [answer]

    async def awaited() -> Any:
        return answer

    async def streamed() -> AsyncIterator[Any]:
        for item in items:
            yield item

    if inspect.isasyncgenfunction(tool):
        return streamed()
    if inspect.isgeneratorfunction(tool):
        return iter(items)
    is_async = any(map(inspect.iscoroutinefunction, (tool, inspect.unwrap(tool))))
    return awaited() if is_async else answer
