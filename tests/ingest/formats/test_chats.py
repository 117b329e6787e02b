import json

import pytest

from coverage_core.errors import SkillcovError

ASK = {"role": "user", "content": "Hello"}


def request(name, id=None, arguments="{}"):
    call = {"id": id, "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call]}


def answer(content, id=None):
    return {"role": "tool", "tool_call_id": id, "content": content}


def test_a_repeated_id_is_answered_oldest_first(read_log):
    messages = [request("a", "1"), request("b", "1"), request("c", "1"), answer("Error", "1")]
    read = read_log({"messages": [*messages, answer("", "1")]})
    assert read.steps == [("a", "error"), ("b", "ok"), ("c", None)]


def test_legacy_calls_and_calls_without_ids(read_log):
    legacy = {"role": "assistant", "function_call": {"name": "a", "arguments": "not json"}}
    result = {"role": "function", "name": "a", "content": "Error: no"}
    read = read_log({"messages": [legacy, result, request("b", None, {"n": 1}), answer("done")]})
    assert read.steps == [("a", "error"), ("b", "ok")]
    assert [call.args for call in read.calls] == ["not json", '{"n":1}']


def test_definitions_and_an_opening_metadata_line_are_no_calls(read_log):
    tools = [{"type": "function", "function": {"name": "unused"}}]
    read = read_log([{"name": "my data set"}, {"messages": [ASK], "tools": tools}])
    assert (len(read.traces), read.calls) == (1, [])


RESPONSE = {"choices": [{"message": request("a")}, {"message": request("other choice")}]}
CONVERSATION = [ASK, request("a")]


@pytest.mark.parametrize(
    "records",
    [
        CONVERSATION,
        [CONVERSATION],
        [[ASK, request("a") | {"role": "bot"}]],
        [[{"role": " User ", "content": [{"text": "Hello", "lang": "en"}]}, request("a")]],
        [CONVERSATION[0], CONVERSATION[1] | {"usage": {}}],
        [{"messages": json.dumps(CONVERSATION)}],
        [{"data": [{"messages": CONVERSATION}]}],
        [{"request": {"messages": [ASK]}, "response": {"body": RESPONSE}}],
        [{"input": "Hello", "output": [{"type": "function_call", "name": "a", "call_id": "1"}]}],
        [{"type": "human", "data": ASK}, {"type": "ai", "tool_calls": [{"name": "a", "args": {}}]}],
        [{"contents": [ASK, {"role": "model", "parts": [{"functionCall": {"name": "a"}}]}]}],
        [{"messages": [ASK, {"role": "assistant", "content": [{"toolUse": {"name": "a"}}]}]}],
    ],
)
def test_wherever_the_messages_are_kept(read_log, records):
    (trace,) = read_log(records).traces
    assert (trace.turns, [call.tool for call in trace.calls]) == (["Hello"], ["a"])


def test_a_response_has_an_id_a_time_and_tokens(read_log):
    usage = {"prompt_tokens": 5, "completion_tokens": 2}
    beside = {"id": "chatcmpl-0123456789abcdef", "created": 1_767_571_200, "usage": usage}
    (trace,) = read_log(RESPONSE | beside).traces
    assert (trace.trace_id, trace.started) == (beside["id"], beside["created"])
    assert (trace.input_tokens, trace.output_tokens) == (5, 2)


def test_requests_that_repeat_the_history_count_each_call_once(read_log):
    whole = [ASK, request("a", "1"), answer("Error", "1"), request("b", "2")]
    usage = {"prompt_tokens": 5}
    lines = [{"trace_id": "t", "messages": whole[:size], "usage": usage} for size in (1, 2, 4)]
    read = read_log(lines)
    assert read.steps == [("a", "error"), ("b", None)]
    assert [trace.input_tokens for trace in read.traces] == [15]


def test_parts_that_follow_each_other_all_count(read_log):
    lines = [{"trace_id": "t", "messages": [ASK, request("a", id)]} for id in "12"]
    assert len(read_log(lines).calls) == 2


def test_bare_messages_of_two_tests_stay_apart(read_log):
    lines = [ASK | {"test_id": "x"}, request("a"), ASK | {"test_id": "y"}, request("b")]
    traces = read_log(lines).traces
    assert [(t.test_id, [c.tool for c in t.calls]) for t in traces] == [("x", ["a"]), ("y", ["b"])]


def test_a_line_may_carry_its_own_result(read_log):
    line = {"messages": CONVERSATION, "test_id": "x", "outcome": "fail", "skills": "S1;S2"}
    read = read_log(line)
    assert read.outcomes == [("x", "failed")]
    assert (read.trials[0].trace_id, read.trials[0].tags) == (read.traces[0].trace_id, ["S1", "S2"])
    with pytest.raises(SkillcovError, match="“meh” is not passed"):
        read_log(line | {"outcome": "meh"})


def test_anthropic_errors_follow_the_flag_and_results_are_no_turns(read_log):
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in "ab"]
    uses += [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
    ]
    results = [
        {"type": "tool_result", "tool_use_id": "b", "content": "no", "is_error": True},
        {"type": "tool_result", "tool_use_id": "a", "content": "Errors found: 0"},
        {"type": "text", "text": "And then?"},
    ]
    turns = [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    read = read_log({"messages": [ASK, *turns]})
    assert read.steps == [("a", "ok"), ("b", "error"), ("web_search", "ok")]
    assert read.traces[0].turns == ["Hello", "And then?"]


def test_all_that_the_agent_said_is_kept(read_log):
    said = [{"role": "assistant", "content": text} for text in ("I guarantee it.", "", "Bye.")]
    (trace,) = read_log({"messages": said}).traces
    assert (trace.earlier_replies, trace.reply) == (["I guarantee it."], "Bye.")


def test_only_its_answer_makes_a_transfer_a_hand_off(read_log):
    messages = [request("transfer_to_savings"), answer("done")]
    messages += [request("transfer_to_billing"), answer('{"assistant": "Billing"}')]
    calls = read_log({"messages": messages}).calls
    assert [call.tool for call in calls if call.kind != "tool"] == ["agent:Billing"]


def test_the_built_in_tools_of_responses(read_log):
    failed = [{"stdout": "", "outcome": {"type": "exit", "exit_code": 1}}]
    items = [
        {"type": "file_search_call", "id": "1", "queries": ["tides"], "results": [{"id": "f"}]},
        {"type": "code_interpreter_call", "id": "2", "code": "1/0", "status": "failed"},
        {"type": "web_search_call", "id": "3", "status": "searching"},
        {"type": "shell_call", "call_id": "4", "action": {"commands": ["false"]}},
        {"type": "shell_call_output", "call_id": "4", "output": failed},
        {"type": "apply_patch_call", "call_id": "5", "operation": {"path": "a"}},
        {"type": "apply_patch_call_output", "call_id": "5", "status": "completed"},
        {"type": "mcp_call", "id": "6", "name": "ask", "arguments": "{}", "error": "down"},
    ]
    assert [(c.tool, c.args, c.status) for c in read_log({"output": items}).calls] == [
        ("file_search", '{"queries":["tides"]}', "ok"),
        ("code_interpreter", '{"code":"1/0"}', "error"),
        ("web_search", None, "error"),
        ("shell", '{"commands":["false"]}', "error"),
        ("apply_patch", '{"path":"a"}', "ok"),
        ("ask", "{}", "error"),
    ]


def test_a_hosted_mcp_call_fails_until_it_is_approved_and_made(read_log):
    asked = {"type": "mcp_approval_request", "id": "r", "name": "pay", "arguments": "{}"}
    made = asked | {"type": "mcp_call", "id": "c", "approval_request_id": "r", "output": "paid"}
    first = {"id": "resp_1", "output": [asked]}
    second = {"id": "resp_2", "previous_response_id": "resp_1", "output": [made]}
    assert read_log(first).steps == [("pay", "error")]
    assert read_log([first, second]).steps == [("pay", "ok")]
    assert read_log({"output": [asked, made]}).steps == [("pay", "ok")]


def test_an_answer_finds_its_call_far_back_in_a_chain_of_responses(read_log, monkeypatch):
    monkeypatch.setattr("coverage_core.ingest.grouping.WINDOW_BYTES", 1)
    call = {"type": "function_call", "call_id": "1", "name": "a"}
    output = {"type": "function_call_output", "call_id": "1", "output": "Error: no"}
    others = [{"messages": [ASK], "padding": " " * 2**18}] * 4
    last = {"request": {"previous_response_id": "resp_1", "input": [output]}}
    read = read_log([{"id": "resp_1", "output": [call]}, *others, last])
    assert (read.steps, len({trace.trace_id for trace in read.traces})) == ([("a", "error")], 5)


def test_the_built_in_tools_of_gemini(read_log):
    parts = [{"executableCode": {"code": "1/0"}}]
    parts += [{"codeExecutionResult": {"outcome": "OUTCOME_FAILED"}}, {"text": "Sorry."}]
    page = {"retrievedUrl": "u", "urlRetrievalStatus": "URL_RETRIEVAL_STATUS_SUCCESS"}
    candidate = {"content": {"role": "model", "parts": parts}}
    candidate["groundingMetadata"] = {"webSearchQueries": ["tides"]}
    candidate["urlContextMetadata"] = {"urlMetadata": [page]}
    response = {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 7}}
    read = read_log({"request": {"contents": "Hello"}, "response": response})
    assert read.steps == [
        ("code_execution", "error"),
        ("google_search", "ok"),
        ("url_context", "ok"),
    ]
    assert [(t.turns, t.reply, t.input_tokens) for t in read.traces] == [(["Hello"], "Sorry.", 7)]


def test_a_record_of_the_bedrock_invocation_log(read_log):
    said = {"role": "assistant", "content": [{"text": "Wait."}, {"toolUse": {"name": "a"}}]}
    record = {"modelId": "m", "input": {"inputBodyJson": {"messages": [ASK]}}}
    record["output"] = {"outputBodyJson": {"output": {"message": said}}}
    (trace,) = read_log(record).traces
    assert (trace.turns, trace.model, trace.calls[0].tool) == (["Hello"], "m", "a")


@pytest.mark.parametrize(
    "message",
    [
        {"type": "ai", "content": "", "invalid_tool_calls": [{"name": "a", "args": "{"}]},
        {
            "role": "assistant",
            "parts": [{"type": "tool-a", "toolCallId": "1", "state": "output-denied"}],
        },
    ],
)
def test_a_call_that_never_ran(read_log, message):
    assert read_log({"messages": [ASK, message]}).steps == [("a", "error")]
