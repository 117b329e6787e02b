"""The OpenAI Agents SDK, through run hooks, which work whether or not its tracing is on."""

import asyncio
from contextvars import ContextVar
from copy import copy
from typing import Any

import agents
from agents.lifecycle import RunHooksBase

from coverage_core.capture import stand_ins
from coverage_core.capture.heard import Heard, Sighting, new_call, new_offer
from coverage_core.capture.hooks import AGENTS_SDK, guarded, wrap
from coverage_core.capture.model_calls import ModelCall
from coverage_core.ingest.values import Json, mapping, parsed

__tracebackhide__ = True

_tools: dict[str, list[Any]] = {}  # what each agent, by name, has for its next model call
_running: ContextVar[Sighting | None] = ContextVar("skillcov", default=None)


def hear(module: Any) -> None:
    """Add our hooks to every run. They cannot answer for a tool or see its error, so wrap those."""
    wrap(agents.run.AgentRunner, "run", _with_hooks)
    wrap(agents.run.AgentRunner, "run_streamed", _with_hooks)
    wrap(agents.Agent, "get_all_tools", _noting_tools)
    wrap(module.tool, "maybe_invoke_function_tool_failure_error_function", _noting_failure)
    wrap(module.run_internal.tool_execution, "_invoke_function_tool_with_metadata", _invoke)


class _Hooks(RunHooksBase[Any, Any]):
    """Hears one run, and passes every event on to the team's own hooks."""

    def __init__(self, heard: Heard, theirs: RunHooksBase[Any, Any]) -> None:
        self._heard, self._theirs = heard, theirs
        self._call: ModelCall | None = None
        for name in vars(RunHooksBase).keys() - vars(_Hooks).keys():
            if name.startswith("on_"):
                setattr(self, name, getattr(theirs, name))

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: Any, input_items: Any
    ) -> None:
        await self._theirs.on_llm_start(context, agent, system_prompt, input_items)
        with guarded(AGENTS_SDK):
            heard, tools = self._heard, _tools.get(agent.name, [])
            offered = [new_offer(tool.name, getattr(tool, "description", None)) for tool in tools]
            model = getattr(agent.model, "model", agent.model)
            model = model if isinstance(model, str) else None
            self._call = ModelCall(heard, AGENTS_SDK, offered, model, agent.name, self)
            self._call.ask(input_items, _plain, system_prompt)
            heard.hooked.update(t.name for t in tools if isinstance(t, agents.FunctionTool))
            heard.not_tools.update(
                getattr(handoff, "tool_name", None) or agents.handoff(handoff).tool_name
                for handoff in agent.handoffs
            )

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        with guarded(AGENTS_SDK):
            if self._call:
                items = [plain for item in response.output for plain in _plain(item)]
                self._call.answer(items, vars(response.usage))
        await self._theirs.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        step = new_call(f"agent:{to_agent.name}", None, "ok")
        self._heard.handoffs.append(Sighting(step, AGENTS_SDK))
        await self._theirs.on_handoff(context=context, from_agent=from_agent, to_agent=to_agent)


def _plain(item: Any) -> list[Json]:
    return [item if isinstance(item, dict) else item.model_dump(warnings=False)]


def _with_hooks(heard: Heard, original: Any, *args: Any, hooks: Any = None, **kwargs: Any) -> Any:
    if hooks is None or isinstance(hooks, RunHooksBase):  # the SDK refuses anything else
        hooks = _Hooks(heard, RunHooksBase() if hooks is None else hooks)
    return original(*args, hooks=hooks, **kwargs)


async def _noting_tools(heard: Heard, original: Any, agent: Any, *args: Any, **kwargs: Any) -> Any:
    tools = await original(agent, *args, **kwargs)
    _tools[agent.name] = [tool for tool in tools if hasattr(tool, "on_invoke_tool")]
    return tools


def _noting_failure(heard: Heard, original: Any, *args: Any, **kwargs: Any) -> Any:
    """Mark the call as failed, before the SDK turns its exception into words for the model."""
    if run := _running.get():
        run.failed = True
    return original(*args, **kwargs)


async def _invoke(heard: Heard, original: Any, **given: Any) -> Any:
    tool = None
    with guarded(AGENTS_SDK):
        args, call_id = given["arguments"], given["context"].tool_call_id
        tool = given["function_tool"]
    if tool is None:
        return await original(**given)
    with heard.running(AGENTS_SDK, tool.name, args, call_id) as run:
        if stand_ins.in_use() or tool.timeout_seconds is not None:
            given["function_tool"] = _with_body_watched(tool, run)
        token = _running.set(run)
        try:
            outcome = await original(**given)
        finally:
            _running.reset(token)
        with guarded(AGENTS_SDK):
            run.finish(outcome.output)
        return outcome


def _with_body_watched(tool: Any, run: Sighting) -> Any:
    """Copy the tool with a body that asks the stand-ins first, and that notices a timeout."""

    async def body(context: Any, arguments: str) -> Any:
        name = f"agent:{tool.name}" if tool._is_agent_tool else tool.name
        try:
            answer = stand_ins.answer_for(name, mapping(parsed(arguments)))
        except Exception as error:
            answer = await agents.tool.maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )
            if answer is None:
                raise
        try:
            is_real = answer is stand_ins.REAL
            return await tool.on_invoke_tool(context, arguments) if is_real else answer
        except asyncio.CancelledError:
            run.failed = True
            raise

    watched = copy(tool)
    watched.on_invoke_tool = body
    return watched
