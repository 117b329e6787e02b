"""From the spans of one trace to its record."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from coverage_core.ingest.grouping import by_trace
from coverage_core.ingest.labels import label
from coverage_core.ingest.offers import distinct_offers
from coverage_core.ingest.source import Source
from coverage_core.ingest.spans import agents_sdk, conventions
from coverage_core.ingest.spans.calls import calls_in
from coverage_core.ingest.spans.conventions import LABEL_ATTRIBUTES, Span, kind_of
from coverage_core.ingest.steps import step
from coverage_core.language import tr
from coverage_core.records import Trace

_TOOL_LISTING = "mcp_tools"  # the output of this span is a list of names, and no reply
_DEEPEST = 500  # ends the walk up a damaged tree that has a cycle


def traces_of_spans(source: Source, spans: Iterable[Span]) -> Iterator[Trace]:
    """Yield the traces that a file's spans make up, in whatever order the spans come."""
    for group in by_trace(source, spans):
        yield from traces_in(group)


def traces_in(spans: list[Span]) -> list[Trace]:
    """Return one trace or, if the spans cover a whole test session, one for each test."""
    if not (spans := agents_sdk.without_logfire_dialect(spans)):
        return []
    tree = _Tree(spans)
    trace = Trace(spans[0].trace_id)
    tests: dict[str, Trace] = {}  # by the span that names it
    for span in tree.spans:
        if not LABEL_ATTRIBUTES.isdisjoint(span.attributes):
            labels = conventions.labels_of(span.attributes)
            label(trace, labels)
            label(own := Trace(""), labels)
            if own.test_id:
                tests[span.span_id] = own
    if len({own.test_id for own in tests.values()}) < 2 and not _has_several_trials(tests):
        return [tree.fill(trace)]
    members: dict[str, list[Span]] = defaultdict(list)
    parts = {trace.trace_id: Trace(trace.trace_id)}
    for span in tree.spans:
        part = parts[trace.trace_id]
        if named := next((s for s in (span, *tree.above(span)) if s.span_id in tests), None):
            own = tests[named.span_id]
            own.trace_id = f"{trace.trace_id}/{own.test_id}/{own.trial or 0}"
            part = parts.setdefault(own.trace_id, own)
        members[part.trace_id].append(span)
    return [_Tree(group).fill(parts[trace_id]) for trace_id, group in members.items()]


def if_no_calls() -> str:
    """Say what to export, to a user whose spans hold no calls."""
    return tr(
        "Only tool spans count, not a model's requests for tools. Export whole traces, with no "
        "filter on the kind of span, and check that the tools are instrumented."
    )


def _has_several_trials(tests: dict[str, Trace]) -> bool:
    return len({own.trial for own in tests.values()} - {None}) > 1


class _Tree:
    __slots__ = ("_by_id", "spans")

    def __init__(self, spans: list[Span]) -> None:
        # Of a span that was exported twice, the later copy counts.
        self._by_id = {span.span_id or f"#{index}": span for index, span in enumerate(spans)}
        self.spans = list(self._by_id.values())
        if all(map(attrgetter("started"), self.spans)):
            self.spans.sort(key=attrgetter("started"))

    def above(self, span: Span) -> list[Span]:
        ancestors: list[Span] = []
        while (parent := self._by_id.get(span.parent_id or "")) and len(ancestors) < _DEEPEST:
            ancestors.append(span := parent)
        return ancestors

    def fill(self, trace: Trace) -> Trace:
        tools: list[Span] = []
        agents: list[Span] = []
        others: list[Span] = []
        for span in self.spans:
            kind = kind_of(span)
            (tools if kind == "tool" else others if kind == "other" else agents).append(span)
        trace.calls = calls_in(tools, self.spans, self.above)
        if agents:
            self._add_handoffs(trace, agents)
            # A hand-off's input and output are the names of two agents.
            agents = [span for span in agents if kind_of(span) == "agent"]
        trace.started = self.spans[0].started
        trace.ended = max(filter(None, map(attrgetter("ended"), self.spans)), default=None)
        models = self._add_usage(trace, others)
        if listed := list(filter(None, map(conventions.offers_of, agents + others))):
            trace.offered = distinct_offers(chain.from_iterable(listed))
        roots = [span for span in agents + others if not span.parent_id]
        inner = [span for span in others if span.parent_id and span.name != _TOOL_LISTING]
        trace.rank = 0 if roots else 1 if agents else 2
        for span in roots + agents + inner:
            trace.turns = trace.turns or conventions.turns_of(span)
            trace.model = trace.model or conventions.model_of(span)
            if trace.turns:
                break
        for span in roots + agents[::-1] + inner[::-1]:
            if replies := conventions.replies_of(span):
                said = [text for model in models for text in conventions.replies_of(model)]
                trace.reply = replies[-1]
                trace.earlier_replies = [
                    t for t in dict.fromkeys(said + replies) if t != trace.reply
                ]
                break
        return trace

    def _add_handoffs(self, trace: Trace, agents: list[Span]) -> None:
        """Every agent but the one that the request came to, whenever the agent changes."""
        if any("graph.node.id" in span.attributes for span in agents):
            # OpenInference marks the Agents SDK's whole workflow as one more agent.
            agents = [span for span in agents if not _is_workflow(span)]
        current = None
        entry = agents[0]
        if kind_of(entry) == "agent" and not (entry, *self.above(entry))[-1].parent_id:
            if len(agents) == 1:
                return
            current = _plain(conventions.agent_of(entry))
        named = [call.tool for call in trace.calls if call.kind == "agent"]
        for span in agents:
            name = conventions.agent_of(span)
            if _plain(name) != current:
                current, handoff = _plain(name), step("agent", name, conventions.call_of(span))
                if handoff.tool in named:  # by the tool that handed over
                    named.remove(handoff.tool)
                else:
                    trace.calls.append(handoff)
        if all(call.started for call in trace.calls):
            trace.calls.sort(key=attrgetter("started"))

    def _add_usage(self, trace: Trace, spans: list[Span]) -> list[Span]:
        """Returns the models' spans: the innermost with tokens, whose figures others repeat."""
        counted = [(span, tokens) for span in spans if (tokens := conventions.tokens_of(span))]
        outer: set[str | None] = {None}
        for span, _ in counted:
            while span.parent_id not in outer:
                outer.add(span.parent_id)
                span = self._by_id.get(span.parent_id or "", span)
        models = []
        for span, (asked, answered) in counted:
            if span.span_id not in outer:
                models.append(span)
                trace.input_tokens = (trace.input_tokens or 0) + (asked or 0)
                trace.output_tokens = (trace.output_tokens or 0) + (answered or 0)
                trace.model = trace.model or conventions.model_of(span)
        return models


def _is_workflow(span: Span) -> bool:
    is_bare = not (conventions.names_agent(span) or conventions.input_of(span))
    return is_bare and kind_of(span) == "agent"


def _plain(name: str) -> str:
    return name.casefold().replace("-", "_").replace(" ", "_")
