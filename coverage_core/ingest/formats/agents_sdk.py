"""The traces and spans that the OpenAI Agents SDK exports."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from coverage_core.ingest.formats import Format
from coverage_core.ingest.grouping import by_trace
from coverage_core.ingest.json_documents import converted
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.spans.agents_sdk import attributes_of
from coverage_core.ingest.spans.conventions import Span
from coverage_core.ingest.spans.tree import if_no_calls, traces_in
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import Json, dig, first, mapping, text, unwrapped
from coverage_core.language import tr


def _is_ours(record: Json) -> bool:
    kind = record.get("object")
    return kind == "trace.span" or (kind == "trace" and "workflow_name" in record)


def _read(source: Source) -> Iterator[Record]:
    # A trace is written when it begins, without a time, and may be far ahead of its spans.
    metadata: dict[str, Any] = {}

    def spans_in(value: Any) -> Iterator[Span]:
        found = list(unwrapped(value, _is_ours))
        if not found and dig(value, "data") != []:
            raise BadRecord(tr("there are no spans in this record."))
        for record in found:
            if record["object"] != "trace":
                yield _span(record)
            elif record.get("metadata"):
                metadata[str(record.get("id"))] = record["metadata"]

    for spans in by_trace(source, converted(source, spans_in)):
        if stated := metadata.get(spans[0].trace_id):
            for span in spans:
                span.attributes["metadata"] = stated
        yield from traces_in(spans)


def _span(record: Json) -> Span:
    data, error = mapping(record.get("span_data")), record.get("error")
    if not record.get("trace_id"):
        raise BadRecord(tr("a span has no trace id."))
    if data.get("type") == "function" and not data.get("name"):
        raise BadRecord(tr("a tool call has no name."))
    reason = dig(error, "data", "error") or first(mapping(error), "message") or error
    return Span(
        str(record["trace_id"]),
        text(record.get("id")) or "",
        text(record.get("parent_id")),
        text(data.get("name")) or "",
        parse_time(record.get("started_at"), UTC),
        parse_time(record.get("ended_at"), UTC),
        attributes_of(data.get("type"), data),
        text(reason) if error else None,
    )


FORMAT = Format("agents-sdk", 48, lambda head: head.has(_is_ours), _read, if_no_calls)
