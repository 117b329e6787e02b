"""Reads all that coverage needs to know about one run."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from coverage_core.skillmap.model import SkillMap
from coverage_core.store.joining import LABELS, TraceLabel
from coverage_core.store.results import Result
from coverage_core.store.rows import Connection, fetch, fetch_each
from coverage_core.store.traces import CallSummary, load_steps
from coverage_core.store.usage import offered_tools

_FEW_TRACES = 1_000  # Beyond this, choosing tests costs more than reading them all.
_UNJOINED = f"""{LABELS} stored_traces WHERE run_id = $1
    AND trace_id NOT IN (SELECT unnest(traces) FROM stored_trials WHERE run_id = $1)"""


@dataclass(frozen=True)
class Facts:
    """The facts of a run are its trials, its calls, and the traces that joined no trial."""

    results: list[Result]
    steps: dict[str, list[CallSummary]]  # by trace id
    unjoined: list[TraceLabel]  # traces without a result
    tokens: dict[str, int] = field(default_factory=dict)  # by trace id, if the run stopped early
    heard: list[str] = field(default_factory=list)  # the sources in the tests' process
    offered: list[str] = field(default_factory=list)  # the tools that the model could choose from

    def steps_of(self, result: Result) -> Sequence[CallSummary] | None:
        """Return a trial's calls, or None if it has no trace and never named one."""
        if result.link == "none":
            return None
        if len(result.traces) == 1:
            return self.steps[result.traces[0]]
        return [step for trace_id in result.traces for step in self.steps[trace_id]]

    def counted(self) -> dict[str, Result | None]:
        """Return each trace id with its trial. The traces of skipped trials count nowhere."""
        joined = {t: r for r in self.results if r.outcome != "skipped" for t in r.traces}
        return {**joined, **dict.fromkeys(trace.trace_id for trace in self.unjoined)}

    def of_layer(self, layer: str) -> "Facts":
        return Facts([result for result in self.results if result.layer == layer], self.steps, [])

    def unchosen(self) -> "Facts":
        """Leave out the trials that were run because of how others went. They would bias a rate."""
        return replace(self, results=[result for result in self.results if not result.chosen])

    def tests(self) -> dict[str, list[Result]]:
        return by_test(self.results)


def by_test(results: list[Result]) -> dict[str, list[Result]]:
    """Return each test's trials in order, under the id that people know it by."""
    grouped = defaultdict(list)
    for result in sorted(results, key=lambda result: result.number):
        grouped[result.test].append(result)
    # Of two spellings, the longer is pytest's node id.
    names = {test: max((r.test_id for r in trials), key=len) for test, trials in grouped.items()}
    uses = Counter(names.values())
    return dict(
        sorted((test if uses[name] > 1 else name, grouped[test]) for test, name in names.items())
    )


def load_facts(db: Connection, run_id: int, skill_map: SkillMap) -> Facts:
    """Read a run, with as much of each call as the map looks at."""
    heard = "SELECT DISTINCT unnest(heard) FROM stored_traces WHERE run_id = $1 ORDER BY ALL"
    tokens = """SELECT trace_id, coalesce(input_tokens, 0) + coalesce(output_tokens, 0)
        FROM stored_traces WHERE run_id = ? AND coalesce(input_tokens, output_tokens) NOT NULL"""
    steps = load_steps(db, run_id, skill_map)  # first, because DuckDB needs memory to sort them
    results = _compact(fetch_each(db, Result, "FROM stored_trials WHERE run_id = ?", run_id))
    stopped_early = any(result.full_count for result in results)
    return Facts(
        results,
        steps,
        fetch(db, TraceLabel, _UNJOINED, run_id),
        dict(db.execute(tokens, [run_id]).fetchall()) if stopped_early else {},
        [source for (source,) in db.execute(heard, [run_id]).fetchall()],
        [offer.name for offer in offered_tools(db, run_id)],
    )


def _compact(results: Iterable[Result]) -> list[Result]:
    """Let trials share their equal names and tags, to save memory. Nothing changes them later."""
    tags: dict[tuple[str, ...], list[str]] = {}
    kept = []
    for result in results:
        result.test_id, result.test = sys.intern(result.test_id), sys.intern(result.test)
        result.tags = tags.setdefault(tuple(result.tags), result.tags)
        result.trace_tags = tags.setdefault(tuple(result.trace_tags), result.trace_tags)
        if result.traces == [result.trace_id]:
            result.trace_id = result.traces[0]
        kept.append(result)
    return kept


def load_facts_bearing_on(db: Connection, run_id: int, skill_map: SkillMap) -> Facts:
    """Read only the tests and the calls that can decide the states of a map, which may be small."""
    steps = load_steps(db, run_id, skill_map, all_calls=False)
    scenarios = (scenario for skill in skill_map.skills for scenario in skill.scenarios)
    has_globs = any(item.tests for item in (*skill_map.skills, *scenarios, *skill_map.paths))
    # One score outside 0 to 1 changes how every score of the run is read.
    query = """FROM stored_trials WHERE run_id = $1 AND test IN (
        SELECT test FROM stored_trials WHERE run_id = $1 AND (
            $2 OR list_has_any(list_concat(tags, trace_tags), $3::VARCHAR[])
            OR list_has_any(traces, $4::VARCHAR[]) OR score NOT BETWEEN 0 AND 1))"""
    calling = [trace_id for trace_id, calls in steps.items() if calls]
    every_test = has_globs or len(calling) > _FEW_TRACES
    wanted = every_test, sorted(skill_map.tags), [] if every_test else calling
    results = fetch(db, Result, query, run_id, *wanted)
    return Facts(results, steps, fetch(db, TraceLabel, _UNJOINED, run_id))
