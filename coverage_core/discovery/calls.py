"""What a conversation's tool calls say about the skill that it was opened for."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from coverage_core.coverage.targets import Targets
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.traces import CallSummary

_EVERYWHERE = 1 / 3  # of the traces with calls


def skills_used(
    traces: Sequence[Sequence[CallSummary]], skill_map: SkillMap | None
) -> list[str | None]:
    """The rarest skill that each trace used, as the others are the steps on the way to it.

    None where the calls hint at a gap: a fallback, an unmapped tool that does not usually go with
    that skill, or only steps that are taken everywhere, such as looking up the customer.
    """
    if skill_map is None:
        return [None] * len(traces)
    targets = Targets(skill_map)
    is_fallback = cache(lambda tool: any(rule.names(tool) for rule in skill_map.fallback))

    def skills_in(calls: Sequence[CallSummary]) -> set[str]:
        rules = targets.matcher.match(calls).tried.keys() & targets.owner_of.keys()
        return {targets.owner_of[rule].tag.partition("/")[0] for rule in rules}

    used = list(map(skills_in, traces))
    uses = Counter(skill for skills in used for skill in skills)
    rarest = [min(skills, key=lambda s: (uses[s], s), default=None) for skills in used]
    ends, often = Counter(rarest), _EVERYWHERE * sum(map(bool, traces))
    steps = {skill for skill in uses if uses[skill] >= often and 2 * ends[skill] < uses[skill]}
    tools = [{call.tool for call in calls} for calls in traces]
    together = Counter(
        (s, tool) for s, called in zip(rarest, tools, strict=True) for tool in called
    )

    def hints_at_gap(skill: str | None, tool: str) -> bool:
        usual = skill and uses[skill] < often and 2 * together[skill, tool] > ends[skill]
        return is_fallback(tool) or (skill_map.is_unmapped(tool) and not usual)

    return [
        None if skill in steps or any(hints_at_gap(skill, tool) for tool in called) else skill
        for skill, called in zip(rarest, tools, strict=True)
    ]
