"""Notes a request to a model and its response, for every source that sees them.

A tool call comes from a response, and its result from the end of a later request. The rest of a
request is history, which may be made up by the test, so no call is ever taken from it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

from coverage_core.capture.heard import Heard, Sighting, tick
from coverage_core.capture.merging import same_arguments
from coverage_core.capture.values import as_text
from coverage_core.ingest.failures import call_status
from coverage_core.ingest.messages import messages_of, tokens_of, trace_of
from coverage_core.ingest.values import Json, mappings
from coverage_core.records import Call, Offer, Trace

Plain = Callable[[Any], list[Json]]  # turns a framework's message into chat messages


@dataclass(eq=False)
class ModelCall:
    """One request to a model, and as much of its response as has arrived."""

    heard: Heard
    source: str
    offered: list[Offer]
    model: str | None = None
    agent: str | None = None  # its name, where the framework has one
    run: object = None  # equal for the calls of one run, where the framework has runs
    forced: bool = False  # the model had to call the one tool, as for structured output
    began: float = field(default_factory=tick)
    ended: float = inf
    speaker: str = ""  # tells apart the agent, its sub-agents, a judge and a simulated user
    turns: list[str] = field(default_factory=list)  # what the user said since the last response
    brings_results: bool = False
    requests: list[Sighting] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    tokens: tuple[int | None, int | None] = (None, None)
    _draft: Callable[[], tuple[list[Json], Json]] | None = None

    def ask(
        self, messages: Sequence[Any], plain: Plain = lambda m: [m], instructions: object = None
    ) -> list[tuple[Sighting, Json]]:
        """Note the request. Return the calls that it answers, each with its result's block."""
        heard = self.heard
        heard.hear(self.source)
        heard.model_calls.append(self)
        opening = _opening(part for message in messages for part in plain(message))
        self.speaker = f"{self.agent} {as_text(instructions) or opening}"
        with heard.lock:
            read_streams(heard)
            latest_first = (part for m in reversed(messages) for part in reversed(plain(m)))
            return self._read_end(latest_first)

    def answer(self, messages: list[Json], usage: Json) -> None:
        """Note the response. Given a longer form of it again, add only what is new."""
        self._read_response(messages, usage)
        self.ended = tick()

    def grow(self, draft: Callable[[], tuple[list[Json], Json]]) -> None:
        """Note a part of a stream. It is read when needed, as nobody may wait for its end."""
        with self.heard.lock:
            self._draft, self.ended = draft, tick()
            self.heard.streaming.add(self)

    def _read_response(self, messages: list[Json], usage: Json) -> None:
        said = _read(messages)
        self.replies = [text for text in (*said.earlier_replies, said.reply) if text]
        if any(tokens := tokens_of([usage])):  # a scripted model says 0
            self.tokens = tokens
        with self.heard.lock:
            for place, call in enumerate(call for call in said.calls if call.kind == "tool"):
                if place == len(self.requests):
                    self.requests.append(request := Sighting(call, self.source, self.began))
                    if call.status is None:  # else the provider has run it
                        key = self.source, call.call_id
                        self.heard.waiting.setdefault(key, []).append(request)
                else:
                    known = self.requests[place].call
                    known.args = call.args
                    if call.status:
                        known.status, known.result = call.status, call.result

    def _read_end(self, latest_first: Iterable[Json]) -> list[tuple[Sighting, Json]]:
        """Read the user's new turns and the tools' results from the end of a request.

        It reads back only as far as calls wait for results, so that long histories cost little.
        """
        waiting = self.heard.waiting
        fresh: list[Json] = []
        results: list[tuple[str | None, Json]] = []
        asked: dict[str | None, list[Call]] = {}
        is_fresh = True
        for message in latest_first:
            if _is_response(message):
                is_fresh = False
                calls = _read([message]).calls if waiting else []
                if not waiting or (calls and (self.source, calls[0].call_id) not in waiting):
                    break
                for call in calls:
                    asked.setdefault(call.call_id, []).append(call)
                continue
            found = list(results_in(message))
            if is_fresh:
                fresh.append(message)
                self.brings_results |= bool(found)
            elif any(key in asked for key, _ in found):  # an earlier call had the same id
                break
            results += reversed(found)
        self.turns = _read(fresh[::-1]).turns
        self.brings_results &= not self.turns
        return [
            (self._give_result(key, block, asked.get(key, [])), block)
            for key, block in reversed(results)
            if (self.source, key) in waiting
        ]

    def _give_result(self, key: str | None, block: Json, asked: list[Call]) -> Sighting:
        """Complete a waiting call. Parallel conversations may share ids, so arguments decide."""
        waiting = self.heard.waiting[self.source, key]
        alike = [r for r in waiting if any(same_arguments(r.call, call) for call in asked)]
        request = alike[0] if alike else max(waiting, key=lambda request: request.began)
        waiting.remove(request)
        if not waiting:
            del self.heard.waiting[self.source, key]
        call = request.call
        question = {"role": "assistant", "tool_calls": [{"id": key, "name": call.tool}]}
        answer = {"role": "user", "content": [block]} if "tool_use_id" in block else block
        answered = _read([question, answer]).calls[0]
        call.result, request.ended = as_text(answered.result), self.began
        call.status = call_status(answered.status, call.result)
        return request


def read_streams(heard: Heard) -> None:
    """Bring each streamed response up to date."""
    with heard.lock:
        while heard.streaming:
            model_call = heard.streaming.pop()
            assert model_call._draft
            model_call._read_response(*model_call._draft())


def results_in(message: Json) -> Iterator[tuple[str | None, Json]]:
    """Yield each tool result of a message: its call's id, and the object that holds it."""
    if message.get("role") in ("tool", "function"):
        yield message.get("tool_call_id"), message
    elif str(message.get("type")).endswith("_call_output"):
        yield message.get("call_id"), message
    else:
        for block in mappings(message.get("content")):
            if block.get("type") == "tool_result":
                yield block.get("tool_use_id"), block


def is_forced(offered: list[Offer], choice: object) -> bool:
    """Tell whether a request's `tool_choice` makes the model call the only tool on offer."""
    kind = choice.get("type") if isinstance(choice, dict) else choice
    return len(offered) == 1 and kind not in (None, False, "auto", "none")


def _read(messages: list[Json]) -> Trace:
    return trace_of(messages_of(messages))


def _is_response(message: Json) -> bool:
    kind = str(message.get("type"))
    return message.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def _opening(messages: Iterator[Json]) -> str | None:
    """Return the system prompt or, without one, the first message."""
    return as_text(next(messages, {}).get("content"))
