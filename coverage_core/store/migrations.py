"""Brings a database or a backup of an older storage format up to date.

The old tables are copied into a new, empty database, column by column. A column that is gone is
left behind, and a new one is NULL. So to store a further field: add it to its record, raise
`VERSION` in database.py and, if old rows need another value than NULL, add a step to `_STEPS`.
"""

import json
from collections.abc import Callable

from coverage_core.ingest.failures import ERROR_HINTS, call_status
from coverage_core.store.merging import PLACED, TIMED
from coverage_core.store.rows import Connection, insert
from coverage_core.store.runs import PRODUCTION, TABLES

_CALLS_AT_ONCE = 20_000


def copy_upgraded(db: Connection, older: Callable[[str], str], newer: str, version: int) -> None:
    """Fill the empty database `newer`. `older` says where a table of format `version` is."""
    db.execute(f"USE {newer}")
    for table in TABLES:
        known = db.sql(f"FROM {table}").columns
        kept = [f'"{name}"' for name in db.sql(f"FROM {older(table)}").columns if name in known]
        db.execute(f"INSERT INTO {table} BY NAME SELECT {', '.join(kept)} FROM {older(table)}")
    for target, steps in _STEPS.items():
        for step in steps if target > version else ():
            step(db)
    db.execute("USE memory")


def _mark_believed_tests(db: Connection) -> None:
    """Format 1 kept `confirm=False` only as a traceless trial where the plugin recorded traces."""
    db.execute("""
        UPDATE stored_trials SET chosen = false, confirm = NOT (
            link = 'none' AND outcome IN ('passed', 'failed')
            AND source_id IN (SELECT source_id FROM stored_sources WHERE format = 'skillcov')
            AND run_id IN (
                SELECT run_id FROM stored_sources WHERE format = 'skillcov' AND traces > 0
            )
        )""")


def _forget_default_pass_score(db: Connection) -> None:
    """Format 1 did not tell a stated `pass_score` from the default."""
    db.execute("UPDATE stored_runs SET pass_score = nullif(pass_score, 0.5)")


def _judge_calls_again(db: Connection) -> None:
    """Format 1 knew fewer kinds of error in a call's result."""
    db.execute("CREATE TEMP TABLE failed (row BIGINT)")
    [(calls,)] = db.execute("SELECT count(*) FROM stored_calls").fetchall()
    for start in range(0, calls, _CALLS_AT_ONCE):
        suspects = db.execute(
            f"""SELECT rowid, status, result FROM stored_calls
            WHERE rowid >= {start} AND rowid < {start + _CALLS_AT_ONCE}
                AND regexp_matches(result, ?)""",
            [ERROR_HINTS],
        ).fetchall()
        failed = [{"row": row} for row, was, result in suspects if call_status(was, result) != was]
        insert(db, "failed", failed)
    db.execute("UPDATE stored_calls SET status = 'error' WHERE rowid IN (FROM failed)")


def _name_traces(db: Connection) -> None:
    """Format 1 gave a trace without an id a digest of its content, and a reused id a `~N`."""
    db.execute(f"""
        CREATE TEMP TABLE guessed AS
        SELECT t.rowid AS row, run_id, source_id, trace_id, started, s.trials > 0 AS judged,
            regexp_replace(trace_id, '~\\d+$', '') AS id,
            s.format IN ('table', 'mcp', 'openai', 'anthropic', 'claude-code')
            AND regexp_full_match(
                id, '(row-[0-9a-f]{{16}}-\\d+|(row-)?[0-9a-f]{{20}}(-\\d+)?)'
            ) AS unnamed,
            -- Production gave all the undated traces of a command one time, and no end.
            started IS NULL OR (run_id = {PRODUCTION} AND ended IS NULL AND timed IS NULL AND (
                s.format = 'table' OR started IN (SELECT ingested FROM stored_sources)
                OR (s.format = 'mcp' AND started % 1 = 0)  -- from --at, and not from a recorder
                OR count(*) OVER (PARTITION BY source_id, started) = nullif(
                    count(*) OVER (PARTITION BY source_id), 1
                )
            )) IS TRUE AS undated
        FROM stored_traces t JOIN stored_sources s USING (run_id, source_id) LEFT JOIN (
            SELECT DISTINCT run_id, trace_id, true AS timed FROM stored_calls WHERE started NOT NULL
        ) USING (run_id, trace_id);

        CREATE TEMP VIEW placed AS FROM guessed WHERE unnamed AND (undated OR judged);
        CREATE TEMP TABLE logs (source_id BIGINT, log BIGINT, known BIGINT)""")
    insert(db, "logs", _logs_of_format_1(db))
    db.execute(f"""
        CREATE TEMP TABLE names AS SELECT row, run_id, trace_id, undated, CASE
            WHEN place NOT NULL THEN '{PLACED}' || log || '-' || known + place
            WHEN unnamed THEN '{TIMED}' || round(started * 1000)::BIGINT ELSE id END AS name
        FROM guessed LEFT JOIN logs USING (source_id) LEFT JOIN (
            SELECT row, row_number() OVER (PARTITION BY source_id ORDER BY row) AS place FROM placed
        ) USING (row);

        UPDATE stored_traces t SET logged_id = nullif(name, t.trace_id), undated = n.undated
        FROM names n WHERE t.rowid = row;
        UPDATE stored_trials t SET trace_id = name FROM names n
        WHERE (t.run_id, t.trace_id) = (n.run_id, n.trace_id) AND name <> n.trace_id;

        -- A span's call had the model's id for it, where it now has the span's.
        UPDATE stored_calls SET call_id = NULL WHERE started NOT NULL AND source_id IN (
            SELECT source_id FROM stored_sources
            WHERE format IN ('otel', 'jaeger', 'langfuse', 'langsmith')
        )""")


def _logs_of_format_1(db: Connection) -> list[dict[str, int]]:
    """A grown file stored only its new traces, so it follows the file that held just the others."""
    logs = []
    log_of_size: dict[tuple[object, ...], tuple[int, int]] = {}
    for source_id, run_id, name, traces, own, placed in db.execute("""
        SELECT source_id, s.run_id, name, traces, count(*),
            count(*) FILTER (row IN (SELECT row FROM placed))
        FROM stored_sources s JOIN guessed USING (source_id) GROUP BY ALL ORDER BY source_id
    """).fetchall():
        before = traces - own
        log, known = log_of_size.get((run_id, before, name)) or log_of_size.get(
            (run_id, before), (source_id, 0)
        )
        log_of_size[run_id, traces] = log_of_size[run_id, traces, name] = log, known + placed
        logs.append({"source_id": source_id, "log": log, "known": known})
    return logs


def _remember_masks(db: Connection) -> None:
    """The latest map that was stored with a run stands for the one last used."""
    latest = "SELECT content FROM stored_runs JOIN stored_maps ON digest = map_digest"
    for (content,) in db.execute(f"{latest} ORDER BY run_id DESC LIMIT 1").fetchall():
        masks = json.loads(content).get("mask") or {}
        notes = [{"topic": "masks", "key": k, "value": json.dumps(v)} for k, v in masks.items()]
        insert(db, "stored_notes", notes)


# For each format, what makes the rows of the format before it fit.
_STEPS = {
    2: (
        _mark_believed_tests,
        _forget_default_pass_score,
        _judge_calls_again,
        _name_traces,
        _remember_masks,
    )
}
