"""Reads a conversation that a test holds in memory, in any format that a file could have."""

from pathlib import Path
from typing import Any

import msgspec

from coverage_core.errors import SkillcovError
from coverage_core.ingest.formats import Head, recognise
from coverage_core.ingest.source import Source
from coverage_core.language import tr
from coverage_core.records import Trace


def traces_of(value: object) -> list[Trace]:
    """Return the traces in lists and dicts, in SDK objects, or in JSON text."""
    content = _as_json(value)
    if content.strip() == b"[]":
        return []
    head = Head(Source(tr("the conversation"), Path(), content=content))
    if found := recognise(head):
        return [record for record in found.read(head.source) if isinstance(record, Trace)]
    raise SkillcovError(
        tr(
            "This is not a conversation in a format that skillcov reads. Pass a list of chat "
            "messages, an API response or spans, or record each call with skill_trace.record()."
        )
    )


def _as_json(value: object) -> bytes:
    if hasattr(value, "all_messages_json"):  # a result of Pydantic AI
        value = value.all_messages_json()
    elif hasattr(value, "to_input_list"):  # a dataclass, which msgspec would not hand to _plain
        value = _plain(value)
    if isinstance(value, str):
        return value.encode(errors="replace")
    return value if isinstance(value, bytes) else msgspec.json.encode(value, enc_hook=_plain)


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if hasattr(value, "to_input_list"):  # a result of the OpenAI Agents SDK
        waiting = [
            {"type": "function_call_output", "call_id": call.call_id, "status": "pending"}
            for call in getattr(value, "interruptions", ())
        ]
        return [*value.to_input_list(), *waiting]
    if hasattr(value, "to_json"):  # an OpenTelemetry span
        return msgspec.Raw(value.to_json())
    return str(value)
