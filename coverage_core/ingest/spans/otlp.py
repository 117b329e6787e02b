"""OTLP's JSON encoding, and Tempo's variant of it."""

import base64
import re
from typing import Any

import msgspec
from msgspec import Struct

from coverage_core.ingest.spans.conventions import LABEL_ATTRIBUTES, RAISED, Span
from coverage_core.ingest.values import Json, first

_BASE64_TRACE_ID = re.compile(r"[A-Za-z0-9+/]{22}==")
_BASE64_SPAN_ID = re.compile(r"[A-Za-z0-9+/]{11}=")
SERVER_KINDS = (2, "SPAN_KIND_SERVER", "SpanKind.SERVER", "SERVER", "server")
_ERROR_CODES = frozenset(["2", "ERROR", "STATUS_CODE_ERROR", "STATUSCODE.ERROR"])
# Events whose content stands in for an attribute.
_EVENTS = ("gen_ai.tool.message", "gen_ai.user.message", "gen_ai.choice")


class _Value(Struct, rename="camel", gc=False):
    string_value: str | None = None
    int_value: int | float | None = None  # usually spelled as text, which the decoder converts
    double_value: Any = None
    bool_value: Any = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None

    def plain(self) -> Any:
        if self.int_value is not None:
            return self.int_value
        if self.array_value:
            return [value.plain() for value in self.array_value.values]
        if self.kvlist_value:
            return _attributes(self.kvlist_value.values)
        if self.double_value is not None:
            return self.double_value
        return self.string_value if self.bool_value is None else self.bool_value


class _Pair(Struct, gc=False):
    key: str
    value: _Value | None = None


class _Array(Struct, gc=False):
    values: list[_Value] = []


class _Pairs(Struct, gc=False):
    values: list[_Pair] = []


class _Attributed(Struct, gc=False):
    """An event or a resource."""

    name: str = ""
    attributes: list[_Pair] | None = None


class _Status(Struct, gc=False):
    code: int | str | None = None
    message: str | None = None


class _Span(Struct, rename="camel", gc=False):
    trace_id: str
    span_id: str = ""
    parent_span_id: str | None = None
    name: str = ""
    start_time_unix_nano: float | None = None
    end_time_unix_nano: float | None = None
    attributes: list[_Pair] | None = None
    events: list[_Attributed] | None = None
    status: _Status | None = None
    kind: Any = None


class _Scope(Struct, gc=False):
    spans: list[_Span] | None = None


class _Resource(Struct, rename="camel", gc=False):
    resource: _Attributed | None = None
    scope_spans: list[_Scope] | None = None
    instrumentation_library_spans: list[_Scope] | None = None


class Export(Struct, rename="camel", gc=False):
    resource_spans: list[_Resource] | None = None
    batches: list[_Resource] | None = None


def spans_of(export: Export) -> list[Span]:
    """Return an export's spans, each with the labels of its resource."""
    spans: list[Span] = []
    for resource in export.resource_spans or export.batches or ():
        pairs = (resource.resource and resource.resource.attributes) or ()
        labels = _attributes([pair for pair in pairs if pair.key in LABEL_ATTRIBUTES])
        for scope in resource.scope_spans or resource.instrumentation_library_spans or ():
            spans += [_span(span, labels) for span in scope.spans or ()]
    return spans


def trace_id_of(value: object) -> str:
    """Spell a trace's id as 32 hexadecimal digits, which is how a test would name it."""
    if isinstance(value, int) and value >= 2**64:
        return f"{value:032x}"
    if _BASE64_TRACE_ID.fullmatch(trace_id := str(value)):
        return base64.b64decode(trace_id).hex()
    return trace_id.removeprefix("0x")


def span_id_of(value: object) -> str:
    """Spell a span's id alike for every export, since it identifies a call."""
    if isinstance(value, int) and 2**32 <= value < 2**64:
        return f"{value:016x}"
    span_id = "" if value is None else str(value)
    if _BASE64_SPAN_ID.fullmatch(span_id):
        return base64.b64decode(span_id).hex()
    return span_id.removeprefix("0x")


def seconds_of(nanoseconds: float | None) -> float | None:
    """Return one of OTLP's times as Unix seconds, if it is set."""
    return nanoseconds / 1e9 if nanoseconds and 0 < nanoseconds < 1e19 else None


def is_error(code: object) -> bool:
    """Tell whether a span's status code is OpenTelemetry's ERROR, in any spelling."""
    return str(code).upper() in _ERROR_CODES


def add_event(attributes: Json, name: object, fields: Json) -> None:
    """Copy an event's content into the attributes, where older conventions keep it apart."""
    if name in _EVENTS:
        attributes.setdefault(str(name), first(fields, "content", "message"))
    elif name == "exception":
        attributes[RAISED] = first(fields, "exception.message", "exception.type") or name
    elif str(name).startswith("gen_ai."):
        attributes |= fields | attributes


def attributes_in(pairs: object) -> Json:
    """Turn OTLP's list of keys and typed values into an object."""
    return _attributes(msgspec.convert(pairs, list[_Pair]))


def _attributes(pairs: list[_Pair] | None) -> Json:
    return {
        pair.key: value.string_value or value.plain()
        for pair in pairs or ()
        if (value := pair.value) is not None
    }


def _span(span: _Span, labels: Json) -> Span:
    attributes = _attributes(span.attributes)
    for event in span.events or ():
        add_event(attributes, event.name, _attributes(event.attributes))
    status, started, ended = span.status, span.start_time_unix_nano, span.end_time_unix_nano
    parent = span.parent_span_id
    failed = status and status.code and status.code != 1 and is_error(status.code)
    return Span(
        span.trace_id if len(span.trace_id) == 32 else trace_id_of(span.trace_id),
        span.span_id if len(span.span_id) == 16 else span_id_of(span.span_id),
        parent if not parent or len(parent) == 16 else span_id_of(parent),
        span.name,
        seconds_of(started),
        seconds_of(ended),
        labels | attributes if labels else attributes,
        status.message or "" if status and failed else None,
        span.kind in SERVER_KINDS,
    )
