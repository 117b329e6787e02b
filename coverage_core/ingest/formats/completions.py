"""Rollouts with a `prompt` and a `completion`, as verifiers and TRL save them."""

from collections.abc import Iterator
from typing import Any

from coverage_core.ingest.failures import tells_of_error
from coverage_core.ingest.formats import Format
from coverage_core.ingest.identity import Occurrences, digest
from coverage_core.ingest.labels import label, result_in, trial_of
from coverage_core.ingest.messages import is_message, messages_of, trace_of
from coverage_core.ingest.offers import offers_in
from coverage_core.ingest.sheets import cell_text
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.spans.exports import exported, holds
from coverage_core.ingest.values import Json, count, dig, first, mapping, parsed, text
from coverage_core.language import tr
from coverage_core.records import Trace, Trial

_RESULT_KEYS = {"reward", "score", "outcome"}


def _is_rollout(record: Json) -> bool:
    if "prompt" not in record or "tool" in record or "tool_name" in record:
        return False
    said = parsed(record.get("completion"))
    has_messages = isinstance(said, list) and any(map(is_message, said))
    return has_messages or record.keys() >= {"completion", "example_id", "reward"}


def _read(source: Source) -> Iterator[Record]:
    ids = Occurrences()

    def convert(record: Any) -> list[Trace | Trial]:
        if "prompt" not in mapping(record):
            raise BadRecord(tr("there are no chat messages in this record."))
        asked = _messages(record["prompt"], "user")
        answered = _messages(record.get("completion"), "assistant")
        trace = trace_of(messages_of(asked + answered), source.options.zone)
        trace.model = text(record.get("model"))
        trace.offered = offers_in(first(record, "tool_defs", "oai_tools", "tools"))
        trace.input_tokens = count(dig(record, "token_usage", "input_tokens"))
        trace.output_tokens = count(dig(record, "token_usage", "output_tokens"))
        labels = mapping(parsed(first(record, "info", "metadata"))) | record
        label(trace, labels)
        stated = text(record.get("trace_id"))
        if _RESULT_KEYS.isdisjoint(record):
            trace.trace_id = stated or source.unnamed()
            return [trace]
        # Calls in the prompt were written by the author of the example, not by the agent.
        del trace.calls[: len(trace_of(messages_of(asked)).calls)]
        trace.trace_id = stated or ids.distinct(digest(record))
        trace.test_id = trace.test_id or _test_id(record)
        return [trace, _trial(record, trace)]

    return exported(source, convert)


def _messages(said: Any, role: str) -> list[Any]:
    listed = parsed(said)
    if not (isinstance(listed, list) and any(map(is_message, listed))):
        return [{"role": role, "content": text(said)}] if said else []
    # verifiers saves each call as JSON text.
    return [
        message | {"tool_calls": list(map(parsed, calls))}
        if isinstance(calls := mapping(message).get("tool_calls"), list)
        else message
        for message in listed
    ]


def _test_id(record: Json) -> str:
    example = first(record, "example_id", "id")
    task = record["task"] if isinstance(record.get("task"), str) else "example"
    return f"{task}/{digest(record['prompt'])[:8] if example is None else cell_text(example)}"


def _trial(record: Json, trace: Trace) -> Trial:
    said = {"outcome": record.get("outcome"), "score": first(record, "reward", "score")}
    results = result_in(said, trace)
    trial = results[0] if results else trial_of(trace, Trial(str(trace.test_id), "error"))
    if tells_of_error(record.get("error")):
        trial.outcome, trial.message = "error", text(record["error"])
    trial.subject = digest(trace.turns[:1])[:8]  # every data set numbers its examples from 0
    return trial


FORMAT = Format("completions", 42, lambda head: holds(head, _is_rollout), _read)
