"""Codex CLI: its session files, and what `codex exec --json` prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from coverage_core.ingest.blocks import text_of
from coverage_core.ingest.failures import reported_status
from coverage_core.ingest.formats import Format
from coverage_core.ingest.json_documents import converted
from coverage_core.ingest.listed_calls import listed_call
from coverage_core.ingest.messages import Message, add_reply, is_message, messages_of, trace_of
from coverage_core.ingest.offers import offers_in
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.steps import step
from coverage_core.ingest.values import Json, count, dig, first, mapping, mappings, text, total
from coverage_core.language import tr
from coverage_core.records import Call, Trace

# What the program itself puts into user messages.
_NOT_TYPED = re.compile(r"\s*(<(\w+_\w+|skill)[\s>]|# AGENTS\.md instructions)")
_SKILL = re.compile(r"\s*<skill>\s*<name>(.+?)</name>")
# A result has no error flag. Codex tells the model in these words, ahead of any output.
_FAILED = re.compile(
    r"((Chunk ID|Wall time)[^\n]*\n)*(Process exited with code|Exit code:) -?[1-9]"
    r'|\{"output":.*"exit_code": ?-?[1-9]\d*,[^{}]*\}\}$'
    r"|(Wall time[^\n]*\n)?aborted\b|unsupported (custom tool )?call|failed in sandbox"
    r"|[\w ]{0,30}(rejected by user|rejected:|verification failed|failed:)",
    re.DOTALL,
)
# The items of `codex exec --json` that are calls, and the field with their arguments.
_PRINTED_CALLS = {
    "command_execution": "command",
    "file_change": "changes",
    "web_search": "query",
    "mcp_tool_call": "arguments",
    "collab_tool_call": "prompt",
}


@dataclass
class _CodexSession:
    header: Json
    messages: list[Message] = field(default_factory=list)
    printed: dict[object, Json] = field(default_factory=dict)  # each item in its latest state
    failed: set[str | None] = field(default_factory=set)  # the ids of calls
    skills: list[str] = field(default_factory=list)
    usages: list[Json] = field(default_factory=list)
    model: str | None = None

    def add(self, record: Json) -> None:
        kind, payload = record.get("type"), mapping(record.get("payload"))
        if kind == "response_item":
            self._add_item(payload | {"timestamp": record.get("timestamp")})
        elif kind == "event_msg":
            self._add_event(payload)
        elif kind == "turn_context":
            self.model = self.model or text(payload.get("model"))
        elif kind == "turn.completed":
            self.usages.append(mapping(record.get("usage")))
        elif item := mapping(record.get("item")):
            self.printed[len(self.usages), text(item.get("id"))] = item
        elif is_message(record):  # the first versions did not wrap their items
            self._add_item(record)

    def _add_item(self, item: Json) -> None:
        if item.get("role") == "user":
            said = [(part, str(part.get("text"))) for part in mappings(item.get("content"))]
            self.skills += [found[1] for _, words in said if (found := _SKILL.match(words))]
            item["content"] = [part for part, words in said if not _NOT_TYPED.match(words)]
        elif str(item.get("namespace")).startswith("mcp__"):
            item["name"] = f"{item['namespace'].rstrip('_')}__{str(item.get('name')).lstrip('_')}"
        (message,) = messages_of([item])
        trace_of([message])  # a call without a name is reported here, where its line is known
        self.messages.append(message)

    def _add_event(self, event: Json) -> None:
        """Events repeat the conversation, but only they say that an MCP call or a patch failed."""
        if used := mapping(dig(event, "info", "total_token_usage")):
            self.usages = [used]
        ended = mapping(event.get("item")) or event
        result = mapping(ended.get("result"))
        if (
            reported_status(ended.get("status")) == "error"
            or ended.get("success") is False
            or "Err" in result
            or dig(result, "Ok", "isError")
        ):
            self.failed.add(text(first(ended, "call_id", "id")))

    def trace(self, source: Source) -> Trace:
        trace = trace_of(self.messages, source.options.zone)
        for call in trace.calls:
            if (call.call_id and call.call_id in self.failed) or _FAILED.match(call.result or ""):
                call.status = "error"
        for item in self.printed.values():
            if item.get("type") == "agent_message":
                add_reply(trace, text(item.get("text")))
            elif str(item.get("type")) in _PRINTED_CALLS:
                trace.calls.append(_printed_call(item))
        trace.calls += [step("skill", name, Call("", status="ok")) for name in self.skills]
        # A sub-agent has an id of its own, and the session id of the agent that started it.
        own_id = first(self.header, "id", "thread_id")
        trace.trace_id = text(self.header.get("session_id") or own_id) or source.unnamed()
        trace.rank = int(trace.trace_id != own_id)
        trace.model, trace.offered = self.model, offers_in(self.header.get("dynamic_tools"))
        trace.input_tokens = total([usage.get("input_tokens") for usage in self.usages])
        trace.output_tokens = total([usage.get("output_tokens") for usage in self.usages])
        return trace


def _printed_call(item: Json) -> Call:
    kind = item["type"]
    name, key = item.get("tool") or kind, _PRINTED_CALLS[kind]
    result = item.get("aggregated_output") or dig(item, "result", "content")
    return listed_call(
        {
            "name": f"mcp__{item['server']}__{name}" if item.get("server") else name,
            "id": item.get("id"),
            "args": item.get(key) if key == "arguments" else {key: item.get(key)},
            "result": text_of(result),
            "status": item.get("status"),
            "error": item.get("error") or count(item.get("exit_code")),
        }
    )


def _header(record: Json) -> Json:
    is_early = record.keys() - {"git"} == {"id", "timestamp", "instructions"}
    if is_early or record.get("type") == "thread.started":
        return record
    return mapping(record.get("payload")) if record.get("type") == "session_meta" else {}


def _read(source: Source) -> Iterator[Record]:
    sessions: list[_CodexSession] = []  # the one that is being read, if any

    def convert(record: Json) -> Iterator[Trace]:
        if not (header := _header(record)):
            if not sessions:
                raise BadRecord(tr("this record belongs to no session."))
            sessions[0].add(record)
        # A forked session opens with a copy of the one that it came from, header included.
        elif not sessions or header.get("id", "") != sessions[0].header.get("forked_from_id"):
            if sessions:
                yield sessions.pop().trace(source)
            sessions.append(_CodexSession(header))

    yield from converted(source, convert, Json)
    yield from (session.trace(source) for session in sessions)


FORMAT = Format("codex", 46, lambda head: any(map(_header, head.rows)), _read)
