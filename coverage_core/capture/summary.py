"""Makes one trace of all that was heard, and decides which model calls were the agent's."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from math import inf

from msgspec import structs

from coverage_core.capture.heard import Heard, Sighting, new_call
from coverage_core.capture.hooks import DECORATOR, FRAMEWORKS, MCP
from coverage_core.capture.merging import BY_HAND, merge
from coverage_core.capture.model_calls import ModelCall, read_streams
from coverage_core.capture.values import storable
from coverage_core.ingest.failures import call_status
from coverage_core.ingest.spans.conventions import kind_of, request_id_of
from coverage_core.ingest.spans.tree import traces_in
from coverage_core.ingest.steps import with_steps
from coverage_core.ingest.values import total
from coverage_core.records import Call, Trace


def completed(noted: Trace, heard: Heard, by_hand: list[Sighting]) -> Trace:
    """Add what was heard to what the test noted itself, whose calls are given as `by_hand`."""
    read_streams(heard)
    model_calls = _each_once(list(heard.model_calls))
    traced = _span_traces(heard)

    known = _tool_runs(heard, traced, model_calls)
    ran = {seen.call.tool for seen in (*known, *by_hand)}
    not_tools = (heard.not_tools | _output_forms(model_calls)) - ran
    merge(known, _requests(heard, model_calls, not_tools))

    agent_spans = [span.started or 0 for span, _, _ in heard.spans if kind_of(span) == "agent"]
    first_sign = min([*agent_spans, *(seen.began for seen in known)], default=inf)
    if any(part.calls or part.offered for part in traced):
        first_sign = 0  # the agent is known, so no one is taken for it by speaking first
    inner = _inside_tools(model_calls, known)
    own = _agents_own([call for call in model_calls if call not in inner], not_tools, first_sign)
    merge(known, heard.handoffs)
    merge(known, _steps(known, own, inner))
    merge(known, by_hand)

    views = [_conversation(own, inner), conversation_of(_agents_traces(traced, first_sign))]
    if agent_spans and not any(call.source in FRAMEWORKS for call in own):
        views.reverse()  # the client sees such a framework's prompts, and not the user's words
    trace = structs.replace(noted, calls=_in_order(known, by_hand))
    for view in views:
        fill_gaps(trace, view)
    offered = {offer.name: offer for offer in trace.offered} or dict(heard.listed)
    for offer in (offer for view in views for offer in view.offered):
        if offer.description and offer.name in offered:  # spans often give only the name
            offered[offer.name] = offer
    trace.offered = [offer for offer in offered.values() if offer.name not in not_tools]
    return storable(trace)


def fill_gaps(trace: Trace, other: Trace) -> None:
    """Fill in what a trace lacks, apart from calls, from another view of its conversation."""
    for name in ("turns", "model", "input_tokens", "output_tokens", "offered"):
        if getattr(trace, name) in (None, []):
            setattr(trace, name, getattr(other, name))
    if trace.reply is None and not trace.earlier_replies:
        trace.reply, trace.earlier_replies = other.reply, other.earlier_replies


def conversation_of(parts: list[Trace]) -> Trace:
    """Join what was said and spent in several traces of spans. Their calls are left out."""
    turns: list[str] = []
    for part in parts:  # a later turn may repeat the earlier ones
        grown = len(part.turns) > len(turns) and part.turns[: len(turns)] == turns
        turns = part.turns if grown else turns + part.turns
    trace = _trace(turns, [text for t in parts for text in (*t.earlier_replies, t.reply) if text])
    trace.model = next((part.model for part in parts if part.model), None)
    trace.input_tokens = total([part.input_tokens for part in parts])
    trace.output_tokens = total([part.output_tokens for part in parts])
    trace.offered = [offer for part in parts for offer in part.offered]
    return trace


def _tool_runs(heard: Heard, traced: list[Trace], model_calls: list[ModelCall]) -> list[Sighting]:
    """Return each tool that was seen to run, once. The first source gives the arguments."""
    known: list[Sighting] = []
    for sources in (FRAMEWORKS, (MCP,)):
        merge(known, (run for run in heard.runs if run.source in sources))
    in_framework = any(call.source in FRAMEWORKS for call in model_calls)
    merge(known, _span_calls(heard, traced, with_handoffs=not in_framework))
    # The decorator comes last, because it sees the defaults that a framework has filled in.
    merge(known, (run for run in heard.runs if run.source == DECORATOR))
    return known


def _in_order(known: list[Sighting], by_hand: list[Sighting]) -> list[Call]:
    """Return the calls as they began. One that was asked for and never answered has failed."""
    stated = {BY_HAND, *(seen.source for seen in by_hand)}
    for seen in known:
        status = seen.call.status or (None if seen.source in stated else "error")
        seen.call.status = call_status(status, seen.call.result)
    return [seen.call for seen in sorted(known, key=lambda seen: seen.began)]


class _Periods:
    """Tells quickly whether a model call took place within any of some periods."""

    def __init__(self, periods: Iterable[Sighting | ModelCall]) -> None:
        closed = sorted((period.began, period.ended) for period in periods if period.ended < inf)
        self._starts = [began for began, _ in closed]
        self._ends = [0, *accumulate((ended for _, ended in closed), max)]

    def hold(self, call: ModelCall) -> bool:
        ended = call.ended if call.ended < inf else call.began
        return self._ends[bisect(self._starts, call.began - 0.5)] > ended


def _each_once(calls: list[ModelCall]) -> list[ModelCall]:
    """Leave out what a client sent for a framework, which has told us of it already."""
    by_tool: dict[str | None, list[ModelCall]] = defaultdict(list)
    for call in calls:
        if call.source in FRAMEWORKS:
            for tool in {None, *(request.call.tool for request in call.requests)}:
                by_tool[tool].append(call)
    periods = {tool: _Periods(outer) for tool, outer in by_tool.items()}

    def is_repeat(call: ModelCall) -> bool:
        tools: list[str | None] = [request.call.tool for request in call.requests]
        return any(tool in periods and periods[tool].hold(call) for tool in tools or [None])

    return [call for call in calls if call.source in FRAMEWORKS or not is_repeat(call)]


def _output_forms(calls: list[ModelCall]) -> set[str]:
    """Name the tools that are forced on the model and never answered: its structured output."""
    answered = {r.call.tool for call in calls for r in call.requests if r.call.status}
    free = {offer.name for call in calls if not call.forced for offer in call.offered}
    return {call.offered[0].name for call in calls if call.forced} - answered - free


def _requests(heard: Heard, calls: list[ModelCall], not_tools: set[str]) -> Iterator[Sighting]:
    """Yield the tool calls that the model asked for, whether or not they were seen to run."""
    for model_call in calls:
        for request in model_call.requests:
            call = structs.replace(request.call)
            if request.source in FRAMEWORKS and call.tool in heard.hooked and call.status == "ok":
                call.status = None  # only its run can tell: a guardrail may have answered for it
            if call.tool not in not_tools:
                # A stream's tools may start before it ends, but never before the request.
                yield Sighting(call, request.source, model_call.began, request.ended)


def _inside_tools(calls: list[ModelCall], known: list[Sighting]) -> dict[ModelCall, None]:
    """Return the calls of sub-agents: of the speakers that only ever spoke while a tool ran."""
    tools = _Periods(seen for seen in known if seen.call.kind == "tool")
    outer = {call.speaker for call in calls if not tools.hold(call)}
    outer = outer or {call.speaker for call in calls[:1]}  # the whole agent is one tool
    return {call: None for call in calls if call.speaker not in outer}


def _agents_own(calls: list[ModelCall], not_tools: set[str], first_sign: float) -> list[ModelCall]:
    """Keep the model calls of whoever has tools or, where nobody has, of whoever acted first."""

    def has_tools(call: ModelCall) -> bool:
        names = [*(o.name for o in call.offered), *(r.call.tool for r in call.requests)]
        return call.brings_results or not not_tools.issuperset(names)

    sure = [call for call in calls if has_tools(call)]
    sure = sure or [call for call in calls[:1] if call.began < first_sign]
    runs = {call.run for call in sure} - {None}
    # A judge may be given the agent's own prompt, but not its tools.
    speakers = {(call.speaker, bool(call.offered)) for call in sure}
    return [c for c in calls if c.run in runs or (c.speaker, bool(c.offered)) in speakers]


def _steps(
    known: list[Sighting], own: list[ModelCall], inner: Iterable[ModelCall]
) -> list[Sighting]:
    """Return the hand-offs and loaded skills that calls name, and the sub-agents that began."""
    steps = [
        Sighting(step, "named by a call", seen.began + 0.5)
        for seen in known
        for step in with_steps([seen.call])[1:]
    ]
    callers = {None, *(call.agent for call in own)}
    return steps + [
        Sighting(new_call(f"agent:{call.agent}", None, "ok"), "sub-agent", call.began, call.ended)
        for call in inner
        if call.agent not in callers and call.turns
    ]


def _conversation(own: list[ModelCall], inner: Iterable[ModelCall]) -> Trace:
    """Join the agent's model calls. Those of sub-agents add their tokens and tools, not words."""
    turns: list[str] = []
    last: ModelCall | None = None
    for call in [call for call in own if call.ended < inf] or own[:1]:  # a failed one is resent
        # An agent that takes over may be given the same words of the user again.
        goes_on = last and (last.requests or last.speaker != call.speaker)
        if not (goes_on and turns[-len(call.turns) :] == call.turns):
            turns += call.turns
        last = call
    trace = _trace(turns, [reply for call in own for reply in call.replies])
    every = [*own, *inner]
    trace.model = next((call.model for call in own if call.model), None)
    trace.input_tokens = total([call.tokens[0] for call in every])
    trace.output_tokens = total([call.tokens[1] for call in every])
    trace.offered = [offer for call in every for offer in call.offered]
    return trace


def _span_traces(heard: Heard) -> list[Trace]:
    groups = defaultdict(list)
    for span, _, _ in heard.spans:
        groups[span.trace_id].append(span)
    traces = [trace for spans in groups.values() for trace in traces_in(spans)]
    return sorted(traces, key=lambda trace: trace.started or 0)


def _span_calls(heard: Heard, traces: list[Trace], with_handoffs: bool) -> Iterator[Sighting]:
    """Each library that writes spans is a source of its own, as two may trace one call."""
    by_start = {span.started: (span, library, took) for span, library, took in heard.spans}
    for call in (call for trace in traces for call in trace.calls):
        if call.tool not in heard.not_tools and (with_handoffs or call.kind != "agent"):
            span, library, took = by_start[call.started]
            plain = structs.replace(
                call, started=None, duration_ms=took, call_id=request_id_of(span)
            )
            yield Sighting(plain, library, span.started or 0, span.ended or inf)


def _agents_traces(traces: list[Trace], first_sign: float) -> list[Trace]:
    """Apply the rule of `_agents_own` to whole traces of spans."""
    own = [trace for trace in traces if trace.calls or trace.offered]
    return own or [t for t in traces if t.turns and (t.started or 0) <= first_sign][:1]


def _trace(turns: list[str], replies: list[str]) -> Trace:
    reply = replies[-1] if replies else None
    earlier = [text for text in dict.fromkeys(replies) if text.strip() != (reply or "").strip()]
    return Trace("", [], turns, reply, earlier_replies=earlier)
