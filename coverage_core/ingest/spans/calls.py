"""From the tool spans of one trace to its calls. Several spans may be about one call."""

from collections.abc import Callable

from coverage_core.ingest.blocks import ToolRequest
from coverage_core.ingest.identity import digest
from coverage_core.ingest.spans import conventions
from coverage_core.ingest.spans.conventions import INPUT, Span, is_mcp_call, kind_of
from coverage_core.ingest.spans.payloads import requests_in
from coverage_core.ingest.steps import STEP_TOOLS, with_steps
from coverage_core.ingest.values import text
from coverage_core.records import Call

Ancestors = Callable[[Span], list[Span]]

_ADK_SUMMARY = "(merged"  # Google ADK sums up parallel calls in one more tool span
_LANGGRAPH_NODE = "tools"


def calls_in(tools: list[Span], spans: list[Span], above: Ancestors) -> list[Call]:
    """Return each call once, with its steps. `above` gives a span's ancestors, nearest first."""
    found = [(span, conventions.call_of(span)) for span in tools]
    by_span = {span.span_id: call for span, call in found}
    has_mcp = any(map(is_mcp_call, tools))
    context = _Context(spans, above)
    kept = []
    if has_mcp or any(span.parent_id in by_span for span in tools):
        repeats = _merge_repeats(found, above)
        found = [(span, call) for span, call in found if id(call) not in repeats]
    for span, call in found:
        if call.tool.startswith(_ADK_SUMMARY):
            continue
        if call.args and not call.args.startswith("{"):
            call.args = context.requested_arguments(span, call) or call.args
        if call.result is None and call.args and context.stopped_at(span):
            call.status = "error"
        kept.append(call)
        if call.tool.startswith(STEP_TOOLS):
            kept += with_steps([call], span.attributes.get("gen_ai.skill.name"))[1:]
    return kept


def _merge_repeats(found: list[tuple[Span, Call]], above: Ancestors) -> set[int]:
    """Fold each span that repeats the call around it into that call. Return the folded calls."""
    by_span = {span.span_id: call for span, call in found}
    repeats: set[int] = set()
    nested = [(span, call, above(span)) for span, call in found]
    # The innermost go first, so that an error is handed all the way up.
    for span, call, ancestors in sorted(nested, key=lambda entry: -len(entry[2])):
        if is_mcp_call(span):
            call.call_id = _shared_id(span)
        around = next((other for other in ancestors if other.span_id in by_span), None)
        if around is None or span is around or span in ancestors:
            continue
        outer = by_span[around.span_id]
        if _is_same_call(around, outer, span, call):
            outer.args, outer.result = outer.args or call.args, outer.result or call.result
            outer.status = "error" if call.status == "error" else outer.status
            if is_mcp_call(span):
                outer.call_id = call.call_id
            repeats.add(id(call))
    return repeats


def _shared_id(span: Span) -> str | None:
    """Give both ends of an MCP call one id, by which the store knows them across files."""
    request = span.attributes.get("jsonrpc.request.id")
    sender = span.parent_id if span.is_server else span.span_id
    return digest([sender, str(request)]) if sender and request is not None else span.span_id


def _is_same_call(around: Span, outer: Call, span: Span, inner: Call) -> bool:
    """Two instrumentations, or the two ends of MCP, may each put a span around one call."""
    if is_mcp_call(span) or is_mcp_call(around):
        # An agent may put the server's name before the tool's.
        prefix = outer.tool.removesuffix(inner.tool)
        return prefix != outer.tool and not prefix[-1:].isalnum()
    if span.parent_id != around.span_id or outer.tool != inner.tool:
        return False
    request = conventions.request_id_of(span)
    if request and request == conventions.request_id_of(around):
        return True
    return None in (outer.args, inner.args) or outer.args == inner.args


class _Context:
    """What the spans around a tool's span add to it."""

    __slots__ = ("_above", "_latest", "_requests", "_spans")

    def __init__(self, spans: list[Span], above: Ancestors) -> None:
        self._spans, self._above = spans, above
        self._requests: dict[str, list[ToolRequest]] = {}
        self._latest: dict[str | None, float] = {}

    def requested_arguments(self, span: Span, call: Call) -> str | None:
        """OpenInference logs a LangChain tool's only argument without its name."""
        for node in self._above(span)[:1]:
            if node.span_id not in self._requests:
                self._requests[node.span_id] = requests_in(node.attributes.get(INPUT))
            fitting = [asked for asked in self._requests[node.span_id] if asked.name == call.tool]
            if len(fitting) > 1:
                request = conventions.request_id_of(span)
                fitting = [asked for asked in fitting if asked.call_id == request]
            if fitting:
                return text(fitting[0].arguments)
        return None

    def stopped_at(self, span: Span) -> bool:
        """Tell whether the run stopped at this call, as it does to wait for approval.

        LangGraph and the Agents SDK then end the span without an error, and without a result.
        """
        ancestors = self._above(span)
        if not ancestors or conventions.has_result(span):
            return False
        parent = ancestors[0]
        if parent.name == _LANGGRAPH_NODE:  # its tools always answer, if only with "null"
            return "langgraph_node" in str(span.attributes.get("metadata"))
        is_turn = parent.name == "turn" or parent.attributes.get("sdk_span_type") == "turn"
        if not is_turn or len(ancestors) < 2 or not parent.started:
            return False
        if not self._latest:
            for other in self._spans:
                started = float("inf") if kind_of(other) == "handoff" else other.started or 0
                self._latest[other.parent_id] = max(started, self._latest.get(other.parent_id, 0))
        # After a tool that merely returned None, the agent takes another turn or hands over.
        handed_over = self._latest.get(parent.span_id) == float("inf")
        return not handed_over and self._latest[parent.parent_id] <= parent.started
