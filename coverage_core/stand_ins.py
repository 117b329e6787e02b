"""Lets a test answer for tools that carry `@skill_tool`. Production imports it too."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from coverage_core.tool_arguments import model_arguments

REAL: Any = object()  # a stand-in's way to say "call the tool itself"
StandIn = Callable[[str, dict[str, Any]], Any]  # given the tool's name and arguments

_stand_ins: list[StandIn] = []  # for the whole process: agents call tools from thread pools


@contextmanager
def standing_in(stand_in: StandIn) -> Iterator[None]:
    _stand_ins.append(stand_in)
    try:
        yield
    finally:
        _stand_ins.remove(stand_in)


def replaceable(tool: Callable[..., Any], name: str) -> Callable[..., Any]:
    """The tool, unless a stand-in answers first. The latest one is asked first."""

    def call(*args: Any, **kwargs: Any) -> Any:
        for stand_in in reversed(_stand_ins):
            if (answer := stand_in(name, model_arguments(tool, args, kwargs))) is not REAL:
                return _as_given_by(tool, answer)
        return tool(*args, **kwargs)

    return call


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
