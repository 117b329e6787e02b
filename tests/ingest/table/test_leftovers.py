"""A table accounts for everything that it does not read."""

import json

import pytest

from coverage_core.errors import SkillcovError

MOVES = [{"kind": "invoke", "function": "find"}]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet"])
@pytest.mark.parametrize(
    "row",
    [
        {"trace_id": "t", "moves": MOVES},
        {"trace_id": "t", "tool": "agent", "moves": {"first": "find"}},
        {"test_id": "t", "outcome": "passed", "moves": ["find"]},
    ],
)
def test_nested_content_is_refused_by_name(read, save, row, suffix):
    path = save([row | {"moves": json.dumps(row["moves"])} if suffix == "csv" else row], suffix)
    with pytest.raises(SkillcovError, match="“moves” holds nested content"):
        read(path)
    assert read(path, columns={"moves": ""}).source.notes == []


def test_the_remedy_for_nested_calls_works(skillcov, save):
    path = save([{"trace_id": "t", "moves": MOVES}], "jsonl")
    assert "1 tool calls" in skillcov("ingest", path, "--column", "calls=moves").out
    assert "0 tool calls" in skillcov("ingest", path, "--column", "moves=", "--run", "b").out


def test_nested_content_as_json_text_is_refused_too(read, save):
    with pytest.raises(SkillcovError, match="line 2: “moves”"):
        read(save([{"tool": "x", "moves": "none"}, {"moves": json.dumps(MOVES)}], "jsonl"))


def test_a_known_name_does_not_explain_a_list_of_records(read, save):
    with pytest.raises(SkillcovError, match="“output” holds nested content"):
        read(save([{"trace_id": "t", "output": MOVES}], "jsonl"))


def test_unused_columns_are_listed(read, save):
    row = {"trace_id": "t", "session_id": "s", "tool": "x", "region": "[eu] west"}
    found = read(save([row | {"metadata": {"env": "prod"}, "expected_calls": MOVES}], "jsonl"))
    assert found.source.notes == [
        "These columns are not read: session_id, region, metadata, expected_calls."
    ]


def test_so_is_a_second_list_beside_the_rows(read):
    found = read(json.dumps({"results": [{"test_id": "a", "outcome": "pass"}], "moves": MOVES}))
    assert found.source.notes == ["These columns are not read: moves."]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_two_spellings_of_a_column_are_merged(read, save, suffix):
    rows = [{"trace_id": "t", "tool_name": "find"}, {"session_id": "t", "tool": "renew"}]
    found = read(save(rows, suffix))
    assert (found.of_calls("tool"), found.of_calls("trace_id")) == (["find", "renew"], ["t", "t"])
    assert found.source.notes == []


def test_a_request_and_a_response_belong_to_the_call(read, save):
    rows = [{"trace_id": "t", "tool": "find", "request": {"a": 1}, "response": {"b": 2}}]
    found = read(save([*rows, {"trace_id": "t", "response": "Here it is."}], "jsonl"))
    assert (found.of_calls("args"), found.of_calls("result")) == (['{"a": 1}'], ['{"b": 2}'])
    assert found.traces[0]["reply"] == "Here it is."


@pytest.mark.parametrize(
    ("text", "says_so"),
    [("trace_id,action\nt,find\n", True), ("trace_id,tool\nt,\n", True), ("tool\nx\n", False)],
)
def test_a_log_without_calls_says_so(read_log, text, says_so):
    assert ("no tool calls" in read_log(text).notes) is says_so


@pytest.mark.parametrize(
    ("text", "tools"),
    [
        ("tool,trace_id\nlookup,t\nrefund_o", ["lookup"]),
        ('args,tool,status\n,lookup,ok\n"two\nlines",refund_o', ["lookup"]),
        ("tool,status\nlookup,ok\nrefund,o", ["lookup"]),
        ("tool,status\nlookup,ok\nrefund,ok", ["lookup", "refund"]),
        ("tool,remark\nlookup,\nrefund,unrea", ["lookup", "refund"]),
    ],
)
def test_a_half_written_row_waits(read, text, tools):
    found = read(text, growing=True)
    assert found.of_calls("tool") == tools
    assert any("next ingest" in note for note in found.source.notes) is (len(tools) == 1)


EXPECTED = {
    "set.json": {"eval_set_id": "a", "eval_cases": [{"eval_id": "b", "conversation": []}]},
    "old.test.json": [{"query": "Roll a die", "expected_tool_use": [{"tool_name": "roll"}]}],
    "goldens.json": [{"input": "Hi", "tools_called": None, "expected_tools": [{"name": "x"}]}],
    "cases.csv": "test_id,query,expected_tool\na,Roll a die,roll\n",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_expected_calls_are_no_log(skillcov, write, name):
    content = EXPECTED[name]
    path = write(f"evals/{name}", content if isinstance(content, str) else json.dumps(content))
    done = skillcov("ingest", path)
    assert (done.code, "calls that are expected" in done.err) == (2, True)
    assert skillcov("ingest", "evals").code == 2
    write("evals/log.csv", "trace_id,tool\nt,x\n")
    done = skillcov("ingest", "evals")
    assert (done.code, "1 traces" in done.out, "that are expected" in done.err) == (0, True, True)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('<?xml version="1.0"?><TestRun xmlns="urn:x"/>', "TRX"),
        ('{"config": {}, "suites": [], "stats": {}}', "Playwright"),
        ('{"Time": "", "Action": "pass", "Package": "p", "Test": "TestA"}', "go test"),
        ('[{"traceId": "a", "id": "b", "localEndpoint": {}}]', "Zipkin"),
    ],
)
def test_another_programs_file_is_refused_by_name(read_log, content, name):
    with pytest.raises(SkillcovError, match=name):
        read_log(content)
