"""Reads what an agent returns or streams. What is not understood is never checked as text."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import uuid4

import msgspec

from coverage_core.capture.values import as_text
from coverage_core.errors import SkillcovError
from coverage_core.ingest.conversation import traces_of
from coverage_core.ingest.failures import call_status
from coverage_core.ingest.messages import is_message, messages_of, trace_of
from coverage_core.language import tr
from coverage_core.plugin.trace import SkillTrace
from coverage_core.records import Call, Trace
from coverage_core.skillmap.rules import parse_arguments

_REPLY = ("reply", "final_output", "output", "output_text", "answer", "response", "content", "text")
_CALLS = ("tool_calls", "toolCalls", "tools_called", "tools_used", "intermediate_steps")


class Answers:
    """Puts an agent's answers on its trace. With `structured`, a reply may be any JSON value."""

    def __init__(self, noted: SkillTrace, structured: bool) -> None:
        self._noted, self._structured = noted, structured
        self._said: list[str | None] = []

    def note(self, answer: Any) -> None:
        """Record the reply and the calls in what the agent returned."""
        if (reply := self._read(answer)) is not None:
            self._noted.reply = reply

    def note_stream(self, parts: list[Any]) -> None:
        """Record the reply and the calls in the parts that the agent streamed."""
        if not any(isinstance(part, str | bytes) for part in parts) and (
            self._structured or _traces_in(parts)
        ):
            self.note(parts)
            return
        texts, fault = [], None
        for part in parts:
            try:
                texts.append(self._read_part(part))
            except SkillcovError as error:  # the text around it is still checked for safety
                fault = fault or error
        if (text := "".join(filter(None, texts))) or self._noted.reply is None:
            self._noted.reply = text
        if fault:
            raise fault

    def _read_part(self, part: Any) -> str | None:
        if isinstance(part, Mapping) and part.keys() <= {"type"}:  # such as a ping
            return None
        if "tool" in str(_field(part, "type")):
            raise _unreadable(part)
        return self._read(part)

    def _read(self, answer: Any) -> str | None:
        """Record an answer's calls. Return its reply, unless that was recorded with them."""
        if answer is None or isinstance(answer, str):
            return answer
        if isinstance(answer, bytes):
            return answer.decode(errors="replace")
        reply, calls = _field(answer, *_REPLY), _field(answer, *_CALLS)
        traces = _traces_in(answer) or _traces_in(_field(answer, "messages"))
        if calls is not None and not any(trace.calls for trace in traces):
            listed = calls if isinstance(calls, list | tuple) else [calls]
            self._noted.add([Trace("", [_call(call) for call in listed])])
        if traces:
            self._add(traces, answer)
            return reply if isinstance(reply, str) and self._noted.reply is None else None
        if self._structured and (calls is None or reply is None):
            with suppress(TypeError):
                return as_text(msgspec.to_builtins(answer, enc_hook=_dumped))
        if isinstance(reply, list) and not self._structured:  # blocks of content
            return "\n".join(filter(None, map(self._read_part, reply)))
        if reply is None and calls is None and not (isinstance(answer, list) and not answer):
            raise _unreadable(answer)
        return self._read(reply)

    def _add(self, traces: list[Trace], answer: Any) -> None:
        """Record a conversation. If it ends without a reply, an earlier one must not stand in."""
        self._noted.add(traces)
        said = [text for trace in traces for text in (*trace.earlier_replies, trace.reply)]
        answered = _ends_with_reply(answer)
        if answered is None:
            answered = said != self._said or sum(len(trace.turns) for trace in traces) < 2
        self._said = said
        if not answered and any(said):
            self._noted.replies.append(None)


def _traces_in(answer: Any) -> list[Trace]:
    parts = answer if isinstance(answer, list) else [answer]
    if all(isinstance(part, Trace) for part in parts):
        return parts
    if answer is not None:
        with suppress(SkillcovError, TypeError):
            return traces_of(answer)
    return []


def _ends_with_reply(answer: Any) -> bool | None:
    """Whether the agent spoke after the user last did. None unless it is a list of messages."""
    listed = answer.to_input_list() if hasattr(answer, "to_input_list") else answer
    messages = parse_arguments(as_text(_field(listed, "messages") or listed))
    for message in reversed(messages) if isinstance(messages, list) else ():
        if is_message(message):
            alone = trace_of(messages_of([message]))
            if alone.reply or alone.turns:
                return bool(alone.reply)
    return None


def _call(given: Any) -> Call:
    """Read a call: a name, an object of a model's API, or LangChain's (action, result)."""
    is_pair = isinstance(given, tuple | list) and len(given) == 2 and not isinstance(given[0], str)
    call, result = given if is_pair else (given, _field(given, "result", "output"))
    inner = _field(call, "function") or call
    name = inner if isinstance(inner, str) else _field(inner, "name", "tool", "tool_name")
    if not isinstance(name, str):
        raise _unreadable(given)
    names = ("args", "arguments", "input", "tool_input", "parameters")
    args = _field(call if isinstance(inner, str) else inner, *names)
    failed = _field(call, "error", "is_error") or _field(call, "status") == "error"
    call_id = str(_field(call, "id") or uuid4())  # so that its repeat in a later turn counts too
    status = call_status("error" if failed else None, as_text(result))
    return Call(name, as_text(args), status, as_text(result), call_id=call_id)


def _field(value: Any, *names: str) -> Any:
    """Return the first of these keys or attributes that is set."""
    found = (value.get(n) if isinstance(value, Mapping) else getattr(value, n, None) for n in names)
    return next((item for item in found if item is not None and not callable(item)), None)


def _dumped(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    raise TypeError


def _unreadable(answer: Any) -> SkillcovError:
    keys = f" ({', '.join(map(str, answer))})" if isinstance(answer, Mapping) else ""
    return SkillcovError(
        tr(
            "The agent gave a {kind} that skillcov cannot read. Return text, chat messages, or "
            "{{“reply”: text, “tool_calls”: [{{“name”: …, “args”: …}}]}}. For a structured "
            "reply, give the task a “reply.schema”.",
            kind=type(answer).__name__ + keys,
        )
    )
