"""Explains why no call satisfies a rule, by describing the call that came nearest."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from coverage_core.language import tr
from coverage_core.records import Call, Cause
from coverage_core.skillmap.rules import MISSING, Rule, parse_arguments, result_path
from coverage_core.skillmap.schemas import shortened

_MOST_TOOLS_SHOWN = 8


class Failure(NamedTuple):
    """A check that failed: its kind, and a sentence for the user."""

    cause: Cause
    reason: str


def call_text(call: Call) -> str:
    """Write a call as `tool(arguments)`, shortened for a message."""
    return f"{call.tool}({shortened(call.args or '')})"


def nearest_call(choices: Sequence[Rule], calls: Sequence[Call]) -> Call | None:
    """Return the call that `nearest_miss` speaks of, or None if no rule's tool was called."""
    attempts = _attempts(choices, calls)
    return attempts[0][1] if attempts else None


def _attempts(
    choices: Sequence[Rule], calls: Sequence[Call]
) -> list[tuple[Rule, Call, list[tuple[str, Any]]]]:
    """Pair rules with the calls of their tools and the arguments at fault, the nearest first."""
    attempts = [
        (rule, call, list(rule.unmet(parse_arguments(call.args))))
        for rule in choices
        for call in calls
        if rule.names(call.tool)
    ]
    return sorted(attempts, key=lambda a: (len(a[2]), not a[0].accepts_status(a[1].status)))


def nearest_miss(choices: Sequence[Rule], calls: Sequence[Call]) -> Failure:
    """Say why none of the calls satisfies any of the rules."""
    attempts = _attempts(choices, calls)
    if not attempts:
        return Failure("missing-step", _never_called(choices, calls))
    rule, call, unmet = attempts[0]
    if unmet:
        sentences = (_wrong_argument(call, path, value, rule.args[path]) for path, value in unmet)
        return Failure("wrong-arguments", " ".join(dict.fromkeys(sentences)))
    fitting = [call for tried, call, unmet in attempts if tried is rule and not unmet]
    errored = [call for call in fitting if call.status == "error"]
    if len(fitting) >= rule.min_calls and rule.status != "error" and errored:
        sentence = tr("{call} ended in an error.", call=call_text(errored[0]))
        return Failure("tool-error", f"{sentence} {shortened(errored[0].result or '')}".strip())
    if rule.status == "error" and not errored:
        return Failure("missing-step", tr("{call} was expected to fail.", call=call_text(call)))
    for call in fitting:
        for path, value in rule.unmet_result(call.result):
            return Failure("tool-error", _wrong_result(call, path, value, rule.result[path]))
    sentence = tr(
        "{rule} needs {wanted} matching calls, and has {count}.",
        rule=rule,
        wanted=rule.min_calls,
        count=sum(rule.accepts_status(call.status) for call in fitting),
    )
    return Failure("missing-step", sentence)


def _never_called(choices: Sequence[Rule], calls: Sequence[Call]) -> str:
    names = ", ".join(rule.name for rule in choices)
    if len(choices) == 1:
        sentence = tr("{tool} was never called.", tool=names)
    else:
        sentence = tr("None of {tools} was called.", tools=names)
    tools = list(dict.fromkeys(call.tool for call in calls))
    if not tools:
        return f"{sentence} {tr('The agent called no tool.')}"
    if close := next((t for t in tools for rule in choices if _alike(rule.name, t)), None):
        return f"{sentence} {tr('The nearest call was {tool}.', tool=close)}"
    shown = ", ".join(tools[:_MOST_TOOLS_SHOWN]) + "…" * (len(tools) > _MOST_TOOLS_SHOWN)
    return f"{sentence} {tr('The agent called {tools}.', tools=shown)}"


@lru_cache(maxsize=10_000)
def _alike(name: str, tool: str) -> bool:
    return bool(get_close_matches(name.casefold(), [tool.casefold()], cutoff=0.85))


def _wrong_argument(call: Call, path: str, value: Any, condition: Any) -> str:
    if value is MISSING and call.args and parse_arguments(call.args) is MISSING:
        return tr("The arguments of {call} are not JSON.", call=call_text(call))
    value, condition, path = _first_difference(value, condition, path)
    values = {"tool": call.tool, "path": path, "expected": _json(condition)}
    if value is MISSING:
        return tr("{tool} was called without {path}, expected {expected}.", **values)
    return tr(
        "{tool} was called with {path}={value}, expected {expected}.", value=_json(value), **values
    )


def _wrong_result(call: Call, path: str, value: Any, condition: Any) -> str:
    values = {"call": call_text(call), "path": result_path(path), "expected": _json(condition)}
    if call.result is None:
        return tr("The result of {call} was not recorded, so it cannot be checked.", **values)
    if value is MISSING:
        return tr("{call} answered without {path}, expected {expected}.", **values)
    return tr(
        "{call} answered with {path}={value}, expected {expected}.", value=_json(value), **values
    )


def _first_difference(value: Any, wanted: Any, path: str) -> tuple[Any, Any, str]:
    """Find the part in which two long values of the same shape differ."""
    keys: Any = ()
    if isinstance(value, dict) and isinstance(wanted, dict) and value.keys() == wanted.keys():
        keys = value
    elif isinstance(value, list) and isinstance(wanted, list) and len(value) == len(wanted):
        keys = range(len(value))
    for key in keys:
        if value[key] != wanted[key]:
            return _first_difference(value[key], wanted[key], f"{path}.{key}")
    return value, wanted, path


def _json(value: Any) -> str:
    return shortened(msgspec.json.encode(value).decode())
