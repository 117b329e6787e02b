"""DeepEval's test run: graded test cases, with the tools that each one called."""

from collections.abc import Iterator

from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.identity import Occurrences, digest
from coverage_core.ingest.json_documents import converted, each
from coverage_core.ingest.labels import tags_in, trial_of
from coverage_core.ingest.listed_calls import expected_calls, listed_call
from coverage_core.ingest.messages import add_reply
from coverage_core.ingest.offers import distinct_offers, offers_in
from coverage_core.ingest.source import Record, Source
from coverage_core.ingest.steps import with_steps
from coverage_core.ingest.times import milliseconds_between, parse_time
from coverage_core.ingest.values import Json, count, first, mapping, mappings, number, text
from coverage_core.language import tr
from coverage_core.records import Call, Grade, Outcome, Trace, Trial

_CASE_LISTS = ("testCases", "conversationalTestCases")


def _run_in(record: Json) -> Json:
    return mapping(record.get("testRunData")) or record


def _recognises(head: Head) -> bool:
    runs = map(_run_in, head.rows)
    return any(
        "testCases" in run and not run.keys().isdisjoint(("metricsScores", _CASE_LISTS[1]))
        for run in runs
    )


def _read(source: Source) -> Iterator[Record]:
    def cases_in(record: Json) -> Iterator[tuple[Trial, Trace]]:
        for key in _CASE_LISTS:
            listed = mappings(_run_in(record).get(key))
            yield from each(source, key, listed, lambda c: [(_trial(c), _trace(c, source))])

    cases = list(converted(source, cases_in, Json))
    # DeepEval leaves out an empty list of calls, so one case with calls speaks for the file.
    records_calls = any(trace.calls for _, trace in cases)
    if not records_calls:
        source.notes.append(
            tr("It holds no tool calls.") + " " + tr("Give each test case its tools_called.")
        )
    ids = Occurrences()
    for trial, trace in cases:
        trial.fingerprint = trace.trace_id = ids.distinct(str(trial.fingerprint))
        yield from (trial_of(trace, trial), trace) if records_calls else (trial,)


def _trial(case: Json) -> Trial:
    metrics = mappings(case.get("metricsData"))
    # A case stays a success when a metric that is marked as flaky fails.
    missed = [metric for metric in metrics if metric.get("success") is False]
    error = next((metric["error"] for metric in metrics if metric.get("error")), None)
    outcome: Outcome = "passed" if case.get("success") is True and not missed else "failed"
    seconds = number(case.get("runDuration"))
    return Trial(
        text(case.get("name")) or "unnamed",
        "error" if error or case.get("success") is None else outcome,
        tags=tags_in(mapping(first(case, "metadata", "additionalMetadata"))),
        message=text(error or (missed[0].get("reason") if missed else None)),
        duration_ms=None if seconds is None else seconds * 1000,
        grades=[
            Grade(str(m.get("name")), number(m.get("score")), reason=text(m.get("reason")))
            for m in metrics
        ],
        fingerprint=digest(case),
        # Every run calls its first unnamed case test_case_0, whatever that asks.
        subject=digest(first(case, "input", "scenario"))[:8],
    )


def _trace(case: Json, source: Source) -> Trace:
    trace = Trace("", turns=[str(case["input"])] if case.get("input") else [])
    add_reply(trace, text(case.get("actualOutput")))
    turns, traced = mappings(case.get("turns")), mapping(case.get("trace"))
    for turn in turns:
        # In early versions a turn was a test case, with an input and an output.
        by_user = turn.get("role") == "user"
        if asked := text(turn.get("content" if by_user else "input")):
            trace.turns.append(asked)
        if not by_user:
            add_reply(trace, text(first(turn, "content", "actualOutput")))
    listed = [call for part in (case, *turns) for call in _called(part)]
    # Only the spans tell whether a call raised an error.
    spans = [_span_call(span, source) for span in mappings(traced.get("toolSpans"))]
    listed = listed or _called(traced)
    trace.calls = with_steps(spans or list(map(listed_call, listed)))
    holders = mappings(traced.get("agentSpans")) + mappings(case.get("mcpServers"))
    available = (first(holder, "availableTools", "available_tools") for holder in holders)
    trace.offered = distinct_offers(offer for tools in available for offer in offers_in(tools))
    if expected := mappings(case.get("expectedTools")):
        trace.expected = expected_calls((e.get("name"), e.get("inputParameters")) for e in expected)
    trace.started = parse_time(traced.get("startTime"), source.options.zone)
    trace.ended = parse_time(traced.get("endTime"), source.options.zone)
    trace.input_tokens = count(case.get("inputTokenCount"))
    trace.output_tokens = count(case.get("outputTokenCount"))
    return trace


def _called(part: Json) -> list[object]:
    return called if isinstance(called := part.get("toolsCalled"), list) else []


def _span_call(span: Json, source: Source) -> Call:
    call = listed_call({k: span.get(k) for k in ("name", "input", "output", "status", "error")})
    call.call_id = text(span.get("uuid"))
    call.started = parse_time(span.get("startTime"), source.options.zone)
    ended = parse_time(span.get("endTime"), source.options.zone)
    call.duration_ms = milliseconds_between(call.started, ended)
    return call


FORMAT = Format("deepeval", 40, _recognises, _read)
