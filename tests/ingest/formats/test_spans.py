"""OpenTelemetry, Langfuse and LangSmith."""

import base64
import json

import pandas as pd
import pytest

from coverage_core.errors import SkillcovError

TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
AGENT = {"gen_ai.operation.name": "invoke_agent"}
RAISED = [{"name": "exception", "attributes": {"exception.message": "no such order"}}]


def span(id, attributes, parent=None, **fields):
    ids = {"trace_id": "t", "span_id": id, "parent_span_id": parent}
    return ids | {"name": id, "attributes": attributes} | fields


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"status": {"code": 0}}, "ok"),
        ({"status": {"code": 2}}, "error"),
        ({"status": {"code": "STATUS_CODE_ERROR"}}, "error"),
        ({"status": {"status_code": "error"}}, "error"),
        ({"status_code": "ERROR"}, "error"),
        ({"attributes": TOOL | {"error.type": "Timeout"}}, "error"),
        ({"events": RAISED}, "error"),
        ({"events": RAISED, "attributes": TOOL | {"output.value": "Found it"}}, "ok"),
        ({"start_time": 1_767_571_200}, None),
    ],
)
def test_status(read_log, fields, status):
    assert read_log([span("1", TOOL) | fields]).steps == [("search", status)]


@pytest.mark.parametrize(
    "fields",
    [
        {"attributes": TOOL | {"gcp.vertex.agent.tool_call_args": '{"n": 1}'}},
        {"attributes": TOOL | {"gen_ai.tool.args": '{"n": 1}', "tool.parameters": "{}"}},
        {"attributes": TOOL | {"input.value": '{"args": [], "kwargs": {"n": 1}}'}},
        {"attributes": {"gen_ai": {"tool": {"name": "search", "call": {"arguments": {"n": 1}}}}}},
        {"events": [{"name": "gen_ai.tool.message", "attributes": {"content": '{"n": 1}'}}]},
    ],
)
def test_wherever_the_arguments_are_kept(read_log, fields):
    assert json.loads(read_log([span("1", TOOL) | fields]).calls[0].args) == {"n": 1}


def test_trace_ids_are_spelled_as_a_test_would_name_them(read_log):
    digits = "4bedea77bb33b9c5f280371eae21ea97"
    ids = [int(digits, 16), f"0x{digits}", base64.b64encode(bytes.fromhex(digits)).decode(), 7]
    read = read_log([span(str(n), TOOL, trace_id=id) for n, id in enumerate(ids)])
    assert [(trace.trace_id, len(trace.calls)) for trace in read.traces] == [(digits, 3), ("7", 1)]


def test_tempo_and_protobuf_spellings(read_log, logs):
    text = "\n".join(map(json.dumps, logs["otlp"]()))
    tempo = text.replace("resourceSpans", "batches")
    tempo = tempo.replace("scopeSpans", "instrumentationLibrarySpans")
    snake = text.replace("Spans", "_spans").replace("Id", "_id").replace("Value", "_value")
    other_signal = '{"resourceMetrics": []}\n' + text
    for spelled in (tempo, snake, other_signal):
        assert read_log(spelled).traces == read_log(text).traces


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
@pytest.mark.parametrize("name", ["phoenix", "langfuse", "langsmith"])
def test_an_export_as_a_table_reads_like_its_json(read_log, logs, tmp_path, name, save):
    def cell(value):
        is_nested = isinstance(value, dict)
        return json.dumps(value, ensure_ascii=False, separators=",:") if is_nested else value

    getattr(pd.DataFrame(logs[name]()).map(cell), save)(tmp_path / "spans")
    assert read_log(tmp_path / "spans").traces == read_log(logs[name]()).traces


def test_a_cut_off_csv_export(read_log, logs):
    with pytest.raises(SkillcovError, match="log, line 4"):
        read_log(pd.DataFrame(logs["langfuse"]()).to_csv()[:-60])


def test_a_call_counts_once(read_log):
    requested = {"gen_ai.operation.name": "chat", "gen_ai.tool.name": "search"}
    spans = [span("model", requested), span("outer", TOOL), span("outer", TOOL)]
    spans.append(span("inner", TOOL, "outer", status_code="ERROR"))
    spans.append({"trace_id": "t", "span_id": "no attributes", "name": "GET"})
    assert read_log(spans).steps == [("search", "error")]


def test_hand_offs_are_steps_and_no_calls(read_log):
    spans = [span("triage", AGENT), span("billing", AGENT, "triage"), span("1", TOOL, "billing")]
    spans.append(span("handoff to refunds", {"openinference.span.kind": "TOOL"}, "billing"))
    assert {(call.kind, call.tool) for call in read_log(spans).calls} == {
        ("agent", "agent:billing"),
        ("tool", "search"),
        ("agent", "agent:refunds"),
    }


def test_tokens_and_words_of_the_models(read_log):
    def model(said, tokens):
        return {"gen_ai.usage.input_tokens": tokens, "output.value": said}

    spans = [span("root", model("Bye", 30)), span("step", {}, "root")]
    spans += [span("1", model("Wait", 10), "step"), span("2", model("Bye", 20), "step")]
    (trace,) = read_log(spans).traces
    assert (trace.input_tokens, trace.earlier_replies, trace.reply) == (30, ["Wait"], "Bye")


def test_a_trace_around_a_whole_session_is_split_by_test(read_log):
    spans = [span("session", {})] + [span(n, {"test.case.name": n}, "session") for n in "xy"]
    traces = read_log([*spans, span("1", TOOL, "y")]).traces
    assert {t.test_id: len(t.calls) for t in traces} == {None: 0, "x": 0, "y": 1}


def test_a_cycle_of_parents_ends(read_log):
    tokens = {"gen_ai.usage.input_tokens": 1}
    spans = [span("a", AGENT, "b"), span("b", tokens, "a"), span("1", TOOL, "1")]
    assert ("search", "ok") in read_log(spans).steps


def observation(id, kind="SPAN", parent=None, **fields):
    ids = {"id": id, "traceId": "t", "parentObservationId": parent}
    return ids | {"type": kind, "name": id, "startTime": "2026-01-05T00:00:00Z"} | fields


def test_langfuse_prefers_the_top_level_copy(read_log):
    named = json.dumps({"attributes": {"ai.toolCall.name": "search"}})
    nested = observation("ai.toolCall", "TOOL")
    full = nested | {"input": {"n": 1}, "metadata": named}
    read = read_log({"trace": {"id": "t", "observations": [nested]}, "observations": [full]})
    assert [(call.tool, call.args) for call in read.calls] == [("search", '{"n":1}')]


def test_langfuse_untyped_langgraph_calls(read_log):
    under = [observation(name, parent="tools") for name in ("search", "ChannelWrite<...,tools>")]
    read = read_log({"data": [observation("tools"), *under], "meta": {}})
    assert [call.tool for call in read.calls] == ["search"]


def test_langfuse_sdk_dump(read_log):
    dumped = {"id": "1", "trace_id": "t", "type": "TOOL", "name": "search", "level": "ERROR"}
    dumped |= {"start_time": "2026-01-05 00:00:00+00:00", "status_message": "down"}
    (call,) = read_log(dumped).calls
    assert (call.status, call.result, call.started) == ("error", "down", 1_767_571_200)


@pytest.mark.parametrize(("name", "outcomes"), [("passed", [("x", "failed")]), ("toxicity", [])])
def test_only_a_verdict_among_langfuse_scores_is_a_result(read_log, name, outcomes):
    trace = {"id": "t", "metadata": {"test_id": "x"}, "scores": [{"name": name, "value": 0}]}
    assert read_log({"trace": trace, "observations": []}).outcomes == outcomes


@pytest.mark.parametrize("values", [(0, 1), (1, 0)])
def test_of_two_verdicts_on_a_trace_the_lower_counts(read_log, values):
    scores = [{"name": "passed", "value": value} for value in values]
    trace = {"id": "t", "metadata": {"test_id": "x"}, "scores": scores}
    assert read_log({"trace": trace, "observations": []}).outcomes == [("x", "failed")]


def run(id, kind="tool", **fields):
    return {"id": id, "name": id, "run_type": kind} | fields


def test_langsmith_finds_the_root_without_trace_ids(read_log):
    nested = run("root", "chain", child_runs=[run("tools", "chain", child_runs=[run("a")])])
    read = read_log([run("b", parent_run_id="tools", status="error"), nested])
    assert [trace.trace_id for trace in read.traces] == ["root"]
    assert sorted(read.steps) == [("a", "ok"), ("b", "error")]


def test_langsmith_merges_post_and_patch(read_log):
    post = run("a", operation="post", inputs={"input": "{'n': 1}"})
    (call,) = read_log([post, {"id": "a", "operation": "patch", "error": "down"}]).calls
    assert (call.args, call.status, call.result) == ('{"n":1}', "error", "down")


def test_langsmith_sees_an_error_that_the_tool_caught(read_log):
    message = {"tool_call_id": "1", "status": "error", "content": "down"}
    (call,) = read_log(run("a", outputs={"output": message})).calls
    assert (call.status, call.result) == ("error", "down")


CAUGHT = {"content": "down", "tool_call_id": "1", "status": "error"}


@pytest.mark.parametrize(
    "output",
    [
        json.dumps({"output": {"lc": 1, "kwargs": CAUGHT}, "kwargs": {}}),
        json.dumps({"update": {"messages": [{"type": "tool", "data": CAUGHT}]}}),
        "content='down' name='search' tool_call_id='1' status='error'",
    ],
)
def test_an_error_inside_a_langchain_tool_message(read_log, output):
    (call,) = read_log(span("1", TOOL | {"output.value": output})).calls
    assert (call.status, call.result) == ("error", "down")


def test_mcp_calls_under_a_tool_of_another_name_are_calls_of_their_own(read_log):
    mcp = {"mcp.method.name": "tools/call"}
    spans = [span("1", TOOL), span("tools/call arch", mcp, "1")]
    spans += [
        span("2", TOOL | {"gen_ai.tool.name": "mcp__web__get"}),
        span("tools/call get", mcp, "2"),
    ]
    assert [call.tool for call in read_log(spans).calls] == ["search", "arch", "mcp__web__get"]


def test_the_copy_that_logfire_sends_when_a_span_begins_is_no_call(read_log):
    pending = span("2", TOOL | {"logfire.span_type": "pending_span"}, "1")
    assert read_log([pending]).calls == []
    assert len(read_log([pending, span("1", TOOL)]).calls) == 1
