"""SQL, export and restore, and deletion."""

import duckdb
import pytest

from coverage_core.store.database import Store
from coverage_core.store.notes import DISMISSED, read_notes, write_note


@pytest.fixture(autouse=True)
def _stored(_map, ingest, write, trial):
    for run, word in (("old", "Zanzibar"), ("new", "Ghent")):
        rows = trial(f"test_{word}", skills="S1", calls=[("search", {"to": word})], query=word)
        ingest(write(f"{run}.jsonl", rows), "--run", run, "--label", "branch=main")
    for day, word in (("2026-01-05", "Timbuktu"), ("2026-03-02", "Lyon")):
        row = {"trace_id": day, "tool": "book", "query": word, "args": word, "timestamp": day}
        ingest(write("live.jsonl", [row]), "--production")


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM stored_runs",
        "SELECT 1; DROP TABLE meta",
        "COPY trials TO 'out.csv'",
        "FROM read_text('skills.yaml')",
        "SELECT nothing FROM trials",
        "SELEC",
        "",
    ],
)
def test_sql_reads_the_store_and_nothing_else(skillcov, sql, query):
    assert skillcov("sql", query).code == 2
    assert sql("SELECT run FROM runs ORDER BY time") == ["old", "new"]


def test_sql_gives_any_type(skillcov):
    query = "SELECT time, now() a, 1.5 b, [1] c, INTERVAL 1 DAY d, labels, 'x'::BLOB e FROM runs"
    assert skillcov("sql", query, "--format", "json").json()[0]["b"] == 1.5
    assert len(skillcov("sql", query, "--format", "csv").out.splitlines()) == 3


def test_a_restored_store_gives_identical_reports(skillcov):
    assert skillcov("export", "backup").code == 0
    assert skillcov("restore", "backup", "--db", "copy.duckdb").code == 0
    for command in (["report", "--format", "json"], ["diff", "old", "new"], ["demand"], ["runs"]):
        assert skillcov(*command, "--db", "copy.duckdb") == skillcov(*command)


def test_export_and_restore_overwrite_nothing(skillcov, sql, tmp_path):
    skillcov("export", "backup")
    assert "not empty" in skillcov("export", "backup").err
    assert "exists already" in skillcov("restore", "backup").err
    (tmp_path / "backup/stored_calls.parquet").unlink()
    assert "cannot be restored" in skillcov("restore", "backup", "--db", "copy.duckdb").err
    assert not (tmp_path / "copy.duckdb").exists()
    assert len(sql("FROM runs")) == 2


@pytest.mark.parametrize(
    ("command", "gone", "kept"),
    [
        (["runs", "--delete", "old"], "Zanzibar", ["Ghent", "Lyon", "Timbuktu"]),
        (["prune", "--before", "2026-02-01"], "Timbuktu", ["Ghent", "Lyon", "Zanzibar"]),
    ],
)
def test_deleted_text_leaves_the_disk(skillcov, sql, tmp_path, command, gone, kept):
    folder = tmp_path / ".skillcov"
    assert skillcov("report", "--output", "pack.html").code == 0  # fills the cache
    assert gone.encode() in on_disk(folder)
    assert skillcov(*command).code == 0
    assert gone.encode() not in on_disk(folder)
    assert not (folder / "coverage.duckdb.cache").exists()
    assert sql("SELECT query FROM traces ORDER BY 1") == kept
    assert len(sql("FROM tool_calls")) == 3


def test_the_views_open_in_plain_duckdb(tmp_path):
    with duckdb.connect(tmp_path / ".skillcov/coverage.duckdb", read_only=True) as db:
        for view in ("traces", "tool_calls", "trials"):
            assert db.execute(f"SELECT count(*) FROM {view} WHERE run = 'new'").fetchone() == (1,)


def test_prune_removes_dismissed_queries(skillcov, tmp_path):
    store = Store(tmp_path / ".skillcov/coverage.duckdb")
    for key, queries in (("gone", ["Timbuktu"]), ("half", ["Timbuktu", "Lyon"])):
        write_note(store, DISMISSED, key, {"queries": queries, "phrases": ["timbuktu"]})
    assert skillcov("prune", "--before", "2026-02-01").code == 0
    assert read_notes(store, DISMISSED) == {"half": {"queries": ["Lyon"], "phrases": []}}
    assert b"imbuktu" not in on_disk(tmp_path / ".skillcov")


def test_only_skillcov_s_own_folder_ignores_itself(ingest, tmp_path):
    ingest("new.jsonl", "--db", "mine/coverage.duckdb")
    assert list(tmp_path.rglob(".gitignore")) == [tmp_path / ".skillcov/.gitignore"]
