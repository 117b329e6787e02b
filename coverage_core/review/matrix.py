"""Which rows and columns the skill × scenario matrix and the history of states have."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from coverage_core.coverage.report import STATES, Metric, Metrics, SkillReport, State
from coverage_core.review.history import Point

GAPS, AT_RISK = "gaps", "at-risk"  # filters beside the seven states


def filter_skills(
    skills: Sequence[SkillReport],
    priority: str = "",
    owner: str = "",
    state: str = "",
    text: str = "",
) -> list[SkillReport]:
    """An empty filter lets everything through. A state may be the skill's or a scenario's."""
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
    return states != {"verified"} if state == GAPS else not state or state in states


def gaps_first(skills: Sequence[SkillReport]) -> list[SkillReport]:
    """Unverified skills, then those at risk, then those that lack a scenario; P0 first in each."""

    def urgency(skill: SkillReport) -> tuple[bool, bool, bool, str]:
        whole = skill.verified and all(scenario.verified for scenario in skill.scenarios)
        return skill.verified, not skill.at_risk, whole, skill.priority

    return sorted(skills, key=urgency)


def scenario_columns(skills: Sequence[SkillReport], most: int) -> list[str]:
    """Scenario ids, the most shared first. If not all fit, one that nobody shares gets none."""
    uses = Counter(scenario.id for skill in skills for scenario in skill.scenarios)
    return [column for column, count in uses.most_common(most) if count > 1 or len(uses) <= most]


def state_counts(skills: Sequence[SkillReport]) -> dict[State, int]:
    counts = Counter(skill.state for skill in skills)
    return {state: counts[state] for state in STATES if counts[state]}


def state_histories(points: Sequence[Point]) -> dict[str, list[State | None]]:
    """By skill id, those that changed most lately first. None: not in that run's map."""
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
