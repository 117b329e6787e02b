"""tau2-bench: one results file, or `results.json` beside a folder of simulations."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from coverage_core.errors import SkillcovError
from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.formats.tau_bench import outcome_of
from coverage_core.ingest.identity import digest
from coverage_core.ingest.json_documents import converted, each, records
from coverage_core.ingest.labels import trial_of
from coverage_core.ingest.listed_calls import expected_calls
from coverage_core.ingest.messages import messages_of, tokens_of, trace_of
from coverage_core.ingest.offers import offers_in
from coverage_core.ingest.source import Record, Source
from coverage_core.ingest.times import milliseconds_between, parse_time
from coverage_core.ingest.values import Json, count, dig, mapping, mappings, number, text
from coverage_core.language import tr
from coverage_core.records import Grade, Trial


class _Results(Struct):
    info: Any = None
    tasks: list[Json] | None = None
    simulations: list[Any] | None = None
    simulation_index: list[Json] | None = None


class _Simulation(Struct):
    id: str | int
    task_id: str | int
    trial: int | None = None
    reward_info: Json | None = None
    termination_reason: str | None = None
    start_time: Any = None
    end_time: Any = None
    messages: list[Json] | None = None
    ticks: list[Json] | None = None


def _is_simulation(record: Json) -> bool:
    has_conversation = "messages" in record or "ticks" in record
    return has_conversation and record.keys() >= {"task_id", "termination_reason"}


def _is_results(record: Json) -> bool:
    listed = "simulations" in record or "simulation_index" in record
    return record.keys() >= {"info", "tasks"} and (
        listed or bool(dig(record, "info", "agent_info"))
    )


def _recognises(head: Head) -> bool:
    return any(_is_results(row) or _is_simulation(row) for row in head.rows)


def _read(source: Source) -> Iterator[Record]:
    def convert(record: Json) -> Iterator[Record]:
        if not _is_results(record):
            yield from _records(record, _results_above(source), source)
            return
        results = msgspec.convert(record, _Results)
        if not results.simulations:
            source.companions += _simulation_files(source, results)
        yield from each(
            source, "simulations", results.simulations or (), lambda s: _records(s, results, source)
        )

    return converted(source, convert, Json)


def _simulation_files(source: Source, results: _Results) -> list[Path]:
    folder = Path(source.name).with_name("simulations")
    files = sorted(folder.glob("*.json*"))
    if len(files) < max(1, len(results.simulation_index or ())):
        raise SkillcovError(
            tr(
                "{file}: some or all of its simulations are missing from {folder}. "
                "Copy the whole results folder.",
                file=source.name,
                folder=folder,
            )
        )
    return files


def _results_above(source: Source) -> _Results:
    path = Path(source.name).absolute().parent.with_name("results.json")
    return _load(path, path.stat().st_mtime_ns) if path.is_file() else _Results()


@lru_cache(maxsize=1)
def _load(path: Path, _version: int) -> _Results:
    return next((results for _, results in records(Source(str(path), path), _Results)), _Results())


def _records(record: Any, results: _Results, source: Source) -> list[Record]:
    simulation, zone = msgspec.convert(record, _Simulation, strict=False), source.options.zone
    task_id = str(simulation.task_id)
    task = next((task for task in results.tasks or () if str(task.get("id")) == task_id), {})
    messages = _agent_messages(simulation)
    trace = trace_of(messages_of(messages), zone)
    trace.trace_id = str(simulation.id)
    if not trace.turns and task.get("ticket"):
        trace.turns = [str(task["ticket"])]
    trace.started = parse_time(simulation.start_time, zone) or trace.started
    trace.ended = parse_time(simulation.end_time, zone) or trace.ended
    trace.model = text(dig(results.info, "agent_info", "llm"))
    defined = mapping(dig(results.info, "environment_info", "tool_defs"))
    trace.offered = offers_in(list(defined.values()))
    if isinstance(actions := dig(task, "evaluation_criteria", "actions"), list):
        own = (action for action in mappings(actions) if action.get("requestor") != "user")
        trace.expected = expected_calls((a.get("name"), _compared_arguments(a)) for a in own)
    usages = [mapping(m.get("usage")) for m in messages if m.get("role") == "assistant"]
    trace.input_tokens, trace.output_tokens = tokens_of(usages)
    reward = number(dig(simulation.reward_info, "reward"))
    breakdown = mapping(dig(simulation.reward_info, "reward_breakdown"))
    trial = Trial(
        f"task-{task_id}",
        outcome_of(reward),
        count(simulation.trial),
        reward,
        duration_ms=milliseconds_between(trace.started, trace.ended),
        grades=[Grade(name, number(score)) for name, score in breakdown.items()],
        subject=digest([task.get("user_scenario"), task.get("ticket")])[:8] if task else None,
    )
    if simulation.termination_reason not in ("user_stop", "agent_stop"):
        trial.message = simulation.termination_reason
    return [trial_of(trace, trial), trace]


def _compared_arguments(action: Json) -> Json:
    """An expected action may name the few arguments that matter."""
    compared = action.get("compare_args")
    arguments = mapping(action.get("arguments")).items()
    return {k: v for k, v in arguments if not isinstance(compared, list) or k in compared}


def _agent_messages(simulation: _Simulation) -> list[Json]:
    """Return the conversation without the results of the simulated user's own tools."""
    messages = simulation.messages or _spoken(simulation.ticks or [])
    flat = [one for many in messages for one in mappings(many.get("tool_messages")) or [many]]
    return [message for message in flat if message.get("requestor") != "user"]


def _spoken(ticks: list[Json]) -> list[Json]:
    """Join a voice run's ticks into messages. Each tick holds a few syllables of either side."""
    messages: list[Json] = []
    speaking: dict[str, Json] = {}
    for tick in ticks:
        at = {"timestamp": tick.get("timestamp")}
        for role, key in (("user", "user_chunk"), ("assistant", "agent_chunk")):
            if not (said := text(dig(tick, key, "content"))):
                speaking.pop(role, None)
            elif role in speaking:
                speaking[role]["content"] += said
            else:
                speaking[role] = at | {"role": role, "content": said}
                messages.append(speaking[role])
        if calls := tick.get("agent_tool_calls") or dig(tick, "agent_chunk", "tool_calls"):
            messages.append(at | {"role": "assistant", "tool_calls": calls})
        messages += [
            {"role": "tool"} | result for result in mappings(tick.get("agent_tool_results"))
        ]
    return messages


FORMAT = Format("tau2-bench", 32, _recognises, _read)
