"""Brings a database or a backup of an older storage format up to date.

The old tables are copied into a new, empty database, column by column. A column that is gone is
left behind, and a new one is NULL. So to store a further field: add it to its record, raise
`VERSION` in database.py and, if old rows need another value than NULL, add a step to `_STEPS`.
"""

from collections.abc import Callable

from coverage_core.failures import ERROR_HINTS, call_status
from coverage_core.store.database import VERSION, Connection
from coverage_core.store.rows import insert
from coverage_core.store.runs import TABLES

_CALLS_AT_ONCE = 20_000


def copy_upgraded(db: Connection, older: Callable[[str], str], newer: str, version: int) -> None:
    """Fill the empty database `newer`. `older` says where a table of format `version` is."""
    db.execute(f"USE {newer}")
    for table in TABLES:
        known = db.sql(f"FROM {table}").columns
        kept = [f'"{name}"' for name in db.sql(f"FROM {older(table)}").columns if name in known]
        db.execute(f"INSERT INTO {table} BY NAME SELECT {', '.join(kept)} FROM {older(table)}")
    for target in range(version + 1, VERSION + 1):
        for step in _STEPS.get(target, ()):
            step(db)
    db.execute("USE memory")


def _mark_believed_tests(db: Connection) -> None:
    """Format 1 kept `confirm=False` only as a traceless trial where the plugin recorded traces."""
    db.execute("""
        UPDATE stored_trials SET confirm = NOT (
            link = 'none' AND outcome IN ('passed', 'failed')
            AND source_id IN (SELECT source_id FROM stored_sources WHERE format = 'skillcov')
            AND run_id IN (
                SELECT run_id FROM stored_sources WHERE format = 'skillcov' AND traces > 0
            )
        )""")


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


# For each format, what makes the rows of the format before it fit.
_STEPS = {2: (_mark_believed_tests, _judge_calls_again)}
