"""Finds what was used and offered: over all stored runs, or in one."""

from collections.abc import Iterator
from typing import get_args

from coverage_core.records import Call, Layer, Offer, Trace, Trial
from coverage_core.skillmap.matcher import Matcher
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.rows import Connection, stream
from coverage_core.store.runs import PRODUCTION
from coverage_core.store.traces import CallSummary, result_column


def tools_used(db: Connection) -> list[str]:
    """In production too: what users make the agent call belongs in the map."""
    return [tool for (tool,) in stream(db, "SELECT DISTINCT tool FROM stored_calls ORDER BY 1")]


def offered_tools(db: Connection, run_id: int) -> list[Offer]:
    """Return the tools that were offered to the model in a run, by name."""
    query = """SELECT offer.name, max(offer.description) FROM (
        SELECT unnest(offered) AS offer FROM stored_traces WHERE run_id = ?
    ) GROUP BY 1 ORDER BY 1"""
    return [Offer(*row) for row in stream(db, query, run_id)]


def outline_of_run(db: Connection, run_id: int) -> Iterator[Trace | Trial]:
    """Yield what a map is drafted from: tools, queries, tags, and each test's traces."""
    traces = """SELECT trace_id, query, test_id, tags, calls FROM stored_traces LEFT JOIN (
            SELECT trace_id, list((tool, status)) AS calls FROM stored_calls WHERE run_id = $1
            GROUP BY trace_id
        ) USING (trace_id) WHERE run_id = $1 ORDER BY trace_id"""
    for trace_id, query, test_id, tags, listed in stream(db, traces, run_id):
        calls = [Call(tool, status=status) for tool, status in listed or ()]
        yield Trace(trace_id, calls, [query] if query else [], test_id=test_id, tags=tags or [])
    trials = "SELECT test_id, list_concat(tags, trace_tags), traces FROM stored_trials"
    for test_id, tags, trace_ids in stream(db, f"{trials} WHERE run_id = ?", run_id):
        for trace_id in trace_ids or [None]:
            yield Trial(test_id, None, tags=tags or [], trace_id=trace_id)
    yield Trace("", offered=offered_tools(db, run_id))


def test_ids(db: Connection, run_id: int | None = None) -> list[str]:
    """List the tests of one run, or of all."""
    query = "SELECT DISTINCT test_id FROM stored_trials WHERE run_id = coalesce(?, run_id)"
    return [test_id for (test_id,) in db.execute(query, [run_id]).fetchall()]


def tags_used(db: Connection) -> set[str]:
    query = "SELECT DISTINCT unnest(list_concat(tags, trace_tags)) FROM stored_trials"
    return {tag for (tag,) in stream(db, query)}


def matched_rules(db: Connection, matcher: Matcher, skill_map: SkillMap) -> set[int]:
    """Return the rules that some trace of some run matches."""
    tools, matched = tools_used(db), set[int]()
    # The last run settles most rules, and leaves few tools to look for in the rest.
    for runs in ("run_id = (SELECT max(run_id) FROM stored_runs)", f"run_id <> {PRODUCTION}"):
        wanted = [tool for tool in tools if not matched.issuperset(matcher.naming(tool))]
        for calls in _distinct_calls(db, runs, wanted, skill_map):
            matched.update(matcher.match(calls).matched)
    return matched


def _distinct_calls(
    db: Connection, runs: str, tools: list[str], skill_map: SkillMap
) -> Iterator[list[CallSummary]]:
    """Only a rule with min_calls needs to know which calls came together in a trace."""
    matcher = skill_map.every_rule
    with_args = list(filter(matcher.reads_arguments, tools))
    with_results = list(filter(matcher.reads_result, tools))
    counted = [t for t in tools if any(matcher.rules[i].min_calls > 1 for i in matcher.naming(t))]
    query = f"""SELECT DISTINCT list((tool, args, status, result)) FROM (
            SELECT DISTINCT tool, status,
                CASE WHEN tool IN (SELECT unnest($1::VARCHAR[])) THEN args END AS args,
                CASE WHEN list_contains($4::VARCHAR[], tool)
                    THEN {result_column(with_results)} END AS result,
                CASE WHEN list_contains($2::VARCHAR[], tool) THEN (run_id, trace_id) END AS trace,
                CASE WHEN trace NOT NULL THEN rowid END
            FROM stored_calls WHERE {runs} AND tool IN (SELECT unnest($3::VARCHAR[]))
        ) GROUP BY trace"""
    for (calls,) in stream(db, query, with_args, counted, tools, with_results):
        yield [CallSummary(*call).under(skill_map) for call in calls]


def stated_layers(db: Connection, run_id: int) -> list[Layer]:
    """Return the test layers that a run has, from unit tests up."""
    query = "SELECT DISTINCT layer FROM stored_trials WHERE run_id = ?"
    stated = {layer for (layer,) in db.execute(query, [run_id]).fetchall()}
    return [layer for layer in get_args(Layer) if layer in stated]
