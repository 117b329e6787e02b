"""The decorator that records tool calls. It stays on in production, so it imports nothing heavy."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, aclosing, contextmanager, suppress
from functools import wraps
from typing import Any, Protocol, TypeVar, overload

from coverage_core.stand_ins import replaceable
from coverage_core.tool_arguments import model_arguments

Tool = TypeVar("Tool", bound=Callable[..., Any])
Finish = Callable[[Any], None]  # is given what the tool returned
Watch = Callable[[tuple[Any, ...], dict[str, Any]], AbstractContextManager[Finish]]


class Recorder(Protocol):
    def calling(self, tool: str, args: object) -> AbstractContextManager[Finish]: ...


# One for the whole process, not a context variable: agents call their tools from thread pools.
_recorder: Recorder | None = None
_in_use = False


def decorator_in_use() -> bool:
    """Whether any tool is watched. If so, a test that calls none has a trace, which is empty."""
    return _in_use


def record_to(recorder: Recorder | None) -> Recorder | None:
    """Send the calls of decorated tools there, and return where they went before."""
    global _recorder
    previous, _recorder = _recorder, recorder
    return previous


@contextmanager
def recording_to(recorder: Recorder | None) -> Iterator[None]:
    previous = record_to(recorder)
    try:
        yield
    finally:
        record_to(previous)


@overload
def skill_tool(tool: Tool, /, *, name: str | None = None) -> Tool: ...
@overload
def skill_tool(
    tool: str | None = None, /, *, name: str | None = None
) -> Callable[[Tool], Tool]: ...
def skill_tool(tool: Any = None, /, *, name: str | None = None) -> Any:
    """Record each call of a function in the running test's trace, under its own name or `name`."""
    global _in_use
    if tool is None or isinstance(tool, str):
        return lambda function: skill_tool(function, name=name or tool)
    if isinstance(tool, staticmethod | classmethod):
        return type(tool)(skill_tool(tool.__func__, name=name))
    _in_use = True
    name = name or getattr(tool, "__name__", type(tool).__name__)
    watch, body = _watcher(tool, name), replaceable(tool, name)
    if inspect.isasyncgenfunction(tool):
        return wraps(tool)(_async_generator(body, watch))
    if inspect.isgeneratorfunction(tool):
        return wraps(tool)(_generator(body, watch))
    return wraps(tool)((_coroutine if inspect.iscoroutinefunction(tool) else _plain)(body, watch))


def _watcher(tool: Callable[..., Any], name: str) -> Watch:
    @contextmanager
    def watch(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Finish]:
        if (recorder := _recorder) is None:
            yield lambda result: None
        else:
            with recorder.calling(name, model_arguments(tool, args, kwargs)) as finish:
                yield finish

    return watch


def _plain(tool: Callable[..., Any], watch: Watch) -> Callable[..., Any]:
    def recorded(*args: Any, **kwargs: Any) -> Any:
        if _recorder is None:
            return tool(*args, **kwargs)
        with ExitStack() as stack:
            finish = stack.enter_context(watch(args, kwargs))
            result = tool(*args, **kwargs)
            if inspect.iscoroutine(result):  # an async tool under a plain decorator
                return _awaited(result, stack.pop_all(), finish)
            finish(result)
            return result

    return recorded


async def _awaited(coroutine: Awaitable[Any], call: ExitStack, finish: Finish) -> Any:
    with call:
        finish(result := await coroutine)
    return result


def _coroutine(tool: Callable[..., Any], watch: Watch) -> Callable[..., Any]:
    async def recorded(*args: Any, **kwargs: Any) -> Any:
        if _recorder is None:
            return await tool(*args, **kwargs)
        with watch(args, kwargs) as finish:
            finish(result := await tool(*args, **kwargs))
        return result

    return recorded


def _generator(tool: Callable[..., Any], watch: Watch) -> Callable[..., Any]:
    def recorded(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with watch(args, kwargs) as finish:
            finish(None)  # a stream that is not read to its end has not failed
            return (yield from tool(*args, **kwargs))

    return recorded


def _async_generator(tool: Callable[..., Any], watch: Watch) -> Callable[..., Any]:
    async def recorded(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with watch(args, kwargs) as finish, suppress(StopAsyncIteration):
            finish(None)
            async with aclosing(tool(*args, **kwargs)) as stream:
                item = await anext(stream)
                while True:  # `yield from`, which async generators lack
                    try:
                        sent = yield item
                    except Exception as thrown:
                        item = await stream.athrow(thrown)
                    else:
                        item = await stream.asend(sent)

    return recorded
