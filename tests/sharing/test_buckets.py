"""What can go wrong with a bucket, against a real S3 server; and ingesting from one."""

from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coverage_core.api import Project
from coverage_core.ingest import buckets
from coverage_core.ingest.buckets import Bucket, without_passwords

CI = "--db", "ci.duckdb"


def names():
    return [run.name for run in Project().runs()]


def each_command(skillcov, url):
    commands = ["push", url], ["pull", url], ["gate", "--baseline", url], ["ingest", url]
    return [skillcov(*command, *CI) for command in commands]


@pytest.fixture
def one_attempt(monkeypatch):
    monkeypatch.setattr(buckets, "ATTEMPTS", 1)


def test_a_wrong_key_is_exit_2_and_is_not_shown(skillcov, store_run, bucket, monkeypatch):
    store_run("monday", 2)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    for done in each_command(skillcov, bucket):
        assert (done.code, f"{bucket} cannot be reached" in done.err) == (2, True)
        assert "mistyped" not in done.err


def test_a_missing_bucket_is_not_an_empty_history(skillcov, store_run, bucket):
    store_run("monday", 2)
    for done in each_command(skillcov, "s3://taem/skillcov"):
        assert (done.code, "cannot be reached" in done.err) == (2, True)


@pytest.mark.parametrize("fault", ["hang", "drop"])
def test_a_server_that_does_not_answer_is_exit_2(
    skillcov, store_run, bucket, relay, monkeypatch, one_attempt, fault
):
    store_run("monday", 2)
    monkeypatch.setattr(buckets, "PATIENCE_SECONDS", 1)
    relay.fault = lambda line: fault
    done = skillcov("gate", "--baseline", bucket, *CI)
    assert (done.code, "cannot be reached" in done.err) == (2, True)


def test_one_dropped_connection_is_tried_again(skillcov, store_run, bucket, relay):
    store_run("monday", 2)
    relay.fault = lambda line: "drop" if len(relay.requests) in (1, 6) else None
    assert skillcov("push", bucket, *CI).code == 0
    assert (skillcov("pull", bucket).code, names()) == (0, ["monday"])


@pytest.mark.parametrize("file", ["stored_trials", ".json"])
def test_a_cut_off_push_is_never_seen(skillcov, store_run, bucket, relay, one_attempt, file):
    store_run("monday", 2)
    relay.fault = lambda line: "drop" if line.startswith("PUT") and file in line else None
    assert skillcov("push", bucket, *CI).code == 2
    relay.fault = lambda line: None
    assert any("stored_calls" in path for path in Bucket(bucket).stamps())
    assert (skillcov("pull", bucket).code, names()) == (0, [])
    assert "no baseline yet" in skillcov("gate", "--baseline", bucket, *CI).out

    assert "Pushed" in skillcov("push", bucket, *CI).out
    assert (skillcov("pull", bucket).code, names()) == (0, ["monday"])


def test_a_cut_off_pull_stores_no_half_run(skillcov, store_run, bucket, relay, one_attempt):
    store_run("monday", 2)
    skillcov("push", bucket, *CI)
    relay.fault = lambda line: "cut" if line.startswith("GET") and "stored_calls" in line else None
    assert (skillcov("pull", bucket).code, names()) == (2, [])
    relay.fault = lambda line: None
    assert (skillcov("pull", bucket).code, names()) == (0, ["monday"])


def test_a_pull_reads_only_what_is_new(skillcov, store_run, bucket, relay):
    for day in (2, 3):
        store_run(f"day-{day}", day)
        skillcov("push", bucket, *CI)
        relay.requests.clear()
        skillcov("pull", bucket)
    assert [line for line in relay.requests if "20260303T" in line]
    assert not [line for line in relay.requests if "20260302T" in line]


def parquet(**columns):
    pq.write_table(pa.table(columns), content := BytesIO())
    return content.getvalue()


def test_partitioned_parquet_is_read_from_a_bucket(skillcov, bucket):
    Bucket(bucket).add(
        {
            "calls/status=ok/part-0.parquet": parquet(trace_id=["a", "b"], tool=["x", "y"]),
            "calls/status=error/part-0.parquet": parquet(trace_id=["a"], tool=["z"]),
            "calls/.staging/status=ok/part-0.parquet": parquet(trace_id=["c"], tool=["no"]),
            "calls-old/part-0.parquet": parquet(trace_id=["d"], tool=["no"]),
            "calls/_SUCCESS": b"",
        }
    )
    done = skillcov("ingest", f"{bucket}/calls/", "--production")
    assert f"{bucket}/calls (table): 2 traces, 3 tool calls" in done.out
    found = Project().query("SELECT tool, status FROM tool_calls ORDER BY tool")[1]
    assert found == [("x", "ok"), ("y", "ok"), ("z", "error")]


def test_a_url_may_be_one_file_or_a_glob_and_errors_name_it(skillcov, bucket):
    row = b'{"trace_id": "%s", "tool": "x"}\n'
    files = {"a 1.jsonl": row % b"a", "deep/b.jsonl": row % b"b", "c.log": row % b"c" + b"{oops\n"}
    Bucket(bucket).add(files)
    for pattern, count in {"a 1.jsonl": 1, "*.jsonl": 1, "**/*.jsonl": 2, "d*": 1}.items():
        done = skillcov("ingest", f"{bucket}/{pattern}", "--run", pattern)
        assert f"Added to run {pattern}: {count} traces" in done.out, done
    assert f"{bucket}/c.log, line 2" in skillcov("ingest", f"{bucket}/c.log").err
    assert f"{bucket}/nothing: there is no such" in skillcov("ingest", f"{bucket}/nothing").err
    skillcov("ingest", f"{bucket}/c.log", "--skip-bad", "--run", "skipping")
    assert Project().run("skipping").partial


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("git:https://user:pa/ss@host/repo#b", "git:https://host/repo#b"),
        ("git:https://token@host/repo#b", "git:https://host/repo#b"),
        ("s3://team/x?secret=1", "s3://team/x"),
        ("abfs://box@account.example/x", "abfs://box@account.example/x"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert without_passwords(url) == shown
