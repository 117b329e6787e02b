"""OpenTelemetry spans as Jaeger's UI and query API give them."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

import msgspec
from msgspec import Struct, field

from coverage_core.ingest.formats import Format
from coverage_core.ingest.json_documents import converted
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.spans.conventions import Span
from coverage_core.ingest.spans.otlp import add_event, is_error
from coverage_core.ingest.spans.tree import if_no_calls, traces_of_spans
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import Json, mappings, text, unwrapped
from coverage_core.language import tr


class _JaegerSpan(Struct, rename="camel"):
    trace_id: str = field(name="traceID")
    span_id: str = field(name="spanID")
    operation_name: str = ""
    start_time: float = 0  # both in microseconds
    duration: float = 0
    references: Any = None
    tags: Any = None
    logs: Any = None


def _is_span(record: Json) -> bool:
    return "spanID" in record and "traceID" in record


def _read(source: Source) -> Iterator[Record]:
    return traces_of_spans(source, converted(source, _spans_in))


def _spans_in(value: Any) -> list[Span]:
    found = msgspec.convert(list(unwrapped(value, _is_span)), list[_JaegerSpan], strict=False)
    if not found:
        raise BadRecord(tr("there are no spans in this record."))
    return [_span(span) for span in found]


def _span(span: _JaegerSpan) -> Span:
    attributes = _pairs(span.tags)
    for log in mappings(span.logs):
        fields = _pairs(log.get("fields"))
        add_event(attributes, fields.get("event"), fields)
    failed = attributes.get("error") in (True, "true") or is_error(
        attributes.get("otel.status_code")
    )
    return Span(
        span.trace_id.zfill(32),  # Jaeger drops leading zeros
        span.span_id,
        next((text(parent.get("spanID")) for parent in mappings(span.references)), None),
        span.operation_name,
        parse_time(span.start_time, UTC),
        parse_time(span.start_time + span.duration, UTC),
        attributes,
        text(attributes.get("otel.status_description")) or "" if failed else None,
        attributes.get("span.kind") == "server",
    )


def _pairs(listed: object) -> Json:
    return {str(pair.get("key")): pair.get("value") for pair in mappings(listed)}


FORMAT = Format("jaeger", 51, lambda head: head.has(_is_span), _read, if_no_calls)
