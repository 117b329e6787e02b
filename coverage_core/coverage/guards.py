"""Judges the trials of an audit: would any test notice if a skill's tools were broken?"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from coverage_core.coverage.report import (
    AuditFinding,
    SkillAudit,
    TargetReport,
    TestAudit,
    TestEvidence,
)
from coverage_core.records import Audit, AuditCall
from coverage_core.skillmap.matcher import CallLike
from coverage_core.skillmap.model import Skill
from coverage_core.skillmap.rules import parse_arguments
from coverage_core.store.facts import Facts
from coverage_core.store.results import Result

_STEADY_FROM = 3  # trials, all of which passed


class Aim:
    """These are the calls that the audit of one skill breaks."""

    def __init__(self, skill: Skill) -> None:
        working = [s for s in skill.scenarios if s.kind not in ("tool-error", "safety")]
        self.rules = skill.tools or [rule for scenario in working for rule in scenario.tools]
        identities = "".join(sorted({rule.identity for rule in self.rules}))
        self.digest = hashlib.sha256(identities.encode()).hexdigest()[:16]

    def fits(self, call: CallLike) -> bool:
        """Only the name and the arguments count, because a broken call has no true result."""
        return any(
            rule.names(call.tool)
            and not (rule.args and any(rule.unmet(parse_arguments(call.args))))
            for rule in self.rules
        )

    def was_broken_in(self, audit: Audit) -> bool:
        """A trial that was meant for other rules counts too, if it broke exactly these calls."""
        broken = broken_calls(audit)
        exactly = bool(broken) and all(map(self.fits, broken)) and not self.ran_in(audit)
        return audit.aim == self.digest or (exactly and audit.aim is not None)

    def ran_in(self, audit: Audit) -> bool:
        """Tell whether one of these calls gave the agent a result that was not broken."""
        return any(
            call.handling in ("run", "withheld") and call.status != "error" and self.fits(call)
            for call in audit.calls
        )


class TestJudgement(NamedTuple):
    """This is what the audit trials of one test show about one skill."""

    finding: AuditFinding
    trial: Audit | None = None  # This one decided it.
    control: list[str] | None = None  # A control is due, which must withhold these tools.


def broken_calls(audit: Audit) -> list[AuditCall]:
    """Return the calls whose result the audit made wrong on purpose."""
    return [call for call in audit.calls if call.handling in ("broken", "relayed")]


def is_steady(test: TestEvidence) -> bool:
    """Tell whether a test has passed often enough for a single failure to mean something."""
    return test.count("supports") == test.ran >= _STEADY_FROM


def judge_test(aim: Aim, audits: Sequence[Audit], steady: bool) -> TestJudgement:
    """Return whether a test noticed. "not-audited" means that a further trial is due."""
    trials = [audit for audit in audits if aim.was_broken_in(audit)]
    for trial in trials:
        if finding := _without_a_fair_failure(aim, trial):
            return TestJudgement(finding, trial)
    if len(trials) < (1 if steady else 2):
        return TestJudgement("not-audited")
    if all(trial.missed_value for trial in trials):
        return TestJudgement("noticed", trials[0])
    # The failures do not show their cause, so the test must pass once the tools work again.
    withheld = {tool for trial in trials for tool in trial.withheld}
    controls = [audit for audit in audits if audit.aim is None and withheld <= set(audit.withheld)]
    if not controls:
        return TestJudgement("not-audited", control=sorted(withheld))
    fitting = min(controls, key=lambda control: len(control.withheld))
    if fitting.outcome == "passed":
        return TestJudgement("noticed", trials[0])
    if len(fitting.withheld) > len(withheld) and not withheld:
        return TestJudgement("not-audited", control=[])
    return TestJudgement("needs-other-tool" if withheld else "fails-anyway", fitting)


def _without_a_fair_failure(aim: Aim, trial: Audit) -> AuditFinding | None:
    """Return what a trial shows, unless an assertion failed that the broken tools may explain."""
    if trial.obstacle:
        return trial.obstacle
    if not broken_calls(trial) or trial.outcome == "skipped":
        return "not-reached"
    if trial.outcome == "passed":
        return "not-reached" if aim.ran_in(trial) else "passed"
    if any(call.handling == "refused" for call in trial.calls) and not trial.missed_value:
        return "needs-other-tool"
    return "crashed" if trial.outcome == "error" else None


def judge_skill(
    skill: Skill, report: TargetReport, tests: Mapping[str, list[Result]], facts: Facts
) -> tuple[bool | None, SkillAudit]:
    """Return whether a skill of an audited run is guarded, and the reasons."""
    aim, audited, trials = Aim(skill), [], {}
    for test in report.tests:
        results = tests[test.test_id] if test.verifies or test.outvoted else []
        steps = (step for result in results for step in facts.steps_of(result) or ())
        if any(step.status != "error" and aim.fits(step) for step in steps):
            audits = [audit for result in results for audit in result.audits or ()]
            judged = judge_test(aim, audits, is_steady(test))
            audited.append(TestAudit(test.test_id, judged.finding))
            if test.verifies:
                trials[test.test_id] = judged
    if not (report.verified and trials):
        no_calls: AuditFinding = "no-calls" if aim.rules else "no-tools"
        return None, SkillAudit(no_calls if report.verified else "not-verified", audited)

    tagged = {test.test_id for test in report.tests if test.claims}

    def telling(test_id: str) -> tuple[bool, ...]:
        """One test that notices is enough. One in doubt might have, so it outranks the rest."""
        finding = trials[test_id].finding
        return finding != "noticed", finding == "passed", test_id not in tagged

    test_id = min(trials, key=telling)
    finding, trial, _ = trials[test_id]
    broken = [call for j in trials.values() if j.trial for call in broken_calls(j.trial)]
    tools = sorted({call.tool for call in broken})
    guarded = {"noticed": True, "passed": False}.get(finding)
    return guarded, SkillAudit(finding, audited, tools, test_id, trial)
