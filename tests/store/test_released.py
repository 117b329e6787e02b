"""`released/` holds a synthetic database of each released format. Never write one again."""

import gzip
import json
from pathlib import Path

import duckdb
import pytest

from coverage_core import Project
from coverage_core.review.meeting import GapAssignment

RELEASED = Path(__file__).with_name("released")


@pytest.fixture(params=["format-1"])
def released(request, tmp_path, monkeypatch, repository):
    """Unpacks the database, and gives the rows that its views had."""
    content = gzip.decompress((RELEASED / f"{request.param}.duckdb.gz").read_bytes())
    (tmp_path / "old.duckdb").write_bytes(content)
    monkeypatch.setenv("SKILLCOV_DB", str(tmp_path / "old.duckdb"))
    monkeypatch.setenv("SKILLCOV_MAP", str(repository / "skill_maps/travel.yaml"))
    return json.loads((RELEASED / f"{request.param}.views.json").read_text(encoding="utf-8"))


def test_every_row_is_still_there(released, skillcov):
    for view, rows in released.items():
        query = f"SELECT {', '.join(rows[0])} FROM {view} ORDER BY ALL"
        assert skillcov("sql", query, "--format", "json").json() == rows


def test_its_maps_and_notes_are_still_read(released):
    project = Project()
    assert project.report("first", as_measured=True).coverage.depth == 34.375
    assert [change.tag for change in project.diff("first", "second").lost][:2] == [
        "S1",
        "S1/standard",
    ]
    meeting = project.meeting()
    assert meeting.project.assignments() == {"S4": GapAssignment("stays-team", "Due on Friday")}
    assert meeting.demand.covered == 0  # its one call fits S2 and S3 alike, and S3 is not verified


def test_it_can_be_added_to(released, ingest, repository, write, trial, sql):
    assert "Nothing new" in ingest(repository / "skill_maps/travel-run.csv", "--run", "first")
    ingest(write("more.jsonl", trial("test_new", calls=["search_hotels"])), "--run", "second")
    assert sql("SELECT count(*) FROM trials") == [len(released["trials"]) + 1]


@pytest.fixture
def older(tmp_path):
    """Release 0.1.0 stored a pytest run here, then two and then three lines of each of `logs/`."""
    path = tmp_path / ".skillcov/coverage.duckdb"
    path.parent.mkdir()
    path.write_bytes(gzip.decompress((RELEASED / "format-1-logs.duckdb.gz").read_bytes()))
    return path


def test_a_log_that_grows_after_the_upgrade_adds_only_its_new_part(older, ingest, sql):
    ingest(RELEASED / "logs", "--production")
    query = "SELECT tool, count(*) FROM tool_calls WHERE run IS NULL GROUP BY 1 ORDER BY 1"
    assert sql(query) == [("book", 4), ("hotels", 4), ("search", 4), ("weather", 4)]


def test_an_mcp_session_with_its_recorder_s_time_is_known_again(older, ingest, write, sql):
    with duckdb.connect(older) as db:
        db.execute("""UPDATE stored_traces SET started = 1767571200.25
            WHERE source_id IN (SELECT source_id FROM stored_sources WHERE format = 'mcp')""")
    recording = (RELEASED / "logs/mcp.jsonl").read_text(encoding="utf-8")
    header = '{"startedAt": "2026-01-05T00:00:00.25Z"}\n'
    ingest(write("mcp.jsonl", header + recording), "--production")
    assert sql("SELECT count(*) FROM tool_calls WHERE tool = 'weather'") == [4]


def test_stored_calls_are_judged_as_new_ones_are(older, sql):
    assert sql("SELECT status FROM tool_calls WHERE tool = 'book'") == ["error"] * 3


def test_the_confirm_mark_is_still_believed(older, states, skillcov, ingest, tmp_path):
    (tmp_path / "backup").mkdir()
    with duckdb.connect(older, read_only=True) as db:
        for (table,) in db.sql("SELECT table_name FROM duckdb_tables()").fetchall():
            db.execute(f"COPY {table} TO '{tmp_path}/backup/{table}.parquet'")
    assert skillcov("restore", "backup", "--db", "restored.duckdb").code == 0
    portable = RELEASED / "format-1.portable.jsonl"
    assert states() == states("--db", "restored.duckdb") == states(portable) == ["verified"] * 2
    assert "Nothing new" in ingest(portable, "--run", "plugin")


def test_masks_are_remembered_where_no_map_is_found(older, ingest, write, sql, tmp_path):
    (tmp_path / "skills.yaml").unlink()
    ingest(write("new.jsonl", [{"trace_id": "t", "query": "I am EMP-17"}]), "--production")
    assert sql("SELECT query FROM traces WHERE trace_id = 't'")[0].startswith("I am <")


def test_a_file_that_may_not_be_written_is_upgraded_in_memory(older, monkeypatch, states):
    before = older.read_bytes()
    monkeypatch.setattr("os.access", lambda *_: False)
    assert states() == ["verified"] * 2
    assert older.read_bytes() == before


def test_an_interrupted_upgrade_leaves_the_old_file(older, monkeypatch, states):
    def interrupt(db):
        raise KeyboardInterrupt

    before = older.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("coverage_core.store.migrations._STEPS", {2: [interrupt]})
        with pytest.raises(KeyboardInterrupt):
            Project().runs()
    assert older.read_bytes() == before
    older.with_name("coverage.duckdb.new").write_text("left by a crash")
    assert states() == ["verified"] * 2
