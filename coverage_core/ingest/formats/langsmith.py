"""LangSmith runs: listed, nested, or as the `post` and `patch` operations that the SDK sends."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from coverage_core.ingest.failures import reported_status
from coverage_core.ingest.formats import Format
from coverage_core.ingest.messages import tokens_of
from coverage_core.ingest.offers import offers_of_request
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.spans import conventions as names
from coverage_core.ingest.spans.conventions import Span
from coverage_core.ingest.spans.exports import exported, holds
from coverage_core.ingest.spans.payloads import without_wrapper
from coverage_core.ingest.spans.tree import if_no_calls, traces_of_spans
from coverage_core.ingest.table.words import word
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
from coverage_core.records import Offer


def _is_run(record: Json) -> bool:
    has_id = first(record, "id", "run_id") is not None
    return "run_type" in record and has_id and "name" in record and "tool" not in record


def _is_run_or_patch(record: Json) -> bool:
    return first(record, "id", "run_id") is not None and (
        "run_type" in record or "operation" in record
    )


def _read(source: Source) -> Iterator[Record]:
    return traces_of_spans(source, _spans(_merged(exported(source, _runs_in))))


def _runs_in(value: Any, parent: Json | None = None) -> list[Json]:
    runs = []
    for run in unwrapped(value, _is_run_or_patch):
        run = {key: item for key, item in run.items() if item is not None}
        run["id"] = text(first(run, "id", "run_id"))
        if word(str(run.get("run_type"))) == "tool" and not (run.get("name") or "operation" in run):
            raise BadRecord(tr("a tool call has no name."))
        if isinstance(ancestors := parsed(run.get("parent_run_ids")), list) and ancestors:
            run.setdefault("parent_run_id", ancestors[-1])
        if parent:
            run.setdefault("parent_run_id", parent["id"])
        runs.append(run)
        for child in mappings(run.pop("child_runs", None)):
            runs += _runs_in(child, run)
    if not runs and (parent or "trace_id" not in mapping(value)):  # an export may have a header
        raise BadRecord(tr("there are no runs in this record."))
    return runs


def _merged(runs: Iterator[Json]) -> Iterator[Json]:
    """Join the `post` and the `patch` of each run, which may come in either order."""
    halves: dict[str, Json] = {}
    for run in runs:
        if "operation" not in run:
            yield run
        elif (other := halves.pop(run["id"], None)) is None:
            halves[run["id"]] = run
        elif other["operation"] == run["operation"]:
            halves[run["id"]] = other | run
        else:
            post, patch = (run, other) if run["operation"] == "post" else (other, run)
            yield post | patch
    yield from (run for run in halves.values() if "run_type" in run)


def _spans(runs: Iterator[Json]) -> Iterator[Span]:
    """A run that does not name its trace waits until all of its ancestors are known."""
    parents: dict[str, str] = {}
    waiting = []
    for span in map(_span, runs):
        parents[span.span_id] = span.trace_id or span.parent_id or span.span_id
        if span.trace_id:
            yield span
        else:
            waiting.append(span)
    for span in waiting:
        seen, top = set(), span.span_id
        while top not in seen:
            seen.add(top)
            top = parents.get(top, top)
        span.trace_id = top
        yield span


def _span(run: Json) -> Span:
    metadata = mapping(dig(parsed(run.get("extra")), "metadata") or parsed(run.get("metadata")))
    inputs, outputs = parsed(run.get("inputs")), parsed(run.get("outputs"))
    kind = word(str(run.get("run_type")))
    attributes: Json = {names.KIND: kind, "metadata": metadata}
    if kind == "tool":
        inputs, outputs = without_wrapper(inputs), _unboxed(outputs)
    elif kind == "llm":
        attributes[names.MODEL] = metadata.get("ls_model_name")
        attributes[names.INPUT_TOKENS], attributes[names.OUTPUT_TOKENS] = tokens_of([_usage(run)])
    error = text(first(run, "error", "error_preview") or None)
    # A run is posted as pending, and its patch need not take that back.
    is_stale = "operation" in run and run.get("end_time") and run.get("status") == "pending"
    failed = reported_status(run.get("status")) == "error" and not is_stale
    # A dotted order begins with the root's start time, "Z", and the root's id.
    root = str(run.get("dotted_order", "")).partition(".")[0].partition("Z")[2]
    return Span(
        text(run.get("trace_id")) or root,
        run["id"],
        text(run.get("parent_run_id")),
        text(run.get("name")) or "",
        parse_time(run.get("start_time"), UTC),
        parse_time(run.get("end_time"), UTC),
        attributes | {names.INPUT: inputs, names.OUTPUT: outputs},
        error or ("" if failed else None),
        offered=_offered(run, inputs) if kind == "llm" else None,
    )


def _offered(run: Json, inputs: Any) -> list[Offer]:
    """LangChain notes a model's tools among its parameters. A wrapped client's are in the input."""
    parameters = dig(parsed(run.get("extra")), "invocation_params")
    return offers_of_request(parameters) or offers_of_request(inputs)


def _unboxed(outputs: Any) -> Any:
    return outputs["output"] if mapping(outputs).keys() == {"output"} else outputs


def _usage(run: Json) -> Json:
    outputs = mapping(parsed(run.get("outputs")))
    generations = outputs.get("generations")
    while isinstance(generations, list) and generations:
        generations = generations[0]
    message = mapping(dig(generations, "message"))
    return mapping(
        first(outputs, "usage_metadata", "usage")
        or dig(outputs, "llm_output", "token_usage")
        or mapping(message.get("kwargs", message)).get("usage_metadata")
        or run
    )


FORMAT = Format("langsmith", 54, lambda head: holds(head, _is_run), _read, if_no_calls)
