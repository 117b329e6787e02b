"""Pydantic AI, through a capability that is added to every run."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import Agent, ApprovalRequired, CallDeferred
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.toolsets import WrapperToolset

from coverage_core.capture import stand_ins
from coverage_core.capture.heard import Heard, new_offer
from coverage_core.capture.hooks import PYDANTIC_AI, guarded, listening, wrap
from coverage_core.capture.model_calls import ModelCall
from coverage_core.capture.recording import heard_now
from coverage_core.capture.values import as_text
from coverage_core.ingest.values import Json, mapping, parsed

__tracebackhide__ = True


def hear(module: Any) -> None:
    """Every way to run an agent goes through `Agent.iter`."""

    def iterate(_: Heard, original: Any, *args: Any, capabilities: Any = None, **kw: Any) -> Any:
        return original(*args, capabilities=[*(capabilities or ()), _Listening()], **kw)

    wrap(Agent, "iter", iterate)


class _Listening(AbstractCapability[Any]):
    """Hears one run. It is innermost, so it sees what the model and the tools really get."""

    _call: ModelCall | None = None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def durable_traits(self) -> Any:
        """A durable workflow would refuse a capability that it has to register first."""
        return replace(super().durable_traits(), safe_at_runtime=True)

    def get_wrapper_toolset(self, toolset: Any) -> Any:
        return _HeardTools(toolset)

    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        if heard := heard_now():
            with guarded(PYDANTIC_AI):
                tools = request_context.model_request_parameters
                heard.not_tools.update(tool.name for tool in tools.output_tools)
                heard.hooked.update(t.name for t in tools.function_tools if t.kind != "external")
                offered = [new_offer(tool.name, tool.description) for tool in tools.function_tools]
                model, messages = request_context.model.model_name, request_context.messages
                self._call = ModelCall(heard, PYDANTIC_AI, offered, model, ctx.agent.name)
                self._call.run = ctx.run_id
                self._call.ask(messages, _plain, getattr(messages[-1], "instructions", None))
        return request_context

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        if call := self._call:
            with guarded(PYDANTIC_AI):
                usage = response.usage
                tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
                call.answer(_plain(response), tokens)
                forms = {t.name for t in request_context.model_request_parameters.output_tools}
                call.replies += [r.call.args or "" for r in call.requests if r.call.tool in forms]
        return response


@dataclass
class _HeardTools(WrapperToolset[Any]):
    async def call_tool(self, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        if not (heard := listening()):
            return await super().call_tool(name, tool_args, ctx, tool)
        args = tool_args
        with guarded(PYDANTIC_AI):  # these have the defaults filled in, unlike the model's
            responses = (m.tool_calls for m in reversed(ctx.messages) if m.kind == "response")
            parts: list[Any] = next(responses, [])
            asked = [p for p in parts if (p.tool_name, p.tool_call_id) == (name, ctx.tool_call_id)]
            args = mapping(parsed(asked[0].args)) if len(asked) == 1 else args
        pauses = (ApprovalRequired, CallDeferred)
        with heard.running(PYDANTIC_AI, name, args, ctx.tool_call_id, pauses) as run:
            if (result := stand_ins.answer_for(name, args)) is stand_ins.REAL:
                result = await super().call_tool(name, tool_args, ctx, tool)
            run.finish(getattr(result, "return_value", result))
            return result


def _plain(message: Any) -> list[Json]:
    return [plain for part in message.parts if (plain := _as_message(part))]


def _as_message(part: Any) -> Json | None:
    kind = part.part_kind
    if kind in ("system-prompt", "user-prompt", "text"):
        said = [part.content] if isinstance(part.content, str) else part.content
        texts = [text for text in said if isinstance(text, str)]
        return {"role": "assistant" if kind == "text" else kind.split("-")[0], "content": texts}
    if kind.endswith("tool-call"):
        call = {"id": part.tool_call_id, "name": part.tool_name, "args": as_text(part.args)}
        return {"role": "assistant", "tool_calls": [call]}
    if kind.endswith(("tool-return", "retry-prompt")) and part.tool_name:
        worked = getattr(part, "outcome", None) == "success"
        result = {"role": "tool", "tool_call_id": part.tool_call_id}
        return result | {"content": as_text(part.content), "is_error": not worked}
    return None
