"""Runs one trial of a task, and applies the same checks in an ordinary test."""

from asyncio import Runner
from contextlib import ExitStack
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from coverage_core.capture.stand_ins import standing_in
from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking.records import masked
from coverage_core.language import tr
from coverage_core.outputs.escaping import terminal_text
from coverage_core.plugin.options import Options
from coverage_core.plugin.tasks.answers import Answers
from coverage_core.plugin.tasks.conversation import TaskConversation
from coverage_core.plugin.trace import SkillTrace
from coverage_core.records import Trace
from coverage_core.skillmap.loading import load_map
from coverage_core.skillmap.model import SkillMap
from coverage_core.tasks.command_agent import CommandAgent
from coverage_core.tasks.loading import inline_script
from coverage_core.tasks.mocks import MockTools
from coverage_core.tasks.mutations import TOOL_FAULTS, Fault, mutated
from coverage_core.tasks.script import Script, TaskVerdict

_MAP = pytest.StashKey[SkillMap | None]()


def run_task(
    script: Script, agent: Any, noted: SkillTrace, trial: int, runner: Runner | None
) -> None:
    """Hold a task's conversation with the agent, grade it, and fail the test if it falls short."""
    __tracebackhide__ = True
    masker, fault = script.skill_map.masker, None
    if origin := script.origin:
        script = replace(script, task=mutated(*origin, masker, trial))
        if origin[1].kind in TOOL_FAULTS:
            fault = Fault(*origin)
    tools = MockTools(script.task.mocks, noted, masker)
    tools.fault = fault
    noted.clear()  # what a fixture called while it set up is not the agent's doing
    with TemporaryDirectory(prefix="skillcov-", ignore_cleanup_errors=True) as name:
        conversation = TaskConversation(script, noted, tools, Path(name))
        try:
            with ExitStack() as stand_ins:
                if script.task.mocks:
                    stand_ins.enter_context(standing_in(tools.stand_in))
                if fault:
                    stand_ins.enter_context(standing_in(fault, late=True))
                conversation.hold(agent, runner)
        except BaseException as error:  # even a skip: what was done until then still counts
            verdict = script.check_safety(*_evidence(script, noted))
            if tools.unmocked or isinstance(error, SkillcovError):
                verdict.fail("chain", None, "\n".join(tools.unmocked) or str(error))
            elif verdict.passed or isinstance(error, KeyboardInterrupt):
                noted.score = verdict.score
                raise
            _conclude(verdict, noted, script)
        if isinstance(agent, CommandAgent):
            script = replace(script, host=agent.host(Path(name)))
        with noted.paused():  # a grader's model calls are not the agent's
            verdict = script.grade(*_evidence(script, noted), Path(name))
    if script.task.mocks:
        tools.note_real_runs()
    for sentence in dict.fromkeys(tools.unmocked):
        verdict.fail("chain", None, sentence)
    if fault and not fault.struck and verdict.layer != "safety":
        sentence = tr(
            "The fault never reached {tool}: it was not called, or lacks @skill_tool.",
            tool=fault.tool,
        )
        verdict.fail("chain", None, sentence)
    _conclude(verdict, noted, script)


def check(test: pytest.Item, noted: SkillTrace, checks: dict[str, Any]) -> None:
    """Fail an ordinary test unless its trace passes checks given under the keys of a task."""
    __tracebackhide__ = True
    script = inline_script(checks, _map_of(test.config), test.path.parent)
    read, unreadable = _with_replies_read(noted, script)
    with noted.paused():
        verdict = script.grade(*_evidence(script, read))
    task = script.task
    on_reply = any(part.reply and part.reply.has_checks for part in task.parts())
    if unreadable and (on_reply or task.safety.never_say or task.graders):
        verdict = script.check_safety(*_evidence(script, read))
        verdict.fail("result", None, unreadable)
    if message := _note(verdict, noted, script):
        raise AssertionError(message)


def _with_replies_read(noted: SkillTrace, script: Script) -> tuple[SkillTrace, str | None]:
    """A test may set any object as the reply. In this copy, each is read as an agent's answer."""
    read, unreadable = copy(noted), None
    read.replies, read.calls = [], deepcopy(noted.calls)
    answers = Answers(read, script.expects_structure)
    for reply in noted.replies:
        read.replies.append(None)
        try:
            answers.note(reply)
        except SkillcovError as error:
            unreadable = str(error)
    return read, unreadable


def mock_tools_of(test: pytest.Item, noted: SkillTrace) -> MockTools:
    """Return the `mock_tools` of a test, which has no mocks yet."""
    skill_map = _map_of(test.config)
    return MockTools((), noted, skill_map.masker if skill_map else None)


def _map_of(config: pytest.Config) -> SkillMap | None:
    """Load the map even without --skillcov, so that a check gives the same result either way."""
    if _MAP not in config.stash:
        path = Options.of(config).map
        config.stash[_MAP] = load_map(path) if path else None
    return config.stash[_MAP]


def _evidence(script: Script, noted: SkillTrace) -> tuple[Trace, Trace]:
    """Return the trace masked, as it will be stored, and unmasked, for the checks on secrets."""
    trace = noted.trace
    return masked(trace, script.skill_map.masker), trace


def _conclude(verdict: TaskVerdict, noted: SkillTrace, script: Script) -> None:
    __tracebackhide__ = True
    if message := _note(verdict, noted, script):
        pytest.fail(message, pytrace=False)


def _note(verdict: TaskVerdict, noted: SkillTrace, script: Script) -> str:
    """Put the verdict on the trial, and give what to fail the test with."""
    __tracebackhide__ = True
    noted.grades += verdict.grades
    if script.task.graders:
        noted.score = verdict.score
    if noted.cause != "safety":
        noted.cause = verdict.cause or noted.cause
    if verdict.passed:
        return ""
    message = terminal_text(script.skill_map.masker.text(verdict.message))
    if verdict.outcome == "error":
        noted.abort(message)
    return message
