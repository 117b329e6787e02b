"""Joins a run's results to its traces, by trace id or by test and trial.

A trace vouches only for its own execution. Where that is in doubt it joins nothing, and the
result is left with an empty trace.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from pathlib import PurePath
from typing import TypeVar

from msgspec import Struct

from coverage_core.ingest.identity import is_random
from coverage_core.ingest.testnames import canonical
from coverage_core.store import identity
from coverage_core.store.parts import Part
from coverage_core.store.results import Result
from coverage_core.store.rows import Connection, fetch
from coverage_core.store.runs import SourceFile

# JUnit gives the start of the whole suite, in a zone that it does not name.
_CLOCKS_DIFFER = 15 * 3600


class TraceLabel(Struct, gc=False):
    """What a trace says about the test that it came from."""

    source_id: int
    trace_id: str
    test_id: str | None
    trial: int | None
    tags: list[str] | None
    started: float | None


LABELS = "SELECT source_id, trace_id, test_id, trial, tags, started FROM"


Label = TypeVar("Label", bound=TraceLabel)


class Outline(TraceLabel, gc=False):
    """All that joining needs to know about a trace."""

    logged_id: str
    updated_by: int | None
    ended: float | None
    request: int | None  # a hash of its query
    steps: int | None  # a hash of its calls


def load_outlines(db: Connection, run_id: int) -> list[Outline]:
    """Return an outline of each trace of a run."""
    query = """SELECT source_id, trace_id, test_id, trial, tags, started, updated_by, ended, steps,
            coalesce(logged_id, trace_id) AS logged_id,
            if(query NOT NULL, hash(query), NULL) AS request
        FROM stored_traces LEFT JOIN (
            SELECT trace_id, sum(hash(tool, args, status, result) >> 24)::HUGEINT AS steps
            FROM stored_calls WHERE run_id = $1 GROUP BY trace_id
        ) USING (trace_id) WHERE run_id = $1"""
    return sorted(fetch(db, Outline, query, run_id), key=lambda trace: trace.trace_id)


class Executions:
    """Tells which file of results a trace belongs with, where several of them claim it.

    It is the nearest one: the trace's own file, else one from the same command, else the one
    whose folder is closest.
    """

    def __init__(self, results: list[Result], sources: Mapping[int, SourceFile]) -> None:
        self.sources = sources
        self._claims: dict[object, set[int]] = defaultdict(set)
        self._files: dict[int, list[int]] = defaultdict(list)
        self._folders = {key: PurePath(file.name).parent.parts for key, file in sources.items()}
        self._nearest: dict[tuple[int, frozenset[int]], set[int]] = {}
        for source in sources.values():
            self._files[source.log].append(source.source_id)
        for result in results:
            claim = result.trace_id or (_endings(canonical(result.test_id))[-1], result.trial)
            self._claims[claim].add(self.log_of(result))

    @property
    def several(self) -> bool:
        """Whether traces that look alike may come from different executions."""
        repeats = {source.repeat for source in self.sources.values()}
        return len(repeats) > 1 or any(len(logs) > 1 for logs in self._claims.values())

    def apart(self, held: Part, offered: Part) -> bool:
        """Tell whether two traces with one id belong with different results."""
        if self.sources[held.source_id].repeat != self.sources[offered.source_id].repeat:
            return True
        if held.started and offered.started and identity.begins_alike(held, offered):
            return False  # the same trace, in a log that has grown
        test = _endings(canonical(offered.test_id or held.test_id or ""))[-1]
        claims = (offered.logged_id, (test, offered.trial), (test, None))
        logs = next((self._claims[claim] for claim in claims if claim in self._claims), set())
        owners = self.nearest(held.source_id, logs) | self.nearest(offered.source_id, logs)
        return len(owners) > 1

    def owners(self, trace: Outline, results: list[Result]) -> list[Result]:
        """Narrow the results that claim a trace to those of one file, or to none."""
        claimed = {self.log_of(result) for result in results}
        logs = self.nearest(trace.source_id, claimed)
        logs = logs | self.nearest(trace.updated_by or trace.source_id, claimed)
        return [result for result in results if {self.log_of(result)} == logs]

    def nearest(self, source_id: int, logs: Collection[int]) -> set[int]:
        """Return those of some logs that lie nearest to a file."""
        if len(logs) < 2:
            return set(logs)
        key = source_id, frozenset(logs)
        if key not in self._nearest:
            near = {log: max(self.nearness(source_id, f) for f in self._files[log]) for log in logs}
            best = max(near.values())
            self._nearest[key] = {log for log in logs if near[log] == best}
        return self._nearest[key]

    def nearness(self, one: int, other: int) -> tuple[int, ...]:
        """Rank how closely two files belong together."""
        a, b, folders = self.sources[one], self.sources[other], self._folders
        shared = identity.shared_start(folders[one], folders[other])
        together = a.repeat == b.repeat, a.ingest == b.ingest
        return one == other, *together, shared, folders[one] == folders[other]

    def log_of(self, result: Result) -> int:
        return self.sources[result.source_id].log


def join(results: list[Result], traces: list[Outline], executions: Executions) -> None:
    """Fill in each result's test, number, traces and link."""
    tests = _group_by_test(results)
    naming, named = defaultdict(list), defaultdict(list)
    for result in results:
        result.traces, result.trace_tags = [], []
        result.link = "missing" if result.trace_id else "none"
        naming[result.trace_id or ""].append(result)
    for trace in traces:
        named[trace.logged_id].append(trace)
    for name in naming.keys() & named.keys():
        _join_by_id(naming[name], named[name], executions)
    # The plugin gives each test a trace, which stays empty if the agent runs in another process.
    empty = {trace.trace_id for trace in traces if trace.steps is None}
    others = (trace for trace in traces if trace.logged_id not in naming)
    for test, labelled in traces_by_test(others, tests).items():
        waiting = [
            result
            for result in tests[test]
            if not result.trace_id or (_has_own_trace(result) and empty.issuperset(result.traces))
        ]
        _join_by_trial(waiting, labelled, executions)


def traces_by_test(traces: Iterable[Label], tests: Collection[str]) -> dict[str, list[Label]]:
    """A log and a result may spell a test with more or less of its path, if that leaves no doubt.

    A test that a log may mean, but does not clearly, gets an empty list.
    """
    by_name = defaultdict(list)
    for trace in traces:
        if trace.test_id:
            by_name[canonical(trace.test_id)].append(trace)
    found = {name: by_name.pop(name) for name in list(by_name) if name in tests}
    ending_in, parametrised = defaultdict(list), defaultdict(list)
    for test in tests if by_name else ():
        for ending in _endings(test):
            ending_in[ending].append(test)
            parametrised[ending.partition("[")[0]].append(test)
    longer_names = defaultdict(list)
    for name, labelled in by_name.items():
        if len(ending_in[name]) == 1:
            found.setdefault(ending_in[name][0], []).extend(labelled)
        elif doubtful := ending_in[name] or parametrised[name]:
            for test in doubtful:
                found.setdefault(test, [])
        elif shorter := next((ending for ending in _endings(name) if ending in tests), None):
            longer_names[shorter].append(labelled)
    for test, logs in longer_names.items():
        found.setdefault(test, logs[0] if len(logs) == 1 else [])
    return found


def _endings(name: str) -> list[str]:
    """The name, then what follows each dot of its path."""
    path = name.partition("[")[0]
    return [name] + [name[index + 1 :] for index, symbol in enumerate(path) if symbol == "."]


def _group_by_test(results: list[Result]) -> dict[str, list[Result]]:
    subjects = defaultdict(set)
    for result in results:
        result.test = canonical(result.test_id)
        if result.subject:
            subjects[result.test].add(result.subject)
    tests = defaultdict(list)
    for result in results:
        if len(subjects.get(result.test, ())) > 1:  # such as task-0 of two benchmarks
            result.test += f" ({result.subject})"
        tests[result.test].append(result)
    for trials in tests.values():
        _number(trials)
    return tests


def _number(trials: list[Result]) -> None:
    """Keep the stated numbers, and give the next free ones to trials that lack or share one."""
    taken: set[int] = set()
    waiting = []
    for result in trials:
        if result.trial is None or result.trial in taken:
            waiting.append(result)
        else:
            result.number = result.trial
            taken.add(result.trial)
    free = (number for number in count(1) if number not in taken)
    for result in waiting:
        result.number = next(free)


def _has_own_trace(result: Result) -> bool:
    return result.trace_id == (result.execution or "").partition("#")[0]


def _join_by_id(results: list[Result], traces: list[Outline], executions: Executions) -> None:
    """All of them have one trace id. Several tests may judge one conversation."""
    if len(traces) == 1 and is_random(traces[0].logged_id):
        for result in results:
            _link(result, traces if _in_time(result, traces[0]) else [])
        return
    offers = defaultdict(list)
    for trace in traces:
        fitting = [result for result in results if _in_time(result, trace)]
        if len(traces) > 1 or len(fitting) > 1:
            fitting = [r for r in fitting if trace.trial is None or r.trial in (None, trace.trial)]
        if len(traces) > 1 and trace.test_id:
            meant = traces_by_test([trace], {result.test for result in fitting})
            fitting = [result for result in fitting if meant.get(result.test)]
        owners = executions.owners(trace, fitting)
        trials = Counter(result.test for result in owners)
        for result in fitting:
            result.link = "ambiguous"
        for result in owners:
            if trials[result.test] == 1:
                offers[id(result)].append(trace)
    for result in results:
        _link(result, _one_of(offers[id(result)], result, executions))


def _join_by_trial(results: list[Result], traces: list[Outline], executions: Executions) -> None:
    """All of them are of one test."""
    numbered = defaultdict(list)
    for result in results:
        numbered[result.trial].append(result)
    unnumbered = numbered[None]
    numbers = sorted({t.trial for t in traces if t.trial is not None} - numbered.keys())
    # Their order tells which is which only if they came one by one, and is moot if they agree.
    in_order = len(numbers) == len(unnumbered) and (
        len({executions.sources[r.source_id].ingest for r in unnumbered}) == len(unnumbered)
        or len({(r.outcome, r.score, r.retried) for r in unnumbered}) == 1
    )
    offers = defaultdict(list)
    for trace in traces:
        fitting = results
        if trace.trial in numbers:
            fitting = [unnumbered[numbers.index(trace.trial)]] if in_order else unnumbered
            if not in_order and len(numbers) > max(1, len(unnumbered)):
                continue  # some of these traces have no result
        elif trace.trial is not None:
            fitting = numbered[trace.trial]
        fitting = [result for result in fitting if _in_time(result, trace)]
        during = [result for result in fitting if _during(result, trace)]
        if len(owners := executions.owners(trace, during if len(during) == 1 else fitting)) == 1:
            offers[id(owners[0])].append(trace)
    for result in results:
        offered = offers[id(result)]
        if during_it := [trace for trace in offered if _during(result, trace)]:
            offered = during_it if result.execution else offered  # the plugin's times are exact
        if not (result.execution and during_it) and not _one_conversation(offered):
            offered = _one_of(offered, result, executions)
        _link(result, offered)
        # This test is logged, so a trial of it that is left without a trace is not taken on trust.
        if result.link == "none" and result.outcome != "skipped":
            result.link = "ambiguous"


def _in_time(result: Result, trace: Outline) -> bool:
    """A file's own traces are always in time: they may be replayed, or have a frozen clock."""
    own = result.source_id in (trace.source_id, trace.updated_by)
    own |= _has_own_trace(result) and result.trace_id == trace.logged_id
    if own or result.started is None or trace.started is None:
        return True
    return _during(result, trace, _CLOCKS_DIFFER)


def _during(result: Result, trace: Outline, slack: float = 1) -> bool:
    if result.started is None or trace.started is None:
        return False
    ended = result.started + (result.duration_ms or 0) / 1000
    return (
        result.started - slack <= (trace.ended or trace.started) and trace.started <= ended + slack
    )


def _one_conversation(traces: list[Outline]) -> bool:
    """A test may make several requests, each with a trace. One request twice is two executions."""
    requests = {trace.request for trace in traces} - {None}
    times = [trace.started for trace in traces if trace.started]
    in_a_row = not times or max(times) - min(times) <= identity.NEXT_REQUEST
    return len(requests) == len(traces) and in_a_row


def _one_of(traces: list[Outline], result: Result, executions: Executions) -> list[Outline]:
    """Choose among rival traces by where they lie, and never by what they show."""
    if len(traces) > 1:
        traces = [
            t for t in traces if t.steps or t.request or t.source_id != result.source_id
        ] or traces
        near = [executions.nearness(result.source_id, trace.source_id) for trace in traces]
        best = max(near)
        traces = [trace for trace, nearness in zip(traces, near, strict=True) if nearness == best]
    return traces[:1] if len({trace.steps for trace in traces}) == 1 else []


def _link(result: Result, traces: Sequence[Outline]) -> None:
    for trace in sorted(traces, key=lambda trace: trace.started or 0):
        result.link = "joined"
        result.traces.append(trace.trace_id)
        result.trace_tags += [tag for tag in trace.tags or () if tag not in result.trace_tags]
