"""Reduces spans to what a trace is made of, masked, so that they can wait on disk for the rest.

Masking every attribute would be slow, and could hide the very marks by which a payload is read.
So each span is read first and masked afterwards. `traces_in` makes of the gists what it would
make of the spans. Whatever it learns to read from an attribute must be kept here too.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import compress

from coverage_core.ingest.failures import call_status
from coverage_core.ingest.labels import label
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.masking.records import field_masks, masked
from coverage_core.ingest.masking.scanning import may_change
from coverage_core.ingest.spans import agents_sdk, conventions
from coverage_core.ingest.spans.conventions import INPUT, KIND, OUTPUT, Span
from coverage_core.ingest.spans.payloads import requests_in
from coverage_core.ingest.values import Json, text
from coverage_core.records import Offer, Trace

_OMITTED = "…"  # stands for a value of which only its presence matters
# These tell how spans belong together, and are compared with each other or with fixed words.
_STRUCTURE = frozenset(
    ["mcp.method.name", "jsonrpc.request.id", "sdk_span_type", "graph.node.id", "gen_ai.skill.name"]
)


class Gists:
    """Makes gists under one map's masks."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        masks = field_masks(masker)
        self._name: Callable[[str], str] = lru_cache(maxsize=4_096)(masks["tool"])
        self._offer = lru_cache(maxsize=4_096)(lambda *fields: masked(Offer(*fields), masker))
        self._test_id = lru_cache(maxsize=4_096)(masker.test_id)

    def of(self, spans: list[Span]) -> list[Span]:
        """Return the gist of each span. The ids must be hexadecimal, for they are not masked."""
        gists = list(map(self._gist, agents_sdk.without_logfire_dialect(spans)))
        self._mask_texts(gists)
        return gists

    def _gist(self, span: Span) -> Span:
        kind, given = conventions.kind_of(span), span.attributes
        kept: Json = {KIND: kind}
        gist = Span(
            span.trace_id,
            span.span_id,
            span.parent_id,
            self._name(span.name) if kind == "agent" else self._masker.text(span.name),
            span.started,
            span.ended,
            kept,
            is_server=span.is_server,
        )
        if not _STRUCTURE.isdisjoint(given):
            for key in _STRUCTURE.intersection(given):
                kept[key] = (
                    self._name(given[key]) if isinstance(given[key], str) else _plain(given[key])
                )
        if not conventions.LABEL_ATTRIBUTES.isdisjoint(given):
            kept |= self._labels(given)
        if INPUT in given and (requests := requests_in(given[INPUT])):
            kept[INPUT] = [
                {
                    "type": "tool_use",
                    "id": asked.call_id and self._masker.trace_id(asked.call_id),
                    "name": asked.name and self._name(asked.name),
                    "input": (args := text(asked.arguments)) and self._masker.text(args),
                }
                for asked in requests
            ]
        if kind != "other":
            gist.call = call = conventions.call_of(span)
            call.tool = self._name(call.tool)
            if kind == "tool":
                if request := conventions.request_id_of(span):
                    kept["gen_ai.tool.call.id"] = request
                if call.result is None and conventions.has_result(span):
                    kept[OUTPUT] = _OMITTED
                return gist
            call.result = None
            if conventions.names_agent(span) or kind == "handoff":
                kept["agent.name"] = self._name(conventions.agent_of(span))
            if conventions.input_of(span):
                kept.setdefault(INPUT, _OMITTED)
        gist.turns, gist.replies = conventions.turns_of(span), conventions.replies_of(span)
        if offers := conventions.offers_of(span):
            gist.offered = [self._offer(offer.name, offer.description) for offer in offers]
        if model := conventions.model_of(span):
            kept[conventions.MODEL] = self._name(model)
        if tokens := conventions.tokens_of(span):
            kept[conventions.INPUT_TOKENS], kept[conventions.OUTPUT_TOKENS] = tokens
        return gist

    def _labels(self, attributes: Json) -> Json:
        label(own := Trace(""), conventions.labels_of(attributes))
        is_node = "langgraph_node" in str(attributes.get("metadata"))
        return {
            "test_id": own.test_id and self._test_id(own.test_id),
            "trial": own.trial,
            "skills": list(map(self._name, own.tags)),
            "metadata": "langgraph_node" if is_node else None,
        }

    def _mask_texts(self, gists: list[Span]) -> None:
        """Mask the free texts of a whole batch at once, which passes over the harmless ones."""
        texts: set[str | None] = set()
        for gist in gists:
            if call := gist.call:
                texts.update((call.args, call.result, gist.attributes.get("gen_ai.tool.call.id")))
            if gist.turns or gist.replies:
                texts.update(gist.turns or (), gist.replies or ())
        distinct = list(filter(None, texts))
        suspects = set(compress(distinct, may_change([one.encode() for one in distinct])))
        if self._masker.extra:
            suspects.update(filter(self._masker.extra_may_change, distinct))
        if not (hidden := {one: self._masker.text(one) for one in suspects}):
            return
        for gist in gists:
            if call := gist.call:
                call.args = hidden.get(call.args or "", call.args)
                if call.result and call.result in hidden:
                    call.status = call_status(call.status, call.result)  # a mask may hide the signs
                    call.result = hidden[call.result]
                if (request := gist.attributes.get("gen_ai.tool.call.id")) in hidden:
                    gist.attributes["gen_ai.tool.call.id"] = self._masker.trace_id(request)
            if gist.turns:
                gist.turns = [hidden.get(one, one) for one in gist.turns]
            if gist.replies:
                gist.replies = [hidden.get(one, one) for one in gist.replies]


def _plain(value: object) -> object:
    return value if value is None or isinstance(value, int) else _OMITTED
