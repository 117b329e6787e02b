"""What users ask for, set against what the tests prove. Production never counts as coverage."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from fractions import Fraction
from functools import partial
from typing import Any

from msgspec import Struct

from coverage_core.coverage.figures import share
from coverage_core.coverage.report import Metrics, Report, State
from coverage_core.coverage.targets import Targets
from coverage_core.review.demand.traffic import Requests, TrafficReader, WeekOfTraffic
from coverage_core.skillmap.model import SkillMap, map_digest
from coverage_core.store.cache import cached
from coverage_core.store.database import Store
from coverage_core.store.traffic import production_weeks


class SkillDemand(Struct, frozen=True, gc=False):
    id: str
    name: str
    state: State
    requests: int
    share: Fraction  # of all requests; one request may need several skills
    error_rate: Fraction | None  # of its requests, those in which one of its calls errored


class Period(Struct, frozen=True):
    requests: int
    covered: Fraction | None  # traffic-weighted coverage: requests whose skills are all verified
    unmatched: Fraction | None  # requests that match no skill
    skills: list[SkillDemand]  # the most used first


class WeekOfDemand(Period, frozen=True):
    monday: date
    metrics: Metrics


class Demand(Period, frozen=True):
    weeks: list[WeekOfDemand]


def measure_demand(store: Store, report: Report) -> Demand | None:
    """None without production traces. A week is read once, until it or the map changes."""
    with store.reading() as db:
        stored = production_weeks(db, report.map.zone)
    if not stored:
        return None
    reader = TrafficReader(store, Targets(report.map), partial(_assign, report.map))
    recognition = _recognition_digest(report.map)
    weeks = [
        cached(
            store,
            f"traffic {week.revision} {recognition}",
            WeekOfTraffic,
            partial(reader.read, week, stored[index + 1 :]),
        )
        for index, week in enumerate(stored)
    ]
    return Demand(
        *_period([requests for week in weeks for requests in week.requests], report),
        [
            WeekOfDemand(*_period(week.requests, report), week.monday, week.metrics)
            for week in weeks
        ],
    )


def _recognition_digest(skill_map: SkillMap) -> str:
    """An edit to a priority, an owner or the gate does not change what a request needed."""
    unused = {"priority", "weight", "owner", "depends_on", "tests"}
    exclude: dict[str, Any] = {"gate": True, "paths": True, "skills": {"__all__": unused}}
    return map_digest(skill_map.model_dump_json(exclude=exclude, exclude_defaults=True))


def _assign(skill_map: SkillMap, queries: list[str]) -> Sequence[str | None]:
    from coverage_core.review.demand.asking import (
        skills_asked_for,  # scikit-learn takes a second to load
    )

    return skills_asked_for(queries, skill_map)


def _period(
    requests: list[Requests], report: Report
) -> tuple[int, Fraction | None, Fraction | None, list[SkillDemand]]:
    verified = {skill.id for skill in report.skills if skill.verified}
    needed: Counter[str] = Counter()
    errored: Counter[str] = Counter()
    total = covered = unmatched = 0
    for alike in requests:
        total += alike.count
        if not alike.skills:
            unmatched += alike.count
        elif alike.skills <= verified:
            covered += alike.count
        for skill_id in alike.skills:
            needed[skill_id] += alike.count
        for skill_id in alike.errored:
            errored[skill_id] += alike.count
    skills = [
        SkillDemand(
            skill.id,
            skill.name,
            skill.state,
            needed[skill.id],
            Fraction(100 * needed[skill.id], total),
            share(errored[skill.id], needed[skill.id]),
        )
        for skill in sorted(report.skills, key=lambda skill: -needed[skill.id])
    ]
    return total, share(covered, total), share(unmatched, total), skills
