"""A bare `skillcov pull` refreshes all that the map names."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coverage_core.api import Project
from coverage_core.ingest.buckets import Bucket

CI = "--db", "ci.duckdb"


@pytest.fixture
def name_in_map(store_run, tmp_path):
    def append(text):
        with (tmp_path / "skills.yaml").open("a") as file:
            file.write(text + "\n")

    return append


def calls():
    return Project().query("SELECT count(*) FROM tool_calls WHERE run IS NULL")[1][0][0]


def test_naming_them_is_no_map_edit(skillcov, store_run, name_in_map):
    store_run("monday", 2)
    before = skillcov("report", "--format", "json", *CI).out
    name_in_map("history: shared\nsources: [logs, {from: s3://a/b, columns: {tool: action}}]")
    assert skillcov("report", "--format", "json", *CI).out == before
    store_run("tuesday", 3)
    assert len({run.map_digest for run in Project(db="ci.duckdb").runs()}) == 1


def test_a_bare_pull_refreshes_all_and_keeps_the_times(
    skillcov, store_run, name_in_map, write, monkeypatch, tmp_path
):
    name_in_map("history: shared\nsources: [{from: logs, columns: {tool: verb}}]")
    store_run("monday", 2)
    assert skillcov("push", *CI).code == 0
    write("logs/1.jsonl", [{"trace_id": "a", "verb": "search_trains"}])
    assert [each.time for each in Project().freshness()] == [None, None]

    monkeypatch.chdir("logs")  # the map's paths start at the map
    done = skillcov("pull", "--map", "../skills.yaml", "--db", "../.skillcov/coverage.duckdb")
    monkeypatch.chdir(tmp_path)
    assert done.out.splitlines() == [
        "Runs pulled from shared: 1 (monday).",
        "Added to production from logs: 1 traces, 1 tool calls.",
    ]
    history, traffic = Project().freshness()
    assert (history.name, history.kind, traffic.kind) == ("shared", "history", "traffic")
    assert history.time <= traffic.time

    (tmp_path / "shared").rename("unmounted")
    write("logs/2.jsonl", [{"trace_id": "b", "verb": "search_trains"}])
    assert (skillcov("pull").code, calls()) == (2, 2)
    stale, fresh = Project().freshness()
    assert (stale.time, "no such folder" in stale.problem) == (history.time, True)
    assert (fresh.time > traffic.time, fresh.problem) == (True, None)

    write("logs/_SUCCESS", "")
    assert skillcov("pull", "logs/").out == "Nothing new in logs.\n"


def test_a_source_s_files_are_read_once_until_they_change(skillcov, name_in_map, bucket, relay):
    name_in_map(f"sources: {bucket}")
    row = b'{"trace_id": "%d", "tool": "x", "timestamp": "2026-03-01T10:00:00Z"}\n'
    Bucket(bucket).add({"old.jsonl": row % 1, "growing.jsonl": row % 2})
    assert (skillcov("pull").code, calls()) == (0, 2)
    Bucket(bucket).add({"growing.jsonl": row % 2 + row % 3, "new.jsonl": row % 4})
    relay.requests.clear()
    assert (skillcov("pull").code, calls()) == (0, 4)
    assert not [line for line in relay.requests if "old.jsonl" in line]


def test_a_table_gains_partitions_but_no_unfinished_attempts(skillcov, name_in_map, tmp_path):
    name_in_map("sources: calls")
    (tmp_path / "calls").mkdir()
    assert skillcov("pull").out == "Nothing new in calls.\n"
    for folder, total in (("day=1", 1), ("_temporary/0/day=2", 1), ("day=2", 2)):
        (path := tmp_path / "calls" / folder).mkdir(parents=True)
        pq.write_table(pa.table({"trace_id": [folder], "tool": ["x"]}), path / "part-0.parquet")
        assert (skillcov("pull").code, calls()) == (0, total)


def test_a_bad_file_loses_nothing_once_it_is_mended(skillcov, name_in_map, write):
    name_in_map("sources: logs")
    write("logs/1.jsonl", [{"trace_id": "a", "tool": "x"}])
    write("logs/2.jsonl", '{"trace_id": "b", "tool": "x"}\n{oops\n{"trace_id": "c", "tool": "x"}\n')
    assert (skillcov("pull").code, calls()) == (2, 0)
    write("logs/2.jsonl", [{"trace_id": "b", "tool": "x"}])
    assert (skillcov("pull").code, calls()) == (0, 2)


def test_with_nothing_named_the_commands_say_what_to_add(skillcov, store_run):
    store_run("monday", 2)
    for command in ("push", "pull"):
        done = skillcov(command, *CI)
        assert (done.code, "history:" in done.err) == (2, True)
