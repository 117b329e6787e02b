"""Tables through the real command."""

import csv
import json
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coverage_core.errors import SkillcovError
from coverage_core.ingest.inputs import read_inputs
from coverage_core.ingest.source import ReadOptions

SUFFIXES = ["csv", "tsv", "jsonl", "json", "parquet", "xlsx"]
MAP = """
skills:
  - {id: twice, tools: [{name: search, min_calls: 2}]}
  - {id: book, tools: [book]}
  - {id: pay, tools: [pay]}
  - {id: tagged}
"""
# What is said of a trial stands on one of its rows only, and two calls are just alike.
ROWS = [
    {"trace_id": "a", "tool": "search", "test_id": "t1", "day": "mon"},
    {"trace_id": "a", "tool": "search", "skills": "tagged", "day": "tue"},
    {"trace_id": "a", "tool": "book", "outcome": "passed", "day": "wed"},
    {"trace_id": "b", "tool": "pay", "test_id": "t2", "outcome": "failed", "day": "mon"},
    {"test_id": "t3", "outcome": "passed", "day": "mon"},
    {"test_id": "t3", "outcome": "passed", "day": "tue"},
]
EXPECTED = (["verified", "verified", "failing", "verified"], 4, 3)


@pytest.fixture
def figures(skillcov, tmp_path):
    (tmp_path / "skills.yaml").write_text(MAP)

    def figures(*files):
        report = skillcov("report", *files, "--format", "json").json()
        tests = report["tests"]
        return [skill["state"] for skill in report["skills"]], tests["trials"], tests["passed"]

    return figures


@pytest.fixture
def spark(tmp_path, save):
    def spark(*partitioned_by):
        folder = tmp_path / "export"
        table = pq.read_table(save(ROWS, "parquet"))
        names = "part-0000{i}-c000.snappy.parquet"
        sizes = {"max_rows_per_file": 1, "row_group_size": 1}
        pq.write_to_dataset(table, folder, partitioned_by, basename_template=names, **sizes)
        for part in list(folder.rglob("part-*")):
            part.with_name(f".{part.name}.crc").write_bytes(b"crc\0\0\0\2\0")
        (folder / "_temporary" / "0").mkdir(parents=True)
        shutil.copy(part, folder / "_temporary" / "0")
        pq.write_metadata(table.schema, folder / "_common_metadata")
        (folder / "_SUCCESS").touch()
        return folder

    return spark


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_container_in_any_order(figures, save, suffix):
    assert figures(save(random.Random(suffix).sample(ROWS, len(ROWS)), suffix)) == EXPECTED


@pytest.mark.parametrize("columns", [(), ("day",), ("tool", "outcome")])
def test_the_parts_of_a_dataset_are_one_table(figures, spark, columns):
    assert figures(spark(*columns)) == EXPECTED


def test_also_when_the_shell_names_each_part(figures, spark):
    assert figures(*spark("day").glob("day=*/part-*")) == EXPECTED


def test_a_dataset_that_grows_adds_what_is_new(skillcov, spark):
    folder = spark("tool")
    assert "2 tool calls" in skillcov("ingest", folder / "tool=search", "--production").out
    done = skillcov("ingest", folder, "--production")
    assert (len(done.out.splitlines()), "_SUCCESS" in done.err) == (2, False)
    assert skillcov("sql", "SELECT count(*) n FROM tool_calls", "--format", "json").json() == [
        {"n": 4}
    ]


@pytest.mark.parametrize("size", [0, 100])
def test_a_damaged_part_is_named(skillcov, spark, size):
    folder = spark("day")
    part = next(folder.glob("day=wed/part-*"))
    part.write_bytes(part.read_bytes()[:size])
    done = skillcov("ingest", folder)
    assert (done.code, str(part) in done.err) == (2, True)


def test_a_bad_row_is_found_in_its_part(skillcov, spark):
    folder = spark("day")
    pq.write_table(pa.table({"test_id": ["t"], "outcome": ["meh"]}), folder / "day=wed" / "x.pq")
    assert "x.pq, row 1: “meh”" in skillcov("ingest", folder).err


def test_a_delta_table_is_refused(skillcov, spark):
    folder = spark("day")
    (folder / "_delta_log").mkdir()
    assert "Delta table" in skillcov("ingest", folder).err


def test_equal_files_in_different_partitions_both_count(figures, tmp_path):
    for trial in (1, 2):
        (tmp_path / "runs" / f"trial={trial}").mkdir(parents=True)
        (tmp_path / "runs" / f"trial={trial}" / "a.csv").write_text("test_id,outcome\nt,passed\n")
    assert figures("runs")[1] == 2


def test_totals_and_a_code_fence_are_no_tests(read):
    found = read("```csv\ntest_id,score\nTotal,0\nb,1\nTotal,1\n```\n")
    assert [(trial.test_id, trial.score) for trial in found.trials] == [("Total", 0), ("b", 1)]
    assert found.source.notes == ["The totals in line 5 are left out."]


def test_traces_whose_rows_lie_in_many_batches(skillcov, tmp_path, monkeypatch):
    monkeypatch.setattr("coverage_core.ingest.table.sheet_rows.BATCH_ROWS", 50)
    rows = [(f"t{n % 100}", f"tool{n // 100}", f"q{n % 100}", f"r{n // 100}") for n in range(250)]
    for size in (150, 250):
        with (tmp_path / "log.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("trace_id", "tool", "query", "reply"), *rows[:size]])
        assert skillcov("ingest", "log.csv", "--run", "x").code == 0
    query = """SELECT reply, count(DISTINCT query) traces, count(*) calls
        FROM traces JOIN tool_calls USING (trace_id) GROUP BY ALL ORDER BY ALL"""
    assert json.loads(skillcov("sql", query, "--format", "json").out) == [
        {"reply": "r1", "traces": 50, "calls": 100},
        {"reply": "r2", "traces": 50, "calls": 150},
    ]


def _read_or_refuse(path, skip_bad):
    try:
        for reading in read_inputs([path], ReadOptions(skip_bad=skip_bad, growing=skip_bad)):
            list(reading.records)
    except SkillcovError as error:
        assert path.name in str(error)


JUNK = [b"", b'"', b"\n", b",", b"\0", b"\xff", b"{", b"[", b"null", b"1e999", b"\\ud83d", b"-"]
edits = st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 5, 10**6]), st.sampled_from(JUNK))


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=60)
@given(st.lists(edits, min_size=1, max_size=3), st.booleans())
def test_damage_gives_a_result_or_a_clear_error(save, suffix, edits, skip_bad):
    more = {"timestamp": "2026-03-14 12:00:00", "args": '{"a": "é"}', "trial": 1}
    path = save([row | more for row in ROWS], suffix)
    content = path.read_bytes()
    for share, length, junk in edits:
        at = int(share * len(content))
        content = content[:at] + junk + content[at + length :]
    path.write_bytes(content)
    _read_or_refuse(path, skip_bad)


COLUMNS = "trace_id tool args status timestamp query test_id trial outcome score skills result "
COLUMNS += "error success duration_ms tokens layer message reply calls"
ODD = [None, "", "x", "passed", "ok", 1, 0, -1, 0.5, 1e300, 10**30, True, [], ["a"], {"a": None},
       "31/02/2026", "99999", "0001-01-01", "9999-12-31T23:59:59Z", "\x1f", "\ud83d"]  # fmt: skip


@settings(max_examples=150)
@given(
    st.lists(st.dictionaries(st.sampled_from(COLUMNS.split()), st.sampled_from(ODD))), st.booleans()
)
def test_so_do_odd_values_in_any_column(save, rows, skip_bad):
    _read_or_refuse(save([{"trace_id": "t", "tool": "x"}, *rows], "jsonl"), skip_bad)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_all_calls_in_one_cell(figures, save, suffix):
    booking = {"type": "function", "function": {"name": "book", "arguments": "{}"}}
    lists = ["search -> search", [booking], [{"name": "pay", "status": "failed"}], []]
    rows = [
        {"test_id": f"t{number}", "success": True, "skills": "pay", "tool_calls": calls}
        for number, calls in enumerate(lists)
    ]
    if suffix == "csv":
        rows[1:] = [row | {"tool_calls": json.dumps(row["tool_calls"])} for row in rows[1:]]
    assert figures(save(rows, suffix)) == (["verified"] * 2 + ["unconfirmed", "untested"], 4, 4)


def test_a_number_of_calls_is_no_list(read):
    assert read("test_id,outcome,tool_calls\na,passed,3\n").trials[0].trace_id is None
