"""Says a task's turns to the user's agent: a plain or async callable, or a command."""

import asyncio
import inspect
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import copy_context
from datetime import datetime
from inspect import Parameter
from pathlib import Path
from typing import Any
from uuid import uuid4

import pytest

from coverage_core.capture.values import as_text
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.plugin.tasks.answers import Answers
from coverage_core.plugin.trace import SkillTrace
from coverage_core.tasks.command_agent import CommandAgent, copy_files
from coverage_core.tasks.limits import too_slow
from coverage_core.tasks.mocks import MockTools
from coverage_core.tasks.script import Script

_WRONG_LOOP = ("different loop", "different event loop", "Event loop is closed")


class TaskConversation:
    """The conversation of one trial. It raises `SkillcovError` if the agent breaks off."""

    def __init__(self, script: Script, noted: SkillTrace, tools: MockTools, workdir: Path) -> None:
        self._script, self._task, self._noted = script, script.task, noted
        self._tools, self._workdir = tools, workdir
        self._id, self._began = str(uuid4()), time.monotonic()
        self._answers = Answers(noted, script.expects_structure)
        self._history: list[dict[str, str]] = []
        self._now = datetime.fromisoformat(self._task.now) if self._task.now else None
        if self._now and not self._now.tzinfo:
            self._now = self._now.replace(tzinfo=script.skill_map.zone)
        self._env = {
            "SKILLCOV_CONVERSATION_ID": self._id,
            "SKILLCOV_NOW": self._now.isoformat() if self._now else "",
        }

    def hold(self, agent: Any, runner: asyncio.Runner | None) -> None:
        """Say each turn to the agent. `runner` has the event loop of its async fixtures."""
        __tracebackhide__ = True
        files = copy_files(self._task.files, self._script.folder, self._workdir)
        if isinstance(agent, str | Path | list | tuple):
            agent = CommandAgent(agent)
        if isinstance(agent, CommandAgent):
            self._with_command(agent)
        elif callable(agent):
            self._with_callable(agent, files, runner)
        else:
            raise SkillcovError(tr("The fixture “agent” must give a function or a command."))

    def _with_callable(
        self, agent: Callable[..., Any], files: list[Path], shared: asyncio.Runner | None
    ) -> None:
        __tracebackhide__ = True
        offered = {
            "conversation_id": self._id,
            "now": self._now or datetime.now(self._script.skill_map.zone),
            "files": files,
            "workdir": self._workdir,
            "tools": self._tools,
        }
        stated = {"now": self._now, "files": files, "tools": self._task.mocks}
        wanted = [  # where the task says nothing, the agent's own default stands
            name
            for name, parameter in _further_parameters(agent).items()
            if stated.get(name, True) or parameter.default is Parameter.empty
        ]
        # Its own loop serves all turns, and leaves the one of other async tests alone.
        loop = (
            nullcontext(shared) if shared else asyncio.Runner(loop_factory=asyncio.new_event_loop)
        )
        with pytest.MonkeyPatch.context() as patch, loop as runner:
            context = copy_context()
            for name, value in self._env.items():
                patch.setenv(name, value)
            for request in self._task.requests:
                offered["history"] = list(self._history)
                self._open_turn(request)
                answer = agent(request, **{key: offered[key] for key in wanted if key in offered})
                if inspect.isawaitable(answer):
                    answer = runner.run(self._in_time(answer), context=context)
                if isinstance(answer, AsyncIterable):
                    with self._streaming() as parts:
                        runner.run(self._in_time(_collect(answer, parts)), context=context)
                elif isinstance(answer, Iterator):
                    with self._streaming() as parts:
                        parts.extend(answer)
                else:
                    self._answers.note(answer)
                self._close_turn(request)
                if self._left(self._task.timeout) == 0:  # a plain function cannot be stopped
                    raise _broke_off(too_slow(self._task.timeout or 0))

    @contextmanager
    def _streaming(self) -> Iterator[list[Any]]:
        """Give a list for a stream's parts, and record them even if the stream breaks off."""
        __tracebackhide__ = True
        parts: list[Any] = []
        try:
            yield parts
        except BaseException:
            with suppress(SkillcovError):
                self._answers.note_stream(parts)
            raise
        self._answers.note_stream(parts)

    async def _in_time(self, answer: Awaitable[Any]) -> Any:
        __tracebackhide__ = True
        try:
            async with asyncio.timeout(self._left(self._task.timeout)) as limit:
                return await answer
        except TimeoutError:
            if limit.expired():
                raise _broke_off(too_slow(self._task.timeout or 0)) from None
            raise
        except RuntimeError as error:
            if not any(words in str(error) for words in _WRONG_LOOP):
                raise
            raise SkillcovError(
                tr(
                    "The agent uses something that belongs to another event loop. Make it inside "
                    "the agent, or in a @pytest_asyncio.fixture with the loop scope of “agent”."
                )
            ) from error

    def _with_command(self, agent: CommandAgent) -> None:
        if self._task.mocks or self._tools.fault:
            raise SkillcovError(tr("Mocks and tool faults cannot reach a command's tools."))
        folder, seconds = self._script.folder, self._task.timeout or agent.timeout
        agent.install_skills((folder / name for name in self._task.skill_folders), self._workdir)
        for number, request in enumerate(self._task.requests):
            self._open_turn(request)
            left = self._left(seconds) or 0
            output, fault = agent.run(request, number == 0, self._workdir, self._env, left)
            logged = agent.logged(output, self._workdir, self._script.skill_map)
            printed = output.decode("utf-8-sig", errors="replace").strip()
            self._answers.note(logged or printed)
            self._close_turn(request)
            if logged and agent.log and self._noted.reply is None:
                self._noted.reply = printed or None
            if fault:
                raise _broke_off(fault)
            if not logged and (self._task.checks_calls or self._task.branches):
                raise SkillcovError(
                    tr(
                        "The command left no log that skillcov reads, so its calls cannot be "
                        "checked. Make it print one, or name it with CommandAgent(log=…)."
                    )
                )

    def _open_turn(self, request: str) -> None:
        self._noted.turns.append(request)
        if self._noted.replies:
            self._noted.replies.append(None)  # the last turn's reply must not pass for this one's

    def _close_turn(self, request: str) -> None:
        noted = self._noted
        self._history += [
            {"role": "user", "content": request},
            {"role": "assistant", "content": as_text(noted.reply) or ""},
        ]
        noted.turns = [message["content"] for message in self._history[::2]]

    def _left(self, seconds: float | None) -> float | None:
        return seconds and max(0, self._began + seconds - time.monotonic())


def _further_parameters(agent: Callable[..., Any]) -> dict[str, Parameter]:
    try:
        return dict(list(inspect.signature(agent).parameters.items())[1:])
    except ValueError:  # compiled code may not say
        return {}


def _broke_off(why: str) -> SkillcovError:
    return SkillcovError(f"{tr('The agent broke off.')} {why}")


async def _collect(stream: AsyncIterable[Any], parts: list[Any]) -> None:
    async for part in stream:
        parts.append(part)
