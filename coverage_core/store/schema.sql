-- Times are Unix seconds. Run 0 is production, and has no row in stored_runs.
-- A name in braces stands for the columns of a record, which schema.py fills in.

CREATE TABLE meta (version INTEGER NOT NULL);

CREATE TABLE stored_maps (digest VARCHAR NOT NULL, content VARCHAR NOT NULL);

CREATE TABLE stored_runs (
    run_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    started DOUBLE NOT NULL,
    labels VARCHAR NOT NULL,  -- a JSON object
    map_digest VARCHAR,
    pass_score DOUBLE  -- NULL unless the map states one
);

-- One row for each file that was read.
CREATE TABLE stored_sources ({sources});

CREATE TABLE stored_traces (
    run_id INTEGER,
    source_id INTEGER,
    {traces},
    logged_id VARCHAR,  -- what identity.py knows it by, where that is not its trace_id
    undated BOOLEAN,  -- `started` is the time of the ingest, because the log gave none
    updated_by INTEGER  -- the last later source that added to it
);

CREATE TABLE stored_calls (
    run_id INTEGER,
    source_id INTEGER,
    position BIGINT,  -- rises through its source
    {calls}
);

CREATE TABLE stored_trials ({trials});

-- What people decided: assignees, notes on gaps, dismissed candidates.
CREATE TABLE stored_notes (topic VARCHAR NOT NULL, key VARCHAR NOT NULL, value VARCHAR NOT NULL);

-- Tool calls, hand-offs and loaded skills, in order: by time if all have one, else as logged.
CREATE VIEW ordered_steps AS
SELECT * EXCLUDE (untimed), row_number() OVER (
    PARTITION BY run_id, trace_id
    ORDER BY CASE WHEN NOT untimed THEN started END, source_id, position
) AS seq
FROM (
    SELECT *, bool_or(started IS NULL) OVER (PARTITION BY run_id, trace_id) AS untimed
    FROM stored_calls
);

-- The documented views.

CREATE VIEW runs AS
SELECT name AS run, make_timestamp(CAST(started * 1e6 AS BIGINT)) AS time, labels::JSON AS labels
FROM stored_runs;

CREATE VIEW traces AS
SELECT r.name AS run, trace_id, query, later_turns, earlier_replies, reply,
    make_timestamp(CAST(t.started * 1e6 AS BIGINT)) AS time,
    (ended - t.started) * 1000 AS duration_ms, model, input_tokens, output_tokens
FROM stored_traces t LEFT JOIN stored_runs r USING (run_id);

CREATE VIEW steps AS
SELECT r.name AS run, trace_id, seq, kind, tool, args, status, result,
    make_timestamp(CAST(c.started * 1e6 AS BIGINT)) AS time, duration_ms
FROM ordered_steps c LEFT JOIN stored_runs r USING (run_id);

CREATE VIEW tool_calls AS SELECT * EXCLUDE (kind) FROM steps WHERE kind = 'tool';

CREATE VIEW trials AS
SELECT r.name AS run, test_id, number AS trial,
    coalesce(outcome, CASE
        -- Scores on another scale than 0 to 1 say nothing without a pass_score.
        WHEN pass_score IS NULL AND bool_or(outcome IS NULL AND score NOT BETWEEN 0 AND 1)
            OVER (PARTITION BY run_id) THEN NULL
        WHEN score >= coalesce(pass_score, 0.5) THEN 'passed' ELSE 'failed'
    END) AS outcome,
    score, coalesce(traces[1], trace_id) AS trace_id, retried,
    list_concat(tags, trace_tags) AS tags, message, duration_ms, grades, layer, cause, chosen
FROM stored_trials t JOIN stored_runs r USING (run_id);
