"""What users said in production, for discovery."""

from typing import NamedTuple

from coverage_core.skillmap.model import SkillMap
from coverage_core.store.rows import Connection, stream
from coverage_core.store.runs import PRODUCTION
from coverage_core.store.traces import CallSummary, result_column


class Conversation(NamedTuple):
    source_id: int
    started: float
    turns: list[str]
    calls: list[CallSummary]  # in no order
    weight: int | None  # of a sampled trace: how many it stands for


def count_conversations(db: Connection) -> int:
    query = f"SELECT count(query) FROM stored_traces WHERE run_id = {PRODUCTION}"
    return int(db.execute(query).fetchall()[0][0])


def latest_conversations(db: Connection, most: int, skill_map: SkillMap) -> list[Conversation]:
    """Return those that have a query, in the order in which they were stored."""
    rules = skill_map.every_rule.rules
    args = "args" if any(rule.args for rule in rules) else "NULL"
    result = result_column(any(rule.result for rule in rules))
    rows = stream(
        db,
        f"""WITH latest AS (
            SELECT rowid AS place, source_id, started, trace_id, query, later_turns, weight
            FROM stored_traces WHERE run_id = {PRODUCTION} AND query NOT NULL
            ORDER BY started DESC, trace_id LIMIT {most}
        )
        SELECT source_id, started, list_prepend(query, later_turns), calls, weight
        FROM latest LEFT JOIN (
            SELECT trace_id, list([tool, {args}, status, {result}]) AS calls
            FROM stored_calls SEMI JOIN latest USING (trace_id)
            WHERE run_id = {PRODUCTION} GROUP BY trace_id
        ) USING (trace_id) ORDER BY source_id, place""",
    )
    return [
        Conversation(
            source,
            started,
            list(filter(None, turns)),
            [CallSummary(*call).under(skill_map) for call in calls or ()],
            weight,
        )
        for source, started, turns, calls, weight in rows
    ]
