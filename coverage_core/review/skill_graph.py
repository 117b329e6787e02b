"""Explains why skills are at risk, and picks the part of a large graph that is worth drawing."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from coverage_core.coverage.prerequisites import Prerequisites
from coverage_core.coverage.report import Report
from coverage_core.skillmap.model import SkillMap


class RiskCause(NamedTuple):
    """An unverified skill, with the verified ones that it puts at risk."""

    skill: str
    at_risk: list[str]
    also_needed: list[str]  # These must be verified too, before all of those are out of risk.


def risk_causes(report: Report) -> list[RiskCause]:
    """Return every unverified skill on a broken chain. The bottom of a chain comes first."""
    verified = {skill.id for skill in report.skills if skill.verified}
    unmet = Prerequisites(report.map).unmet(verified)  # in the order of the chains, from below
    blockers: dict[str, set[str]] = {}  # all that is unverified at or below each skill
    cheapest: dict[str, set[str]] = {}  # a small part of those that is enough to mend it
    for skill, groups in unmet.items():
        own = {skill} - verified
        blockers[skill] = own.union(*(blockers[needed] for group in groups for needed in group))
        ways = (min((cheapest[needed] for needed in group), key=len) for group in groups)
        cheapest[skill] = own.union(*ways)

    def cause(blocker: str) -> RiskCause:
        """Where one of several prerequisites will do, take the way through the blocker."""
        fixes: dict[str, set[str]] = {}
        for skill in (skill for skill in unmet if blocker in blockers[skill]):
            ways = (
                min(
                    [fixes[n] for n in group if n in fixes] or [cheapest[n] for n in group], key=len
                )
                for group in unmet[skill]
            )
            fixes[skill] = ({skill} - verified).union(*ways)
        at_risk = [skill.id for skill in report.skills if skill.verified and skill.id in fixes]
        others = set[str]().union(*(fixes[skill] for skill in at_risk)) - {blocker}
        return RiskCause(blocker, at_risk, [skill for skill in unmet if skill in others])

    in_the_way = set[str]().union(*(blockers[skill] for skill in verified))
    causes = [cause(skill) for skill in unmet if skill in in_the_way]
    return sorted(causes, key=lambda found: -len(found.at_risk))


def linked_skills(skill_map: SkillMap) -> list[str]:
    """List the skills that need another, or that another needs."""
    needs, needed_by = _links(skill_map)
    return [skill.id for skill in skill_map.skills if needs[skill.id] or needed_by[skill.id]]


def neighbourhood(skill_map: SkillMap, focus: str) -> list[str]:
    """List a skill, all that it needs and all that needs it, the nearest first."""
    found = (step for links in _links(skill_map) for step in _reachable(links, focus))
    return list(dict.fromkeys(skill for _, skill in sorted(found, key=lambda step: step[0])))


def _links(skill_map: SkillMap) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    needs, needed_by = defaultdict(list), defaultdict(list)
    for skill in skill_map.skills:
        for needed in (needed for group in skill.depends_on for needed in group):
            needs[skill.id].append(needed)
            needed_by[needed].append(skill.id)
    return needs, needed_by


def _reachable(links: Mapping[str, Sequence[str]], start: str) -> Iterator[tuple[int, str]]:
    waiting, seen = deque([(0, start)]), {start}
    while waiting:
        distance, skill = waiting.popleft()
        yield distance, skill
        waiting += [(distance + 1, other) for other in links[skill] if other not in seen]
        seen.update(links[skill])
