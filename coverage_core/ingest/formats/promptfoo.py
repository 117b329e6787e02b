"""promptfoo: a result for each test, prompt and provider."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from coverage_core.ingest.chats import messages_in
from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.identity import Occurrences, digest
from coverage_core.ingest.json_documents import converted, each
from coverage_core.ingest.labels import tags_in, trial_of
from coverage_core.ingest.listed_calls import listed_call
from coverage_core.ingest.messages import messages_of, trace_of
from coverage_core.ingest.offers import offers_in
from coverage_core.ingest.source import Record, Source
from coverage_core.ingest.spans.payloads import turns_in
from coverage_core.ingest.steps import step, with_steps
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import (
    Json,
    count,
    dig,
    first,
    mapping,
    mappings,
    number,
    parsed,
    text,
    total,
)
from coverage_core.language import tr
from coverage_core.records import Grade, RunInfo, Trace, Trial

_CALL_BLOCKS = {"functionCall", "toolUse"}  # of Gemini and Bedrock
_ERROR = 2  # as a failureReason; 1 is a failed assertion


class _Row(Struct, rename="camel"):
    success: bool | None
    id: Any = None
    score: Any = None
    error: Any = None
    failure_reason: Any = None
    grading_result: Json | None = None
    test_case: Json | None = None
    description: Any = None
    vars: Json | None = None
    metadata: Json | None = None
    prompt: Any = None
    provider: Any = None
    response: Json | None = None
    latency_ms: Any = None

    @property
    def provider_name(self) -> str:
        return text(first(mapping(self.provider), "label", "id") or self.provider) or ""

    @property
    def template(self) -> str:
        return text(first(mapping(self.prompt), "label", "display")) or ""

    @property
    def title(self) -> str:
        return text(dig(self.test_case, "description") or self.description) or ""

    @property
    def variables(self) -> str:
        pairs = sorted((mapping(dig(self.test_case, "vars")) or self.vars or {}).items())
        return ", ".join(f"{name}={text(value)}" for name, value in pairs)


def _is_row(record: Json) -> bool:
    is_graded = "gradingResult" in record or "testIdx" in record
    return "success" in record and (is_graded or record.keys() >= {"prompt", "vars"})


def _summary(record: Json) -> Json:
    return mapping(record.get("results")) or record


def _recognises(head: Head) -> bool:
    return any(
        _is_row(record)
        or any(map(_is_row, mappings(_summary(record).get("results"))))
        or "successes" in mapping(_summary(record).get("stats"))
        for record in head.rows
    )


def _read(source: Source) -> Iterator[Record]:
    run = RunInfo()

    def rows_in(record: Json) -> Iterator[tuple[_Row, Trace, bool]]:
        summary = _summary(record)
        listed = rows if isinstance(rows := summary.get("results"), list) else [record]
        run.started = run.started or parse_time(summary.get("timestamp"), source.options.zone)
        stats = mapping(summary.get("stats"))
        if (total([stats.get(k) for k in ("successes", "failures", "errors")]) or 0) > len(listed):
            run.partial = "cut-short"
        return each(source, "results", listed, lambda row: [_traced(msgspec.convert(row, _Row))])

    rows = list(converted(source, rows_in, Json))
    # A provider that records calls at all would have recorded them, so its silence counts.
    recording = {row.provider_name for row, _, records_calls in rows if records_calls}
    ids = Occurrences()
    for (row, trace, _), test_id in zip(rows, _test_ids([row for row, _, _ in rows]), strict=True):
        trial = _trial(row, test_id)
        trial.started = trace.started = run.started
        trial.fingerprint = trace.trace_id = ids.distinct(digest([row, run.started]))
        yield from (trial_of(trace, trial), trace) if row.provider_name in recording else (trial,)
    if silent := sorted({row.provider_name for row, _, _ in rows} - recording):
        source.notes.append(
            tr(
                "It holds no tool calls of {providers}, so those tests have no trace. "
                "To give them one, return the calls as metadata.toolCalls.",
                providers=", ".join(silent),
            )
        )
    yield run


def _test_ids(rows: list[_Row]) -> list[str]:
    """Name each test by its description, and add only what it takes to tell tests apart."""
    variables, assertions = defaultdict(set), defaultdict(set)
    checks = [digest(dig(row.test_case, "assert"))[:6] for row in rows]
    for row, check in zip(rows, checks, strict=True):
        variables[row.title].add(row.variables)
        assertions[row.title, row.variables].add(check)
    several_prompts = len({row.template for row in rows}) > 1
    several_providers = len({row.provider_name for row in rows}) > 1
    ids = []
    for row, check in zip(rows, checks, strict=True):
        details = [
            _short(row.variables) if row.title and len(variables[row.title]) > 1 else "",
            check if len(assertions[row.title, row.variables]) > 1 else "",
            _short(row.template) if several_prompts else "",
            row.provider_name if several_providers else "",
        ]
        name = row.title or _short(row.variables) or "test"
        ids.append(name + "".join(f" ({detail})" for detail in details if detail))
    return ids


def _short(name: str) -> str:
    name = " ".join(name.split())
    # Masking would not know half a card number.
    start = name[:50].rpartition(" ")[0].rstrip("0123456789 ()+-")
    return name if len(name) <= 60 else f"{start}… {digest(name)[:6]}"


def _trial(row: _Row, test_id: str) -> Trial:
    grading = row.grading_result or {}
    broke = row.failure_reason == _ERROR or row.success is None or (row.error and not grading)
    grades = [
        Grade(
            text(first(mapping(part.get("assertion")), "metric", "type")) or "assertion",
            number(part.get("score")),
            1.0 if (weight := number(dig(part, "assertion", "weight"))) is None else weight,
            text(part.get("reason")),
        )
        for part in mappings(grading.get("componentResults"))
    ]
    return Trial(
        test_id,
        "passed" if row.success else "error" if broke else "failed",
        score=number(row.score),
        # The row's own metadata has the provider's mixed in, so the test's comes first.
        tags=tags_in(mapping(dig(row.test_case, "metadata") if row.test_case else row.metadata)),
        message=None if row.success else text(row.error or grading.get("reason")),
        duration_ms=number(row.latency_ms),
        grades=grades,
    )


def _traced(row: _Row) -> tuple[_Row, Trace, bool]:
    """Return the row, its conversation, and whether its provider seems to record calls."""
    response = row.response or {}
    answer, metadata = _answer(response.get("output")), mapping(response.get("metadata"))
    trace = trace_of(messages_of(answer or messages_in(metadata.get("messages"))))
    if listed := mappings(first(metadata, "toolCalls", "tool_calls")):
        trace.calls = with_steps(list(map(listed_call, listed)))
    loaded = {call.tool for call in trace.calls}
    skills = (
        step("skill", c.tool, c) for c in map(listed_call, mappings(metadata.get("skillCalls")))
    )
    trace.calls += [skill for skill in skills if skill.tool not in loaded]
    trace.turns = turns_in(dig(row.prompt, "raw") or row.variables)
    trace.reply = trace.reply or (None if answer else text(response.get("output")))
    trace.model = row.provider_name or None
    trace.input_tokens = count(dig(response, "tokenUsage", "prompt"))
    trace.output_tokens = count(dig(response, "tokenUsage", "completion"))
    trace.offered = offers_in(dig(row.prompt, "config", "tools"))
    has_tools = metadata.keys() & {"toolCalls", "tool_calls"} or dig(row.prompt, "config", "tools")
    return row, trace, bool(trace.calls or has_tools)


def _answer(output: Any) -> list[Json]:
    """Return an output that holds calls or messages as messages, and nothing for plain text."""
    if isinstance(output := parsed(output), str):
        # A provider joins the model's text and its calls, each as JSON on a line of its own.
        lines = [(line, _messages(parsed(line.strip()))) for line in output.split("\n")]
        said = "\n".join(line for line, messages in lines if not messages).strip()
        found = [message for _, messages in lines for message in messages]
        return [*found, {"role": "assistant", "content": said}] if found else []
    return _messages(output)


def _messages(output: Any) -> list[Json]:
    parts = mappings(output if isinstance(output, list) else [output])
    calls = [part for part in parts if isinstance(dig(part, "function", "name"), str)]
    if calls:
        return [{"role": "assistant", "tool_calls": calls}]
    if any(part.get("type") == "tool_use" or part.keys() & _CALL_BLOCKS for part in parts):
        return [{"role": "assistant", "content": parts}]
    if any(isinstance(part.get("tool_calls"), list) for part in parts):
        return [{"role": "assistant"} | part for part in parts]
    return messages_in(parts)


FORMAT = Format("promptfoo", 38, _recognises, _read)
