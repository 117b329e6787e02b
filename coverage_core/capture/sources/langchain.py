"""LangChain and LangGraph: a callback handler hears models, and `BaseTool.run` hears tools."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any
from uuid import UUID

from langchain_core.callbacks.base import BaseCallbackHandler

from coverage_core.capture import stand_ins
from coverage_core.capture.heard import Heard, Sighting, new_offer
from coverage_core.capture.hooks import LANGCHAIN, guarded, wrap
from coverage_core.capture.model_calls import ModelCall, is_forced
from coverage_core.capture.recording import heard_now
from coverage_core.ingest.blocks import text_of
from coverage_core.ingest.offers import offers_in
from coverage_core.ingest.values import Json, mapping

__tracebackhide__ = True

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_open: dict[UUID, ModelCall] = {}  # by the id of their run
_pauses: list[type[BaseException]] = []  # LangGraph's interrupt, once LangGraph is loaded


def hear_models(module: Any) -> None:
    """Have LangChain add our handler to every run, in every thread."""
    from langchain_core.tracers.context import register_configure_hook

    handler: BaseCallbackHandler = _ModelEvents()
    register_configure_hook(ContextVar("skillcov", default=handler), inheritable=True)


def hear_tools(module: Any) -> None:
    """Wrap each tool's run. Callbacks can neither answer for a tool nor see all handled errors."""

    def run(heard: Heard, original: Any, tool: Any, tool_input: Any, *args: Any, **kw: Any) -> Any:
        with _running(heard, tool, tool_input, kw, module.ToolException) as (watched, finish):
            return finish(original(watched, tool_input, *args, **kw))

    async def arun(
        heard: Heard, original: Any, tool: Any, tool_input: Any, *args: Any, **kw: Any
    ) -> Any:
        with _running(heard, tool, tool_input, kw, module.ToolException) as (watched, finish):
            return finish(await original(watched, tool_input, *args, **kw))

    wrap(module.BaseTool, "run", run)
    wrap(module.BaseTool, "arun", arun)


def hear_graphs(module: Any) -> None:
    """Note the tools of each graph that runs. A scripted model does not tell what it was given."""
    from langgraph.errors import GraphInterrupt

    def stream(heard: Heard, original: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
        with guarded(LANGCHAIN):
            for node in graph.nodes.values():
                tools = mapping(getattr(node.bound, "tools_by_name", None))
                heard.list_tools(new_offer(name, tool.description) for name, tool in tools.items())
                heard.hooked.update(tools)
        return original(graph, *args, **kwargs)

    _pauses.append(GraphInterrupt)
    wrap(module.Pregel, "stream", stream)
    wrap(module.Pregel, "astream", stream)


class _ModelEvents(BaseCallbackHandler):
    """Hears LangChain's models. It holds no state, as an agent may copy or pickle its callbacks."""

    run_inline = True  # in the caller's thread, so that events keep their order

    def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: UUID, **given: Any
    ) -> None:
        if heard := heard_now():
            with guarded(LANGCHAIN):
                options, about = mapping(given["invocation_params"]), mapping(given.get("metadata"))
                offered = offers_in(options.get("tools") or options.get("functions"))
                call = ModelCall(heard, LANGCHAIN, offered, about.get("ls_model_name"))
                call.agent = about.get("lc_agent_name")
                call.forced = is_forced(offered, options.get("tool_choice"))
                _open[run_id] = call
                call.ask(messages[0], _plain)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        if call := _open.pop(run_id, None):
            with guarded(LANGCHAIN):
                for generation in response.generations[0][:1]:
                    usage = getattr(generation.message, "usage_metadata", None)
                    call.answer(_plain(generation.message), mapping(usage))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        _open.pop(run_id, None)

    def on_chain_end(self, outputs: Any, **_: Any) -> None:
        """An agent may give its structured response by calling a tool that does not exist."""
        if (heard := heard_now()) and "structured_response" in mapping(outputs):
            with guarded(LANGCHAIN):
                for message in list(outputs.get("messages") or ())[-1:]:
                    if getattr(message, "type", None) == "tool":
                        heard.not_tools.add(message.name)


def _plain(message: Any) -> list[Json]:
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    plain = {
        "role": getattr(message, "role", None) or _ROLES.get(message.type, message.type),
        "content": message.content,
        "tool_calls": [call for call in calls if call["name"]],
        "tool_call_id": getattr(message, "tool_call_id", None),
        "status": getattr(message, "status", None),
    }
    return [plain]


@contextmanager
def _running(
    heard: Heard, tool: Any, given: Any, options: Json, handled: type[Exception]
) -> Iterator[tuple[Any, Callable[[Any], Any]]]:
    """Record a call. Give the tool to run, and the function through which to pass its output."""
    args: Any = {}
    with guarded(LANGCHAIN):
        if isinstance(given, dict):
            args = tool._filter_injected_args(given)
        else:  # a tool of one argument may be given it bare
            args = {next(iter(tool.args), "input"): given}
    call_id = options.get("tool_call_id")
    with heard.running(LANGCHAIN, tool.name, args, call_id, tuple(_pauses)) as run:

        def finish(output: Any) -> Any:
            with guarded(LANGCHAIN):
                message = _message_in(output)
                if getattr(message, "type", None) == "tool":
                    run.finish(text_of(message.content), failed=message.status == "error")
                else:
                    run.finish(output)
            return output

        if stand_ins.in_use() or tool.handle_tool_error or tool.handle_validation_error:
            tool = _with_body_watched(tool, args, run, handled)
        yield tool, finish


def _message_in(output: Any) -> Any:
    """Return the result in a tool's output. In a graph's `Command`, it is the last message."""
    messages = mapping(getattr(output, "update", None)).get("messages")
    return messages[-1] if isinstance(messages, list) and messages else output


def _with_body_watched(tool: Any, args: Json, run: Sighting, handled: type[Exception]) -> Any:
    """Copy the tool with another body, so that its validation and error handling still apply."""
    run.failed = True  # until the body returns, whatever an error handler says in its place
    is_handoff = "__handoff_destination" in (tool.metadata or ())

    def answer() -> Any:
        try:
            said = stand_ins.answer_for(f"agent:{tool.name}" if is_handoff else tool.name, args)
        except Exception as error:
            if tool.handle_tool_error:
                raise handled(str(error)) from error
            raise
        has_artifact = tool.response_format == "content_and_artifact" and not isinstance(
            said, tuple
        )
        return (said, None) if has_artifact and said is not stand_ins.REAL else said

    def body(*given: Any, **named: Any) -> Any:
        if (result := answer()) is stand_ins.REAL:
            result = tool._run(*given, **named)
        run.keep(result)
        run.failed = False
        return result

    async def awaited_body(*given: Any, **named: Any) -> Any:
        if (result := answer()) is stand_ins.REAL:
            result = await tool._arun(*given, **named)
        run.keep(result)
        run.failed = False
        return result

    copy = tool.model_copy()
    vars(copy).update(_run=wraps(tool._run)(body), _arun=wraps(tool._arun)(awaited_body))
    return copy
