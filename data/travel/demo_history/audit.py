"""Audits a synthetic run with the parts of `pytest --skillcov-audit`, without starting pytest."""

from collections import defaultdict
from collections.abc import Callable
from random import Random

from travel_agent import Agent

from coverage_core.capture.stand_ins import overseen_by
from coverage_core.coverage.guards import Aim, judge_test
from coverage_core.plugin.audit.breaker import Breaker
from coverage_core.plugin.audit.recording import Keeper
from coverage_core.records import Audit, Trial
from coverage_core.skillmap.model import SkillMap
from demo_history import suite


def add_audits(
    records: list, cases: list[suite.Case], version: type[Agent], skill_map: SkillMap
) -> None:
    """Break each skill's tools for the tests that always passed, until one of them notices."""
    trials = defaultdict(list)
    for trial in (record for record in records if isinstance(record, Trial)):
        trial.audits = []
        trials[trial.test_id].append(trial)
    unnoticed = [Aim(skill) for skill in skill_map.active]
    for case in cases:
        own = trials[case.claim.test_id]
        if {trial.outcome for trial in own} != {"passed"}:
            continue
        with overseen_by(keeper := Keeper()):
            suite.run(case, version(), 1, 0, Random(0))
        recording, audits = keeper.recording(), own[0].audits
        worked = [
            a.call for kept in recording.answers.values() for a in kept if a.call.status == "ok"
        ]
        for aim in [aim for aim in unnoticed if any(map(aim.fits, worked))]:
            while (said := judge_test(aim, audits, steady=True)).finding == "not-audited":
                broken = aim if said.control is None else None
                breaker = Breaker(recording, skill_map.masker, broken, said.control or ())
                audits.append(_trial(case, version, breaker, broken and broken.digest))
            if said.finding == "noticed":
                unnoticed.remove(aim)


def _trial(
    case: suite.Case, version: Callable[[], Agent], breaker: Breaker, aim: str | None
) -> Audit:
    with overseen_by(breaker):
        trace, trial = suite.run(case, version(), 1, 0, Random(0))
    audit = Audit(aim, trial.outcome, reply=trace.reply, message=trial.message)
    breaker.note_on(audit, trace, None)
    return audit
