"""Chat messages, in the dialects of every format that embeds them."""

from datetime import UTC, tzinfo
from typing import Any

import msgspec
from msgspec import Struct

from coverage_core.ingest.blocks import ITEM_TYPES, Answer, ToolRequest, answered, contents, text_of
from coverage_core.ingest.failures import call_status
from coverage_core.ingest.source import BadRecord
from coverage_core.ingest.steps import STEP_TOOLS, with_steps
from coverage_core.ingest.table.words import word
from coverage_core.ingest.times import milliseconds_between, parse_time
from coverage_core.ingest.values import Json, first, mapping, mappings, text, total
from coverage_core.language import tr
from coverage_core.records import Call, LateAnswer, Status, Trace

Id = str | int | None

_ROLES = {
    spelling: role
    for role, names in {
        "user": "user human HumanMessage",
        "assistant": "assistant ai model agent AIMessage AIMessageChunk",
        "tool": "tool function ipython ToolMessage",
        "system": "system developer SystemMessage",
    }.items()
    for name in names.split()
    for spelling in (name, name.lower(), name.title(), name.upper())
}
_PYDANTIC_ROLES = {"request": "user", "response": "assistant"}
_RECENT_CALLS = 64
_INPUT_TOKENS = ["input_tokens", "prompt_tokens", "inputTokens", "request_tokens"]
_INPUT_TOKENS += ["promptTokenCount", "prompt_token_count"]
_OUTPUT_TOKENS = ["output_tokens", "completion_tokens", "outputTokens", "response_tokens"]
_OUTPUT_TOKENS += ["candidatesTokenCount", "candidates_token_count"]


class Function(Struct, omit_defaults=True, gc=False):
    name: str | None = None
    arguments: Any = None
    input: Any = None


class ToolCall(Struct, omit_defaults=True, gc=False):
    id: Id = None
    function: Function | str | None = None  # Inspect has just the name here
    custom: Function | None = None
    name: str | None = None  # tau2 and LangChain have no `function` level
    arguments: Any = None
    args: Any = None


class Message(Struct, omit_defaults=True, gc=False):
    """A message, or an item of the Responses API."""

    role: str | None = None
    content: Any = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: Any = None  # Inspect lists several on a user message that carries images
    name: str | None = None
    type: str | None = None
    id: Any = None
    function_call: Function | None = None
    parts: Any = None
    call_id: Id = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    error: Any = None
    is_error: Any = None
    status: Any = None
    timestamp: Any = None
    kwargs: "Message | None" = None  # LangChain's two ways to serialise a message
    data: Any = None
    invalid_tool_calls: Any = None
    kind: Any = None  # Pydantic AI has this in place of a role
    # What the built-in tools of the Responses API were given, and what they found.
    actions: Any = None
    operation: Any = None
    queries: Any = None
    code: Any = None
    outputs: Any = None
    results: Any = None
    approval_request_id: Any = None


def is_message(value: object) -> bool:
    """Tell whether a value is a chat message or an item about a tool, in any dialect."""
    if not isinstance(value, dict):
        return False
    speaker = value.get("role") or value.get("type")
    if not isinstance(speaker, str):
        return is_pydantic_message(value)
    if speaker in _ROLES or (
        "role" in value and (word(speaker) in _ROLES or "tool_calls" in value)
    ):
        inner = mapping(value.get("data")) or value
        return not inner.keys().isdisjoint(("content", "parts", "tool_calls", "function_call"))
    if speaker == "constructor":
        return "content" in mapping(value.get("kwargs"))
    is_item = speaker.endswith(ITEM_TYPES) and speaker != "tool_call"
    return is_item and ("call_id" in value or "id" in value or "arguments" in value)


def is_pydantic_message(value: Json) -> bool:
    """Tell whether an object is one of Pydantic AI's requests or responses."""
    return value.get("kind") in ("request", "response") and isinstance(value.get("parts"), list)


def messages_of(value: object) -> list[Message]:
    """Convert a list of logged messages. It fails validation if they have another shape."""
    return msgspec.convert(value, list[Message])


def tokens_of(usages: list[Json]) -> tuple[int | None, int | None]:
    """Return input and output tokens. Only Anthropic counts cached input apart."""
    inputs = [first(usage, *_INPUT_TOKENS) for usage in usages]
    for cached in ("cache_read_input_tokens", "cache_creation_input_tokens"):
        inputs += [usage.get(cached) for usage in usages]
    return total(inputs), total([first(usage, *_OUTPUT_TOKENS) for usage in usages])


def trace_of(
    messages: list[Message],
    zone: tzinfo = UTC,
    earlier: dict[str | None, Call] | None = None,
) -> Trace:
    """Return the conversation, as yet without an id.

    `earlier` holds the calls, by id, that earlier parts of it left without an answer. Those that
    these messages answer are filled in and taken out.
    """
    return _Conversation(zone, earlier).read(messages)


def add_reply(trace: Trace, said: str | None) -> None:
    """Safety checks read all that the agent said, so an earlier reply is kept too."""
    if said and said != trace.reply:
        if trace.reply:
            trace.earlier_replies.append(trace.reply)
        trace.reply = said


class _Conversation:
    __slots__ = ("_calls", "_earlier", "_has_steps", "_late", "_now", "_waiting", "_zone")

    def __init__(self, zone: tzinfo, earlier: dict[str | None, Call] | None) -> None:
        self._zone, self._earlier = zone, earlier
        self._calls: list[Call] = []
        self._waiting: dict[str | None, list[Call]] = {}  # ids repeat: the oldest is answered first
        self._late: list[LateAnswer] = []
        self._now: float | None = None
        self._has_steps = False

    def read(self, messages: list[Message]) -> Trace:
        trace = Trace("", self._calls, answers=self._late)
        flow: list[str] = []  # the pieces of `Trace.flow`
        placed = 0  # how many calls they hold
        for message in messages:
            if message.timestamp is not None:
                self._now = parse_time(message.timestamp, self._zone)
                trace.started, trace.ended = trace.started or self._now, self._now or trace.ended
            role = _ROLES.get(message.role)  # type: ignore[arg-type]
            if role is None:
                message = _unpacked(message)
                role = _ROLES.get(word(message.role or message.type or ""))
                role = role or _PYDANTIC_ROLES.get(str(message.kind))
                role = role or ("assistant" if message.tool_calls else None)
            said = message.content
            if role == "tool":
                self._tool_message(message)
            elif role is None:
                self._item(message)
            elif role != "system":
                before = len(self._calls)  # what a message says comes before its own calls
                if type(said) is not str and (said := said or message.parts):
                    said = self._blocks(said, repeats_calls=bool(message.tool_calls))
                if role == "assistant":
                    if said and said != trace.reply:
                        add_reply(trace, said)
                        flow.append("c" * (before - placed) + "a")
                        placed = before
                    self._requests(message)
                elif said:
                    trace.turns.append(said)
                    flow.append("c" * (before - placed) + "u")
                    placed = before
        if len(trace.turns) > 1 or trace.earlier_replies:  # otherwise there is only one order
            trace.flow = "".join(flow) + "c" * (len(self._calls) - placed)
        if self._has_steps:
            trace.calls = with_steps(self._calls)
        return trace

    def _requests(self, message: Message) -> None:
        if message.tool_calls:
            for call in message.tool_calls:
                function = call.function or call.custom
                if isinstance(function, Function):
                    self._call(call.id, function.name, function.arguments, function.input)
                else:
                    self._call(call.id, function or call.name, call.arguments, call.args)
        elif message.function_call:
            self._call(None, message.function_call.name, message.function_call.arguments)
        if message.invalid_tool_calls:
            for block in mappings(message.invalid_tool_calls):
                if block.get("name"):
                    self._blocks(block | {"type": "invalid_tool_call"}, repeats_calls=False)

    def _tool_message(self, message: Message) -> None:
        result = message.content
        if type(result) is not str:
            result = result or message.parts
            if answers := [part for part in contents(result) if isinstance(part, Answer)]:
                for answer in answers:
                    self._answer(*answer)
                return
            result = text_of(message.content)
        status: Status = "ok"
        if message.error or message.is_error or message.status:
            status = answered(message.error or message.is_error, message.status)
            result = result or text(mapping(message.error).get("message")) or result
        call_id = message.tool_call_id
        if call_id is None and str(message.id) in self._waiting:
            call_id = message.id
        self._answer(call_id, message.name, result, status)

    def _item(self, item: Message) -> None:
        """Nearly all items are plain function calls and their outputs, which take a short cut."""
        is_plain = not item.error and item.status in (None, "completed")
        if is_plain and item.type == "function_call":
            self._call(item.call_id or text(item.id), item.name, item.arguments)
        elif is_plain and item.type == "function_call_output":
            self._answer(item.call_id, None, text_of(item.output), "ok")
        elif item.type and item.type.endswith(ITEM_TYPES):
            self._blocks(msgspec.structs.asdict(item), repeats_calls=False)

    def _blocks(self, content: object, repeats_calls: bool) -> str:
        said = []
        for part in contents(content):
            if isinstance(part, str):
                said.append(part)
            elif isinstance(part, Answer):
                self._answer(*part)
            elif not repeats_calls or part.by_provider:
                self._request(part)
        return "\n".join(said)

    def _request(self, part: ToolRequest) -> None:
        if part.by_provider and part.call_id and self._is_waiting(part.call_id):
            return  # an MCP call that needed approval is announced twice, and made once
        self._call(part.call_id, part.name, part.arguments)
        self._calls[-1].status = part.status

    def _is_waiting(self, call_id: str) -> bool:
        return bool(self._waiting.get(call_id)) or call_id in (self._earlier or ())

    def _call(self, call_id: Id, name: str | None, arguments: Any, otherwise: Any = None) -> None:
        if not name:
            raise BadRecord(tr("a tool call has no name."))
        if type(arguments) is not str:
            arguments = text(otherwise if arguments is None else arguments)
        key = None if call_id is None else str(call_id)
        call = Call(name, arguments or None, None, None, self._now, None, key)
        self._calls.append(call)
        self._waiting.setdefault(key, []).append(call)
        if name.startswith(STEP_TOOLS):
            self._has_steps = True

    def _answer(self, call_id: Id, name: str | None, result: str | None, status: Status) -> None:
        queue = None if call_id is None else self._waiting.get(str(call_id))
        call = queue.pop(0) if queue else self._unanswered(call_id, name)
        if call:
            call.result, call.status = result, status
            if call.started:
                call.duration_ms = milliseconds_between(call.started, self._now)
        elif call_id is not None:
            self._late.append(LateAnswer(str(call_id), call_status(status, result), result))

    def _unanswered(self, call_id: Id, name: str | None) -> Call | None:
        if self._earlier and str(call_id) in self._earlier:
            return self._earlier.pop(str(call_id))
        for call in self._calls[-_RECENT_CALLS:]:
            fits = (name or call.tool) == call.tool and (call_id is None or not call.call_id)
            if fits and not call.status:
                return call
        return None


def _unpacked(message: Message) -> Message:
    if inner := message.kwargs:
        class_name = message.id[-1] if isinstance(message.id, list) and message.id else None
        inner.type = inner.type or text(class_name)
        return inner
    if message.type in _ROLES and isinstance(message.data, dict):
        return msgspec.convert(message.data | {"type": message.type}, Message)
    return message
