"""What users ask for, set against what the tests prove. Production never counts as coverage."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from fractions import Fraction
from typing import NamedTuple

from msgspec import Struct

from coverage_core.coverage.figures import share
from coverage_core.coverage.report import Metrics, Report, State
from coverage_core.discovery.candidates import Mode, Sorting
from coverage_core.review.demand.traffic import Needs, WeekOfTraffic

_MOST_WORDINGS = 200_000


class SkillDemand(Struct, frozen=True, gc=False):
    """How much one skill is asked for."""

    id: str
    name: str
    state: State
    requests: int
    share: Fraction  # of all requests; one request may need several skills
    error_rate: Fraction | None  # of the requests in which its tools were called
    by_wording: Fraction | None  # of its requests, those in which no call shows it


class Period(Struct, frozen=True):
    """The demand in some stretch of time. Each figure is a share of all its requests."""

    requests: int
    covered: Fraction | None  # traffic-weighted coverage: requests whose skills are all verified
    unmatched: Fraction | None  # requests that match no skill
    skills: list[SkillDemand]  # the most used first
    by_wording: Fraction | None  # requests that got a skill from their wording
    covered_by_calls: Fraction | None  # the part of `covered` that does not rest on wording
    in_candidates: Fraction | None  # requests that ask for an open candidate
    estimated: bool  # some of the counts are scaled up from a sample


class WeekOfDemand(Period, frozen=True):
    """The demand in one week, with that week's metrics."""

    monday: date
    metrics: Metrics


class Demand(Period, frozen=True):
    """The demand in all weeks together, and in each."""

    weeks: list[WeekOfDemand]
    model: Mode | None  # that compared the wording, if any did
    wording_left_out: bool  # this install has no means to compare it


class _Placed(NamedTuple):
    """What is known of a request once its calls and its wording are put together."""

    needs: Needs
    asked: frozenset[str]  # the skills that its wording asks for
    in_candidate: bool

    @property
    def skills(self) -> frozenset[str]:
        """In doubt between the sharers of a rule, the request needs them all."""
        doubt = frozenset() if self.asked & self.needs.possible else self.needs.possible
        return self.needs.sure | doubt | self.asked


def wordings_in(weeks: Sequence[WeekOfTraffic]) -> list[str]:
    """List the gists of the requests whose calls leave doubt, the latest weeks first."""
    asked = (asked for week in reversed(weeks) for _, asked in week.requests)
    gists = dict.fromkeys(text for alike in asked for texts, _ in alike for text in texts)
    return list(gists)[:_MOST_WORDINGS]


def measure_demand(
    weeks: Sequence[WeekOfTraffic], sorting: Sorting | None, report: Report
) -> Demand:
    """Set the weeks against a report. Without a sorting, wording gives no request a skill."""
    placed = [list(_place(week, sorting, report)) for week in weeks]
    return Demand(
        *_period((requests for week in placed for requests in week), report),
        any(week.estimated for week in weeks),
        [
            WeekOfDemand(*_period(requests, report), week.estimated, week.monday, week.metrics)
            for week, requests in zip(weeks, placed, strict=True)
        ],
        sorting.model if sorting else None,
        sorting is None and bool(wordings_in(weeks)),
    )


def _place(
    week: WeekOfTraffic, sorting: Sorting | None, report: Report
) -> Iterator[tuple[_Placed, int]]:
    topic_of, topics = (sorting.topic_of, sorting.topics) if sorting else ({}, [])
    active = {skill.id for skill in report.skills}
    without_rules = {skill.id for skill in report.map.active if not any(skill.all_rules())}
    with_examples = {skill.id for skill in report.map.active if skill.examples}
    for needs, wordings in week.requests:
        # After calls that went well, wording adds only what no call could have shown.
        open_to = without_rules | needs.possible if needs.served else active
        if not needs.possible <= with_examples:  # names alone cannot tell a rule's sharers apart
            open_to = open_to - needs.possible
        counts: Counter[tuple[int, ...]] = Counter()
        for texts, count in wordings:
            counts[tuple(topic_of[text] for text in texts if text in topic_of)] += count
        for numbers, count in counts.items():
            found = [topics[number] for number in numbers]
            asked = frozenset(t.skill for t in found if t.skill and t.skill in open_to)
            is_new = any(topic.candidate and not topic.dismissed_as for topic in found)
            yield _Placed(needs, asked, is_new), count


_Share = Fraction | None


def _period(
    requests: Iterable[tuple[_Placed, int]], report: Report
) -> tuple[int, _Share, _Share, list[SkillDemand], _Share, _Share, _Share]:
    verified = {skill.id for skill in report.skills if skill.verified}
    needed: Counter[str] = Counter()
    called: Counter[str] = Counter()
    errored: Counter[str] = Counter()
    total = covered = unmatched = by_wording = covered_by_calls = in_candidates = 0
    for request, count in requests:
        skills, by_calls = request.skills, request.needs.sure | request.needs.possible
        in_gap = request.in_candidate and not request.needs.served
        unproved = in_gap or (request.needs.unmapped and not by_calls)
        is_covered = bool(skills) and skills <= verified and not unproved
        total += count
        unmatched += count * (not skills)
        covered += count * is_covered
        covered_by_calls += count * (is_covered and bool(by_calls) and by_calls <= verified)
        by_wording += count * (skills != by_calls)
        in_candidates += count * request.in_candidate
        for skill_id in skills:
            needed[skill_id] += count
            called[skill_id] += count * (skill_id in by_calls)
            errored[skill_id] += count * (skill_id in request.needs.errored)
    rows = [
        SkillDemand(
            skill.id,
            skill.name,
            skill.state,
            needed[skill.id],
            Fraction(100 * needed[skill.id], total),
            share(errored[skill.id], called[skill.id]),
            share(needed[skill.id] - called[skill.id], needed[skill.id]),
        )
        for skill in sorted(report.skills, key=lambda skill: -needed[skill.id])
    ]
    return (
        *(total, share(covered, total), share(unmatched, total), rows),
        *(share(by_wording, total), share(covered_by_calls, total), share(in_candidates, total)),
    )
