"""The one way to answer for a tool without running it. Production imports it too.

Mocks, replay and tool faults are stand-ins. The decorator and each framework's hook ask them.
"""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from coverage_core.capture.tool_arguments import model_arguments

if TYPE_CHECKING:
    from coverage_core.capture.heard import Sighting
    from coverage_core.capture.model_calls import ModelCall
    from coverage_core.records import Call

REAL: Any = object()  # a stand-in's way to say "call the tool itself"
STREAM: Any = object()  # stands for the result of a generator, which is not kept
StandIn = Callable[[str, dict[str, Any]], Any]  # given the tool's name and arguments

# For the whole process, because agents call tools from thread pools. True marks a late one.
_stand_ins: list[tuple[StandIn, bool]] = []


class Overseer(Protocol):
    """The audit's hook. It is asked before any stand-in, and also sees what tools answer."""

    def answer(self, name: str, args: Any, mocked: Callable[[], Any]) -> Any:
        """Answer for a tool that is about to run. `mocked` asks the stand-ins."""

    def relay(self, call: "Call") -> Any:
        """Return what to tell the model about a tool that has run, or REAL."""

    def keep(self, run: "Sighting", value: object) -> None:
        """See what a tool returned or raised. The first value of a run is the tool's own."""

    def vet(self, response: "ModelCall", streamed: bool) -> None:
        """See a client's response, or as much as has arrived, before the agent does."""


overseer: Overseer | None = None


@contextmanager
def overseen_by(new: Overseer) -> Iterator[None]:
    """Put an overseer in the place of the present one."""
    global overseer
    before, overseer = overseer, new
    try:
        yield
    finally:
        overseer = before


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
    return bool(_stand_ins or overseer)


def answer_for(name: str, args: dict[str, Any]) -> Any:
    """Return the answer for a framework's tool that is about to run, or REAL to run it."""
    return overseen(name, args, partial(_ask, name, args))


def overseen(name: str, args: Any, mocked: Callable[[], Any]) -> Any:
    """Return a mock's answer, once any overseer has had its say."""
    return overseer.answer(name, args, mocked) if overseer else mocked()


def late_answer_for(name: str, args: dict[str, Any]) -> Any:
    """Return what to tell the model about a tool that has run, or REAL for its own result."""
    return _ask(name, args, late=True)


def replaceable(tool: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Return the tool, made to ask the stand-ins first."""

    def call(*args: Any, **kwargs: Any) -> Any:
        answer = answer_for(name, model_arguments(tool, args, kwargs)) if in_use() else REAL
        if answer is not REAL:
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
    """Hand over an answer as the tool would: plainly, awaitably or as a stream."""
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
