"""Skill Eval (skillgrade): the graded trials of one task."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.identity import digest
from coverage_core.ingest.json_documents import converted
from coverage_core.ingest.labels import trial_of
from coverage_core.ingest.source import Record, Source
from coverage_core.ingest.steps import step
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import Json, count, number, text
from coverage_core.language import tr
from coverage_core.records import Call, Grade, Trace, Trial

_PASS_REWARD = 0.5


class _Grader(Struct):
    grader_type: str = ""
    score: float | None = None
    weight: float = 1.0
    details: Any = None


class _Skill(Struct):
    name: str
    source: str | None = None


class _Trial(Struct):
    reward: float | None
    trial_id: int | None = None
    grader_results: list[_Grader] = []
    duration_ms: Any = None
    input_tokens: Any = None
    output_tokens: Any = None
    session_log: list[Json] = []
    tools_used: list[str] | None = None
    skills_triggered: list[_Skill] | None = None


class _TaskReport(Struct):
    task: str
    trials: list[_Trial]


def _recognises(head: Head) -> bool:
    return any(
        row.keys() >= {"task", "pass_rate"} and isinstance(row.get("trials"), list)
        for row in head.rows
    )


def _read(source: Source) -> Iterator[Record]:
    def convert(report: _TaskReport) -> Iterator[Record]:
        # The commands in the log only launch the agent, so they say nothing of its calls.
        traced = any((t.tools_used, t.skills_triggered) != (None, None) for t in report.trials)
        if not traced:
            source.notes.append(
                tr(
                    "It records neither tools nor loaded skills, so its tests have no trace. "
                    "Use an agent for which skillgrade writes tools_used and skills_triggered."
                )
            )
        for logged in report.trials:
            fingerprint = digest(logged)
            trace = _trace(f"{report.task}-{logged.trial_id}-{fingerprint[:12]}", logged, source)
            trial = _trial(report.task, logged)
            trial.started, trial.fingerprint = trace.started, fingerprint
            yield from (trial_of(trace, trial), trace) if traced else (trial,)

    return converted(source, convert, _TaskReport)


def _trial(task: str, logged: _Trial) -> Trial:
    passed = logged.reward is not None and logged.reward >= _PASS_REWARD
    return Trial(
        task,
        "error" if logged.reward is None else "passed" if passed else "failed",
        count(logged.trial_id),
        logged.reward,
        duration_ms=number(logged.duration_ms),
        grades=[
            Grade(g.grader_type, g.score, g.weight, text(g.details)) for g in logged.grader_results
        ],
    )


def _trace(trace_id: str, logged: _Trial, source: Source) -> Trace:
    log = logged.session_log
    times = [
        time for entry in log if (time := parse_time(entry.get("timestamp"), source.options.zone))
    ]
    replies = [str(e["output"]) for e in log if e.get("type") == "agent_result" and e.get("output")]
    # A skill in the list at start-up was on offer, not loaded.
    loaded = [skill.name for skill in logged.skills_triggered or () if skill.source != "init_list"]
    return Trace(
        trace_id,
        calls=[*map(Call, logged.tools_used or ()), *(step("skill", n, Call("")) for n in loaded)],
        turns=[str(entry["instruction"]) for entry in log if entry.get("instruction")],
        reply=replies[-1] if replies else None,
        earlier_replies=replies[:-1],
        started=min(times, default=None),
        ended=max(times, default=None),
        input_tokens=count(logged.input_tokens),
        output_tokens=count(logged.output_tokens),
    )


FORMAT = Format("skill-eval", 30, _recognises, _read)
