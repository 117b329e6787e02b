import contextlib
import subprocess
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from coverage_core.errors import SkillcovError
from coverage_core.ingest import sheets
from coverage_core.ingest.source import Source
from coverage_core.ingest.table import json_rows
from coverage_core.ingest.table.parquet_rows import json_records
from coverage_core.ingest.table.reading import is_table, read_queries
from coverage_core.ingest.times import parse_time

CONTAINERS = ["csv", "tsv", "jsonl", "json", "parquet", "xlsx"]
EXAMPLE = Path(__file__).parents[3] / "skill_maps" / "travel-run.csv"
NOON = datetime(2026, 3, 14, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("query\nHello\n", True),
        ("query\nHello\0\n", True),
        ("SQLite format 3\0\nx,trace_id,tool\n", False),
        ("query,label\nHello,greeting\n", True),
        ("Report\n\nTool Name;Arguments\nx;{}\n", True),
        ('[{"test_id": "a", "outcome": "passed"}]', True),
        ('{"data": [{"tool": "a"}]}', True),
        ("test_id,final\na,passed\n", True),
        ("Skill ID,Name,Tool,Priority\nS1,Find,search,P0\n", False),
        ("skill,name,state,test\nS1,Find,verified,a\n", False),
        ("query,skill,candidate\nHello,,1\n", False),
        ("date,amount,status\n2026-01-01,3,ok\n", False),
        ("# Notes\n\nTest\n\nSome prose.\n", False),
        ('{"name": "app", "version": "1"}', False),
    ],
)
def test_recognition(tmp_path, text, expected):
    (tmp_path / "file").write_text(text)
    assert is_table(Source("file", tmp_path / "file")) is expected


def test_json_keeps_ids_as_typed_and_takes_objects(read):
    found = read(
        '{"trace_id": 340282366920938463463374607431768211455, "tool": "x", "args": {"n": 1.50}}\n'
        '{"trace_id": "007", "tool": "x", "args": "{\\"n\\": 2}", "score": NaN}\n\n'
        '{"traceId": "007", "test_id": 1.10, "outcome": true, "skills": ["S1", 2]}\n'
    )
    assert found.of_calls("trace_id") == ["340282366920938463463374607431768211455", "007"]
    assert found.of_calls("args") == ['{"n": 1.50}', '{"n": 2}']
    assert [(t.test_id, t.trace_id, t.tags) for t in found.trials] == [("1.10", "007", ["2", "S1"])]


def test_keys_and_types_may_change_late_in_a_file(read, monkeypatch):
    monkeypatch.setattr(json_rows, "BATCH_BYTES", 100)
    found = read(
        '{"trace_id": "t", "tool": "x"}\n' * 300
        + '{"trace_id": 5, "tool": "y", "error": "down"}\n'
        + '{"trace_id": "t", "test_id": "a", "outcome": "failed", "odd\\"key": 1}\n'
    )
    assert (len(found.calls), found.calls[-1]["status"]) == (301, "error")
    assert found.outcomes == [("a", "failed")]


def test_parquet_structs_times_and_partitions(read, tmp_path):
    path = tmp_path / "run" / "outcome=failed" / "test_id=a%2Fb" / "part-0.parquet"
    path.parent.mkdir(parents=True)
    moments = pa.array([int(NOON)] * 2, pa.timestamp("s", "Asia/Shanghai"))
    columns = {"tool": ["x", "y"], "args": [{"to": "Ghent"}, {"n": 2}], "timestamp": moments}
    pq.write_table(pa.table(columns | {"trace_id": [12345678901.0] * 2}), path)
    found = read(path, zone=ZoneInfo("America/Lima"))
    assert found.of_calls("args") == ['{"to":"Ghent"}', '{"n":2}']
    assert found.of_calls("started") == [NOON, NOON]
    assert [(t.test_id, t.outcome, t.trace_id) for t in found.trials] == [
        ("a/b", "failed", "12345678901")
    ]
    assert next(json_records(found.source))["timestamp"] == "2026-03-14T12:00:00.000Z"


def test_workbooks_with_titles_merged_cells_and_several_sheets(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Week 3")
        calls = book.add_worksheet("Calls")
        calls.write(1, 1, "Calls of the week")
        calls.write_row(3, 1, ["test_id", "tool", "time"])
        calls.merge_range(4, 1, 5, 1, 7)
        calls.write_column(4, 2, ["x", "y"])
        calls.write(4, 3, datetime(2026, 3, 14, 12), book.add_format({"num_format": "d.m.yy h:mm"}))
        results = book.add_worksheet("Results")
        for index, row in enumerate([["test_id", "passed"], [7, False], [8, "maybe"]]):
            results.write_row(index + 2, 0, row)
    found = read(tmp_path / "log.xlsx", skip_bad=True)
    assert found.outcomes == [("7", "failed")]
    assert found.of_calls("trace_id") == [found.trials[0].trace_id] * 2
    assert found.of_calls("started") == [NOON, None]
    assert "sheet “Results”, row 5" in found.source.notes[0]


def test_a_huge_workbook_is_refused(read, save, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(SkillcovError, match="past the limit"):
        read(save([{"tool": "x"}], "xlsx"))


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14T12:00:00Z",
        "2026-03-14T13:00:00.000+01:00",
        "2026-03-14 20:00",
        "2026/3/14 20:00:00",
        "14/03/2026 20:00",
        "3/14/26 8:00 PM",
        "14.03.2026 20:00",
        "14/03/2026 13:00 GMT+1",
        "2026年3月14日 下午8:00",
        "Sat, 14 Mar 2026 12:00:00 GMT",
        "46095.8333333333",
        "1773489600",
        "1773489600000",
        "1773489600000000000",
    ],
)
def test_times(read, cell):
    found = read(f"tool\ttimestamp\nx\t{cell}\nx\t\n", zone=ZoneInfo("Asia/Shanghai"))
    assert found.of_calls("started") == [NOON, None]


def test_logs_share_those_spellings_but_never_guess_the_order():
    assert parse_time("14/03/2026 20:00 GMT+8", UTC) == NOON
    assert parse_time("2026年3月14日 下午8:00", ZoneInfo("Asia/Shanghai")) == NOON
    assert parse_time("01/03/2026", UTC) is None


def test_the_whole_column_decides_between_day_and_month(read):
    first = read("tool,date\nx,01/03/2026\nx,14/03/2026\n").calls[0]["started"]
    assert first == datetime(2026, 3, 1, tzinfo=UTC).timestamp()
    with pytest.raises(SkillcovError, match=r"line 2: .*day or the month first"):
        read("tool,date\nx,01/03/2026\n")


def test_a_trace_gathers_its_rows(read):
    (trace,) = read(
        "session_id,time,question,answer,tool,latency_ms,prompt_tokens\n"
        "s,1773489660,And back?,At six.,y,500,20\ns,1773489600,To Ghent?,At nine.,x,,10\n"
    ).traces
    assert (trace["query"], trace["later_turns"], trace["reply"]) == (
        "To Ghent?",
        ["And back?"],
        "At six.",
    )
    assert (trace["started"], trace["ended"], trace["input_tokens"]) == (NOON, NOON + 60.5, 30)


def test_chosen_columns(read):
    text = "conv,action_name\nc1,search\n"
    found = read(text, columns={"tool": "Action Name", "trace_id": "conv"})
    assert (found.of_calls("tool"), found.of_calls("trace_id")) == (["search"], ["c1"])
    with pytest.raises(SkillcovError, match="Did you mean “action_name”"):
        read(text, columns={"tool": "action_nme", "trace_id": "conv"})
    with pytest.raises(SkillcovError, match="Did you mean “tool”"):
        read(text, columns={"tools": "action_name"})
    assert read("test_id,outcome\na,pass\n", columns={"tool": "action"}).outcomes == [
        ("a", "passed")
    ]


def test_queries_keep_their_rows(tmp_path):
    (tmp_path / "q").write_text('Query\nHi, you\n"Two\nlines"\n\nHi, you\n')
    assert read_queries(Source("q", tmp_path / "q")) == ["Hi, you", "Two\nlines", "Hi, you"]


@pytest.mark.parametrize(
    "text",
    [
        'trace_id,tool,status\n"t\n1",x,ok\nt2,y',
        'trace_id,tool,status\nt1,x,ok\n\nt2,"y',
        "trace_id,tool,status\nt1,x,ok\n\nt2,y,err0",
        '{"tool": "x"}\n\n\n{"tool": "y',
        '{"tool": "x"}\n{}\n\n{"tool": "y", "args": ' + "[" * 100_000,
    ],
    ids=["short", "quote", "word", "json", "nested"],
)
def test_a_cut_off_last_line(read, text):
    with pytest.raises(SkillcovError, match="log, line 4: "):
        read(text)
    with pytest.raises(SkillcovError, match="log, line 4: "):
        read(text + "\n", growing=True)
    skipping, growing = read(text, skip_bad=True), read(text, growing=True)
    assert (skipping.of_calls("tool"), skipping.source.skipped) == (["x"], 1)
    assert (growing.of_calls("tool"), growing.source.skipped) == (["x"], 0)
    assert "next ingest" in growing.source.notes[0]


@pytest.mark.skipif(version("duckdb") < "2", reason="older ones import pandas themselves")
def test_a_production_ingest_does_not_import_pandas(tmp_path):
    script = (
        "import sys; from coverage_core.api import Project;"
        "Project().ingest(sys.argv[1], production=True); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, EXAMPLE], cwd=tmp_path).returncode == 0


@st.composite
def runs(draw):
    rows = []
    for index in range(draw(st.integers(1, 5))):
        key = {"test_id": draw(st.sampled_from(["007", "1.10", "查询"])), "trial": index}
        key |= draw(st.sampled_from([{}, {"trace_id": f"t{index}"}]))
        result = {"outcome": draw(st.sampled_from(["passed", "failed"])), "skills": "S1;S2/x"}
        rows.append(key | result | {"score": draw(st.sampled_from([0.25, 1.0, None]))})
        for second in range(draw(st.integers(0, 3))):
            call = {"tool": draw(st.sampled_from("xy")), "timestamp": int(NOON) + second}
            call |= {"args": draw(st.sampled_from(['{"a": "b, \\"c\\""}', "not\njson", None]))}
            rows.append(key | call | draw(st.sampled_from([{}, result])))
    return rows, draw(st.permutations(rows))


@settings(max_examples=25)
@given(runs())
def test_neither_container_nor_order_matters(read, save, run):
    def content(rows, suffix):
        found = read(save(rows, suffix))
        return [sorted(map(repr, part)) for part in (found.traces, found.calls, found.trials)]

    expected = content(run[0], "csv")
    for suffix in CONTAINERS:
        assert content(run[1], suffix) == expected, suffix


@pytest.mark.parametrize("suffix", CONTAINERS)
@settings(max_examples=60)
@given(st.floats(0, 1), st.integers(0, 30) | st.just(10**6), st.binary(max_size=4))
def test_damage_gives_a_message_or_a_result(read, save, suffix, where, length, noise):
    row = {"test_id": "a", "outcome": "passed", "tool": "x", "args": "{}", "ts": "2026-03-14"}
    content = save([row | {"trial": trial} for trial in range(3)], suffix).read_bytes()
    at = int(where * len(content))
    with contextlib.suppress(SkillcovError):
        assert len(read(content[:at] + noise + content[at + length :]).calls) <= 3
