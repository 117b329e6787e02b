"""Reads what each week's production calls say, and keeps the wording where they leave doubt."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from msgspec import Struct

from coverage_core.coverage.metrics import MOST_CASES, CallChecks, metric
from coverage_core.coverage.report import Case, Metrics
from coverage_core.coverage.targets import Targets
from coverage_core.discovery.calls import CallPattern, odd_tool_test, skills_shown
from coverage_core.discovery.turns import asking_turns, gist
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.database import Connection
from coverage_core.store.traces import CallSummary
from coverage_core.store.traffic import Alike, CallSpan, Week, call_spans, group_traces, turns_of


class Needs(Struct, frozen=True, array_like=True, gc=False):
    """What a trace's calls say. A shared rule only narrows the skill down to its sharers."""

    sure: frozenset[str]
    possible: frozenset[str]
    errored: frozenset[str]
    unmapped: bool  # it called a tool that no skill maps, so similar wording proves nothing
    served: bool  # its calls show a skill, with no such tool and no fallback


class WeekOfTraffic(Struct, frozen=True):
    """A week as its calls show it. No name or example in the map changes this."""

    monday: date
    # Traces are counted by what they needed and, where that leaves doubt, the gists of their turns.
    requests: list[tuple[Needs, list[tuple[tuple[str, ...], int]]]]
    metrics: Metrics
    estimated: bool = False  # some of the counts are scaled up from a sample


class _CallKind(NamedTuple):
    rules: tuple[int, ...]
    fallback_rules: tuple[int, ...]
    status: str | None
    valid: bool | None
    odd_tool: str | None


def rules_text(skill_map: SkillMap) -> str:
    """Return all that `TrafficReader` reads of a map."""
    rules = [
        (skill.id, skill.status, identities)
        for skill in skill_map.skills
        if (identities := [rule.identity for rule in skill.all_rules()])
    ]
    keys: Any = {"ignore_tools", "fallback", "error_when", "contracts", "mask"}
    return f"{rules} {skill_map.model_dump_json(include=keys)}"


class TrafficReader:
    """Reads weeks of production traces under one map."""

    def __init__(self, skill_map: SkillMap) -> None:
        self._targets, self._checks = Targets(skill_map), CallChecks(skill_map)
        self._is_odd = odd_tool_test(skill_map)
        # Rules are numbered skill by skill, in this order.
        self._skill_of = [skill.id for skill in skill_map.active for _ in skill.all_rules()]
        self._spans: dict[date, CallSpan] = {}

    def read(self, db: Connection, week: Week, later: Sequence[Week]) -> WeekOfTraffic:
        """Read one week. The `later` ones are likely to be read next."""
        if week.monday not in self._spans:
            self._spans = call_spans(db, [week, *later])
        skill_map = self._targets.map
        groups = list(group_traces(db, week, self._spans[week.monday], skill_map, self._kind))
        needs: dict[int, Needs] = {}
        patterns: dict[int, CallPattern] = {}
        traces: Counter[CallPattern] = Counter()
        requests: dict[Needs, Counter[tuple[str, ...]]] = defaultdict(Counter)
        for calls, (group, count, stored, *_) in groups:
            odd_tools = frozenset(call.odd_tool for call in calls if call.odd_tool)
            needs[group] = self._needs(calls, odd_tools)
            patterns[group] = CallPattern(needs[group].sure, odd_tools)
            traces[patterns[group]] += stored
            requests[needs[group]][()] += count
        shown = skills_shown(traces, skill_map)
        doubtful = [g for g in needs if needs[g].possible or not shown[patterns[g]]]
        for group, turns, count in turns_of(db, doubtful):
            gists = tuple(map(gist, asking_turns(list(filter(None, turns)))))
            requests[needs[group]][gists] += count
            requests[needs[group]][()] -= count
        found = [(needed, list((+asked).items())) for needed, asked in requests.items()]
        estimated = any(alike.sampled for _, alike in groups)
        return WeekOfTraffic(week.monday, found, self._metrics(groups), estimated)

    def _kind(self, step: CallSummary) -> _CallKind:
        return _CallKind(
            tuple(self._targets.matcher.fitting(step)),
            tuple(self._checks.fallback.fitting(step)),
            step.status,
            self._checks.valid(step),
            step.tool if self._is_odd(step.tool) else None,
        )

    def _needs(self, calls: list[_CallKind], odd_tools: frozenset[str]) -> Needs:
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
        unmapped = any(map(self._targets.map.is_unmapped, odd_tools))
        return Needs(
            frozenset(sure),
            frozenset(possible),
            frozenset(errored),
            unmapped,
            bool(sure) and not odd_tools,
        )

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
