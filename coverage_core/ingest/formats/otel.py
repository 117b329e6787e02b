"""OpenTelemetry spans: OTLP, Tempo, the SDK's own JSON, flat lists and Phoenix tables."""

import re
from collections.abc import Iterator
from datetime import UTC
from typing import Any

import msgspec

from coverage_core.ingest.formats import Format
from coverage_core.ingest.json_documents import decode, is_json_lines
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.spans.conventions import KIND, Span
from coverage_core.ingest.spans.exports import exported, holds
from coverage_core.ingest.spans.otlp import (
    SERVER_KINDS,
    Export,
    add_event,
    attributes_in,
    is_error,
    span_id_of,
    spans_of,
    trace_id_of,
)
from coverage_core.ingest.spans.tree import if_no_calls, traces_of_spans
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import (
    Json,
    dig,
    first,
    mapping,
    mappings,
    parsed,
    text,
    unwrapped,
)
from coverage_core.language import tr

_OTLP = re.compile(rb'\s*{\s*"resourceSpans"')
_OTHER_SIGNALS = ("resourceMetrics", "resourceLogs")  # a collector may write all to one file
_TRACE_IDS = ("context.trace_id", "trace_id", "traceId")
_SPAN_IDS = ("context.span_id", "span_id", "spanId")
_STARTS = (
    "start_time",
    "startTime",
    "startTimeUnixNano",
    "start_time_unix_nano",
    "start_timestamp",
)
_ENDS = ("end_time", "endTime", "endTimeUnixNano", "end_time_unix_nano", "end_timestamp")
_STATUS_CODES = ("status_code", "otel_status_code", "status")
_PARENT_IDS = ("parent_span_id", "parentSpanId", "parent_id", "parentId")


def _is_export(record: Json) -> bool:
    if "resourceSpans" in record or "resource_spans" in record:
        return True
    return "batches" in record and any(
        "scopeSpans" in batch or "instrumentationLibrarySpans" in batch
        for batch in mappings(record["batches"])
    )


def _has_ids(record: Json) -> bool:
    return first(record, *_SPAN_IDS) is not None and first(record, *_TRACE_IDS) is not None


def _is_span(record: Json) -> bool:
    if "context.trace_id" in record or "trace_id" in mapping(record.get("context")):
        return "name" in record or "span_kind" in record
    has_attributes = "attributes" in record or "span_attributes" in record
    return has_attributes and _has_ids(record) and "tool" not in record


def _is_ours(record: Json) -> bool:
    return _is_export(record) or _is_span(record) or _is_export(_wrapped(record))


def _wrapped(record: Json) -> Json:
    """Tempo's API puts an export under `trace`, and Jaeger's under `result`."""
    return mapping(first(record, "trace", "result"))


def _read(source: Source) -> Iterator[Record]:
    return traces_of_spans(source, exported(source, _spans_in, _decoded_spans))


def _decoded_spans(raw: bytes) -> list[Span]:
    if _OTLP.match(raw):
        return spans_of(decode(raw, Export))
    return _spans_in(decode(raw))


def _spans_in(value: Any) -> list[Span]:
    found = list(unwrapped(value, lambda record: _has_ids(record) or _is_ours(record)))
    if not found and value and not any(key in mapping(value) for key in _OTHER_SIGNALS):
        raise BadRecord(tr("there are no spans in this record."))
    spans = []
    for record in found:
        if _has_ids(record) or _is_span(record):
            spans.append(flat_span(record))
        else:
            export = record if _is_export(record) else _wrapped(record)
            export = _camel_case(export) if "resource_spans" in export else export
            spans += spans_of(msgspec.convert(export, Export, strict=False))
    return spans


def _camel_case(value: Any) -> Any:
    """Protobuf's own field names, which its Python library can write in place of OTLP's."""
    if isinstance(value, dict):
        return {
            re.sub("_(.)", lambda found: found[1].upper(), key): _camel_case(item)
            for key, item in value.items()
        }
    return list(map(_camel_case, value)) if isinstance(value, list) else value


def flat_span(record: Json) -> Span:
    """Read a span that stands as an object of its own, with the ids of its trace and parent."""
    ids = mapping(record.get("context")) | record
    attributes = _attributes(first(record, "attributes", "span_attributes"))
    attributes |= _flattened(record, only="attributes.")
    if record.get("span_kind") in ("TOOL", "AGENT"):  # elsewhere it is CLIENT, SERVER and so on
        attributes.setdefault(KIND, record["span_kind"])
    for event in mappings(first(record, "events", "span_events")):
        add_event(attributes, event.get("name"), _attributes(event.get("attributes")))
    parent = first(record, *_PARENT_IDS) or dig(record, "parent", "span_id")
    status = mapping(record.get("status"))
    code = first(status, "code", "status_code") or first(record, *_STATUS_CODES)
    message = first(status, "message", "description") or record.get("status_message")
    if (trace_id := first(ids, *_TRACE_IDS)) is None:
        raise BadRecord(tr("a span has no trace id."))
    return Span(
        trace_id_of(trace_id),
        span_id_of(first(ids, *_SPAN_IDS)),
        span_id_of(parent) or None,
        text(first(record, "name", "span_name")) or "",
        parse_time(first(record, *_STARTS), UTC),
        parse_time(first(record, *_ENDS), UTC),
        _attributes(dig(record, "resource", "attributes")) | attributes,
        text(message) or "" if is_error(code) else None,
        first(record, "kind", "span_kind") in SERVER_KINDS,
    )


def _attributes(value: object) -> Json:
    if isinstance(value, list):
        return attributes_in(value)
    return _flattened(mapping(parsed(value)))


def _flattened(values: Json, only: str = "") -> Json:
    """Phoenix nests dotted names. An object stays too, for it may be a tool's arguments."""
    flat = {}
    for key, value in values.items():
        if value is not None and key.startswith(only):
            name = key.removeprefix(only)
            flat[name] = value
            if isinstance(value, dict):
                flat |= {f"{name}.{inner}": item for inner, item in _flattened(value).items()}
    return flat


FORMAT = Format("otel", 50, lambda head: holds(head, _is_ours), _read, if_no_calls, is_json_lines)
