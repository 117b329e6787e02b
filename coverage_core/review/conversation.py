"""A trace as the conversation that it was, and its calls beside those that its test expected."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import msgspec

from coverage_core.records import Call, Trace
from coverage_core.skillmap.rules import MISSING, parse_arguments


class Speech(NamedTuple):
    """Something that the user or the agent said."""

    by_user: bool
    text: str


class NumberedCall(NamedTuple):
    """A call, with its place among those of its trace, from 1."""

    number: int
    call: Call


class WrongValue(NamedTuple):
    """An argument that is not as expected. Both values are JSON, or None where there is none."""

    path: str
    expected: str | None
    actual: str | None


class Expectation(NamedTuple):
    """A call that the test expected, with the call of that tool that came nearest, if any."""

    tool: str
    args: str | None
    made: NumberedCall | None
    wrong: list[WrongValue]

    @property
    def met(self) -> bool:
        return self.made is not None and not self.wrong and self.made.call.status != "error"


def conversation_of(trace: Trace) -> list[Speech | NumberedCall]:
    """Return all that was said and called, in order where `order_is_known`."""
    turns = (Speech(True, text) for text in trace.turns)
    replies = (Speech(False, text) for text in _replies(trace))
    groups: list[list[NumberedCall]] = []  # A hand-off or a loaded skill stays with its call.
    for number, call in enumerate(trace.calls, 1):
        if call.kind == "tool" or not groups:
            groups.append([])
        groups[-1].append(NumberedCall(number, call))
    calls = iter(groups)
    events: list[Speech | NumberedCall] = []
    if _order_fits(trace):
        for letter in trace.flow or "":
            events += next(calls) if letter == "c" else [next(turns if letter == "u" else replies)]
        return [*events, *replies]
    asked: list[Speech | None] = [*turns]
    first, *later = (said for pair in zip_longest(asked or [None], replies) for said in pair)
    return [each for each in (first, *(call for group in calls for call in group), *later) if each]


def order_is_known(trace: Trace) -> bool:
    """Tell whether the log says which turn caused each call. With one turn there is no doubt."""
    return len(trace.turns) < 2 or not trace.calls or _order_fits(trace)


def _order_fits(trace: Trace) -> bool:
    """Another file may have added to the trace, and the stored order knows nothing of that."""
    letters, calls = Counter(trace.flow), sum(call.kind == "tool" for call in trace.calls)
    counts_agree = (letters["u"], letters["c"]) == (len(trace.turns), calls)
    starts_with_tool = all(call.kind == "tool" for call in trace.calls[:1])
    return (
        bool(letters) and counts_agree and starts_with_tool and letters["a"] <= len(_replies(trace))
    )


def _replies(trace: Trace) -> list[str]:
    return [*trace.earlier_replies, trace.reply] if trace.reply else trace.earlier_replies


def expectations_of(trace: Trace) -> list[Expectation] | None:
    """Give each expected call the nearest call that was made. None if the source expects nothing.

    The closest pairs are settled first, and no call serves twice. An argument that the source
    does not name may have any value.
    """
    wanted = parse_arguments(trace.expected) if trace.expected else None
    if not isinstance(wanted, list) or not all(isinstance(call, dict) for call in wanted):
        return None
    found = [
        Expectation(str(w.get("tool")), _json(w.get("args") or MISSING), None, []) for w in wanted
    ]
    pairs = [
        (place, NumberedCall(number, call), list(_wrong_arguments(each.get("args"), call)))
        for place, each in enumerate(wanted)
        for number, call in enumerate(trace.calls, 1)
        if call.tool == each.get("tool")
    ]
    taken = set()
    for place, made, wrong in sorted(pairs, key=lambda p: (len(p[2]), p[1].call.status == "error")):
        if found[place].made is None and made.number not in taken:
            taken.add(made.number)
            found[place] = found[place]._replace(made=made, wrong=wrong)
    return found


def unexpected_calls(trace: Trace, expectations: Sequence[Expectation]) -> list[NumberedCall]:
    """Return the tool calls that answer none of the expectations."""
    taken = {each.made.number for each in expectations if each.made}
    calls = (NumberedCall(number, call) for number, call in enumerate(trace.calls, 1))
    return [each for each in calls if each.number not in taken and each.call.kind == "tool"]


def _wrong_arguments(wanted: Any, call: Call) -> Iterator[WrongValue]:
    given = parse_arguments(call.args)
    given = given if isinstance(given, dict) else {}
    for key, value in wanted.items() if isinstance(wanted, dict) else ():
        yield from _differences(key, value, given.get(key, MISSING))


def _differences(path: str, wanted: Any, given: Any) -> Iterator[WrongValue]:
    if isinstance(wanted, list) and isinstance(given, list):
        wanted, given = dict(enumerate(wanted)), dict(enumerate(given))
    if isinstance(wanted, dict) and isinstance(given, dict):
        for key in wanted | given:
            values = wanted.get(key, MISSING), given.get(key, MISSING)
            yield from _differences(f"{path}.{key}", *values)
    elif wanted != given:
        yield WrongValue(path, _json(wanted), _json(given))


def _json(value: Any) -> str | None:
    return None if value is MISSING else msgspec.json.encode(value).decode()
