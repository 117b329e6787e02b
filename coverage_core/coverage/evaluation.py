"""Turns a run's facts and a map into a report, without reading or writing anything."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from math import inf
from statistics import fmean

from msgspec import structs

from coverage_core.coverage.evidence import Bearing, bearings
from coverage_core.coverage.figures import coverage_of, pass_rates
from coverage_core.coverage.guards import judge_skill
from coverage_core.coverage.intervals import pass_interval
from coverage_core.coverage.metrics import CallChecks, ToolPaths, run_metrics, tool_paths
from coverage_core.coverage.mismatches import Mismatches
from coverage_core.coverage.prerequisites import Prerequisites
from coverage_core.coverage.report import (
    Joining,
    Report,
    RunHeading,
    SkillReport,
    Spending,
    State,
    TargetReport,
    TestResult,
    TestTotals,
)
from coverage_core.coverage.states import Evidence, JudgedTrial, judge, skip_reason
from coverage_core.coverage.targets import Target, Targets
from coverage_core.ingest.steps import handoff_tool
from coverage_core.ingest.testnames import TestNames
from coverage_core.skillmap.model import SkillMap, exact
from coverage_core.skillmap.rules import STEP_PREFIXES
from coverage_core.store.facts import Facts
from coverage_core.store.results import Result
from coverage_core.store.traces import RECENT_CALLS, CallSummary


def evaluate(facts: Facts, targets: Targets, heading: RunHeading) -> Report:
    """Return the report on a run's facts under a map."""
    skill_map = targets.map
    pass_score = _pass_score(facts, skill_map)
    tests = facts.tests()
    judged = _judge_targets(facts, tests, targets, pass_score)
    skills = _skill_reports(skill_map, judged)
    if audited := [result.audits for result in facts.results if result.audits is not None]:
        for place, (skill, report) in enumerate(zip(skill_map.active, skills, strict=True)):
            guarded, audit = judge_skill(skill, report, tests, facts)
            skills[place] = structs.replace(report, guarded=guarded, audit=audit)
    extra = sum(audit.obstacle != "unstoppable" for audits in audited for audit in audits)
    paths = [judged[path.tag] for path in targets.paths]
    fair_tests = {name: [t for t in trials if not t.chosen] for name, trials in tests.items()}
    taken = {name: tool_paths(trials, facts, skill_map) for name, trials in fair_tests.items()}
    results = [
        _test_result(name, trials, taken[name], pass_score) for name, trials in tests.items()
    ]
    totals = _totals(results, facts.unchosen(), pass_score, _spending(tests, facts))
    called = Counter(step.tool for trace in facts.counted() for step in facts.steps[trace])
    tags = {tag for result in facts.results for tag in (*result.tags, *result.trace_tags)}
    tags.update(tag for trace in facts.unjoined for tag in trace.tags or ())
    return Report(
        run=heading,
        partial=bool(heading.why_partial),
        draft=skill_map.draft,
        coverage=coverage_of(skills, paths),
        skills=skills,
        paths=paths,
        tests=structs.replace(totals, audit_trials=extra if audited else None),
        metrics=run_metrics(facts.unchosen(), fair_tests, taken, CallChecks(skill_map), pass_score),
        heard=facts.heard,
        tools_offered=facts.offered,
        uncalled_tools=uncalled(facts.offered, called, skill_map),
        unmapped_tools=skill_map.unmapped(called),
        unknown_tags=sorted(tags - skill_map.tags),
        safety_breaches=sorted({r.test_id for r in facts.results if r.cause == "safety"}),
        joining=Joining(
            traces=len(facts.steps),
            calls=sum(n for tool, n in called.items() if not tool.startswith(STEP_PREFIXES)),
            traces_without_result=len(facts.unjoined),
            missing_traces=sorted(
                {
                    r.trace_id or ""
                    for r in facts.results
                    if r.link == "missing" and r.outcome != "skipped"
                }
            ),
            results_without_trace=sum(result.link == "ambiguous" for result in facts.results),
        ),
        tools_called=dict(sorted(called.items())),
        test_results=results,
        map=skill_map,
    )


def uncalled(offered: list[str], called: Collection[str], skill_map: SkillMap) -> list[str]:
    """Return the offered tools that nothing called. Some logs show a hand-off only as its step."""
    used = {*called, *(handoff_tool(step) for step in called if step.startswith("agent:"))}
    return [tool for tool in offered if tool not in used and not skill_map.ignores(tool)]


def judge_states(facts: Facts, targets: Targets) -> dict[str, State]:
    """Return only the state of each target, by tag. It needs no calls that no rule names."""
    judged = _judge_targets(facts, facts.tests(), targets, _pass_score(facts, targets.map))
    return {tag: target.state for tag, target in judged.items()}


def _pass_score(facts: Facts, skill_map: SkillMap) -> float:
    """Return the pass mark. On an unknown scale no score passes: 1 may be the worst of 1 to 5."""
    scores = (r.score for r in facts.results if r.outcome is None and r.score is not None)
    known = skill_map.stated_pass_score is not None or all(0 <= score <= 1 for score in scores)
    return skill_map.pass_score if known else inf


def _judge_targets(
    facts: Facts, tests: dict[str, list[Result]], targets: Targets, pass_score: float
) -> dict[str, TargetReport]:
    observe = _Observer(facts, targets)
    evidence: dict[Target, Evidence] = defaultdict(Evidence)
    for name, results in tests.items():
        trials = []
        for result in results:
            outcome = result.standing(pass_score)
            steps = None if outcome == "skipped" else facts.steps_of(result)
            # Once a run has any trace, a trial without one has an empty one.
            believed = not result.confirm or (steps is None and not facts.steps)
            tags = (*result.tags, *result.trace_tags)
            found = observe(result.test_id, tags, steps or (), believed)
            trials.append(JudgedTrial(result, outcome, found))
        for trial in trials:
            for target in trial.bearings:
                evidence[target].tests[name] = trials
    for trace in facts.unjoined:
        found = observe(trace.test_id, trace.tags or (), facts.steps[trace.trace_id], False)
        for target, bearing in found.items():
            if bearing.shown:
                evidence[target].traces.append(trace.trace_id)
    stability, mismatches = exact(targets.map.stability), Mismatches(facts, targets)
    return {
        tag: mismatches.explained(judge(target, evidence[target], stability), tests)
        for tag, target in targets.by_tag.items()
    }


class _Observer:
    """An observer finds what a trial shows, and remembers it, as most trials look like another."""

    def __init__(self, facts: Facts, targets: Targets) -> None:
        self._targets = targets
        self._known: dict[object, dict[Target, Bearing]] = {}
        self._judged = lru_cache(RECENT_CALLS)(
            lambda step: (tuple(targets.matcher.fitting(step)), step.status)
        )
        self._by_glob: dict[str | None, list[str]] = defaultdict(list)
        labelled = [trace.test_id for trace in facts.unjoined if trace.test_id]
        names = TestNames([result.test_id for result in facts.results] + labelled)
        for tag, target in targets.by_tag.items():
            for glob in target.item.tests:
                for test_id in names.matching(glob):
                    self._by_glob[test_id].append(tag)

    def __call__(
        self, test_id: str | None, tags: Iterable[str], steps: Sequence[CallSummary], believed: bool
    ) -> dict[Target, Bearing]:
        matcher, by_tag = self._targets.matcher, self._targets.by_tag
        named = frozenset((*tags, *self._by_glob.get(test_id, ())))
        calls = tuple(map(self._judged, steps))
        if (found := self._known.get(key := (named, calls, believed))) is None:
            claimed = {by_tag[tag] for tag in named if tag in by_tag}
            found = bearings(self._targets, claimed, matcher.tally(calls), believed)
            self._known[key] = found
        return found


def _skill_reports(skill_map: SkillMap, judged: dict[str, TargetReport]) -> list[SkillReport]:
    verified = {skill.id for skill in skill_map.active if judged[skill.id].verified}
    unmet = Prerequisites(skill_map).unmet(verified)
    return [
        SkillReport(
            **structs.asdict(judged[skill.id]),
            priority=skill.priority,
            weight=skill.exact_weight,
            owner=skill.owner,
            at_risk=skill.id in verified and bool(unmet[skill.id]),
            unmet=unmet[skill.id],
            scenarios=[judged[f"{skill.id}/{scenario.id}"] for scenario in skill.scenarios],
        )
        for skill in skill_map.active
    ]


def _test_result(
    name: str, trials: list[Result], paths: ToolPaths, pass_score: float
) -> TestResult:
    outcomes = [result.standing(pass_score) for result in trials if not result.chosen]
    ranked = sorted(paths, key=lambda path: (-paths[path], path))
    skipped = sum(result.outcome == "skipped" for result in trials)
    return TestResult(
        name,
        len(outcomes) - outcomes.count("skipped"),
        outcomes.count("passed"),
        skipped,
        list(map(list, ranked)),
        skip_reason(trials) if skipped else None,
        sum(result.chosen and result.outcome != "skipped" for result in trials),
    )


def _spending(tests: dict[str, list[Result]], facts: Facts) -> Spending | None:
    if not any(result.full_count for result in facts.results):
        return None
    trials, saved, tokens, tokens_saved = 0, 0, 0, 0.0
    for results in tests.values():
        if ran := [result for result in results if result.outcome != "skipped"]:
            spared = (max(result.full_count or 0 for result in ran) or len(ran)) - len(ran)
            used = sum(facts.tokens.get(trace, 0) for result in ran for trace in result.traces)
            trials, saved = trials + len(ran), saved + spared
            tokens, tokens_saved = tokens + used, tokens_saved + spared * used / len(ran)
    return Spending(trials, saved, tokens or None, round(tokens_saved) if tokens else None)


def _totals(
    tests: list[TestResult], facts: Facts, pass_score: float, spending: Spending | None
) -> TestTotals:
    scores = [r.score for r in facts.results if r.score is not None and r.outcome != "skipped"]
    return TestTotals(
        len(tests),
        sum(test.trials for test in tests),
        sum(test.passed for test in tests),
        sum(result.standing(pass_score) == "retried" for result in facts.results),
        sum(test.skipped for test in tests),
        fmean(scores) if scores else None,
        *pass_rates(tests, every_test=spending is not None),
        needs_pass_score=pass_score == inf,
        pass_interval=pass_interval((test.passed, test.trials) for test in tests),
        spending=spending,
    )
