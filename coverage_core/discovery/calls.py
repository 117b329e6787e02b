"""What a conversation's tool calls say about the skill that it was opened for."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from coverage_core.skillmap.model import SkillMap

_EVERYWHERE = 1 / 3  # of the traces with calls


class CallPattern(NamedTuple):
    """All that matters here about the calls of a trace."""

    skills: frozenset[str]  # those whose own rules were tried
    odd_tools: frozenset[str]  # those that are unmapped, or that mean giving up


def odd_tool_test(skill_map: SkillMap) -> Callable[[str], bool]:
    """Return the test for `CallPattern.odd_tools`."""
    return cache(
        lambda tool: skill_map.is_unmapped(tool) or any(r.names(tool) for r in skill_map.fallback)
    )


def skills_shown(
    traces: Mapping[CallPattern, int], skill_map: SkillMap
) -> dict[CallPattern, str | None]:
    """Find the rarest skill of each pattern, as the others are the steps on the way to it.

    It is None where the calls hint at a gap: a fallback, an unmapped tool that does not usually go
    with that skill, or only steps that are taken everywhere, such as looking up the customer.
    """
    uses: Counter[str] = Counter()
    for pattern, count in traces.items():
        uses.update(dict.fromkeys(pattern.skills, count))
    rarest = {p: min(p.skills, key=lambda s: (uses[s], s), default=None) for p in traces}
    ends: Counter[str | None] = Counter()
    together: Counter[tuple[str | None, str]] = Counter()
    for pattern, count in traces.items():
        ends[rarest[pattern]] += count
        together.update({(rarest[pattern], tool): count for tool in pattern.odd_tools})
    often = _EVERYWHERE * sum(count for pattern, count in traces.items() if any(pattern))
    steps = {skill for skill in uses if uses[skill] >= often and 2 * ends[skill] < uses[skill]}

    def is_usual(skill: str | None, tool: str) -> bool:
        belongs = skill and uses[skill] < often and 2 * together[skill, tool] > ends[skill]
        return bool(belongs and skill_map.is_unmapped(tool))

    return {
        pattern: skill
        if skill not in steps and all(is_usual(skill, tool) for tool in pattern.odd_tools)
        else None
        for pattern, skill in rarest.items()
    }
