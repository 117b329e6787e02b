"""Production traces in bulk: by week, and grouped by what they called."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import NamedTuple, TypeVar

from coverage_core.skillmap.model import SkillMap
from coverage_core.store.rows import Connection, insert, stream
from coverage_core.store.runs import PRODUCTION, list_sources
from coverage_core.store.traces import CallSummary, result_column

Kind = TypeVar("Kind", bound=Hashable)
_QUARTER_HOUR = 900  # every time zone's midnight falls on one
_POINTER = "('/' || replace(replace(k, '~', '~0'), '/', '~1'))"  # RFC 6901


class Week(NamedTuple):
    monday: date
    start: float
    end: float
    first_source: int  # no call of this week's traces came before it
    revision: str  # changes when they do


def week_of(time: datetime, zone: tzinfo) -> date:
    day = time.astimezone(zone).date()
    return day - timedelta(days=day.weekday())


def production_weeks(db: Connection, zone: tzinfo) -> list[Week]:
    weeks: dict[date, list[tuple[int, int, int]]] = {}
    for quarter, *facts in stream(
        db,
        f"""SELECT floor(started / {_QUARTER_HOUR}) * {_QUARTER_HOUR}, count(*), min(source_id),
            max(coalesce(updated_by, source_id))
        FROM stored_traces WHERE run_id = {PRODUCTION} GROUP BY 1 ORDER BY 1""",
    ):
        weeks.setdefault(week_of(datetime.fromtimestamp(quarter, UTC), zone), []).append(
            tuple(facts)
        )
    ingests = {source.source_id: source.ingest for source in list_sources(db, PRODUCTION)}
    found = []
    for monday, quarters in weeks.items():
        counts, first, last = zip(*quarters, strict=True)
        start = datetime(monday.year, monday.month, monday.day, tzinfo=zone)
        bounds = start.timestamp(), (start + timedelta(days=7)).timestamp()
        revision = f"{bounds} {sum(counts)} {max(last)} {ingests.get(max(last))}"
        found.append(Week(monday, *bounds, min(first), revision))
    return found


class CallSpan(NamedTuple):
    """Where among the stored calls those of one week lie."""

    last_source: int = 0
    first_position: int = 0
    last_position: int = 0


def call_spans(db: Connection, weeks: Sequence[Week]) -> dict[date, CallSpan]:
    """One pass for all the weeks, so that each can then skip the calls of the others."""
    starts = [week.start for week in weeks]
    found = stream(
        db,
        f"""SELECT start, max(c.source_id), min(position), max(position)
        FROM stored_calls c JOIN (
            SELECT trace_id, list_max(list_filter($1::DOUBLE[], lambda s: s <= started)) AS start
            FROM stored_traces WHERE run_id = {PRODUCTION} AND started >= $2
        ) USING (trace_id) WHERE run_id = {PRODUCTION} AND c.source_id >= $3 GROUP BY start""",
        *(starts, min(starts), min(week.first_source for week in weeks)),
    )
    spans = {start: CallSpan(*span) for start, *span in found}
    return {week.monday: spans.get(week.start, CallSpan()) for week in weeks}


class Alike(NamedTuple):
    """Traces whose calls are of the same kinds."""

    group: int
    traces: int  # that they stand for, which after `pull --sample` is more than are stored
    stored: int
    sampled: bool
    samples: list[str]  # trace ids


def group_traces(
    db: Connection,
    week: Week,
    span: CallSpan,
    skill_map: SkillMap,
    kind_of: Callable[[CallSummary], Kind],
) -> Iterator[tuple[list[Kind], Alike]]:
    """Group a week's traces. Python judges each distinct call once, and DuckDB counts."""
    rules = skill_map.every_rule
    result = result_column(any(rule.result for rule in rules.rules))
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE week_traces AS
        SELECT trace_id, query, later_turns, weight
        FROM stored_traces WHERE run_id = {PRODUCTION} AND started >= ? AND started < ?""",
        [week.start, week.end],
    )
    db.execute(f"""CREATE OR REPLACE TEMP TABLE week_calls AS
        SELECT week_traces.rowid AS trace, tool, args, status, {result} AS result
        FROM stored_calls JOIN week_traces USING (trace_id)
        WHERE run_id = {PRODUCTION} AND source_id BETWEEN {week.first_source} AND {span.last_source}
            AND position BETWEEN {span.first_position} AND {span.last_position}""")
    tools = [tool for (tool,) in stream(db, "SELECT DISTINCT tool FROM week_calls")]
    db.execute("""CREATE OR REPLACE TEMP TABLE reading
        (tool VARCHAR, args_keys VARCHAR[], result_keys VARCHAR[])""")
    reading = [
        {
            "tool": tool,
            "args_keys": None if tool in skill_map.contracts else rules.keys_read(tool, "args"),
            "result_keys": rules.keys_read(tool, "result"),
        }
        for tool in tools
    ]
    insert(db, "reading", reading)
    # Calls that agree in the parts that are looked at are alike, whatever else they carry.
    db.execute(f"""CREATE OR REPLACE TEMP TABLE alike_calls AS
        SELECT tool, any_value(args) AS args, status, any_value(result) AS result,
            list(trace) AS traces
        FROM week_calls JOIN reading USING (tool)
        GROUP BY tool, status, {_part_read("args")}, {_part_read("result")}""")
    kinds: dict[Kind, int] = {}
    judged = []
    for call, *parts in stream(db, "SELECT rowid, tool, args, status, result FROM alike_calls"):
        kind = kind_of(CallSummary(*parts).under(skill_map))
        judged.append({"call": call, "kind": kinds.setdefault(kind, len(kinds))})
    db.execute("CREATE OR REPLACE TEMP TABLE judged (call BIGINT, kind INTEGER)")
    insert(db, "judged", judged)
    db.execute("""CREATE OR REPLACE TEMP TABLE week_groups AS
        SELECT coalesce(kinds, []) AS kinds, list(week_traces.rowid) AS traces,
            sum(coalesce(weight, 1)) AS scaled, count(weight) > 0 AS sampled,
            min(trace_id, 20) AS samples
        FROM week_traces LEFT JOIN (
            SELECT trace, list_sort(list(kind)) AS kinds FROM (
                SELECT unnest(traces) AS trace, kind
                FROM alike_calls JOIN judged ON call = alike_calls.rowid
            ) GROUP BY trace
        ) ON trace = week_traces.rowid GROUP BY ALL""")
    by_number = list(kinds)
    groups = "SELECT kinds, rowid, scaled, len(traces), sampled, samples FROM week_groups"
    for numbers, *alike in stream(db, groups):
        yield [by_number[number] for number in numbers], Alike(*alike)


def _part_read(column: str) -> str:
    """Return SQL for what the map reads of a column: nothing, all of it, or some of its keys."""
    return f"""CASE WHEN len({column}_keys) = 0 OR {column} IS NULL THEN NULL
        WHEN {column}_keys IS NULL OR NOT json_valid({column}) THEN {column}
        ELSE to_json(
            list_transform({column}_keys, lambda k: ({column} -> {_POINTER})::VARCHAR)
        )::VARCHAR
    END"""


def turns_of(db: Connection, groups: list[int]) -> list[tuple[int, list[str], int]]:
    """After `group_traces`: the distinct turns of some groups, with their number of traces.

    Long numbers are made equal, as they would make nearly every query distinct.
    """
    query = r"""SELECT number, list_prepend(
            CASE WHEN length(query) < 400 THEN regexp_replace(query, '\d{4,}', '0000', 'g')
            ELSE query END, later_turns
        ), sum(coalesce(weight, 1)) FROM week_traces JOIN (
            SELECT rowid AS number, unnest(traces) AS trace FROM week_groups
            WHERE rowid IN (SELECT unnest(?::BIGINT[]))
        ) ON trace = week_traces.rowid WHERE query NOT NULL GROUP BY ALL ORDER BY ALL"""
    return db.execute(query, [groups]).fetchall()
