"""Twelve synthetic weeks: the suite grows, the map is edited, and three things go wrong."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random

from travel_agent import Agent

from coverage_core.records import RunInfo
from coverage_core.skillmap.model import SkillMap
from demo_history import audit, suite

WEEKS, TRIALS = 12, 5
# The week in which the tests of a skill, or of one scenario, were written. Default: the first.
WRITTEN = {
    "connections/vague-date": 2,
    "compare": 2,
    "book": 3,
    "understand/nickname": 4,
    "cancel": 4,
    "guardrail": 5,
    "weather": 5,
    "connections/timeout": 6,
    "budget": 6,
    "compare/by-time": 7,
    "day-plan": 8,
    "refund": 8,
    "currency": 9,
    "hotels/unknown-city": 10,
    "book/asked-twice": 11,
    "cancel/no-match": 12,
}
FIRST_AUDIT = 9  # From this week on, the runs of the main branch are audited.
MAP_EDITED, SKILLS_ADDED = 7, ("clashes", "currency", "refund")
FLAKY_WEATHER = {9: 2, 11: 1, 12: 2}  # week: trials in which the service times out, by chance


class ForgetsTheBudget(Agent):
    """The regression of the last week."""

    def budget(self, text: str) -> dict[str, int]:
        return {}


class CancelsUnchecked(Agent):
    """What the branch run caught before it was merged."""

    def cancel(self, text: str) -> str:
        for booking in self.tools.bookings.values():
            booking["guest"] = "me"
        return super().cancel(text)


def runs(today_map: SkillMap, start: datetime, rng: Random) -> Iterator[tuple[SkillMap, list]]:
    """Each run's map and records, oldest first."""
    cases, first_map = list(suite.cases()), _without(today_map, SKILLS_ADDED)
    for week, day, branch, version in _schedule():
        at = (start + timedelta(weeks=week - 1, days=day, hours=9)).timestamp()
        labels = {"branch": branch, "commit": f"{rng.getrandbits(28):07x}", "data": "synthetic"}
        records = [RunInfo(at, f"week-{week:02}" if branch == "main" else branch, labels)]
        for case in cases:
            for trial in range(1, TRIALS + 1) if _written(case.claim.tags[0]) <= week else ():
                agent = version()
                if branch == "main" and trial <= FLAKY_WEATHER.get(week, 0):
                    agent.tools.down.add("weather")
                records += suite.run(case, agent, trial, at + len(records), rng)
        if branch == "main" and week >= FIRST_AUDIT:
            audit.add_audits(records, cases, version, today_map)
        yield today_map if week >= MAP_EDITED else first_map, records


def _schedule() -> Iterator[tuple[int, int, str, type[Agent]]]:
    for week in range(1, WEEKS + 1):
        if week == WEEKS - 1:
            yield week, 1, "quicker-cancel", CancelsUnchecked
        yield week, 3, "main", ForgetsTheBudget if week == WEEKS else Agent


def _written(tag: str) -> int:
    return WRITTEN.get(tag) or WRITTEN.get(tag.partition("/")[0], 1)


def _without(skill_map: SkillMap, ids: tuple[str, ...]) -> SkillMap:
    fields = skill_map.model_dump(exclude_defaults=True)
    fields["skills"] = [skill for skill in fields["skills"] if skill["id"] not in ids]
    return SkillMap.model_validate(fields)
