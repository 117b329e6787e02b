"""Explains why skills are at risk, and picks the part of a large graph that is worth drawing."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter

from coverage_core.coverage.report import Report
from coverage_core.skillmap.model import SkillMap


def risk_causes(report: Report) -> dict[str, list[str]]:
    """Return the unverified skills at the root of broken chains, with those they put at risk.

    The one that holds up the most comes first.
    """
    at_risk = {
        skill.id: [needed for group in skill.unmet for needed in group]
        for skill in report.skills
        if skill.at_risk
    }
    roots: dict[str, set[str]] = {}
    for skill in TopologicalSorter(at_risk).static_order():
        below = (roots[needed] for needed in at_risk.get(skill, ()))
        roots[skill] = set[str]().union(*below) or {skill}
    held_up = defaultdict(list)
    for skill in at_risk:
        for root in sorted(roots[skill]):
            held_up[root].append(skill)
    return dict(sorted(held_up.items(), key=lambda item: -len(item[1])))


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
