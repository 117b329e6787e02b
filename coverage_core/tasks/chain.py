"""Checks that a trace makes the calls that a task expects, in the right order."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from coverage_core.language import tr
from coverage_core.records import Call
from coverage_core.skillmap.matcher import Matcher
from coverage_core.skillmap.rules import Rule
from coverage_core.tasks.misses import Failure, nearest_miss
from coverage_core.tasks.task import OrderedRule, TaskStep


class _Demand(NamedTuple):
    """A step's need for a number of calls, from among those at certain positions."""

    positions: list[int]
    amount: int


class _Anchor(NamedTuple):
    """The calls that a step's `after` refers to."""

    rules: list[int]
    optional: bool


class Chain:
    """A task's steps. Each needs calls of its own, so steps and calls are paired as a matching."""

    def __init__(self, steps: Sequence[TaskStep]) -> None:
        self._steps = steps
        self._rules: list[Rule] = []
        self._choices = [
            [
                (
                    self._add(rule),
                    [self._anchor(name, step) for name in _predecessors(step, rule)],
                )
                for rule in step.choices
            ]
            for step in steps
        ]
        self._matcher = Matcher(self._rules)

    def failures(self, calls: Sequence[Call]) -> list[Failure]:
        """Explain each step that the calls do not satisfy."""
        matched = self._matcher.match(calls).matched
        ways = [self._ways(choices, matched) for choices in self._choices]
        required = [i for i, step in enumerate(self._steps) if not step.optional]
        unmet = _unserved({i: ways[i] for i in required if ways[i]})
        for i, step in enumerate(self._steps):
            called = any(rule in matched for rule, _ in self._choices[i])
            if not ways[i] and (called or not step.optional):
                unmet.append(i)
        return [self._explain(i, calls, matched, bool(ways[i])) for i in sorted(unmet)]

    def _add(self, rule: Rule) -> int:
        self._rules.append(rule)
        return len(self._rules) - 1

    def _anchor(self, named: Rule, follower: TaskStep) -> _Anchor:
        """Resolve an `after`. A bare name stands for the other steps of that name, in full."""
        found = [
            (step, rule)
            for step in self._steps
            for rule in step.choices
            if step is not follower and named.model_fields_set == {"name"}
            if rule.name == named.name
        ]
        if not found:
            return _Anchor([self._add(named)], False)
        return _Anchor(
            [self._add(rule) for _, rule in found], all(step.optional for step, _ in found)
        )

    def _ways(
        self, choices: list[tuple[int, list[_Anchor]]], matched: dict[int, list[int]]
    ) -> list[_Demand]:
        """List the ways to serve a step, if no other step wanted the same calls."""
        singles: list[int] = []
        ways = []
        for rule, anchors in choices:
            positions, amount = matched.get(rule, []), self._rules[rule].min_calls
            for anchor in anchors:
                positions = _following(positions, anchor, matched)
            if amount == 1:
                singles += positions
            elif len(positions) >= amount:
                ways.append(_Demand(positions, amount))
        return [_Demand(singles, 1), *ways] if singles else ways

    def _explain(
        self, index: int, calls: Sequence[Call], matched: dict[int, list[int]], contested: bool
    ) -> Failure:
        step = self._steps[index]
        late = [
            (self._rules[rule], self._rules[anchor.rules[0]], anchor)
            for rule, anchors in self._choices[index]
            for anchor in anchors
            if rule in matched
            and len(_following(matched[rule], anchor, matched)) < self._rules[rule].min_calls
        ]
        if contested:
            sentence = tr(
                "{rule} needs a call of its own, but other steps need all that fit it.",
                rule=" | ".join(map(str, step.choices)),
            )
            failure = Failure("missing-step", sentence)
        elif late:
            rule, earlier, anchor = late[0]
            values = {"rule": rule, "earlier": earlier}
            failure = Failure(
                "wrong-order",
                tr("{rule} was called before {earlier}, expected after it.", **values)
                if any(first in matched for first in anchor.rules)
                else tr("{rule} must come after {earlier}, which has no matching call.", **values),
            )
        else:
            failure = nearest_miss(step.choices, calls)
        numbered = tr("Step {number}: {problem}", number=index + 1, problem=failure.reason)
        return Failure(failure.cause, numbered)


def _predecessors(step: TaskStep, choice: OrderedRule) -> tuple[Rule, ...]:
    return step.after if choice is step else step.after + choice.after


def _following(positions: list[int], anchor: _Anchor, matched: dict[int, list[int]]) -> list[int]:
    firsts = [matched[rule][0] for rule in anchor.rules if rule in matched]
    if not firsts:
        return positions if anchor.optional else []
    first = min(firsts)
    return [position for position in positions if position > first]


def _unserved(ways: dict[int, list[_Demand]]) -> list[int]:
    """Return the fewest steps that are left over when each call serves one step."""
    fewest = list(ways)
    for demands in product(*ways.values()):
        holders: dict[int, int] = {}
        left = [
            step
            for number, (step, demand) in enumerate(zip(ways, demands, strict=True))
            if not all(_claim(number, demands, holders) for _ in range(demand.amount))
        ]
        fewest = min(fewest, left, key=len)
        if not fewest:
            break
    return fewest


def _claim(claimant: int, demands: Sequence[_Demand], holders: dict[int, int]) -> bool:
    """Find a step one more call, moving other steps to other calls if need be (augmenting path)."""
    gives_up: dict[int, tuple[int, int] | None] = {claimant: None}  # which call, and to whom
    queue = [claimant]
    for step in queue:
        for position in demands[step].positions:
            holder = holders.get(position)
            if holder is None:
                move: tuple[int, int] | None = position, step
                while move:
                    holders[move[0]] = move[1]
                    move = gives_up[move[1]]
                return True
            if holder not in gives_up:
                gives_up[holder] = position, step
                queue.append(holder)
    return False
