"""MCP: JSON-RPC messages, however a recorder has wrapped them."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from coverage_core.ingest.blocks import text_of
from coverage_core.ingest.chats import messages_in
from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.json_documents import converted
from coverage_core.ingest.labels import LABEL_KEYS, label
from coverage_core.ingest.offers import distinct_offers, offers_in
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.steps import with_steps
from coverage_core.ingest.times import milliseconds_between, parse_time
from coverage_core.ingest.values import Json, dig, first, mapping, number, parsed, text
from coverage_core.language import tr
from coverage_core.records import Call, Offer, Trace

_DEEPEST_WRAPPING = 6
_CALLS_PER_PART = 5_000
_OF_SERVERS = ("ping", "roots/list", "sampling/createMessage", "elicitation/create")
_TIMES = ("timestamp", "ts", "time")


def _messages(value: Any, wrapper: Json, depth: int = 0) -> Iterator[tuple[Json, Json]]:
    """Yield each JSON-RPC message in a value, with the fields of the objects around it."""
    if isinstance(value, str) and '"jsonrpc"' in value:
        value = parsed(value.partition("data:")[2].strip() if value[0] in "de" else value)
    if isinstance(value, dict) and value.get("jsonrpc") == "2.0":
        yield value, wrapper
    elif isinstance(value, dict) and depth < _DEEPEST_WRAPPING:
        # With sorted keys, a `reply` would come before its `request`.
        for item in sorted(value.values(), key=lambda item: "method" not in mapping(item)):
            yield from _messages(item, wrapper | value, depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST_WRAPPING:
        for item in value:
            yield from _messages(item, wrapper, depth + 1)


def _recognises(head: Head) -> bool:
    if "jsonrpc" not in (text(head.records) or ""):  # this is far quicker than the search below
        return False
    # A table or a chat may quote a message, as the result of a tool.
    if not any(_messages(head.records, {})) or any(map(messages_in, head.records)):
        return False
    return not any("tool" in row for row in head.rows) or any(
        "method" in message for message, _ in _messages(head.rows, {})
    )


class _Session:
    """Pairs the requests and responses of one recording."""

    def __init__(self, source: Source) -> None:
        self._source, self._zone = source, source.options.zone
        self._labels = Trace("")  # the test that the recording last named
        self._traces: dict[tuple[str | None, int | None], Trace] = {}  # by test and trial
        self._offered: list[Offer] = []
        self._held = 0
        self._origin: float | None = None
        self._waiting: dict[str, Call] = {}
        self._asked_by_server: set[str] = set()

    def take(self, record: Any) -> list[Trace]:
        """Read one record. Once enough calls have gathered, return them as parts of traces."""
        fields = mapping(record)
        start = fields.get("startedAt") or dig(fields, "metadata", "recorded_at")
        self._origin = self._origin or parse_time(start, self._zone)
        self._relabel(mapping(fields.get("metadata")) | fields)
        for message, wrapper in _messages(record, {}):
            if "method" in message:
                self._request(message, wrapper)
            else:
                self._response(message, wrapper)
        enough = _CALLS_PER_PART * (10 if self._waiting else 1)
        return self.parts() if self._held >= enough else []

    def parts(self) -> list[Trace]:
        parts = list(self._traces.values()) or [self._trace()]
        self._traces = {key: replace(part, calls=[]) for key, part in self._traces.items()}
        self._held = 0
        for part in parts:
            part.started = self._origin or next((call.started for call in part.calls), None)
            part.calls, part.offered = with_steps(part.calls), self._offered
        return parts

    def _relabel(self, metadata: Json) -> None:
        if not LABEL_KEYS.isdisjoint(metadata):
            label(labels := Trace(""), metadata)
            if labels.test_id in (None, self._labels.test_id):
                label(labels, {"test_id": self._labels.test_id, "skills": self._labels.tags})
            self._labels = labels

    def _trace(self) -> Trace:
        """Return the current trace. A recording has one for each test that it names."""
        key = self._labels.test_id, self._labels.trial
        if key not in self._traces:
            trace_id = self._source.unnamed()
            self._traces[key] = replace(self._labels, trace_id=trace_id, calls=[])
        return self._traces[key]

    def _request(self, message: Json, wrapper: Json) -> None:
        method, key = message["method"], text(message.get("id"))
        if method == "initialize":  # a new connection, whose ids start again
            self._waiting.clear()
            self._asked_by_server.clear()
        elif method == "notifications/cancelled":
            if call := self._waiting.get(text(dig(message, "params", "requestId")) or ""):
                call.status = "error"  # an answer that still comes says how it really went
        elif method == "tools/call":
            params = mapping(message.get("params"))
            if not params.get("name"):
                raise BadRecord(tr("a tool call has no name."))
            call = Call(str(params["name"]), text(params.get("arguments")), call_id=key)
            call.started = self._time(wrapper)
            self._relabel(wrapper)
            self._relabel(mapping(params.get("_meta")))
            self._trace().calls.append(call)
            self._held += 1
            if key is not None:
                self._waiting[key] = call
        elif key is not None and (method in _OF_SERVERS or key in self._waiting):
            self._asked_by_server.add(key)

    def _response(self, message: Json, wrapper: Json) -> None:
        key, result = text(message.get("id")) or "", mapping(message.get("result"))
        # The server numbers its own requests, so one id can be open in both directions.
        is_tool_result = isinstance(result.get("content"), list) and "role" not in result
        if key in self._asked_by_server and not is_tool_result:
            self._asked_by_server.remove(key)
        elif call := self._waiting.pop(key, None):
            failed = message.get("error") is not None or first(result, "isError", "is_error")
            call.status = "error" if failed else "ok"
            call.result = text_of(message.get("error") or result.get("content") or result)
            latency = number(first(wrapper, "latency_ms", "duration_ms"))
            call.duration_ms = latency or milliseconds_between(call.started, self._time(wrapper))
        elif listed := offers_in(result.get("tools")):  # a page of the answer to tools/list
            self._offered = distinct_offers(self._offered + listed)

    def _time(self, wrapper: Json) -> float | None:
        if self._origin and (offset := number(wrapper.get("t"))) is not None:
            return parse_time(self._origin + offset / 1000, self._zone)
        return parse_time(first(wrapper, *_TIMES), self._zone)


def _read(source: Source) -> Iterator[Record]:
    session = _Session(source)
    yield from converted(source, session.take)
    yield from session.parts()


def _if_no_calls() -> str:
    return tr("Record what the client sends as well: the tools/call requests name the tools.")


FORMAT = Format("mcp", 80, _recognises, _read, _if_no_calls)
