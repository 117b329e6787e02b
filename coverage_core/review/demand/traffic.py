"""Which skills each week's production requests needed, judged by their calls and their queries."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from typing import NamedTuple

from msgspec import Struct

from coverage_core.coverage.metrics import MOST_CASES, CallChecks, metric
from coverage_core.coverage.report import Case, Metrics
from coverage_core.coverage.targets import Targets
from coverage_core.store.database import Store
from coverage_core.store.traces import CallSummary
from coverage_core.store.traffic import Alike, Span, Week, call_spans, group_traces, queries_of

Assign = Callable[[list[str]], Sequence[str | None]]  # from queries to the skills that they ask for


class Requests(Struct, frozen=True, array_like=True, gc=False):
    """So many requests that needed the same skills."""

    skills: frozenset[str]
    errored: frozenset[str]  # those of them for which a call errored
    count: int


class WeekOfTraffic(Struct, frozen=True):
    monday: date
    requests: list[Requests]
    metrics: Metrics


class _CallKind(NamedTuple):
    rules: tuple[int, ...]
    fallback_rules: tuple[int, ...]
    status: str | None
    valid: bool | None
    unmapped: bool


class _Needs(NamedTuple):
    """What a trace's calls say. A shared rule only narrows the skill down to its sharers."""

    sure: frozenset[str]
    possible: frozenset[str]
    errored: frozenset[str]
    unmapped: bool  # it called a tool that no skill maps, so similar wording proves nothing

    def given(self, asked: str | None) -> tuple[frozenset[str], frozenset[str]]:
        if asked and (asked in self.possible or not (self.possible or self.unmapped)):
            skills = self.sure | {asked}
        else:  # in doubt, the request counts as proved only if all of them are
            skills = self.sure | self.possible
        return skills, self.errored & skills


class TrafficReader:
    def __init__(self, store: Store, targets: Targets, assign: Assign) -> None:
        self._store, self._targets, self._assign = store, targets, assign
        self._checks = CallChecks(targets.map)
        # Rules are numbered skill by skill, in this order.
        self._skill_of = [skill.id for skill in targets.map.active for _ in skill.all_rules()]
        self._spans: dict[date, Span] = {}

    def read(self, week: Week, later: Sequence[Week]) -> WeekOfTraffic:
        """The `later` weeks are likely to be read next."""
        with self._store.reading() as db:
            if week.monday not in self._spans:
                self._spans = call_spans(db, [week, *later])
            span = self._spans[week.monday]
            groups = list(group_traces(db, week, span, self._targets.map, self._kind))
            needs = {alike.group: self._needs(calls) for calls, alike in groups}
            queries = queries_of(db, [g for g, n in needs.items() if n.possible or not n.sure])
        distinct = list(dict.fromkeys(query for _, query, _ in queries))
        asked = dict(zip(distinct, self._assign(distinct), strict=True)) if distinct else {}
        unasked = {alike.group: alike.traces for _, alike in groups}
        requests: Counter[tuple[frozenset[str], frozenset[str]]] = Counter()
        for group, query, count in queries:
            requests[needs[group].given(asked[query])] += count
            unasked[group] -= count
        for group, count in unasked.items():
            requests[needs[group].given(None)] += count
        found = [Requests(*skills, count) for skills, count in requests.items() if count]
        return WeekOfTraffic(week.monday, found, self._metrics(groups))

    def _kind(self, step: CallSummary) -> _CallKind:
        return _CallKind(
            tuple(self._targets.matcher.fitting(step)),
            tuple(self._checks.fallback.fitting(step)),
            step.status,
            self._checks.valid(step),
            self._targets.map.is_unmapped(step.tool),
        )

    def _needs(self, calls: list[_CallKind]) -> _Needs:
        tried = self._targets.matcher.tally((call.rules, call.status) for call in calls).tried
        sure = {self._skill_of[rule] for rule in tried if rule in self._targets.owner_of}
        sharers: dict[str, set[str]] = {}
        errored = set()
        for rule, positions in tried.items():
            identity = self._targets.matcher.rules[rule].identity
            sharers.setdefault(identity, set()).add(self._skill_of[rule])
            if any(calls[position].status == "error" for position in positions):
                errored.add(self._skill_of[rule])
        possible = (s for skills in sharers.values() if skills.isdisjoint(sure) for s in skills)
        unmapped = any(call.unmapped for call in calls)
        return _Needs(frozenset(sure), frozenset(possible), frozenset(errored), unmapped)

    def _metrics(self, groups: list[tuple[list[_CallKind], Alike]]) -> Metrics:
        """Production has no trials, so three of the five have no data."""
        verdicts: Counter[bool | None] = Counter()
        invalid, fell_back = [], []
        for calls, alike in groups:
            for call in calls:
                verdicts[call.valid] += alike.traces
            if any(call.valid is False for call in calls):
                invalid.append(alike)
            if self._checks.fallback.tally((c.fallback_rules, c.status) for c in calls).matched:
                fell_back.append(alike)
        traces = sum(alike.traces for _, alike in groups) if self._targets.map.fallback else 0
        return Metrics(
            task_success=metric(0, 0),
            call_validity=metric(verdicts[True], verdicts[True] + verdicts[False], _cases(invalid)),
            path_reproducibility=metric(0, 0),
            fallback_rate=metric(sum(a.traces for a in fell_back), traces, _cases(fell_back)),
            errors={},
        )


def _cases(groups: list[Alike]) -> list[Case]:
    ids = sorted(trace_id for alike in groups for trace_id in alike.samples)
    return [Case(None, None, trace_id) for trace_id in ids[:MOST_CASES]]
