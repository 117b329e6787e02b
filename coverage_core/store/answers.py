"""Gives a call its answer where the two were logged in different files, in either order."""

from coverage_core.store.rows import Connection, count


def give_late_answers(db: Connection, run_id: int) -> None:
    """Answer the waiting call of that id in the answer's own trace, or else the run's only one."""
    holders = f"stored_traces WHERE run_id = {run_id} AND answers NOT NULL"
    if not count(db, holders):
        return
    db.execute(f"""
        WITH answers AS (
            SELECT trace_id AS holder, unnest(answers, recursive := true) FROM {holders}
        ), asked AS (
            SELECT trace_id, call_id, count(*) OVER (PARTITION BY call_id) AS traces FROM (
                SELECT DISTINCT trace_id, call_id FROM stored_calls
                WHERE run_id = {run_id} AND call_id IN (SELECT call_id FROM answers)
            )
        ), given AS (
            FROM asked JOIN answers USING (call_id) WHERE trace_id = holder OR traces = 1
            QUALIFY row_number() OVER (
                PARTITION BY trace_id, call_id ORDER BY status = 'error' DESC
            ) = 1
        )
        UPDATE stored_calls c SET status = g.status, result = if(kind = 'tool', g.result, NULL)
        FROM given g WHERE run_id = {run_id} AND c.status IS NULL AND c.result IS NULL
            AND c.trace_id = g.trace_id AND c.call_id = g.call_id""")
