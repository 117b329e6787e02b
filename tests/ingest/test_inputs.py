"""Files as they lie, and what happens to bad ones."""

import gzip
import io
import json
from pathlib import Path

import pytest

from coverage_core.errors import SkillcovError
from coverage_core.ingest import json_documents
from coverage_core.ingest.source import Source

JUNIT = '<testsuite><testcase name="t"/></testsuite>'
MAP = "skills: [{id: S1, tests: [t], priority: P0}]"


@pytest.fixture
def chats(logs):
    return [
        json.dumps({"messages": logs["openai"](query=f"Request {n}")[0]["messages"]}) + "\n"
        for n in range(3)
    ]


def test_a_folder_lists_what_it_passes_over(skillcov, write, chats, tmp_path):
    write("out/deep/er/no-suffix", "".join(chats))
    write("out/results.txt", JUNIT)
    others = {"notes.md": "# Notes", "package.json": '{"name": "x"}', "pom.xml": "<project/>"}
    for name, content in others.items():
        write(f"out/{name}", content)
    (tmp_path / "out/shot.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    done = skillcov("ingest", "out")
    assert "3 traces, 6 tool calls, 1 trials" in done.out
    assert all(name in done.err.partition("Passed over")[2] for name in [*others, "shot.png"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", JUNIT[:-5].encode()),
        ("a.xml", b'<?xml version="1.0"?>\n<testsu'),
        ("a.xml", b""),
        ("a.jsonl", b""),
        ("a.json", b"[]"),
        ("a.json", bytes(100)),
        ("a.json", b"<html>502 Bad Gateway</html>"),
        ("a.log", b'{"messages": [{"role": "us'),
        ("a.log", b'ent": "x"}]}\n{"messages": [{"role": "user", "content": "x"}]}\n'),
        ("a.jsonl.gz", gzip.compress(b'{"messages": []}' * 99, mtime=0)[:-12]),
        ("a.eval", b"PK\x03\x04" + bytes(60)),
    ],
)
def test_a_damaged_file_in_a_folder_stops_the_gate(skillcov, write, tmp_path, name, content):
    write("skills.yaml", MAP)
    write("out/good.xml", JUNIT)
    (tmp_path / "out" / name).write_bytes(content)
    done = skillcov("gate", "out")
    assert done.code == 2
    assert name in done.err


def test_globs_and_files_named_twice(skillcov, write, chats):
    write("a/one.jsonl", chats[0])
    write("a/b/[two].jsonl", chats[1])
    write("a/other.txt", chats[2])
    done = skillcov("ingest", "a/**/*.jsonl", "a/b/[two].jsonl")
    assert done.out.count("(openai)") == 2
    assert "2 traces, 4 tool calls" in done.out


@pytest.mark.parametrize("given", ["absent.json", "*.absent", "notes.txt", "empty"])
def test_nothing_to_read_is_an_error(skillcov, write, tmp_path, given):
    write("notes.txt", "Buy milk.")
    (tmp_path / "empty").mkdir()
    done = skillcov("ingest", given)
    assert done.code == 2
    assert given in done.err


def test_packed_standard_input_is_the_same_content(skillcov, write, chats, monkeypatch):
    packed = io.BytesIO(gzip.compress("".join(chats).encode()))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(packed))
    assert "standard input (openai): 3 traces" in skillcov("ingest", "-", "--run", "r").out
    assert "Nothing new" in skillcov("ingest", write("log", "".join(chats)), "--run", "r").out


@pytest.mark.parametrize("line", [1, 2, 4])
@pytest.mark.parametrize("bad", ["oops", '{"messages": [', '{"messages": [{"tool_calls": 5}]}'])
def test_a_bad_record_is_named_by_its_line(read_log, chats, bad, line):
    chats.insert(line - 1, bad + "\n")
    with pytest.raises(SkillcovError, match=f"log, line {line}: .*--skip-bad"):
        read_log("".join(chats))
    skipping = read_log("".join(chats), skip_bad=True)
    assert len(skipping.traces) == 3
    assert f"line {line}" in skipping.notes


def test_skipping_is_opt_in_and_makes_the_run_partial(skillcov, write, chats):
    write("skills.yaml", MAP)
    files = write("results.xml", JUNIT), write("log", chats[0] + "oops\n" * 7 + chats[1])
    assert skillcov("ingest", *files, "--run", "r").code == 2
    assert skillcov("report", "--run", "r").code == 2
    done = skillcov("ingest", *files, "--run", "r", "--skip-bad")
    assert "7" in done.out.partition("This run is partial")[2]
    assert skillcov("gate", "--run", "r").code == 2


def test_a_half_written_line_waits_only_in_production(skillcov, write, chats, sql):
    log = write("log", "".join(chats)[:-40])
    assert skillcov("ingest", log).code == 2
    assert "Line 3 is still being written" in skillcov("ingest", log, "--production").err
    write("log", "".join(chats))
    assert "Added to production: 1 traces, 2 tool" in skillcov("ingest", log, "--production").out
    assert sql("SELECT count(*) FROM tool_calls") == [(6,)]


@pytest.mark.parametrize("name", ["claude_code", "gemini_cli", "mcp", "otlp", "langsmith"])
def test_a_session_that_grows_stays_one_trace(skillcov, write, logs, sql, name):
    records = logs[name]()
    for size in sorted({2, len(records) - 2, len(records)} - {1}):
        assert skillcov("ingest", write("log", records[:size]), "--production").code == 0
    assert sql("SELECT count(*) FROM traces") == [(1,)]
    calls = sql("SELECT tool, status FROM tool_calls ORDER BY seq")
    assert calls == [("search", "ok"), ("book", "error")]


@pytest.mark.parametrize("name", ["openai", "otlp", "jaeger", "langfuse", "langsmith", "mcp"])
def test_an_export_without_calls_says_what_to_export(read_log, logs, name):
    said, _, advice = read_log(logs[name](steps=[])).notes.partition(". ")
    assert said == "It holds no tool calls"
    assert "Export" in advice or "Record" in advice
    assert read_log(logs[name]()).notes == ""


def test_a_large_file_reports_its_progress(read_log, chats):
    shown = []
    content = "".join(chats) * 400
    read = read_log(content, progress=lambda _, done, total: shown.append((done, total)))
    assert len({trace.trace_id for trace in read.traces}) == 1200
    assert len(set(shown)) > 2
    assert shown == sorted(shown)
    assert shown[-1] == (len(content), len(content))


def test_what_python_and_javascript_write_beyond_json(read_log):
    read = read_log('{"messages": [{"role": "user", "content": "cut \\ud83d"}], "cost": NaN}')
    assert read.traces[0].turns == ["cut ?"]


@pytest.mark.parametrize(("name", "key"), [("otlp", "resourceSpans"), ("langfuse", "data")])
def test_a_large_wrapped_array_is_read_an_element_at_a_time(read_log, logs, monkeypatch, name, key):
    records = logs[name]()
    elements = [record[key][0] if key in record else record for record in records]
    content = json.dumps({key: elements, "meta": {"page": 1}}, indent=1)
    expected = read_log(records).traces
    monkeypatch.setattr(json_documents, "_LONGEST_PROBED_LINE", 100)
    source = Source("log", Path(), content=content.encode())
    assert len(list(json_documents.documents(source))) == 3
    assert read_log(content + "\n" + content).traces == expected
    for cut in (1, 12, 34, 60):
        with pytest.raises(SkillcovError, match="cut off"):
            read_log(content[:-cut])
