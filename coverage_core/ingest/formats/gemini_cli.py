"""Gemini CLI: a saved session, or the journal from which it is rebuilt."""

from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

import msgspec
from msgspec import Struct

from coverage_core.ingest.blocks import Answer, contents, text_of
from coverage_core.ingest.failures import reported_status
from coverage_core.ingest.formats import Format
from coverage_core.ingest.json_documents import converted
from coverage_core.ingest.messages import add_reply
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.steps import with_steps
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import Json, mapping, text, total
from coverage_core.language import tr
from coverage_core.records import Call, Trace


class _ToolCall(Struct):
    name: str
    id: str | int | None = None
    args: Any = None
    result: Any = None
    status: str | None = None
    timestamp: Any = None


class _Message(Struct, rename="camel"):
    type: str
    id: str | int | None = None
    timestamp: Any = None
    content: Any = None
    display_content: Any = None
    tool_calls: list[_ToolCall] | None = None
    tokens: Json | None = None
    model: str | None = None


def _is_header(record: Json) -> bool:
    return "sessionId" in record and "projectHash" in record


class _Journal:
    """Replays the records that add, replace and take back the messages of a session."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._header: Json = {}
        self._messages: dict[object, _Message] = {}

    def apply(self, record: Json) -> list[Trace]:
        """Apply one record. If it begins another session, return the one that has ended."""
        ended = []
        if "$rewindTo" in record:
            target = record["$rewindTo"]
            while self._messages and self._messages.popitem()[0] != target:
                pass
        elif "$set" in record:
            self._replace_messages(mapping(record["$set"]))
        elif _is_header(record):
            if record["sessionId"] != self._header.get("sessionId"):
                ended = self.finish()
            self._header = record
            self._replace_messages(record)
        elif self._header:
            self._add(msgspec.convert(record, _Message))
        else:
            raise BadRecord(tr("this record belongs to no session."))
        return ended

    def finish(self) -> list[Trace]:
        messages, self._messages = list(self._messages.values()), {}
        header, self._header = self._header, {}
        return [_trace(header, messages, self._zone)] if header else []

    def _replace_messages(self, fields: Json) -> None:
        if "messages" in fields:
            messages = msgspec.convert(fields["messages"], list[_Message])
            self._messages = {}
            for message in messages:
                self._add(message)

    def _add(self, message: _Message) -> None:
        self._messages[object() if message.id is None else message.id] = message


def _read(source: Source) -> Iterator[Record]:
    journal = _Journal(source.options.zone)
    yield from converted(source, journal.apply, Json)
    yield from journal.finish()


def _trace(header: Json, messages: list[_Message], zone: tzinfo) -> Trace:
    trace = Trace(str(header["sessionId"]), started=parse_time(header.get("startTime"), zone))
    trace.rank = int(header.get("kind") == "subagent")
    for message in messages:
        parts = contents(message.display_content or message.content)
        said = "\n".join(part for part in parts if isinstance(part, str))
        if message.type == "user" and said and not said.startswith("<session_context>"):
            trace.turns.append(said)
        elif message.type == "gemini":
            add_reply(trace, said)
            trace.model = trace.model or message.model
        trace.calls += [_call(call, zone) for call in message.tool_calls or ()]
        trace.ended = parse_time(message.timestamp, zone) or trace.ended
    tokens = [message.tokens for message in messages if message.tokens]
    trace.input_tokens = total([used.get("input") for used in tokens])
    trace.output_tokens = total(
        [used.get(key) for used in tokens for key in ("output", "thoughts")]
    )
    trace.calls = with_steps(trace.calls)
    return trace


def _call(call: _ToolCall, zone: tzinfo) -> Call:
    answers = (part.result for part in contents(call.result) if isinstance(part, Answer))
    return Call(
        call.name,
        text(call.args),
        reported_status(call.status),
        next(answers, None) or text_of(call.result),
        parse_time(call.timestamp, zone),
        call_id=text(call.id),
    )


FORMAT = Format("gemini-cli", 70, lambda head: any(map(_is_header, head.rows)), _read)
