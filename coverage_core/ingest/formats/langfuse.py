"""Langfuse: exports from the UI, replies of the API, and dumps from the SDK."""

import re
from collections.abc import Iterator
from datetime import UTC
from typing import Any

from coverage_core.ingest.formats import Format
from coverage_core.ingest.grouping import by_trace
from coverage_core.ingest.labels import graded_result
from coverage_core.ingest.offers import offers_in, offers_of_request
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.spans import conventions as names
from coverage_core.ingest.spans.conventions import Span, kind_of
from coverage_core.ingest.spans.exports import exported, holds
from coverage_core.ingest.spans.payloads import without_wrapper
from coverage_core.ingest.spans.tree import traces_in
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import (
    Json,
    first,
    mapping,
    mappings,
    number,
    parsed,
    text,
    unwrapped,
)
from coverage_core.language import tr
from coverage_core.records import Grade, Offer

_TYPES = ["SPAN", "EVENT", "GENERATION", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"]
_TYPES += ["EMBEDDING", "GUARDRAIL"]
_FRAMEWORK_STEP = re.compile(
    r"ChannelWrite|Branch<|Runnable|_write$|_route$|__\w+__$|tools$|tools_condition$"
    r"|should_continue$|route_(tool|model)"
)
_OF_TRACE = (names.INPUT, names.OUTPUT, "metadata")
_TRACE, _TYPE, _SCORES = "trace", "langfuse.type", "langfuse.scores"


def _is_observation(record: Json) -> bool:
    return (
        record.get("type") in _TYPES
        and first(record, "traceId", "trace_id") is not None
        and ("startTime" in record or "start_time" in record)
        and "tool" not in record
    )


def _is_trace(record: Json) -> bool:
    if isinstance(record.get("observations"), list):
        has_id = "id" in mapping(record.get("trace")) or {"id", "timestamp"} <= record.keys()
        return has_id or any(map(_is_observation, mappings(record["observations"])))
    in_list = "htmlPath" in record or "html_path" in record or "bookmarked" in record
    return ("id" in record and in_list) or "observations" in mapping(record.get("trace"))


def _is_ours(record: Json) -> bool:
    return _is_observation(record) or _is_trace(record)


def _read(source: Source) -> Iterator[Record]:
    for spans in by_trace(source, exported(source, _spans_in)):
        _mark_untyped_tools(spans)
        grades = [grade for span in spans for grade in span.attributes.get(_SCORES, ())]
        for trace in traces_in(spans):
            yield from graded_result(trace, grades if trace.trace_id == spans[0].trace_id else [])
            yield trace


def _spans_in(value: Any) -> list[Span]:
    found = list(unwrapped(value, _is_ours))
    if not found and "meta" not in mapping(value):
        raise BadRecord(tr("there are no observations in this record."))
    spans = []
    for record in found:
        if _is_observation(record):
            spans.append(_observation(record, None))
            continue
        trace = mapping(record.get("trace")) or record
        nested = [] if trace is record else mappings(trace.get("observations"))
        trace_id = text(trace.get("id"))
        if trace_id:
            spans.append(_trace_span(trace, trace_id))
        # The top-level copy of an observation comes last, so it is the one that counts.
        spans += [_observation(o, trace_id) for o in nested + mappings(record.get("observations"))]
    return spans


def _attributes(record: Json) -> Json:
    metadata = mapping(parsed(record.get("metadata")))
    own = {names.INPUT: record.get("input"), names.OUTPUT: record.get("output")}
    inherited = mapping(parsed(metadata.get("attributes")))
    return inherited | {"metadata": metadata} | {key: value for key, value in own.items() if value}


def _trace_span(trace: Json, trace_id: str) -> Span:
    """Return the trace's own input, output and scores as one more root span."""
    attributes = {key: value for key, value in _attributes(trace).items() if key in _OF_TRACE}
    attributes[_SCORES] = [
        Grade(str(score.get("name")), number(score.get("value")), reason=text(score.get("comment")))
        for score in mappings(trace.get("scores"))
    ]
    return Span(
        trace_id, _TRACE, None, "", parse_time(trace.get("timestamp"), UTC), None, attributes
    )


def _observation(record: Json, trace_id: str | None) -> Span:
    trace_id = text(first(record, "traceId", "trace_id")) or trace_id
    if trace_id is None:
        raise BadRecord(tr("an observation has no trace id."))
    attributes = _attributes(record)
    kind = attributes[_TYPE] = record.get("type")
    # Without the `basic` fields, a call has neither its tool's name nor its errors.
    if not record.get("name") and (kind == "TOOL" or not record.get("level")):
        raise BadRecord(
            tr("an observation has no name. Export it with `basic` among the `fields`.")
        )
    if kind in ("TOOL", "AGENT"):
        attributes[names.KIND] = kind
        if kind == "TOOL" and "langsmith.span.kind" in attributes:
            attributes[names.INPUT] = without_wrapper(attributes.get(names.INPUT))
    elif kind == "GENERATION":
        usage = mapping(
            parsed(first(record, "usageDetails", "usage_details") or record.get("usage"))
        )
        attributes[names.MODEL] = first(record, "model", "providedModelName", "provided_model_name")
        attributes[names.INPUT_TOKENS] = usage.get("input") or record.get("inputUsage")
        attributes[names.OUTPUT_TOKENS] = usage.get("output") or record.get("outputUsage")
    message = text(first(record, "statusMessage", "status_message")) or ""
    return Span(
        trace_id,
        text(record.get("id")) or "",
        text(first(record, "parentObservationId", "parent_observation_id")),
        text(record.get("name")) or "",
        parse_time(first(record, "startTime", "start_time"), UTC),
        parse_time(first(record, "endTime", "end_time"), UTC),
        attributes,
        message if str(record.get("level")).upper().endswith("ERROR") else None,
        offered=_offered(record, attributes) if kind == "GENERATION" else None,
    )


def _offered(generation: Json, attributes: Json) -> list[Offer]:
    """Each integration notes a model's tools in another place."""
    given = parsed(generation.get("input"))
    parameters = first(generation, "modelParameters", "model_parameters")
    found = map(offers_of_request, (given, attributes["metadata"], parameters))
    # The handler for LangChain appends each definition to the messages.
    appended = [m.get("content") for m in mappings(given) if m.get("role") == "tool"]
    defined = [tool for tool in mappings(appended) if tool.get("type") == "function"]
    return next(filter(None, found), None) or offers_in(defined)


def _mark_untyped_tools(spans: list[Span]) -> None:
    """Before there was a TOOL type, LangGraph's calls were the spans under its `tools` node."""
    if any(kind_of(span) == "tool" for span in spans):
        return
    nodes = {span.span_id for span in spans if span.name == "tools"}
    for span in spans:
        hidden = "langsmith:hidden" in str(span.attributes["metadata"].get("tags"))
        is_call = span.parent_id in nodes and span.attributes[_TYPE] == "SPAN"
        if is_call and not hidden and not _FRAMEWORK_STEP.match(span.name):
            span.attributes[names.KIND] = "TOOL"


def _if_no_calls() -> str:
    return tr(
        "A list of traces lacks their observations. Export the observations, with no filter on "
        "their type, or download each trace from its own page."
    )


FORMAT = Format("langfuse", 52, lambda head: holds(head, _is_ours), _read, _if_no_calls)
