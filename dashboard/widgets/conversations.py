"""A trace as the conversation that it was, with the calls that matter marked."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from coverage_core.api.results import (
    Expectation,
    NumberedCall,
    Speech,
    TargetRules,
    Trace,
    conversation_of,
    expectations_of,
    nearest_call,
    nearest_miss,
    order_is_known,
    unexpected_calls,
)
from coverage_core.language import tr
from dashboard.widgets.controls import paged
from dashboard.widgets.markup import folded, muted, notice, short_list, tag
from dashboard.widgets.traces import call_card, long_text, speech

_EVENTS, _DIFFERENCES = 150, 6


class Pointer(NamedTuple):
    """Which calls of a trace bear on a skill or scenario, and a sentence that says so."""

    labels: Mapping[int, str] = {}  # by the call's number
    summary: Markup | None = None


def pointer_to(target: str, rules: TargetRules, trace: Trace) -> Pointer:
    """Point at the calls that fit the target's rules, or else at the one that came nearest."""
    if not rules:
        return Pointer()
    tried = sorted(position + 1 for position in rules.tried_by(trace.calls))
    labels = dict.fromkeys(tried, tr("fits the rule of {target}", target=target))
    if not (missed := rules.missed_by(trace.calls)):
        fitting = tr("Calls that fit the rule of {target}:", target=target)
        return Pointer(labels, notice("info", tag("span.links", fitting, _jumps(trace, tried))))
    near = nearest_call(missed, trace.calls)
    nearest = [number for number, call in enumerate(trace.calls, 1) if call is near]
    labels |= dict.fromkeys(nearest, tr("came nearest to the rule of {target}", target=target))
    never = tag("b", tr("This trace did not touch {target}.", target=target))
    why = nearest_miss(missed, trace.calls).reason
    return Pointer(labels, notice("warn", never, f" {why} ", _jumps(trace, nearest)))


def _jumps(trace: Trace, numbers: Sequence[int]) -> list[Markup]:
    return [_jump(trace, number) for number in numbers[:12]]


def _jump(trace: Trace, number: int) -> Markup:
    return tag("a", f"{number}. {trace.calls[number - 1].tool}", href=f"#{_anchor(trace, number)}")


def _anchor(trace: Trace, number: int) -> str:
    return f"call-{trace.trace_id.encode().hex()[-80:]}-{number}"


def conversation(trace: Trace, pointer: Pointer) -> list[Markup | None]:
    """Draw the turns, replies and calls in order. A long one opens at its first marked call."""
    events = conversation_of(trace)
    marked = (
        place
        for place, event in enumerate(events)
        if isinstance(event, NumberedCall) and event.number in pointer.labels
    )
    listed, pager = paged(events, _EVENTS, "calls", showing=next(marked, 0))
    cards = [
        speech(event)
        if isinstance(event, Speech)
        else call_card(event, pointer.labels.get(event.number), _anchor(trace, event.number))
        for event in listed
    ]
    return [
        unknown_order(trace),
        *cards,
        None if trace.calls else muted(tr("No tool was called.")),
        pager,
    ]


def unknown_order(trace: Trace) -> Markup | None:
    """Own up to it where the calls cannot be put in their places."""
    note = tr("The log does not say which turn led to each call, so the calls stand together.")
    return None if order_is_known(trace) else muted(note)


def expected_calls(trace: Trace, ignores: Callable[[str], bool]) -> Markup | None:
    """Set the calls that the source expected against those that were made."""
    expectations = expectations_of(trace)
    if expectations is None:
        return None
    tools = (each.call.tool for each in unexpected_calls(trace, expectations))
    further = Counter(tool for tool in tools if not ignores(tool))
    others = ", ".join(f"{tool} ×{count}" if count > 1 else tool for tool, count in further.items())
    met = sum(each.met for each in expectations)
    title = tr("Expected calls: {met} of {total} made", met=met, total=len(expectations))
    body = folded(
        tag("b", title if expectations else tr("No call was expected")),
        [_expectation(trace, each) for each in expectations],
        muted(tr("Called besides: {tools}", tools=others)) if others else None,
        opened=met < len(expectations) or not expectations,
    )
    return tag("div.item.expected", body)


def _expectation(trace: Trace, wanted: Expectation) -> Markup:
    if wanted.made is None:
        never = tag(
            "p", tag("b.error", "✗ "), wanted.tool, " ", tag("span.error", tr("not called"))
        )
        return tag("div", never, tag("div.detail", long_text(wanted.args)) if wanted.args else None)
    made = _jump(trace, wanted.made.number)
    if wanted.met:
        return tag("p", tag("b.good", "✓ "), made)
    absent = tr("nothing")
    lines = [
        [
            tag("b", wrong.path),
            " ",
            tr(
                "is {actual}, expected {expected}",
                actual=wrong.actual or absent,
                expected=wrong.expected or absent,
            ),
        ]
        for wrong in wanted.wrong
    ]
    errored = wanted.made.call.status == "error"
    return tag(
        "div",
        tag("p", tag("b.warned", "≠ "), made, " ", errored and tag("span.error", tr("error"))),
        tag("div.detail", short_list(lines, _DIFFERENCES)),
    )
