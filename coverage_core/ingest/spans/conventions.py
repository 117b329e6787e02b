"""What a span's attributes mean, in each of the conventions that agent frameworks follow."""

from typing import Any, Literal

from msgspec import Struct, structs

from coverage_core.ingest.blocks import text_of
from coverage_core.ingest.failures import reported_status
from coverage_core.ingest.labels import LABEL_KEYS
from coverage_core.ingest.offers import offers_of_span
from coverage_core.ingest.spans.payloads import (
    arguments_in,
    replies_in,
    requested_arguments,
    tool_message_in,
    turns_in,
)
from coverage_core.ingest.times import milliseconds_between
from coverage_core.ingest.values import Json, count, first, mapping, parsed, text
from coverage_core.records import Call, Offer

Kind = Literal["tool", "agent", "handoff", "other"]

# Readers of other formats put their own fields under these names, which are looked at first.
KIND, INPUT, OUTPUT = "openinference.span.kind", "input.value", "output.value"
MODEL, TOOL_STATUS = "gen_ai.response.model", "gen_ai.tool.status"
INPUT_TOKENS, OUTPUT_TOKENS = "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"
RAISED = "exception.message"

_KIND_KEYS = [KIND, "gen_ai.operation.name", "traceloop.span.kind", "langfuse.observation.type"]
_KIND_KEYS += ["langsmith.span.kind", "mlflow.spanType", "gen_ai.span.kind", "ai.operationId"]
_KINDS: dict[Any, Kind] = {
    **dict.fromkeys(("execute_tool", "TOOL", "tool", "Tool", '"TOOL"', "ai.toolCall"), "tool"),
    **dict.fromkeys(("invoke_agent", "AGENT", "agent", "Agent", '"AGENT"'), "agent"),
    **dict.fromkeys(("agent_handoff", "handoff"), "handoff"),
}
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id", "tool_call_id")
_AGENT_NAMES = ("gen_ai.handoff.to_agent", "gen_ai.agent.name", "agent.name", "graph.node.id")
_MCP_METHOD, _MCP_CALL = "mcp.method.name", "tools/call"
_INPUTS = (INPUT, "traceloop.entity.input", "langfuse.observation.input", "mlflow.spanInputs")
_OUTPUTS = [OUTPUT, "traceloop.entity.output", "langfuse.observation.output", "mlflow.spanOutputs"]
_OUTPUTS += ["gen_ai.output", "gen_ai.choice", "gen_ai.output.messages", "gen_ai.completion"]
_ARGUMENTS = ["gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "gen_ai.tool.args"]
_ARGUMENTS += ["gen_ai.tool.arguments", "gen_ai.tool.input", "tool_arguments", "tool.arguments"]
_ARGUMENTS += ["ai.toolCall.args", "ai.toolCall.input", "gen_ai.tool.message", *_INPUTS]
_RESULTS = ["gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "gen_ai.tool.output"]
_RESULTS += ["gen_ai.tool.result", "tool_response", "ai.toolCall.result", "ai.toolCall.output"]
_RESULTS += _OUTPUTS
_QUERIES = ["gen_ai.input.messages", *_INPUTS, "gen_ai.user.message", "gen_ai.prompt", "ai.prompt"]
_QUERIES += ["gcp.vertex.agent.llm_request", "pydantic_ai.all_messages", "langfuse.trace.input"]
_REPLIES = [*_OUTPUTS, "ai.response.text", "gcp.vertex.agent.llm_response", "final_result"]
_REPLIES += ["langfuse.trace.output"]
_INPUT_ROLES = ("llm.input_messages.0.message.role", "gen_ai.prompt.0.role")
_OUTPUT_ROLES = ("llm.output_messages.0.message.role", "gen_ai.completion.0.role")
_ANY_INPUT = frozenset([*_QUERIES, *_INPUT_ROLES])
_ANY_OUTPUT = frozenset([*_REPLIES, *_OUTPUT_ROLES])
_MODELS = (MODEL, "gen_ai.request.model", "llm.model_name", "ai.model.id")
_PROMPT_TOKENS = (INPUT_TOKENS, "llm.token_count.prompt", "gen_ai.usage.prompt_tokens")
_REPLY_TOKENS = (OUTPUT_TOKENS, "llm.token_count.completion", "gen_ai.usage.completion_tokens")
_METADATA_PREFIXES = ["", "metadata.", "langfuse.trace.metadata.", "langsmith.metadata."]
_METADATA_PREFIXES += ["traceloop.association.properties.", "ai.telemetry.metadata."]
_LABELS = {prefix + key: key for prefix in _METADATA_PREFIXES for key in LABEL_KEYS}
LABEL_ATTRIBUTES = frozenset([*_LABELS, "metadata"])
_OPENAI_HANDOFF = "handoff to "


class Span(Struct, gc=False):
    """One timed step of a trace, whichever format it came in."""

    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    started: float | None
    ended: float | None
    attributes: Json
    error: str | None = None  # "" for an error without a message
    is_server: bool = False  # it answers a request from another process
    offered: list[Offer] | None = None  # where the format has them outside the attributes
    # Only a gist has these. It holds them read and masked, in place of the attributes.
    call: Call | None = None
    turns: list[str] | None = None
    replies: list[str] | None = None


def kind_of(span: Span) -> Kind:
    """Tell whether a span is a tool call, an agent at work, a hand-off or something else."""
    attributes = span.attributes
    if _MCP_METHOD in attributes and is_mcp_call(span):
        return "tool"
    stated = False
    for key in _KIND_KEYS:
        if key in attributes:
            if kind := _KINDS.get(str(attributes[key])):
                if kind == "agent" and key == KIND and "tool.name" in attributes:
                    return "tool"  # OpenInference takes any name with "agent" in it for an agent's
                is_handoff = kind == "tool" and span.name.startswith(_OPENAI_HANDOFF)
                return "handoff" if is_handoff else kind
            stated = True
    if stated:
        return "other"
    if span.name.startswith("invoke_agent "):
        return "agent"
    if "gen_ai.tool.name" in attributes or span.name.startswith("execute_tool "):
        return "tool"
    return "tool" if "tool.name" in attributes or "ai.toolCall.name" in attributes else "other"


def is_mcp_call(span: Span) -> bool:
    """Tell whether a span is the client's or the server's end of a tool call over MCP."""
    return span.attributes.get(_MCP_METHOD) == _MCP_CALL


def call_of(span: Span) -> Call:
    """Return what one span says of its call. The span's id identifies the call."""
    if span.call:
        return structs.replace(span.call)
    attributes = span.attributes
    name = first(attributes, *_TOOL_NAMES) or attributes.get("traceloop.entity.name")
    name = name or span.name.rpartition(f"{_MCP_CALL} ")[2].removeprefix("execute_tool ")
    arguments = first(attributes, *_ARGUMENTS)
    if arguments is None:
        arguments = requested_arguments(attributes.get("gen_ai.input.messages"))
    result, said = text(first(attributes, *_RESULTS)), attributes.get(TOOL_STATUS)
    if message := tool_message_in(result):
        result, said = text_of(message.get("content")), message.get("status") or said
    # Recording an exception sets no status. A tool that went on to answer has recovered from it.
    raised = text(attributes.get(RAISED)) if result is None else None
    failed = (
        span.error is not None
        or raised
        or attributes.get("error.type")
        or "pydantic_ai.tool.deferral.name" in attributes  # it waits for approval or a result
        or (said and reported_status(said) == "error")
    )
    return Call(
        str(name or "?"),
        arguments_in(arguments),
        "error" if failed else "ok" if span.ended or not span.started else None,
        span.error or raised or result,
        span.started,
        milliseconds_between(span.started, span.ended),
        span.span_id or None,
    )


def request_id_of(span: Span) -> str | None:
    """Return the id that the model gave the call, if the span has it."""
    message = tool_message_in(text(first(span.attributes, *_RESULTS)))
    return text(first(span.attributes, *_CALL_IDS) or message.get("tool_call_id"))


def has_result(span: Span) -> bool:
    """Tell whether a tool's result was recorded, even an empty one."""
    return any(span.attributes.get(key) is not None for key in _RESULTS)


def names_agent(span: Span) -> bool:
    """Tell whether an attribute names the agent. Otherwise the span's own name must do."""
    return first(span.attributes, *_AGENT_NAMES) is not None


def agent_of(span: Span) -> str:
    """Return the name of the agent that is at work, or that is handed over to."""
    name = span.name.removeprefix(_OPENAI_HANDOFF)
    for prefix in ("invoke_agent ", "agent_run "):
        name = name.removeprefix(prefix).strip("[]")
    return str(first(span.attributes, *_AGENT_NAMES) or name)


def model_of(span: Span) -> str | None:
    """Return the name of the model that a span called, if any."""
    return text(first(span.attributes, *_MODELS))


def tokens_of(span: Span) -> tuple[int | None, int | None] | None:
    """Return a span's input and output tokens, if it counted any."""
    asked = first(span.attributes, *_PROMPT_TOKENS)
    answered = first(span.attributes, *_REPLY_TOKENS)
    return (count(asked), count(answered)) if asked or answered else None


def input_of(span: Span) -> Any:
    """Return what a span was given, in which the user's words may be."""
    if _ANY_INPUT.isdisjoint(span.attributes):
        return None
    return (
        _numbered_messages(span.attributes, _INPUT_ROLES[0])
        or first(span.attributes, *_QUERIES)
        or _numbered_messages(span.attributes, _INPUT_ROLES[1])
    )


def output_of(span: Span) -> Any:
    """Return what a span produced, in which the reply may be."""
    return (
        _numbered_messages(span.attributes, _OUTPUT_ROLES[0])
        or first(span.attributes, *_REPLIES)
        or _numbered_messages(span.attributes, _OUTPUT_ROLES[1])
    )


def turns_of(span: Span) -> list[str]:
    """Return what the user said, as far as a span shows it."""
    return turns_in(input_of(span)) if span.turns is None else span.turns


def replies_of(span: Span) -> list[str]:
    """Return what the agent said, as far as a span shows it."""
    if span.replies is not None:
        return span.replies
    return [] if _ANY_OUTPUT.isdisjoint(span.attributes) else replies_in(output_of(span))


def offers_of(span: Span) -> list[Offer]:
    """Return the tools that a span's model or agent could choose from."""
    return span.offered or offers_of_span(span.attributes)


def labels_of(attributes: Json) -> Json:
    """Return the metadata and attributes that may name a test, a trial or skills."""
    named = {_LABELS[key]: value for key, value in attributes.items() if key in _LABELS}
    return mapping(parsed(attributes.get("metadata"))) | named


def _numbered_messages(attributes: Json, first_role: str) -> list[Json]:
    """Messages that are flattened into one attribute for each field."""
    if first_role not in attributes:
        return []
    messages: list[Json] = []
    pattern = first_role.replace("0", "{}").removesuffix("role")
    while role := attributes.get((prefix := pattern.format(len(messages))) + "role"):
        content = first(attributes, prefix + "content", prefix + "contents.0.message_content.text")
        messages.append({"role": role, "content": content})
    return messages
