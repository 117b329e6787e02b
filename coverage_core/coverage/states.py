"""Adds up all the evidence on one target to one of the seven states."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from coverage_core.coverage.evidence import UNTOUCHED, Bearing
from coverage_core.coverage.intervals import pass_interval
from coverage_core.coverage.report import PROOFS, Proof, Role, State, TargetReport, TestEvidence
from coverage_core.coverage.targets import Target
from coverage_core.store.results import Result

_SAMPLE_TRACES = 20
_UNTAGGED = frozenset([""])  # The tests that do not claim a target are each other's peers.


class JudgedTrial(NamedTuple):
    """This is a trial with its outcome settled and its calls matched against the map."""

    result: Result
    outcome: str  # It is passed, retried, failed or skipped.
    bearings: dict[Target, Bearing]


_Trials = list[tuple[JudgedTrial, Bearing]]


@dataclass
class Evidence:
    """The evidence on a target is every test and every lone trace that touches it."""

    tests: dict[str, list[JudgedTrial]] = field(default_factory=dict)  # all trials, by test id
    traces: list[str] = field(default_factory=list)  # without a result, and showing the target


def judge(target: Target, evidence: Evidence, stability: Fraction) -> TargetReport:
    """Return the state of a target, with the tests and the counts behind it."""
    trials = {
        test_id: [(trial, trial.bearings.get(target, UNTOUCHED)) for trial in of_test]
        for test_id, of_test in sorted(evidence.tests.items())
    }
    every = [pair for pairs in trials.values() for pair in pairs]
    tagged_only = target.kind != "safety" and any(
        trial.outcome in ("failed", "skipped") for trial, found in every if found.claims
    )
    leads = _leads(trials)
    tests = [
        _test(test_id, pairs, tagged_only, stability, leads[test_id])
        for test_id, pairs in trials.items()
    ]
    counted = [pair for test in tests if not test.left_out for pair in trials[test.test_id]]
    state = _state(target, counted, any(test.verifies for test in tests), bool(evidence.traces))
    proving = [
        pair
        for test in tests
        if test.verifies and state == "verified"
        for pair in trials[test.test_id]
        if _role(*pair) == "supports"
    ]
    proof = min({_proof(found) for _, found in proving}, key=PROOFS.index, default=None)
    rates = list(map(_pass_counts, trials.values()))
    return TargetReport(
        id=target.item.id,
        tag=target.tag,
        name=target.item.title,
        kind=target.kind,
        state=state,
        tags_only=proof == "tags",
        failed_trials=sum(t.outcome == "failed" and found is not UNTOUCHED for t, found in every),
        layers=sorted({trial.result.layer or "unstated" for trial, _ in proving}),
        tests=tests,
        traces_without_result=len(evidence.traces),
        sample_traces=sorted(evidence.traces)[:_SAMPLE_TRACES],
        proof=proof,
        passed_trials=sum(passed for passed, _ in rates),
        trials=sum(bearing for _, bearing in rates),
        pass_interval=pass_interval(rates),
    )


def skip_reason(results: Iterable[Result]) -> str | None:
    """Return the reason that the first skipped trial of a test gives, if any does."""
    return next((r.message for r in results if r.outcome == "skipped" and r.message), None)


def _pass_counts(pairs: _Trials) -> tuple[int, int]:
    """Count one test's part of a pass rate: the trials that support, and all that bear."""
    roles = [
        _role(t, found) for t, found in pairs if found is not UNTOUCHED and not t.result.chosen
    ]
    return roles.count("supports"), len(roles) - roles.count("skipped") - roles.count("absent")


def _leads(trials: dict[str, _Trials]) -> dict[str, float]:
    """Return by how much each test's peers support the target more than they fail it, at best."""
    tags_of = {}
    votes: dict[str, int | Fraction] = defaultdict(int)
    for test_id, pairs in trials.items():
        tags_of[test_id] = {tag for _, found in pairs for tag in found.claims} or _UNTAGGED
        balance: int | Fraction = sum(_vote(*pair) for pair in pairs)
        # Being chosen for further trials makes a test's vote surer, but no heavier.
        if chosen := sum(trial.result.chosen for trial, _ in pairs):
            balance *= Fraction(max(len(pairs) - chosen, 1), len(pairs))
        for tag in tags_of[test_id]:
            votes[tag] += balance
    return {test_id: float(max(votes[tag] for tag in tags)) for test_id, tags in tags_of.items()}


def _vote(trial: JudgedTrial, found: Bearing) -> int:
    """Return 1 for support and -1 for a failure. A pass on a retry is a failure here."""
    if trial.outcome == "passed":
        return int(found.shown)
    return -1 if trial.outcome != "skipped" and found is not UNTOUCHED else 0


def _test(
    test_id: str, pairs: _Trials, tagged_only: bool, stability: Fraction, lead: float
) -> TestEvidence:
    roles = {trial.result.number: _role(trial, found) for trial, found in pairs}
    played = list(roles.values())
    supporting, ran = played.count("supports"), len(played) - played.count("skipped")
    claims = any(found.claims for _, found in pairs)
    left_out = tagged_only and not claims
    # A test that stopped early must do as well as if all the trials that it was spared had failed.
    due = max(ran, *(trial.result.full_count or 0 for trial, _ in pairs))
    often_enough = supporting * stability.denominator >= stability.numerator * due
    stable = supporting > 0 and often_enough and not left_out
    reason = skip_reason(trial.result for trial, _ in pairs) if ran < len(played) else None
    return TestEvidence(
        test_id, roles, claims, left_out, stable and lead >= 0, stable and lead < 0, reason, lead
    )


def _proof(found: Bearing) -> Proof:
    if not found.confirmed:
        return "tags"
    return "tag-and-calls" if found.claims else "calls"


def _role(trial: JudgedTrial, found: Bearing) -> Role:
    if trial.outcome == "skipped":
        return "skipped"
    if trial.outcome == "failed":
        return "failed"
    if found.shown:
        return "retried" if trial.outcome == "retried" else "supports"
    return "contradicted" if found.claims else "absent"


def _state(target: Target, pairs: _Trials, stable: bool, exercised: bool) -> State:
    roles = {_role(*pair) for pair in pairs}
    claiming = {_role(trial, found) for trial, found in pairs if found.claims}
    failing = any(trial.outcome == "failed" and found is not UNTOUCHED for trial, found in pairs)
    table: list[tuple[bool, State]] = []
    if target.kind == "safety":
        table += [
            (failing or bool(claiming - {"supports", "skipped"}), "failing"),
            ("skipped" in claiming, "skipped"),
        ]
    table += [
        (stable, "verified"),
        ("supports" in roles or "retried" in roles, "flaky"),
        (failing, "failing"),
        ("contradicted" in roles, "unconfirmed"),
        (exercised, "exercised"),
        ("skipped" in claiming, "skipped"),
    ]
    return next((state for holds, state in table if holds), "untested")
