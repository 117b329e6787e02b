"""OTLP's binary encoding, in which most exporters send spans."""

from collections.abc import Iterable
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Span, Status, TracesData

from coverage_core.ingest.spans import conventions
from coverage_core.ingest.spans.otlp import add_event, seconds_of
from coverage_core.ingest.values import Json

_SERVER, _ERROR = Span.SPAN_KIND_SERVER, Status.STATUS_CODE_ERROR


def spans_in_export(content: bytes) -> list[conventions.Span]:
    """Return the spans of one export request, or raise protobuf's `DecodeError`."""
    # A request is spelled like TracesData, which needs no gRPC service to be imported.
    resources = TracesData.FromString(content).resource_spans
    return [span for resource in resources for span in spans_of_resource(resource)]


def spans_of_resource(resource: ResourceSpans) -> list[conventions.Span]:
    """Return the spans that one process exported, each with that process's labels."""
    pairs = resource.resource.attributes
    labels = _attributes(pair for pair in pairs if pair.key in conventions.LABEL_ATTRIBUTES)
    return [_span(span, labels) for scope in resource.scope_spans for span in scope.spans]


def _span(span: Span, labels: Json) -> conventions.Span:
    attributes = _attributes(span.attributes)
    if events := span.events:
        for event in events:
            add_event(attributes, event.name, _attributes(event.attributes))
    status = span.status
    return conventions.Span(
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex() or None,
        span.name,
        seconds_of(float(span.start_time_unix_nano)),
        seconds_of(float(span.end_time_unix_nano)),
        labels | attributes if labels else attributes,
        status.message if status.code == _ERROR else None,
        span.kind == _SERVER,
    )


def _attributes(pairs: Iterable[KeyValue]) -> Json:
    return {pair.key: (value := pair.value).string_value or _plain(value) for pair in pairs}


def _plain(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case "string_value" | "int_value" | "double_value" | "bool_value":
            return getattr(value, kind)
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
    return None
