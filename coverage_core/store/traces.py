"""Reads stored traces back."""

import sys
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from coverage_core.records import Call, Trace
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.rows import TURNS, Connection, stream

# These formats may list a call without its answer. In all others, a call has no status only if it
# was not answered, or if its span has not ended.
_LISTS_OF_CALLS = "'table', 'skillcov', 'deepeval', 'skill-eval'"
# Such a call is still waiting if its file or its trace holds other answers. A log that holds none
# says nothing of how calls went. In the plugin's traces, only a model's requests have an id.
_IS_WAITING = """status IS NULL AND result IS NULL AND (
    source_id IN (
        SELECT source_id FROM stored_calls SEMI JOIN conversations USING (source_id)
        WHERE run_id = $3 AND result NOT NULL
    ) OR (source_id IN (FROM conversations) OR (call_id NOT NULL AND source_id IN (FROM plugin)))
    AND trace_id IN (SELECT trace_id FROM stored_calls WHERE run_id = $3 AND result NOT NULL)
)"""
RECENT_CALLS = 5_000  # Most calls repeat another, so what is known of this many is remembered.


class CallSummary(NamedTuple):
    """These parts of a call are all that rules look at. What no rule reads is left as None."""

    tool: str
    args: str | None
    status: str | None
    result: str | None

    def under(self, skill_map: SkillMap) -> "CallSummary":
        """Return the call with the status that the map's `error_when` gives it."""
        status = skill_map.status_of(self)
        return self if status == self.status else self._replace(status=status)


def result_column(wanted: object) -> str:
    """Return SQL for the calls' results. They are bulky, so they are read only when wanted."""
    return "result" if wanted else "NULL::VARCHAR"


def tools_called(db: Connection, run_id: int) -> dict[str, int]:
    """Count how often each tool was called, hand-offs and loaded skills included."""
    query = "SELECT tool, count(*) FROM stored_calls WHERE run_id = ? GROUP BY tool ORDER BY tool"
    return dict(db.execute(query, [run_id]).fetchall())


def list_traces(db: Connection, run_id: int) -> list[str]:
    query = "SELECT trace_id FROM stored_traces WHERE run_id = ?"
    return [trace_id for (trace_id,) in stream(db, query, run_id)]


def load_steps(
    db: Connection, run_id: int, skill_map: SkillMap, all_calls: bool = True
) -> dict[str, list[CallSummary]]:
    """Return every trace of a run, with its calls in order, as the map sees them.

    A call that still waits for its answer counts as errored. Without `all_calls`, the calls that
    no rule names are left out.
    """
    steps: dict[str, list[CallSummary]] = {trace_id: [] for trace_id in list_traces(db, run_id)}
    tools, rules = tools_called(db, run_id), skill_map.every_rule
    with_results = list(filter(rules.reads_result, tools))

    @lru_cache(RECENT_CALLS)  # equal calls then share their memory too
    def summary(step: tuple[Any, ...]) -> CallSummary:
        call = CallSummary(sys.intern(step[0]), step[1], step[2] and sys.intern(step[2]), step[3])
        return call.under(skill_map) if skill_map.error_when else call

    for row in stream(
        db,
        f"""WITH conversations AS (
            SELECT source_id FROM stored_sources
            WHERE run_id = $3 AND format NOT IN ({_LISTS_OF_CALLS})
        ), plugin AS (
            SELECT source_id FROM stored_sources WHERE run_id = $3 AND format = 'skillcov'
        )
        SELECT trace_id, tool, CASE WHEN tool IN (SELECT unnest($1::VARCHAR[])) THEN args END,
            CASE WHEN {_IS_WAITING} THEN 'error' ELSE status END,
            CASE WHEN list_contains($2::VARCHAR[], tool) THEN {result_column(with_results)} END
        FROM ordered_steps WHERE run_id = $3 AND ($4 OR tool IN (SELECT unnest($5::VARCHAR[])))
        ORDER BY seq""",
        [tool for tool in tools if tool in skill_map.contracts or rules.reads_arguments(tool)],
        with_results,
        run_id,
        all_calls,
        [] if all_calls else list(filter(rules.naming, tools)),
    ):
        steps[row[0]].append(summary(row[1:]))
    return steps


def load_traces(
    db: Connection, run_id: int, trace_ids: Collection[str] | None = None
) -> dict[str, Trace]:
    """Return whole traces by id: those asked for, or all of the run."""
    where, parameters = "run_id = ?", list[object]([run_id])
    if trace_ids is not None:
        where += " AND trace_id IN (SELECT unnest(?::VARCHAR[]))"
        parameters.append(list(trace_ids))
    # A merge patch leaves out the NULLs, so that the record's defaults apply.
    query = f"""SELECT json_merge_patch('{{}}', to_json(t))
        FROM (SELECT *, {TURNS} FROM stored_traces WHERE {where}) t ORDER BY started, trace_id"""
    decode = msgspec.json.Decoder(Trace).decode
    traces = {t.trace_id: t for (text,) in stream(db, query, *parameters) if (t := decode(text))}
    columns = ", ".join(Call.__struct_fields__)
    for trace_id, *call in stream(
        db, f"SELECT trace_id, {columns} FROM ordered_steps WHERE {where} ORDER BY seq", *parameters
    ):
        traces[trace_id].calls.append(Call(*call))
    return traces
