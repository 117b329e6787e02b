"""Finds the user's words, the reply and a tool's arguments in what a span logged."""

import re
from typing import Any

import msgspec

from coverage_core.ingest.blocks import ToolRequest, contents
from coverage_core.ingest.messages import is_message, messages_of, trace_of
from coverage_core.ingest.source import BadRecord
from coverage_core.ingest.values import Json, dig, first, mapping, mappings, parsed, text

_EITHER = ("messages", "content", "text", "message", "update", "kwargs")
_ASKED = ["input", "inputs", "query", "question", "task", "prompt", "user_input", "user_prompt"]
_ASKED += ["new_message", "contents", "args", *_EITHER]
_ANSWERED = ["output", "outputs", "answer", "final_output", "response", "result", "choices"]
_ANSWERED += ["generations", "raw", *_EITHER]
_MESSAGE_WRAPPERS = ("output", "data", "kwargs", "update", "messages")
# Some tracers log a LangChain tool message as Python prints it.
_PRINTED_MESSAGE = re.compile(
    r"""(?:ToolMessage\()?content=(['"])(.*?)(?<!\\)\1,? \w+=""", re.DOTALL
)


def turns_in(value: Any) -> list[str]:
    """Return what the user said, from a payload of any shape."""
    return _said(value, "user", _ASKED)


def replies_in(value: Any) -> list[str]:
    """Return what the agent said, from a payload of any shape."""
    return _said(value, "assistant", _ANSWERED)


def _said(value: Any, role: str, keys: list[str], depth: int = 0) -> list[str]:
    if not value or depth > 6 or not (value := parsed(value)):
        return []
    if isinstance(value, str):
        return [value]
    items = value if isinstance(value, list) else [value]
    if is_message(items[0]) or is_message(items[-1]):
        return _said_in_messages(items, role)
    if len(items) == 2 and items[0] in ("user", "human"):  # LangChain's short form
        items = items[1:]
    elif isinstance(value, dict):
        items = [value[key] for key in keys if key in value]
    return next(filter(None, (_said(item, role, keys, depth + 1) for item in items)), [])


def _said_in_messages(messages: list[Any], role: str) -> list[str]:
    try:
        trace = trace_of(messages_of(messages))
    except (msgspec.ValidationError, BadRecord):
        return []  # a payload is free-form, and the span's calls do not depend on it
    if role == "user":
        return trace.turns
    return [*trace.earlier_replies, trace.reply] if trace.reply else []


def arguments_in(value: Any) -> str | None:
    """Return a tool's arguments, without the wrapping that a tracing decorator adds."""
    if type(value) is str and value.startswith('{"') and '"kwargs"' not in value:
        return value
    value = parsed(value)
    call = mapping(value)
    if isinstance(call.get("kwargs"), dict):
        if "input_str" in call:
            value = call.get("inputs") or parsed(call["input_str"])
        elif call.get("args") == []:
            value = call["kwargs"]
    return text(value)


def without_wrapper(arguments: Any) -> Any:
    """LangSmith's tracers put a tool's arguments under a key of their own."""
    if len(fields := mapping(parsed(arguments))) == 1:
        inner = parsed(fields.get("input", fields.get("args")))
        return inner if isinstance(inner, dict) else arguments
    return arguments


def requested_arguments(messages: Any) -> object:
    """Return the arguments, where a tool's span has them as a message that requests the call."""
    parts = (part for m in mappings(parsed(messages)) for part in contents(m.get("parts")))
    return next((part.arguments for part in parts if isinstance(part, ToolRequest)), None)


def requests_in(value: Any) -> list[ToolRequest]:
    """Return the calls that LangGraph's `tools` node was given: as a list, or in its state."""
    value = parsed(value)
    last = (mappings(dig(value, "messages")) or [{}])[-1]
    message = mapping(first(last, "data", "kwargs")) or last
    listed = message.get("tool_calls") or dig(value, "tool_call") or value
    return [part for part in contents(listed) if isinstance(part, ToolRequest)]


def tool_message_in(result: str | None) -> Json:
    """Return the message in which LangChain wraps a result. Only it tells of a caught error."""
    if not result or "tool_call_id" not in result:
        return {}
    if printed := _PRINTED_MESSAGE.match(result):
        failed = "status='error'" in result[printed.end(2) :]
        return {"content": printed[2], "status": "error" if failed else None}
    value = parsed(result)
    while isinstance(value, dict | list) and value:
        if isinstance(value, list):
            value = value[-1]
        elif "tool_call_id" in value and "content" in value:
            return value
        else:
            value = parsed(first(value, *_MESSAGE_WRAPPERS))
    return {}
