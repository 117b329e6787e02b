"""Grades the traces of a stored run with task scripts, without running the agent again."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from msgspec import structs

from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.ingest.source import Reading, Source
from coverage_core.ingest.testnames import canonical
from coverage_core.language import tr
from coverage_core.records import RunInfo, Trace, Trial
from coverage_core.store.database import Connection
from coverage_core.store.results import Result, load_results
from coverage_core.store.runs import Run
from coverage_core.store.traces import load_traces
from coverage_core.tasks.limits import in_parallel
from coverage_core.tasks.script import Script, TaskVerdict


class Recorded(NamedTuple):
    """A trial, or a trace that names its test but has no result."""

    test_id: str
    trial: int
    trace: Trace | None
    result: Result | None = None


class Graded(NamedTuple):
    """A recorded trial with a script's verdict on it."""

    script: Script
    recorded: Recorded
    verdict: TaskVerdict


def recorded_trials(db: Connection, run: Run) -> list[Recorded]:
    """Return each trial of a run with its whole trace, and the traces that only name a test."""
    results, traces = load_results(db, run.run_id), load_traces(db, run.run_id)
    found = [
        Recorded(r.test_id, r.number, _joined([traces[part] for part in r.traces]), r)
        for r in results
        if r.traces or r.outcome != "skipped"
    ]
    used = {part for result in results for part in result.traces}
    parts: dict[tuple[str, int | str], list[Trace]] = defaultdict(list)
    for trace in traces.values():
        if trace.test_id and trace.trace_id not in used:
            key = trace.trace_id if trace.trial is None else trace.trial
            parts[trace.test_id, key].append(trace)
    taken = {(trial.test_id, trial.trial) for trial in found} | parts.keys()
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    for (test_id, number), trial in parts.items():
        if isinstance(number, str):
            number = next(n for n in numbers[test_id] if (test_id, n) not in taken)
        found.append(Recorded(test_id, number, _joined(trial)))
    return found


def grade_trials(
    scripts: Sequence[Script],
    trials: Sequence[Recorded],
    jobs: int = 1,
    progress: Callable[[str, int, int], None] | None = None,
) -> list[Graded]:
    """Grade each script's trials, in order. A task's id must be the id of their test."""
    by_test = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.trial):
        by_test[canonical(trial.test_id)].append(trial)
    pairs = [
        (script, trial)
        for script in scripts
        for trial in by_test.get(canonical(script.skill_map.masker.test_id(script.task.id)), ())
    ]
    if not any(trial.trace for _, trial in pairs):
        raise SkillcovError(_nothing_matches(scripts[0].task.id, trials))
    return in_parallel(_grade, pairs, jobs, progress)


def as_reading(graded: Sequence[Graded], ungraded: Sequence[Script], source: Run) -> Reading:
    """Turn the verdicts into ordinary trials. A task that had no trace is an error.

    No gate passes a run that lacks evidence: such a trial names a trace that never arrived,
    and a safety check that masks left undecided counts as a breach.
    """
    info = RunInfo(source.started, labels=source.labels)
    info.partial = "selection" if source.partial else None
    records: list[RunInfo | Trace | Trial] = [info]
    added: set[str] = set()
    for script, (test_id, number, trace, result), verdict in graded:
        if trace and trace.trace_id not in added:  # Several results may name one trace.
            added.add(trace.trace_id)
            records.append(structs.replace(trace, test_id=None, trial=None, tags=[]))
        lost = (result and result.trace_id) or f"task:{test_id}"
        records.append(
            Trial(
                test_id,
                "skipped" if result and result.outcome == "skipped" else verdict.outcome,
                number,
                verdict.score,
                list(script.task.skills),
                trace.trace_id if trace else lost,
                retried=bool(result and result.retried),
                message=verdict.message or None,
                grades=verdict.grades,
                layer=script.task.layer or (result.layer if result else None),
                cause="safety" if "safety" in dict(verdict.undecided) else verdict.cause,
            )
        )
    why = tr("No trace was recorded.")
    records += (
        Trial(task.id, "error", tags=list(task.skills), trace_id=f"task:{task.id}", message=why)
        for task in (script.task for script in ungraded)
    )
    return Reading(Source("skillcov grade", Path()), "skillcov", uuid4().hex, records)


def find_trace(db: Connection, run_ids: Sequence[int], name: str) -> Trace:
    """Find a trace by its id. A test's id gives that of its first trial that did not pass."""
    for run_id in run_ids:
        results = [
            result
            for result in load_results(db, run_id)
            if name in result.traces
            or (result.traces and canonical(result.test_id) == canonical(name))
        ]
        worst = min(results, key=lambda r: (r.outcome == "passed", r.number), default=None)
        ids = worst.traces if worst else [name]
        if trace := _joined(list(load_traces(db, run_id, ids).values())):
            return structs.replace(trace, tags=trace.tags + (worst.tags if worst else []))
    raise SkillcovError(
        tr(
            "No trace or test is named “{name}”. To list them: skillcov sql “SELECT trace_id, "
            "query FROM traces”",
            name=name,
        )
    )


def _grade(pair: tuple[Script, Recorded]) -> Graded:
    script, trial = pair
    if trial.trace:
        return Graded(script, trial, script.grade(trial.trace))
    verdict = TaskVerdict()
    verdict.fail("chain", None, tr("No trace was recorded."))
    return Graded(script, trial, verdict)


def _joined(parts: list[Trace]) -> Trace | None:
    """Join the parts of a conversation that was logged as one trace a turn."""
    if len(parts) < 2:
        return parts[0] if parts else None
    parts = sorted(parts, key=lambda part: part.started or 0)
    said = [t for part in parts for t in (*part.earlier_replies, part.reply) if t is not None]
    return structs.replace(
        parts[0],
        calls=[call for part in parts for call in part.calls],
        turns=[turn for part in parts for turn in part.turns],
        earlier_replies=said[:-1],
        reply=said[-1] if said else None,
    )


def _nothing_matches(task_id: str, trials: Sequence[Recorded]) -> str:
    tests = list(dict.fromkeys(trial.test_id for trial in trials if trial.trace))
    if not tests:
        return tr(
            "No trace here belongs to a test, so there is nothing to grade. Give the traces a "
            "test_id, or add the results that name them."
        )
    return tr(
        "No trace matches a task. A task's id, such as “{id}”, must be the id of a test, such as "
        "“{test}”.",
        id=task_id,
        test=tests[0],
    ) + did_you_mean(task_id, tests[:5_000])
