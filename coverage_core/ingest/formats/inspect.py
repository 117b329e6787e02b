"""Inspect AI logs, as JSON or as `.eval` archives."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

import msgspec
from msgspec import Struct

from coverage_core.ingest.blocks import text_of
from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.identity import digest
from coverage_core.ingest.json_documents import converted, each
from coverage_core.ingest.labels import tags_in, trial_of
from coverage_core.ingest.messages import Message, add_reply, trace_of
from coverage_core.ingest.offers import distinct_offers, offers_in
from coverage_core.ingest.source import Record, Source
from coverage_core.ingest.spans.payloads import replies_in, turns_in
from coverage_core.ingest.steps import step
from coverage_core.ingest.times import milliseconds_between, parse_time
from coverage_core.ingest.unpacking import opened_zip
from coverage_core.ingest.values import Json, count, dig, mapping, mappings, number, text, total
from coverage_core.language import tr
from coverage_core.records import Call, Grade, Offer, RunInfo, Trace, Trial

_ZIP = b"PK\x03\x04"
_HEADERS = ("header.json", "_journal/start.json")  # a log that never finished has only the second
_WORDS = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_SCORING = ("scorer", "scorers")
_ATTACHMENT = "attachment://"


class _Log(Struct):
    eval: Json
    status: str = "started"
    samples: list[Any] | None = None
    results: Any = None


class _Sample(Struct):
    id: str | int
    epoch: int = 1
    uuid: str | None = None
    input: Any = None
    messages: list[Message] = []
    output: Any = None
    scores: dict[str, Json] | None = None
    metadata: Json | None = None
    events: list[Json] = []
    transcript: Any = None  # where the first versions kept the events
    attachments: Json = {}
    model_usage: dict[str, Json] = {}
    total_time: Any = None
    error: Any = None
    error_retries: Any = None
    invalidation: Any = None


def _recognises(head: Head) -> bool:
    if head.start.startswith(_ZIP):
        with opened_zip(head.source) as archive:
            return any(name in archive.names for name in _HEADERS)
    return any(
        "task" in mapping(row.get("eval")) and ("plan" in row or "status" in row)
        for row in head.rows
    )


def _read(source: Source) -> Iterator[Record]:
    is_zip = Head(source).start.startswith(_ZIP)
    unscored: list[Trial] = []
    scored = False
    for record in _from_archive(source) if is_zip else _from_json(source):
        if isinstance(record, Trial) and record.outcome is None:
            record.outcome = "error"
            unscored.append(record)
        else:
            scored = scored or isinstance(record, Trial)
            yield record
    # A log without any scorer is only a log, which may join results from elsewhere.
    if scored:
        yield from unscored
    else:
        source.notes.append(
            tr("It holds no scored samples. Run Inspect with a scorer, without --no-log-samples.")
        )


def _from_json(source: Source) -> Iterator[Record]:
    def convert(log: _Log) -> Iterator[Record]:
        yield _run(log, len(log.samples or ()), zone)
        yield from each(
            source,
            "samples",
            log.samples or (),
            lambda sample: _records(msgspec.convert(sample, _Sample, strict=False), log, zone),
        )

    zone = source.options.zone
    return converted(source, convert, _Log)


def _from_archive(source: Source) -> Iterator[Record]:
    zone = source.options.zone
    with opened_zip(source) as archive:
        header = archive.member(next(name for name in _HEADERS if name in archive.names))
        log = next(converted(header, lambda log: [log], _Log), _Log({}))
        source.skipped += header.skipped
        names = [n for n in archive.names if n.startswith("samples/") and n.endswith(".json")]
        yield _run(log, len(names), zone)
        for member in map(archive.member, names):
            yield from converted(member, lambda sample: _records(sample, log, zone), _Sample)
            source.skipped += member.skipped


def _run(log: _Log, samples: int, zone: tzinfo) -> RunInfo:
    completed = count(dig(log.results, "completed_samples")) or 0
    partial = log.status != "success" or samples < completed
    return RunInfo(
        parse_time(log.eval.get("created"), zone), partial="cut-short" if partial else None
    )


def _records(sample: _Sample, log: _Log, zone: tzinfo) -> list[Record]:
    trace = _trace(sample, log, zone)
    return [trial_of(trace, _trial(sample, log)), trace]


def _trace(sample: _Sample, log: _Log, zone: tzinfo) -> Trace:
    events = sample.events or mappings(dig(sample.transcript, "events"))
    trace = trace_of(sample.messages, zone)
    _add_tool_events(trace, events, sample.attachments, zone)
    listed = (event.get("tools") for event in _agents_events(events, "model"))
    trace.offered = [
        Offer(offer.name, _resolved(offer.description, sample.attachments))
        for offer in distinct_offers(offer for tools in listed for offer in offers_in(tools))
    ]
    identity = [log.eval.get(key) for key in ("run_id", "task_id", "task", "created")]
    trace.trace_id = sample.uuid or digest([identity, sample.id, sample.epoch, sample.messages])
    trace.tags = tags_in(mapping(log.eval.get("metadata"))) + tags_in(sample.metadata or {})
    trace.turns = trace.turns or turns_in(sample.input)
    for reply in replies_in(dig(sample.output, "choices")):
        add_reply(trace, reply)
    trace.model = text(log.eval.get("model"))
    usages = sample.model_usage.values()
    trace.input_tokens = total([_input_tokens(usage) for usage in usages])
    trace.output_tokens = total([usage.get("output_tokens") for usage in usages])
    if events:
        trace.started = parse_time(events[0].get("timestamp"), zone)
        trace.ended = parse_time(events[-1].get("timestamp"), zone)
    return trace


def _trial(sample: _Sample, log: _Log) -> Trial:
    """Judge a sample. Its outcome is None if the task has no scorer."""
    grades = [g for name, score in (sample.scores or {}).items() for g in _grades(name, score)]
    scores = [grade.score or 0.0 for grade in grades]
    seconds = number(sample.total_time)
    trial = Trial(
        f"{log.eval.get('task')}/{sample.id}",
        "passed" if all(score == 1 for score in scores) else "failed",
        count(sample.epoch),
        score=sum(scores) / len(scores) if scores else None,
        retried=bool(sample.error_retries),
        duration_ms=None if seconds is None else seconds * 1000,
        grades=grades,
    )
    if not grades:
        trial.outcome = "error" if log.eval.get("scorers") else None
        trial.message = tr("It has neither an outcome nor a score.")
    if fault := sample.error or sample.invalidation:
        trial.outcome, trial.message = "error", text(dig(fault, "message") or dig(fault, "reason"))
    return trial


def _input_tokens(usage: Json) -> int | None:
    """Inspect counts cached input apart. Where early versions included it, the total shows that."""
    stated = usage.get("input_tokens")
    if total([stated, usage.get("output_tokens")]) == usage.get("total_tokens"):
        return count(stated)
    return total([stated, *(usage.get(f"input_tokens_cache_{way}") for way in ("read", "write"))])


def _grades(name: str, score: Json) -> list[Grade]:
    value, reason = score.get("value"), text(score.get("explanation"))
    values = {name: value}
    if value and isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        values = {f"{name}.{key}": part for key, part in parts}
    return [
        Grade(key, _WORDS.get(str(part).lower(), number(part)), reason=reason)
        for key, part in values.items()
    ]


def _add_tool_events(trace: Trace, events: list[Json], attachments: Json, zone: tzinfo) -> None:
    """Give the calls in the messages their times, and add those that only the events have.

    Those are the calls of sub-agents, and those that a solver has dropped from the messages.
    """
    in_messages = defaultdict(list)
    for call in trace.calls:
        if call.kind == "tool":
            in_messages[call.call_id].append(call)
    named = {(call.call_id, call.tool) for call in trace.calls}
    for event in (event for event in _agents_events(events, "tool") if event.get("function")):
        twins = in_messages[text(event.get("id"))]
        if twins:
            call = twins.pop(0)
        else:
            trace.calls.append(call := _call(_resolved(event, attachments)))
        call.started = parse_time(event.get("timestamp"), zone)
        call.duration_ms = milliseconds_between(
            call.started, parse_time(event.get("completed"), zone)
        )
        if (agent := text(event.get("agent"))) and (call.call_id, f"agent:{agent}") not in named:
            trace.calls.append(step("agent", agent, call))
    started = {call.call_id: call.started for call in trace.calls if call.kind == "tool"}
    for call in trace.calls:
        if call.kind != "tool":
            call.started = started.get(call.call_id)


def _agents_events(events: list[Json], kind: str) -> Iterator[Json]:
    for event in events:
        if event.get("event") in ("span_begin", "step") and event.get("type") in _SCORING:
            return  # a grader's tools are not the agent's
        if event.get("event") == kind:
            yield event
        yield from _agents_events(mappings(event.get("events")), kind)


def _call(event: Json) -> Call:
    failed = event.get("error") or event.get("failed") or event.get("pending")
    return Call(
        str(event["function"]),
        text(event.get("arguments")),
        "error" if failed else "ok",
        text_of(event.get("result") or dig(event, "error", "message")),
        call_id=text(event.get("id")),
    )


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value


FORMAT = Format("inspect", 36, _recognises, _read)
