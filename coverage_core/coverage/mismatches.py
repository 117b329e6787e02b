"""Finds the likeliest reason why a test passed without the calls that its tag promises."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import msgspec
from msgspec import structs

from coverage_core.coverage.evidence import confirming_calls
from coverage_core.coverage.report import Mismatch, MismatchCause, TargetReport
from coverage_core.coverage.targets import Target, Targets
from coverage_core.ingest.masking import MASK
from coverage_core.ingest.testnames import canonical
from coverage_core.skillmap.rules import MISSING, Rule, parse_arguments, result_path
from coverage_core.skillmap.schemas import shortened
from coverage_core.store.facts import Facts
from coverage_core.store.results import Result
from coverage_core.store.traces import CallSummary

_Reason = tuple[MismatchCause, str, str]  # These are the cause, the tool and the detail.
_NEAREST_FIRST = (
    "errored",
    "no-error",
    "too-few",
    "not-recorded",
    "masked",
    "other-value",
    "no-value",
)


class Mismatches:
    """This explains the unconfirmed targets of one run."""

    def __init__(self, facts: Facts, targets: Targets) -> None:
        self._facts, self._targets = facts, targets

    def explained(self, report: TargetReport, tests: dict[str, list[Result]]) -> TargetReport:
        """Return a target's report, with the mismatch of its first contradicted trial."""
        contradicted = (
            (test.test_id, result)
            for test in report.tests
            for result in tests[test.test_id]
            if test.trials[result.number] == "contradicted"
        )
        if report.verified or not (first := next(contradicted, None)):
            return report
        test_id, result = first
        calls = self._facts.steps_of(result) or []
        target = self._targets.by_tag[report.tag]
        unmet = self._unmet_rules(target, calls)
        rules = unmet or [rule for step in target.steps for rule in self._rules(step)]
        reason = None if calls else self._about_the_trace(result, rules)
        reason = reason or (_about_the_calls(unmet, calls) if unmet else ("order", "", ""))
        expected = list(dict.fromkeys(map(str, rules)))
        seen = sorted({call.tool for call in calls})
        return structs.replace(report, mismatch=Mismatch(test_id, expected, seen, *reason))

    def _rules(self, target: Target) -> list[Rule]:
        return [self._targets.matcher.rules[index] for index in sorted(target.rules)]

    def _unmet_rules(self, target: Target, calls: Sequence[CallSummary]) -> list[Rule]:
        """Return the rules that wanted a call. A skill may fall with one of its scenarios."""
        match = self._targets.matcher.match(calls)
        parts = target.steps or [target]
        if not target.steps and (not target.rules or confirming_calls(target, match)):
            parts = self._scenarios_of.get(target, [])
        unmet = (part for part in parts if part.confirm and not confirming_calls(part, match))
        return [rule for part in unmet for rule in self._rules(part)]

    @cached_property
    def _scenarios_of(self) -> dict[Target, list[Target]]:
        found: dict[Target, list[Target]] = {}
        for target in self._targets.by_tag.values():
            if target.speaks_for:
                found.setdefault(target.speaks_for, []).append(target)
        return found

    def _about_the_trace(self, result: Result, rules: list[Rule]) -> _Reason | None:
        """Explain a trial without calls, unless it has a trace and really called nothing."""
        if result.link == "missing":
            return "trace-missing", "", result.trace_id or ""
        name = _letters(result.test_id.partition("[")[0].rpartition("::")[2]).removeprefix("test")
        alike = [
            logged for logged, (letters, _) in self._strays.items() if name and name in letters
        ]
        if not alike and result.link == "none":
            alike = [
                logged
                for logged, (_, tools) in self._strays.items()
                if any(rule.names(tool) for rule in rules for tool in tools)
            ]
        if alike:
            return "spelling", "", get_close_matches(result.test_id, alike[:100], 1, 0)[0]
        if result.link == "joined":
            return None
        return ("no-trace" if result.link == "none" else "trace-unclear"), "", ""

    @cached_property
    def _strays(self) -> dict[str, tuple[str, set[str]]]:
        """Return the test ids in logs that no result has, each with its letters and its tools."""
        known = {canonical(result.test_id) for result in self._facts.results}
        strays: dict[str, tuple[str, set[str]]] = {}
        for trace in self._facts.unjoined:
            if trace.test_id and canonical(trace.test_id) not in known:
                _, tools = strays.setdefault(trace.test_id, (_letters(trace.test_id), set()))
                tools.update(call.tool for call in self._facts.steps[trace.trace_id])
        return dict(sorted(strays.items()))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _about_the_calls(rules: list[Rule], calls: Sequence[CallSummary]) -> _Reason:
    """Explain by the call that came nearest to a rule."""
    reasons = [_fault(rule, call) for rule in rules for call in calls if rule.names(call.tool)]
    if reasons:
        return min(reasons, key=lambda reason: (_NEAREST_FIRST.index(reason[0]), reason))
    for tool in sorted({call.tool for call in calls}):
        if any(_letters(tool).endswith(_letters(rule.name) or " ") for rule in rules):
            return "similar-tool", tool, ""
    return "not-called", "", ""


def _fault(rule: Rule, call: CallSummary) -> _Reason:
    """Say what keeps one call of the right tool from satisfying a rule."""
    for path, value in rule.unmet(parse_arguments(call.args)):
        if call.args in (None, "", "{}"):
            return "not-recorded", call.tool, "args"
        return _wrong_value(call, path, value, rule.args[path])
    if not rule.accepts_status(call.status):
        return ("errored" if call.status == "error" else "no-error"), call.tool, ""
    for path, value in rule.unmet_result(call.result):
        if call.result is None:
            return "not-recorded", call.tool, "result"
        return _wrong_value(call, result_path(path), value, rule.result[path])
    return "too-few", call.tool, ""


def _wrong_value(call: CallSummary, path: str, value: Any, condition: Any) -> _Reason:
    if value is MISSING:
        return "no-value", call.tool, path
    text = msgspec.json.encode(value).decode()
    # Two masks that both keep a digest were compared fairly, so their values differ.
    hidden = MASK.search(text) and (":hidden>" in text or not MASK.search(str(condition)))
    return ("masked" if hidden else "other-value"), call.tool, f"{path}={shortened(text)}"
