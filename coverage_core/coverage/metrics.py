"""Computes the five weekly metrics of a run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import filterfalse, groupby
from math import comb
from operator import attrgetter
from typing import get_args

from coverage_core.coverage.figures import share
from coverage_core.coverage.report import Case, Metric, Metrics
from coverage_core.records import Cause
from coverage_core.skillmap.contracts import Contracts
from coverage_core.skillmap.matcher import Matcher
from coverage_core.skillmap.model import SkillMap
from coverage_core.skillmap.rules import STEP_PREFIXES
from coverage_core.store.facts import Facts
from coverage_core.store.results import Result
from coverage_core.store.traces import RECENT_CALLS, CallSummary

RATES = ("task_success", "call_validity", "path_reproducibility", "fallback_rate")
CAUSES = (*get_args(Cause), "unexplained")
MOST_CASES = 200

ToolPaths = Counter[tuple[str, ...]]
_TOOL = attrgetter("tool")


class CallChecks:
    """This answers what the metrics ask about calls, in runs and in production alike."""

    def __init__(self, skill_map: SkillMap) -> None:
        self.map = skill_map
        self.fallback = Matcher(skill_map.fallback)
        self._contracts = Contracts(skill_map)

    def valid(self, step: CallSummary) -> bool | None:
        """Tell whether a call succeeded and fits its contract. Hand-offs get None."""
        if step.tool.startswith(STEP_PREFIXES):
            return None
        return step.status != "error" and self._contracts.fits(step.tool, step.args)


def run_metrics(
    facts: Facts,
    tests: dict[str, list[Result]],
    paths: dict[str, ToolPaths],
    checks: CallChecks,
    pass_score: float,
) -> Metrics:
    ran = [result for result in facts.results if result.outcome != "skipped"]
    failed = [result for result in ran if result.standing(pass_score) != "passed"]
    by_cause: dict[str, list[Case]] = defaultdict(list)
    for result in failed:
        errored = any(step.status == "error" for step in facts.steps_of(result) or ())
        by_cause[result.cause or ("tool-error" if errored else "unexplained")].append(_case(result))
    return Metrics(
        metric(len(ran) - len(failed), len(ran), list(map(_case, failed))),
        _call_validity(facts, checks),
        _path_reproducibility(tests, paths),
        _fallback_rate(facts, checks),
        {c: metric(len(by_cause[c]), len(failed), by_cause[c]) for c in CAUSES if c in by_cause},
    )


def metric(part: int, whole: int, behind: Sequence[Case] = ()) -> Metric:
    return Metric(share(part, whole), whole, list(behind[:MOST_CASES]))


def tool_paths(trials: list[Result], facts: Facts, skill_map: SkillMap) -> ToolPaths:
    """Count how often a test took each path: its tools in order, less ignored ones and repeats."""
    called = Counter(
        tuple(filterfalse(skill_map.ignores, map(_TOOL, steps)))
        for result in trials
        if result.outcome != "skipped" and (steps := facts.steps_of(result)) is not None
    )
    paths: ToolPaths = Counter()
    for tools, times in called.items():
        paths[tuple(tool for tool, _ in groupby(tools))] += times
    return paths


def _call_validity(facts: Facts, checks: CallChecks) -> Metric:
    valid, invalid, behind = 0, 0, []
    is_valid = lru_cache(RECENT_CALLS)(checks.valid)
    for trace_id, result in facts.counted().items():
        verdicts = list(map(is_valid, facts.steps[trace_id]))
        valid, invalid = valid + verdicts.count(True), invalid + verdicts.count(False)
        if False in verdicts:
            behind.append(_case(result, trace_id))
    return metric(valid, valid + invalid, behind)


def _path_reproducibility(tests: dict[str, list[Result]], paths_of: dict[str, ToolPaths]) -> Metric:
    shares, behind = [], []
    for name, trials in tests.items():
        paths = paths_of[name]
        if pairs := comb(paths.total(), 2):
            shares.append(Fraction(100 * sum(comb(n, 2) for n in paths.values()), pairs))
        if len(paths) > 1:
            behind += [_case(result) for result in trials if result.traces]
    mean = sum(shares, Fraction(0)) / len(shares) if shares else None
    return Metric(mean, len(shares), behind[:MOST_CASES])


def _fallback_rate(facts: Facts, checks: CallChecks) -> Metric:
    traces = facts.counted() if checks.map.fallback else {}  # without rules, 0% would be invented
    naming = lru_cache(None)(checks.fallback.naming)
    behind = [
        _case(result, trace_id)
        for trace_id, result in traces.items()
        if any(map(naming, map(_TOOL, steps := facts.steps[trace_id])))
        and checks.fallback.match(steps).matched
    ]
    return metric(len(behind), len(traces), behind)


def _case(result: Result | None, trace_id: str | None = None) -> Case:
    if result is None:
        return Case(None, None, trace_id)
    return Case(result.test_id, result.number, trace_id or next(iter(result.traces), None))
