"""Claude Code: its session files, and what `--output-format stream-json` prints."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from coverage_core.ingest.blocks import text_of
from coverage_core.ingest.formats import Format
from coverage_core.ingest.grouping import by_trace
from coverage_core.ingest.json_documents import converted
from coverage_core.ingest.messages import Message, tokens_of, trace_of
from coverage_core.ingest.offers import distinct_offers, offers_in
from coverage_core.ingest.source import Record, Source
from coverage_core.ingest.steps import step
from coverage_core.ingest.table.words import word
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import Json, first, mapping, mappings, text, unwrapped
from coverage_core.records import Call, Offer, Trace

# What the program itself puts into user messages.
_NOT_TYPED = re.compile(
    r"\s*(<(command-|local-command-|bash-|system-reminder|task-notification|ide_|user-prompt-)"
    r"|\[Request interrupted|Caveat: The messages below|This session is being continued"
    r"|Base directory for this skill:)"
)
_SKILL_BODY = re.compile(r"Base directory for this skill: .*?([^/\\\r\n]+)[/\\]?\s*$", re.MULTILINE)
_SYNTHETIC = "<synthetic>"


class _Line(Struct, gc=False):
    trace_id: str
    message: Message
    uuid: str | None
    sidechain: bool
    model: str | None
    usage: Json
    skill: str | None


def _is_line(record: Json) -> bool:
    message = mapping(record.get("message"))
    return "content" in message and word(str(record.get("type"))) in ("user", "assistant")


def _read(source: Source) -> Iterator[Record]:
    sessions: dict[object, str] = {}  # by the uuid of each line, and by each later session id
    offered: dict[str, list[Offer]] = {}  # by session
    latest = ""

    def convert(value: Any) -> Iterator[_Line]:
        nonlocal latest
        for record in unwrapped(value, lambda record: "type" in record):
            # A resumed session goes on under a new id, in a file that opens with the old lines.
            stated = text(first(record, "sessionId", "session_id"))
            parent = text(first(record, "parentUuid", "logicalParentUuid"))
            latest = sessions.get(parent) or sessions.get((stated,)) or stated or latest
            if stated:
                sessions[stated,] = latest
            if uuid := text(record.get("uuid")):
                sessions[uuid] = latest
            if _is_line(record):
                yield _line(record, latest)
            elif record.get("subtype") == "init":
                listed = offered.get(latest, []) + offers_in(record.get("tools"))
                offered[latest] = distinct_offers(listed)

    for lines in by_trace(source, converted(source, convert)):
        trace = _trace(lines, source)
        trace.offered = offered.get(lines[0].trace_id, [])
        yield trace


def _line(record: Json, session: str) -> _Line:
    message = record["message"]
    sidechain = bool(record.get("isSidechain") or record.get("parent_tool_use_id"))
    content = message["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)
    said = [block for block in blocks if block.get("type") == "text"]
    body = _SKILL_BODY.match(text_of(said) or "") if record["type"] == "user" else None
    model = text(message.get("model"))
    aside = (
        sidechain or record.get("isMeta") or record.get("isCompactSummary") or model == _SYNTHETIC
    )
    kept = [
        block
        for block in blocks
        if block.get("type") != "text" or not (aside or _NOT_TYPED.match(str(block.get("text"))))
    ]
    parsed = Message(
        record["type"], kept, id=text(message.get("id")), timestamp=record.get("timestamp")
    )
    trace_of([parsed])  # a call without a name is reported here, where its line is known
    return _Line(
        session,
        parsed,
        text(record.get("uuid")),
        sidechain,
        None if model == _SYNTHETIC else model,
        mapping(message.get("usage")),
        body[1].strip() if body else None,
    )


def _trace(lines: list[_Line], source: Source) -> Trace:
    zone = source.options.zone
    lines = list({line.uuid or index: line for index, line in enumerate(lines)}.values())
    trace = trace_of([line.message for line in lines], zone)
    trace.trace_id = lines[0].trace_id or source.unnamed()
    trace.rank = int(all(line.sidechain for line in lines))
    trace.model = next((line.model for line in lines if line.model), None)
    # The lines of one API message repeat its usage, which is final on the last.
    usages = {line.message.id or index: line.usage for index, line in enumerate(lines)}
    trace.input_tokens, trace.output_tokens = tokens_of(list(usages.values()))
    unique: dict[object, Call] = {}
    for index, call in enumerate(trace.calls):
        unique.setdefault((call.call_id or index, call.tool), call)
    trace.calls = list(unique.values())
    loaded = {call.tool.rpartition(":")[2] for call in trace.calls if call.kind == "skill"}
    for line in lines:  # a skill that the user called by its slash command has no Skill call
        if line.skill and line.skill not in loaded:
            at = parse_time(line.message.timestamp, zone)
            trace.calls.append(step("skill", line.skill, Call("", status="ok", started=at)))
    return trace


FORMAT = Format("claude-code", 72, lambda head: head.has(_is_line), _read)
