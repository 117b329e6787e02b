"""Google's Agent Development Kit: sessions, lists of events, and the results of `adk eval`."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from functools import cache
from typing import Any

from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.identity import Occurrences, digest
from coverage_core.ingest.json_documents import converted, each
from coverage_core.ingest.labels import label, trial_of
from coverage_core.ingest.messages import messages_of, trace_of
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import Json, first, mapping, mappings, number, parsed, text, total
from coverage_core.language import tr
from coverage_core.records import Grade, Outcome, RunInfo, Trace, Trial

# Any other status means that the case was not evaluated.
_OUTCOMES: dict[str, Outcome] = {
    "1": "passed",
    "2": "failed",
    "PASSED": "passed",
    "FAILED": "failed",
}
_INFORMATIONAL = 4  # the status of a metric that only counts something, such as tokens
_OWN_CALLS = "adk_request_"  # how ADK itself asks the user for a confirmation or a credential
# Early versions saved their results as one JSON string that holds the JSON.
_RESULTS_AS_STRING = re.compile(rb'"\{[\\n\s]*"eval_?set_?result_?id', re.IGNORECASE)


@cache
def _camel(name: str) -> str:
    return re.sub("_(.)", lambda letter: letter[1].upper(), name)


def _get(record: object, name: str) -> Any:
    """ADK's files spell a field as `app_name`, and its web server as `appName`."""
    return first(mapping(record), name, _camel(name))


def _is_results(record: object) -> bool:
    return isinstance(_get(record, "eval_case_results"), list)


def _is_session(record: Json) -> bool:
    return bool(_get(record, "app_name")) and isinstance(record.get("events"), list)


def _is_event(record: Json) -> bool:
    return "author" in record and _get(record, "invocation_id") is not None


def _recognises(head: Head) -> bool:
    return bool(_RESULTS_AS_STRING.match(head.start)) or any(
        _is_results(record) or _is_session(record) or _is_event(record) for record in head.rows
    )


def _read(source: Source) -> Iterator[Record]:
    loose: list[Json] = []  # events outside a session, as the server's /run returns them

    def session(events: list[Json], about: Json) -> Trace:
        trace = _trace(events, source.options.zone)
        trace.trace_id = text(about.get("id")) or source.unnamed()
        label(trace, mapping(about.get("state")))
        return trace

    def convert(value: Any) -> Iterator[Record]:
        value = parsed(value)
        for record in map(mapping, value if isinstance(value, list) else [value]):
            if _is_results(record):
                yield from _results(record, source)
            elif _is_session(record):
                yield session(mappings(record["events"]), record)
            elif _is_event(record):
                loose.append(record)
            else:
                raise BadRecord(tr("this record belongs to no session."))

    yield from converted(source, convert)
    yield from each(
        source, "events", [loose] if loose else [], lambda events: [session(events, {})]
    )


def _results(results: Json, source: Source) -> Iterator[Record]:
    zone, ids = source.options.zone, Occurrences()
    started = parse_time(_get(results, "creation_timestamp"), zone)

    def convert(case: Json) -> list[Record]:
        session = mapping(_get(case, "session_details"))
        trace = _trace(mappings(session.get("events")) or _actual_events(case), zone)
        label(trace, mapping(session.get("state")))
        test_id = f"{_get(case, 'eval_set_id')}/{_get(case, 'eval_id')}"
        # An eval set may fix the id of its session, which is then the same in every run.
        trace.trace_id = ids.distinct(digest([test_id, _get(case, "session_id"), started]))
        trial = Trial(test_id, _OUTCOMES.get(str(_get(case, "final_eval_status")), "error"))
        trial.grades = [
            Grade(str(_get(metric, "metric_name")), number(metric.get("score")))
            for metric in mappings(_get(case, "overall_eval_metric_results"))
            if _get(metric, "eval_status") != _INFORMATIONAL
        ]
        return [trial_of(trace, trial), trace]

    yield RunInfo(started)
    yield from each(source, "eval_case_results", _get(results, "eval_case_results"), convert)


def _actual_events(case: Json) -> list[Json]:
    """Return what the agent did in a result without its session. The expected calls stay out."""
    events = []
    for graded in mappings(_get(case, "eval_metric_result_per_invocation")):
        actual = _get(graded, "actual_invocation")
        steps = _get(actual, "intermediate_data")
        parts = [{"function_call": call} for call in mappings(_get(steps, "tool_uses"))]
        parts += [{"function_response": said} for said in mappings(_get(steps, "tool_responses"))]
        events += [
            {"author": "user", "content": _get(actual, "user_content")},
            *mappings(_get(steps, "invocation_events")),
            {"content": {"parts": parts}},
            {"content": _get(actual, "final_response")},
        ]
    return events


def _trace(events: list[Json], zone: tzinfo) -> Trace:
    events = [event for event in events if not event.get("partial")]  # a later one has it whole
    trace = trace_of(messages_of(_messages(events)), zone)
    waiting: set[str] = set()  # long-running calls, until the client sends their result
    for event in events:
        waiting.update(map(str, _get(event, "long_running_tool_ids") or ()))
        if event.get("author") == "user":
            waiting -= {_answered_id(part) for part in _parts(event)}
    for call in trace.calls:
        if call.call_id in waiting:
            call.status = "error"
    trace.model = next(filter(None, (text(_get(e, "model_version")) for e in events)), None)
    usages = [_get(event, "usage_metadata") for event in events]
    trace.input_tokens = total([_get(usage, "prompt_token_count") for usage in usages])
    written = ("candidates_token_count", "thoughts_token_count")
    trace.output_tokens = total([_get(usage, name) for usage in usages for name in written])
    return trace


def _messages(events: list[Json]) -> list[Json]:
    """A call that waited for approval is answered twice. Only its last answer is kept."""
    answers: dict[str | None, Json] = {}
    for part in (part for event in events for part in _parts(event)):
        if call := _get(part, "function_call"):
            answers.pop(text(_get(call, "id")), None)  # the id is used again, for a new call
        elif call_id := _answered_id(part):
            answers.setdefault(call_id, part).update(part)
    return [
        {
            "role": "user" if event.get("author") == "user" else "model",
            "parts": _parts(event),
            "timestamp": event.get("timestamp"),
        }
        for event in events
    ]


def _parts(event: Json) -> list[Json]:
    parts = mappings(_get(event.get("content"), "parts"))
    names = (_get(_get(p, "function_call") or _get(p, "function_response"), "name") for p in parts)
    return [p for p, name in zip(parts, names, strict=True) if not str(name).startswith(_OWN_CALLS)]


def _answered_id(part: Json) -> str | None:
    return text(_get(_get(part, "function_response"), "id"))


FORMAT = Format("adk", 44, _recognises, _read)
