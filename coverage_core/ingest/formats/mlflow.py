"""MLflow's traces: each as its own JSON, or as a row of the table from `search_traces`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from coverage_core.ingest.failures import STATUS_WORDS
from coverage_core.ingest.formats import Format
from coverage_core.ingest.formats.otel import flat_span
from coverage_core.ingest.json_documents import decode
from coverage_core.ingest.labels import graded_result, label
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.spans import conventions as names
from coverage_core.ingest.spans.conventions import Span
from coverage_core.ingest.spans.exports import exported, holds
from coverage_core.ingest.spans.tree import if_no_calls, traces_in
from coverage_core.ingest.values import (
    Json,
    dig,
    first,
    mapping,
    mappings,
    number,
    parsed,
    text,
    unwrapped,
)
from coverage_core.language import tr
from coverage_core.records import Grade

# MLflow 2 says "request" where MLflow 3 says "trace".
_IDS = ("trace_id", "request_id")
_METADATA = ("trace_metadata", "request_metadata")
_VERDICTS = {"ok": 1.0, "error": 0.0}


def _is_ours(record: Json) -> bool:
    info = mapping(record.get("info")) or record
    if first(info, *_IDS) is None or "tool" in record:
        return False
    if info is not record:
        return "spans" in mapping(record.get("data"))
    return "mlflow." in str([record.get(key) for key in (*_METADATA, "tags", "spans")])


def _read(source: Source) -> Iterator[Record]:
    return exported(source, _records_in)


def _records_in(value: Any) -> list[Record]:
    found = list(unwrapped(value, _is_ours))
    if not found:
        raise BadRecord(tr("there are no spans in this record."))
    return [record for table in found for row in _rows(table) for record in _records_of(row)]


def _rows(record: Json) -> list[Json]:
    """Unless it is told otherwise, pandas writes a table column by column."""
    if not isinstance(ids := first(record, *_IDS), dict):
        return [record]
    return [{name: dig(column, row) for name, column in record.items()} for row in ids]


def _records_of(row: Json) -> Iterator[Record]:
    whole = mapping(parsed(row.get("trace"))) or row
    info = mapping(whole.get("info")) or row
    trace_id = str(first(info, *_IDS))
    listed = parsed(dig(whole, "data", "spans") or row.get("spans"))
    if not (spans := [_span(span, trace_id) for span in mappings(listed)]):
        raise BadRecord(
            tr("this trace has no spans. Save every column of search_traces(), with the spans.")
        )
    traces = traces_in(spans)
    labels = mapping(parsed(first(info, *_METADATA))) | mapping(parsed(info.get("tags")))
    for trace in traces:
        label(trace, labels)
        if trace.trace_id == trace_id:
            yield from graded_result(trace, _grades(parsed(info.get("assessments"))))
        yield trace


def _span(record: Json, trace_id: str) -> Span:
    span = flat_span(record | {"trace_id": trace_id, "attributes": None})
    own = {key: _decoded(value) for key, value in mapping(parsed(record.get("attributes"))).items()}
    usage = mapping(own.get("mlflow.chat.tokenUsage"))
    shared = {
        names.MODEL: own.get("mlflow.llm.model"),
        names.INPUT_TOKENS: usage.get("input_tokens"),
        names.OUTPUT_TOKENS: usage.get("output_tokens"),
    }
    span.attributes |= shared | own
    return span


def _decoded(value: Any) -> Any:
    """MLflow writes every attribute as JSON text, even a plain word."""
    if isinstance(value, str):
        with suppress(ValueError, msgspec.DecodeError):
            return decode(value.encode())
    return value


def _grades(assessments: object) -> list[Grade]:
    """Return the feedback that nobody has overridden. A judge says "yes" or "no"."""
    grades = []
    for entry in mappings(assessments):
        if "feedback" in entry and entry.get("valid") is not False:
            value = dig(entry, "feedback", "value")
            score = _VERDICTS.get(STATUS_WORDS.get(str(value).lower()) or "")
            score = score if number(value) is None else number(value)
            name = str(first(entry, "assessment_name", "name"))
            grades.append(Grade(name, score, reason=text(entry.get("rationale"))))
    return grades


FORMAT = Format("mlflow", 49, lambda head: holds(head, _is_ours), _read, if_no_calls)
