"""Files of conversations: API requests and responses, fine-tuning lines, bare messages."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct, field

from coverage_core.ingest.blocks import grounding_in
from coverage_core.ingest.grouping import by_trace
from coverage_core.ingest.identity import Occurrences
from coverage_core.ingest.json_documents import converted, decode, each
from coverage_core.ingest.labels import label, result_in
from coverage_core.ingest.messages import (
    Message,
    is_message,
    is_pydantic_message,
    tokens_of,
    trace_of,
)
from coverage_core.ingest.offers import distinct_offers, offers_in, offers_of_request
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.times import parse_time
from coverage_core.ingest.values import Json, dig, first, mapping, mappings, parsed, text, total
from coverage_core.language import tr
from coverage_core.records import Call, Trace, Trial

_LISTS = ("messages", "contents", "conversation", "history", "traj")
_EXCHANGE = ("request", "response", "body")
_BEDROCK_BODIES = (("input", "inputBodyJson"), ("output", "outputBodyJson"))
_WRAPPERS = ("data", "conversations", "traces", "results", "items")
_LONGEST_PAUSE = 6 * 3600  # after this many seconds, an id has come back for another conversation
_UNLABELLED = "[null,null,null]"
_OPENING_ITEMS = ("reasoning", "item_reference", "compaction", "mcp_list_tools")
_THREAD_KEYS = ("trace_id", "conversation_id", "session_id", "thread_id")
# An `id` such as 7 or "refund" comes back in the next file, for another execution.
_GENERATED_ID = re.compile(r"(chatcmpl-|resp_|msg_)\w{16}|[0-9a-f]{8}(-?[0-9a-f]{4}){3}")


class _Chat(Struct, omit_defaults=True, gc=False):
    """A conversation and what may stand beside it."""

    messages: list[Message] = []
    trace_id: Any = None
    traceId: Any = None
    id: Any = None
    conversation_id: Any = None
    session_id: Any = None
    model: Any = None
    usage: Any = None
    created: Any = None
    created_at: Any = None
    timestamp: Any = None
    metadata: Any = None
    test_id: Any = None
    trial: Any = None
    skills: Any = None
    outcome: Any = None
    score: Any = None
    choices: Any = None  # these may hold further messages
    response: Any = None
    candidates: Any = None
    output: Any = None
    toolConfig: Any = None  # Bedrock's list of tools
    previous_response_id: Any = None
    tools: msgspec.Raw = msgspec.Raw()  # left as text, because every record repeats it
    functions: msgspec.Raw = msgspec.Raw()
    conversation: Any = None  # OpenAI's id for one that it keeps
    interrupts: Any = field(default=None, name="__interrupt__")  # LangGraph waits for a person


def messages_in(record: object) -> list[Json]:
    """Return the messages of one conversation, wherever the record keeps them."""
    if isinstance(record, list):
        return mappings(record) if any(map(is_message, record[:20])) else []
    if not isinstance(record, dict):
        return []
    if is_message(record):
        return [record]
    found = messages_in(parsed(first(record, *_LISTS)))  # data sets often hold them as JSON text
    found = found or messages_in(record.get("input")) + messages_in(record.get("output"))
    choices = mappings(first(record, "choices", "candidates"))[:1]
    later = [first(choice, "message", "content") for choice in choices]
    later += [dig(record, "output", "message"), *_exchange_in(record)]
    for part in later:
        found += [] if (more := messages_in(part)) == found[-len(more) :] else more
    if found and choices:
        found += grounding_in(choices[0])
    asked = mapping(record.get("request")) | record
    prompt = asked.get("input") or asked.get("contents")
    if found and isinstance(prompt, str) and all(m.get("role") != "user" for m in found):
        found.insert(0, {"role": "user", "content": prompt})
    return found


def wrapped_in(record: object) -> list[Any]:
    """Return the conversations in a record that is not one itself."""
    held = first(record, *_WRAPPERS) if isinstance(record, dict) else record
    return held if isinstance(held, list) else []


def read_chats(source: Source, cumulative: bool = False) -> Iterator[Record]:
    """Yield a file's conversations, and the results that stand beside them.

    If tokens are `cumulative`, a record that restates a conversation restates its tokens too.
    """
    reader = _Reader(source)
    held: dict[str | None, list[Trace | Trial]] = defaultdict(list)
    for group in by_trace(source, converted(source, reader.record, bytes)):
        if (trace_id := group[0].trace_id) in reader.chains_with_calls:
            held[trace_id] += group  # the answer to a call may come much later in the file
        else:
            reader.unanswered.pop(trace_id, None)
            yield from _without_repeats(group, cumulative) if len(group) > 1 else group
    for group in held.values():
        yield from _without_repeats(group, cumulative)
    yield from each(source, "messages", reader.threads.values(), reader.thread)
    yield from reader.unjudged_trials()


def if_no_calls() -> str:
    """Say what to export, to a user whose chats hold no calls."""
    return tr("Export whole conversations, with the assistant's tool calls and their results.")


class _Reader:
    def __init__(self, source: Source) -> None:
        self.threads: dict[str | None, list[Json]] = defaultdict(list)  # one message a record
        self.unanswered: dict[str | None, dict[str | None, Call]] = {}  # by trace, then call id
        self.chains_with_calls: set[str] = set()
        self._chains: dict[str, str] = {}  # the trace that each response of OpenAI belongs to
        self._source, self._zone = source, source.options.zone
        self._ids = Occurrences()
        self._thread: str | None = None  # a message that names none goes on with the latest
        self._begun = bool(source.stretches and source.stretches[0].start)
        self._judged: dict[tuple[str, int], bool] = {}  # whether each numbered trial has a result

    def record(self, raw: bytes) -> list[Trace | Trial]:
        try:
            chat = decode(raw, _Chat)
            has_more = chat.choices or chat.response or chat.candidates or chat.output
            has_more = has_more or chat.toolConfig
            if chat.messages and not (has_more or chat.messages[0].kind):
                return self._conversation(chat)
        except msgspec.ValidationError:
            pass  # another shape, or a mistake that the general way reports
        return self._any_shape(decode(raw))

    def thread(self, messages: list[Json]) -> list[Trace | Trial]:
        opening = messages[0]
        chat = _chat_of(opening, messages)
        chat.trace_id = first(opening, *_THREAD_KEYS)
        chat.id = chat.timestamp = None
        if not is_pydantic_message(opening):
            chat.usage = None
        return self._conversation(chat)

    def unjudged_trials(self) -> Iterator[Trial]:
        """A trial without an outcome is an error, if the file judges the test's other trials."""
        tests = {test for (test, _), judged in self._judged.items() if judged}
        for (test, number), judged in self._judged.items():
            if test in tests and not judged:
                yield Trial(test, "error", number)

    def _any_shape(self, record: Any) -> list[Trace | Trial]:
        if is_message(record):
            key = text([first(record, *_THREAD_KEYS), record.get("test_id"), record.get("trial")])
            if key != _UNLABELLED or self._thread is None:
                self._thread = key
            # An API response is a conversation of its own, unless it answers earlier messages.
            is_response = "usage" in record or "stop_reason" in record
            if self._thread in self.threads or not is_response or is_pydantic_message(record):
                self._source.needs_the_rest()
                self.threads[self._thread].append(record)
                return []
        held = wrapped_in(record)
        if messages := messages_in(record) or messages_in(held):
            return self._conversation(_chat_of(mapping(record), messages))
        if any(map(messages_in, held)):
            return list(each(self._source, "data", held, self._any_shape))
        if mapping(record).get("messages") == []:
            return self._conversation(_chat_of(record, []))
        # A file may open with metadata, and items such as reasoning stand between messages.
        opens = not self._begun and "messages" not in mapping(record)
        if isinstance(record, dict) and (opens or self._is_aside(record)):
            self._begun = True
            return []
        raise BadRecord(tr("there are no chat messages in this record."))

    def _is_aside(self, record: Json) -> bool:
        return "type" in record and bool(self.threads or record["type"] in _OPENING_ITEMS)

    def _conversation(self, chat: _Chat) -> list[Trace | Trial]:
        self._begun = True
        metadata = mapping(chat.metadata)
        trace_id = self._known_id(chat, metadata)
        trace = trace_of(chat.messages, self._zone, earlier=self.unanswered.get(trace_id))
        if not (
            trace.turns or trace.calls or all(m.role or m.type or m.kind for m in chat.messages)
        ):
            raise BadRecord(tr("there are no chat messages in this record."))
        trace.trace_id = trace_id or self._new_id(chat)
        if trace.answers and not (trace_id or chat.previous_response_id or chat.id):
            trace.answers = []  # nothing says that it continues another record
        if trace_id or chat.id:
            self._await_more(chat, trace)
        if chat.tools or chat.functions:
            listed = (str(raw, errors="replace") for raw in (chat.tools, chat.functions))
            trace.offered = next(filter(None, map(offers_in, listed)), [])
        if chat.interrupts:
            mark_waiting(trace)
        trace.model = chat.model if isinstance(chat.model, str) else None
        if isinstance(chat.usage, dict):
            trace.input_tokens, trace.output_tokens = tokens_of([chat.usage])
        if time := chat.timestamp or chat.created or chat.created_at:
            trace.started = trace.started or parse_time(time, self._zone)
        if chat.test_id is None and not (metadata or chat.skills):
            return [trace]
        beside = {
            key: getattr(chat, key) for key in ("test_id", "trial", "skills", "outcome", "score")
        }
        labels = metadata | {key: value for key, value in beside.items() if value is not None}
        label(trace, labels)
        results = result_in(labels, trace)
        if trace.test_id and trace.trial is not None:
            if results:
                self._source.needs_the_rest()
            key = trace.test_id, trace.trial
            self._judged[key] = bool(results) or self._judged.get(key, False)
        return [trace, *results]

    def _known_id(self, chat: _Chat, metadata: Json) -> str | None:
        """Return the id that a record states, or that of the conversation which it continues."""
        for stated in (chat.trace_id, chat.traceId, metadata.get("trace_id")):
            if stated is not None and stated != "":
                return str(stated)
        if chat.conversation and (kept := _id_of_kept_conversation(chat)):
            return kept
        if chat.previous_response_id is not None:
            self._source.needs_the_rest()
        return self._chains.get(str(chat.previous_response_id))

    def _new_id(self, chat: _Chat) -> str:
        own = chat.id or chat.conversation_id or chat.session_id
        if isinstance(own, str) and _GENERATED_ID.search(own):
            if (name := self._ids.distinct(own)) != own:
                self._source.needs_the_rest()
            return name
        # In a test run, a short id comes back for each trial. In production it names one chat.
        short = self._source.options.growing and text(chat.conversation_id or chat.session_id)
        return self._source.unnamed() + (f"={short}" if short else "")

    def _await_more(self, chat: _Chat, trace: Trace) -> None:
        """A request that continues a response holds only the answers, not the calls."""
        is_link = isinstance(chat.id, str) and chat.id.startswith("resp_")
        if is_link:
            self._chains[chat.id] = trace.trace_id
        for call in trace.calls:
            if call.result is None and call.status != "ok" and call.kind == "tool":
                self.unanswered.setdefault(trace.trace_id, {})[call.call_id] = call
                if is_link:
                    self._source.needs_the_rest()
                    self.chains_with_calls.add(trace.trace_id)


def mark_waiting(trace: Trace) -> None:
    """Fail the unanswered calls of a conversation that is known to have stopped at them."""
    for call in trace.calls:
        call.status = call.status or "error"


def _id_of_kept_conversation(chat: _Chat) -> str | None:
    kept = mapping(chat.conversation).get("id", chat.conversation)
    return kept if isinstance(kept, str) and kept.startswith("conv_") else None


def _without_repeats(group: list[Trace | Trial], cumulative: bool) -> Iterator[Trace | Trial]:
    """A log of requests holds a conversation again and again, each time a little longer."""
    parts = [part for part in group if isinstance(part, Trace)]
    for part, later in pairwise(parts):
        if part.turns and part.turns == later.turns[: len(part.turns)] and _goes_on(part, later):
            later.offered = distinct_offers(part.offered + later.offered)
            later.started = part.started or later.started
            if not cumulative:
                later.input_tokens = total([part.input_tokens, later.input_tokens])
                later.output_tokens = total([part.output_tokens, later.output_tokens])
        else:
            yield part
    yield from parts[-1:]
    yield from (result for result in group if isinstance(result, Trial))


def _goes_on(part: Trace, later: Trace) -> bool:
    request = attrgetter("call_id", "tool", "args")
    same_calls = list(map(request, part.calls)) == list(
        map(request, later.calls[: len(part.calls)])
    )
    is_soon = abs((later.started or 0) - (part.started or 0)) < _LONGEST_PAUSE
    is_soon = is_soon or not (part.started and later.started)
    return same_calls and is_soon and (part.test_id, part.trial) == (later.test_id, later.trial)


def _exchange_in(record: Json) -> list[Any]:
    return [*map(record.get, _EXCHANGE), *(dig(record, *keys) for keys in _BEDROCK_BODIES)]


def _chat_of(record: Json, messages: list[Json]) -> _Chat:
    beside = record
    for inner in map(mapping, _exchange_in(record)):  # the response has the id, model and usage
        beside = inner | mapping(inner.get("body")) | beside
    listings = [item for item in messages if item.get("type") == "mcp_list_tools"]
    tools = msgspec.Raw(msgspec.json.encode(offers_of_request(beside) + offers_in(listings)))
    own = {"messages": messages, "tools": tools, "functions": msgspec.Raw()}
    chat = msgspec.convert(beside | own, _Chat)
    chat.usage = first(beside, "usage", "usageMetadata", "usage_metadata")
    chat.model = first(beside, "model", "modelId", "modelVersion", "model_version")
    if messages and is_pydantic_message(last := messages[-1]):
        responses = [message for message in messages if message.get("kind") == "response"]
        asked, answered = tokens_of([mapping(response.get("usage")) for response in responses])
        chat.usage = {"input_tokens": asked, "output_tokens": answered}
        chat.model = responses[0].get("model_name") if responses else None
        stated = first(beside, "trace_id", "traceId") or dig(beside, "metadata", "trace_id")
        chat.trace_id = stated or last.get("conversation_id")
    return chat
