"""What the spans of the OpenAI Agents SDK mean, in its own export and as Logfire writes them."""

from coverage_core.ingest.spans import conventions as names
from coverage_core.ingest.spans.conventions import Span
from coverage_core.ingest.values import Json, first, mapping

_TEMPLATE = "logfire.msg_template"
_LOGFIRE_TYPES = {
    "Function: {name}": "function",
    "Agent run: {name!r}": "agent",
    "Handoff: {from_agent} → {to_agent}": "handoff",
    "Chat completion with {gen_ai.request.model!r}": "generation",
    "Responses API with {gen_ai.request.model!r}": "response",
    "Responses API": "response",
}


def attributes_of(kind: object, data: Json) -> Json:
    """Translate the data of a span of this type into the attributes that all readers share."""
    match kind:
        case "function":
            said = {names.INPUT: data.get("input"), names.OUTPUT: data.get("output")}
            return {names.KIND: "tool", "tool.name": data.get("name")} | said
        case "agent":
            tools = {"gen_ai.agent.tools": data.get("tools")}
            return {names.KIND: "agent", "agent.name": data.get("name")} | tools
        case "handoff" if data.get("to_agent"):
            return {names.KIND: "handoff", "agent.name": data["to_agent"]}
        case "generation" | "response":
            usage = mapping(data.get("usage"))
            known = {
                names.INPUT: first(data, "input", "raw_input"),
                names.OUTPUT: first(data, "output", "response"),
                names.MODEL: data.get("model"),
                names.INPUT_TOKENS: usage.get("input_tokens"),
                names.OUTPUT_TOKENS: usage.get("output_tokens"),
            }
            return {key: value for key, value in known.items() if value is not None}
    return {}


def without_logfire_dialect(spans: list[Span]) -> list[Span]:
    """Translate Logfire's spans, and drop the copy that it sends of each when it begins."""
    kept = spans
    for span in spans:
        attributes = span.attributes
        if _TEMPLATE in attributes or "logfire.span_type" in attributes:
            data = (
                attributes | {"output": None} if attributes.get("output") == "null" else attributes
            )
            attributes |= attributes_of(_LOGFIRE_TYPES.get(str(attributes.get(_TEMPLATE))), data)
            if kept is spans and _is_pending(span):
                kept = [other for other in spans if not _is_pending(other)]
    return kept


def _is_pending(span: Span) -> bool:
    return span.attributes.get("logfire.span_type") == "pending_span"
