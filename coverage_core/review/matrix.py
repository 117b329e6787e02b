"""Chooses the rows and columns of the skill × scenario matrix, and of the history of states."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from coverage_core.coverage.report import STATES, Metric, Metrics, SkillReport, State
from coverage_core.review.history import Point

GAPS, AT_RISK, UNGUARDED = "gaps", "at-risk", "unguarded"  # filters beside the seven states


def filter_skills(
    skills: Sequence[SkillReport],
    priority: str = "",
    owner: str = "",
    state: str = "",
    text: str = "",
) -> list[SkillReport]:
    """Keep the skills that pass every filter that is set. A state may be a scenario's too."""
    return [
        skill
        for skill in skills
        if priority in ("", skill.priority)
        and owner in ("", skill.owner)
        and _in_state(skill, state)
        and text.strip().casefold() in f"{skill.id} {skill.name}".casefold()
    ]


def _in_state(skill: SkillReport, state: str) -> bool:
    states = {skill.state, *(scenario.state for scenario in skill.scenarios)}
    if state == AT_RISK:
        return skill.at_risk
    if skill.guarded is False and state in (GAPS, UNGUARDED):
        return True
    return states != {"verified"} if state == GAPS else not state or state in states


def gaps_first(skills: Sequence[SkillReport]) -> list[SkillReport]:
    """Put unverified skills first, then those at risk or unguarded, then those with a gap."""

    def urgency(skill: SkillReport) -> tuple[bool, bool, bool, str]:
        whole = skill.verified and all(scenario.verified for scenario in skill.scenarios)
        return skill.verified, not (skill.at_risk or skill.guarded is False), whole, skill.priority

    return sorted(skills, key=urgency)


def scenario_columns(skills: Sequence[SkillReport], most: int) -> list[str]:
    """Return the scenario ids that two or more skills share, and at least a quarter of them.

    A column for a rarer one would be nearly empty.
    """
    uses = Counter(scenario.id for skill in skills for scenario in skill.scenarios)
    return [name for name, count in uses.most_common(most) if count >= max(2, len(skills) / 4)]


def grouped_skills(skills: Sequence[SkillReport], by: str) -> dict[str, list[SkillReport]]:
    """Sort skills under their "owner" or "priority". Those without one come last, under ""."""
    groups = defaultdict(list)
    for skill in skills:
        groups[{"owner": skill.owner, "priority": skill.priority}.get(by) or ""].append(skill)
    return {name: groups[name] for name in sorted(groups, key=lambda n: (not n, n.casefold()))}


def state_counts(skills: Sequence[SkillReport]) -> dict[State, int]:
    """Count the skills in each state that occurs."""
    counts = Counter(skill.state for skill in skills)
    return {state: counts[state] for state in STATES if counts[state]}


def state_histories(points: Sequence[Point]) -> dict[str, list[State | None]]:
    """Give each skill's state in each run, or None where the map lacked it. Late changes lead."""
    skills = dict.fromkeys(skill for point in reversed(points) for skill in point.summary.states)
    histories = {skill: [point.summary.states.get(skill) for point in points] for skill in skills}

    def unchanged_for(skill: str) -> int:
        steps = enumerate(pairwise(reversed(histories[skill])))
        return next((count for count, (now, before) in steps if now != before), len(points))

    return {skill: histories[skill] for skill in sorted(skills, key=unchanged_for)}


def movement(before: Metrics | None, after: Metrics, rate: str) -> Fraction | None:
    """Return how many percentage points a rate moved, or None unless both periods have data."""
    old: Metric | None = getattr(before, rate, None)
    new: Metric = getattr(after, rate)
    return None if old is None or old.value is None or new.value is None else new.value - old.value
