"""The decorator that records tool calls. It stays on in production, so it imports nothing heavy."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, aclosing, contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from coverage_core.capture.stand_ins import STREAM, replaceable
from coverage_core.capture.tool_arguments import model_arguments

if TYPE_CHECKING:
    from coverage_core.capture.heard import Heard

Tool = TypeVar("Tool", bound=Callable[..., Any])
Finish = Callable[[Any], None]  # is given what the tool returned
Watch = Callable[[tuple[Any, ...], dict[str, Any]], AbstractContextManager[Finish]]


class Recorder(Protocol):
    """What takes down the calls of one test. The plugin's `SkillTrace` is one."""

    heard: "Heard"
    shared: bool  # It records a fixture that several tests use.

    def calling(self, tool: str, args: object) -> AbstractContextManager[Finish]: ...


_recorder: Recorder | None = None  # that of the running test
# The test that this thread or task works for. With None, it works for whichever is running.
owner: ContextVar[Recorder | None] = ContextVar("skillcov", default=None)
decorated: set[str] = set()  # the names of the tools that have `@skill_tool`
_in_use = False
_HEARD_PACKAGES = {"langchain_core", "agents", "pydantic_ai"}  # their tools need no decorator
_OTHER_PACKAGES = {"langchain_core", "strands", "smolagents", "crewai", "llama_index", "anthropic"}


def traces_expected() -> bool:
    """Whether any tool is watched. If so, a test that calls none has a trace, which is empty."""
    return _in_use


def expect_traces() -> None:
    """Note that tools are watched, so that from now on every test has a trace."""
    global _in_use
    _in_use = True


def recorder_now() -> Recorder | None:
    """Return the running test's recorder, unless the caller still works for an earlier test."""
    return (running := _recorder) and (owner.get() or running)


def is_running(test: Recorder) -> bool:
    """Tell whether this is the recorder of the running test."""
    return test is _recorder


def is_late() -> bool:
    """Tell whether the calls of this thread or task go to a test that is over."""
    return (test := recorder_now()) is not None and not is_running(test)


def heard_now() -> "Heard | None":
    """Return where the sources note what they see, or None while nothing is recorded."""
    return recorder.heard if (recorder := recorder_now()) else None


def record_to(recorder: Recorder | None) -> Recorder | None:
    """Send the calls of decorated tools there, and return where they went before."""
    global _recorder
    previous, _recorder = _recorder, recorder
    owner.set(None if recorder and recorder.shared else recorder)
    return previous


@contextmanager
def recording_to(recorder: Recorder | None) -> Iterator[None]:
    """Inside `with`, send the calls there. None records nothing."""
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
    if tool is None or isinstance(tool, str):
        return lambda function: skill_tool(function, name=name or tool)
    if isinstance(tool, staticmethod | classmethod):
        return type(tool)(skill_tool(tool.__func__, name=name))
    expect_traces()
    if _is_framework_tool(tool, name):
        return tool
    name = name or getattr(tool, "__name__", type(tool).__name__)
    decorated.add(name)
    watch, body = _watcher(tool, name), replaceable(tool, name)
    if inspect.isasyncgenfunction(tool):
        return wraps(tool)(_async_generator(body, watch))
    if inspect.isgeneratorfunction(tool):
        return wraps(tool)(_generator(body, watch))
    return wraps(tool)((_coroutine if inspect.iscoroutinefunction(tool) else _plain)(body, watch))


def _is_framework_tool(tool: object, name: str | None) -> bool:
    """Tell whether `@skill_tool` stands above the decorator of a framework that we record anyway.

    Above any other framework's it raises an error, as a function cannot replace a tool object.
    """
    packages = {base.__module__.partition(".")[0] for base in type(tool).__mro__}
    is_heard = hasattr(tool, "description") and not packages.isdisjoint(_HEARD_PACKAGES)
    own_name = getattr(tool, "name", None)
    if is_heard and not callable(tool) and name in (None, own_name):
        return True
    if callable(tool) and packages.isdisjoint(_OTHER_PACKAGES):
        return False
    from coverage_core.language import tr

    raise TypeError(
        tr(
            "@skill_tool was given a {kind}. Put it below the framework's decorator, right above "
            "the function.",
            kind=type(tool).__name__,
        )
    )


def _watcher(tool: Callable[..., Any], name: str) -> Watch:
    @contextmanager
    def watch(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Finish]:
        if (recorder := recorder_now()) is None:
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
            finish(STREAM)  # a stream that is not read to its end has not failed
            return (yield from tool(*args, **kwargs))

    return recorded


def _async_generator(tool: Callable[..., Any], watch: Watch) -> Callable[..., Any]:
    async def recorded(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with watch(args, kwargs) as finish, suppress(StopAsyncIteration):
            finish(STREAM)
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
