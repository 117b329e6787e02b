"""Leads from a skill down to one trial's calls, and finds where two trials part ways."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal, NamedTuple

from coverage_core.coverage.report import Role, TargetReport, TestEvidence
from coverage_core.coverage.targets import Targets
from coverage_core.errors import SkillcovError
from coverage_core.ingest.testnames import canonical
from coverage_core.language import tr
from coverage_core.records import Call
from coverage_core.skillmap.matcher import Matcher
from coverage_core.skillmap.model import Skill, SkillMap
from coverage_core.skillmap.rules import Rule
from coverage_core.store.results import Result

Difference = Literal["tool", "arguments", "status", "result"]
_WORST_FIRST: tuple[Role, ...] = ("failed", "contradicted", "retried", "skipped", "supports")


class CallPair(NamedTuple):
    old: Call | None
    new: Call | None
    difference: Difference | None


def telling_tests(target: TargetReport) -> list[TestEvidence]:
    """Sort first the tests that explain a state: those that verify it, or those in the way."""

    def rank(test: TestEvidence) -> tuple[bool, ...]:
        troubles = (not test.count(role) for role in _WORST_FIRST)
        return test.left_out, test.verifies != target.verified, not test.claims, *troubles

    return sorted(target.tests, key=rank)


def telling_trial(target: TargetReport, test: TestEvidence, touching: Collection[int] = ()) -> int:
    """Return the trial that best explains the state, among those `touching` the target if any."""
    roles = _WORST_FIRST[::-1] if target.verified and test.verifies else _WORST_FIRST
    numbers = [number for number in test.trials if number in touching] or list(test.trials)
    by_role = (number for role in roles for number in numbers if test.trials[number] == role)
    return next(by_role, min(numbers))


class TargetRules:
    """The rules by which calls bear on one skill, scenario or path."""

    def __init__(self, skill_map: SkillMap, tag: str) -> None:
        targets = Targets(skill_map)
        target = targets.by_tag[tag]
        self._steps: list[Matcher] = []  # A path has several steps, and any other target one.
        for step in target.steps or [target]:
            own = [targets.matcher.rules[index] for index in sorted(step.rules)]
            if rules := list(step.item.all_rules()) if isinstance(step.item, Skill) else own:
                self._steps.append(Matcher(rules))

    def __bool__(self) -> bool:
        return bool(self._steps)

    def tried_by(self, calls: Sequence[Call]) -> set[int]:
        """Return the positions of the calls that fit a rule, even if they errored."""
        tried = (step.match(calls).tried for step in self._steps)
        return {position for found in tried for places in found.values() for position in places}

    def missed_by(self, calls: Sequence[Call]) -> list[Rule]:
        """Return the rules of the first step that the calls never tried. One of them would do."""
        return next((step.rules for step in self._steps if not step.match(calls).tried), [])


def trials_named(
    tests: Mapping[str, list[Result]], test_id: str, trace_id: str | None = None
) -> list[Result]:
    """Find a test's trials, however its id is spelled. A trace tells namesakes apart."""
    if test_id in tests:
        return tests[test_id]
    wanted = canonical(test_id)
    alike = [trials for trials in tests.values() if canonical(trials[0].test_id) == wanted]
    with_trace = (trials for trials in alike if any(trace_id in t.traces for t in trials))
    return next(with_trace, alike[0] if alike else [])


def pick_trial(
    trials: Sequence[Result], number: int | None, pass_score: float, passing: bool = False
) -> Result:
    """Return the trial of that number, or else the first that failed (with `passing`, passed)."""
    if number is None:
        return min(trials, key=lambda t: (t.standing(pass_score) == "passed") != passing)
    for trial in trials:
        if trial.number == number:
            return trial
    raise SkillcovError(
        tr("{test} has no trial {number} in this run.", test=trials[0].test_id, number=number)
    )


def pair_calls(old: Sequence[Call], new: Sequence[Call]) -> list[CallPair]:
    """Line up two lists of calls by tool, so that one extra call does not shift all later ones."""
    tools = [[call.tool for call in calls] for calls in (old, new)]
    blocks = SequenceMatcher(None, tools[0], tools[1], autojunk=False).get_opcodes()
    return [
        CallPair(before, after, _difference(before, after))
        for _, old_start, old_end, new_start, new_end in blocks
        for before, after in zip_longest(old[old_start:old_end], new[new_start:new_end])
    ]


def first_difference(pairs: Sequence[CallPair], ignores: Callable[[str], bool]) -> int | None:
    """Find where two trials part. Ignored tools never count, and results only as a last resort."""
    differing = [
        (pair.difference == "result", index)
        for index, pair in enumerate(pairs)
        if pair.difference and not all(ignores(call.tool) for call in (pair.old, pair.new) if call)
    ]
    return min(differing)[1] if differing else None


def _difference(old: Call | None, new: Call | None) -> Difference | None:
    if old is None or new is None or old.tool != new.tool:
        return "tool"
    if _value(old.args) != _value(new.args):
        return "arguments"
    if (old.status == "error") != (new.status == "error"):
        return "status"
    return "result" if _value(old.result) != _value(new.result) else None


def _value(text: str | None) -> object:
    """Decode JSON, so that spacing and the order of keys make no difference."""
    try:
        return json.loads(text or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        return text
