"""tau-bench: an array of trials, each with its reward and its conversation."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.identity import Occurrences, digest
from coverage_core.ingest.json_documents import converted
from coverage_core.ingest.labels import trial_of
from coverage_core.ingest.listed_calls import expected_calls
from coverage_core.ingest.messages import Message, trace_of
from coverage_core.ingest.source import Record, Source
from coverage_core.ingest.values import count, dig, mappings, text
from coverage_core.records import Outcome, Trace, Trial


class _Episode(Struct):
    task_id: int | str
    reward: float | None
    traj: list[Message]
    info: Any = None
    trial: int | None = None


def outcome_of(reward: float | None) -> Outcome:
    """Judge a reward as both benchmarks do: only a reward of 1 passes."""
    if reward is None:
        return "error"
    return "passed" if abs(reward - 1) <= 1e-6 else "failed"


def _recognises(head: Head) -> bool:
    return any(row.keys() >= {"task_id", "reward", "traj"} for row in head.rows)


def _read(source: Source) -> Iterator[Record]:
    ids = Occurrences()
    trials: list[Trial] = []
    subjects: dict[str, str] = {}

    def convert(episode: _Episode) -> list[Trace]:
        test_id, error = f"task-{episode.task_id}", text(dig(episode.info, "error"))
        trace = trace_of(episode.traj, source.options.zone)
        content = digest([episode.traj, episode.reward, error])[:12]
        trace.trace_id = ids.distinct(f"{test_id}-{episode.trial or 0}-{content}")
        if isinstance(actions := dig(episode.info, "task", "actions"), list):
            calls = ((action.get("name"), action.get("kwargs")) for action in mappings(actions))
            trace.expected = expected_calls(calls)
        outcome = outcome_of(None if error and not episode.traj else episode.reward)
        trial = Trial(test_id, outcome, count(episode.trial), episode.reward, message=error)
        trials.append(trial_of(trace, trial))
        if instruction := dig(episode.info, "task", "instruction"):
            subjects.setdefault(test_id, digest(instruction)[:8])
        return [trace]

    yield from converted(source, convert, _Episode)
    for trial in trials:  # an aborted trial does not say what its task was
        trial.subject = subjects.get(trial.test_id)
        yield trial


FORMAT = Format("tau-bench", 34, _recognises, _read)
