"""Synthetic files in the shapes that Google ADK, DeepEval, Codex CLI and verifiers write."""

import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coverage_core.ingest.failures import call_status


def judged(read):
    return [(call.tool, call_status(call.status, call.result)) for call in read.calls]


def event(author, *parts, **fields):
    role = "user" if author == "user" or "function_response" in parts[0] else "model"
    content = {"role": role, "parts": list(parts)}
    return {"author": author, "invocation_id": "e-1", "content": content} | fields


def asks(id, name, **args):
    return {"function_call": {"id": id, "name": name, "args": args}, "function_response": None}


def called(id, name, **args):
    return {
        "author": "shop",
        "invocation_id": "e-1",
        "content": {"parts": [asks(id, name, **args)]},
    }


def answers(id, name, by="shop", **response):
    return event(by, {"function_response": {"id": id, "name": name, "response": response}})


EVENTS = [
    event("user", {"text": "Weather and refund"}),
    called("1", "lookup", city="Ghent") | {"partial": True},
    called("1", "lookup", city="Ghent") | {"usage_metadata": {"prompt_token_count": 10}},
    answers("1", "lookup", temp=21),
    called("2", "refund"),
    answers("2", "refund", status="error"),
    event("shop", {"text": "Hmm", "thought": True}, {"text": "All done"}),
]
STEPS = [("lookup", "ok"), ("refund", "error")]


def session(events, **fields):
    return {"id": "s", "app_name": "shop", "events": events} | fields


def camel(value):
    return re.sub(r"(?<=[a-z])_([a-z])", lambda letter: letter[1].upper(), json.dumps(value))


@pytest.mark.parametrize("spell", [json.dumps, camel])
@pytest.mark.parametrize("log", [session(EVENTS), [session(EVENTS)], EVENTS])
def test_adk_sessions(read_log, spell, log):
    read = read_log(spell(log))
    (trace,) = read.traces
    assert (read.format, judged(read)) == ("adk", STEPS)
    assert (trace.turns, trace.reply, trace.input_tokens) == (
        ["Weather and refund"],
        "All done",
        10,
    )


def test_an_adk_call_that_waits_has_failed_until_it_is_answered(read_log):
    waiting = [
        called("1", "wipe"),
        called("2", "adk_request_confirmation") | {"long_running_tool_ids": ["2"]},
        answers("1", "wipe", error="This tool call requires confirmation."),
        called("3", "order") | {"long_running_tool_ids": ["3"]},
        answers("3", "order", ticket=7),
    ]
    later = [answers("1", "wipe", done=True), answers("3", "order", by="user", ticket=7)]
    assert judged(read_log(session(waiting))) == [("wipe", "error"), ("order", "error")]
    assert judged(read_log(session(waiting + later))) == [("wipe", "ok"), ("order", "ok")]


@pytest.mark.parametrize("spell", [json.dumps, camel, lambda log: json.dumps(json.dumps(log))])
def test_adk_eval_results(read_log, spell):
    def invocation(name):
        return {"intermediate_data": {"tool_uses": [{"name": name, "args": {}}]}}

    graded = {"actual_invocation": invocation("real"), "expected_invocation": invocation("wanted")}
    metrics = [{"metric_name": "match", "score": 1}, {"metric_name": "tokens", "eval_status": 4}]
    cases = [
        {"session_details": session(EVENTS, state={"skills": "S1"})},
        {"eval_metric_result_per_invocation": [graded], "overall_eval_metric_results": metrics},
        {},
    ]
    for status, case in enumerate(cases, 1):
        case |= {"eval_set_id": "set", "eval_id": str(status), "final_eval_status": status}
    read = read_log(spell({"eval_set_result_id": "r", "eval_case_results": cases}))
    assert read.outcomes == [("set/1", "passed"), ("set/2", "failed"), ("set/3", "error")]
    assert judged(read) == [*STEPS, ("real", None)]
    assert (read.trials[0].tags, [g.name for g in read.trials[1].grades]) == (["S1"], ["match"])


def test_deepeval_test_runs(read_log):
    calls = [
        {"name": "lookup", "inputParameters": {"city": "Ghent"}, "output": {"temp": 21}},
        {"name": "refund", "output": "Error: down"},
    ]
    span = {"name": "pay", "status": "ERRORED", "error": "down"}
    cases = [
        {"name": "a", "success": True, "toolsCalled": calls, "metadata": {"skills": "S1"}},
        {"name": "b", "success": True, "metricsData": [{"success": False, "flaky": True}]},
        {"name": "c", "expectedTools": calls},
        {"name": "d", "success": False, "toolsCalled": calls, "trace": {"toolSpans": [span]}},
    ]
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "toolsCalled": calls}]
    talks = [{"name": "e", "success": True, "turns": turns}]
    read = read_log({"testRunData": {"testCases": cases, "conversationalTestCases": talks}})
    outcomes = [outcome for _, outcome in read.outcomes]
    assert outcomes == ["passed", "failed", "error", "failed", "passed"]
    assert judged(read) == [*STEPS, ("pay", "error"), *STEPS]
    assert (read.calls[0].args, read.trials[0].tags) == ('{"city":"Ghent"}', ["S1"])
    assert [trial.trace_id for trial in read.trials] == [trace.trace_id for trace in read.traces]


def rollout(reward, **fields):
    call = json.dumps({"id": "1", "function": {"name": "lookup", "arguments": "{}"}})
    completion = [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "21"},
    ]
    prompt = [{"role": "user", "content": "Weather?"}]
    return {"example_id": 0, "prompt": prompt, "completion": completion, "reward": reward} | fields


def test_rollouts_with_a_prompt_and_a_completion(read_log):
    broken = rollout(1.0, completion=None, error={"error": "ModelError"})
    read = read_log([rollout(1.0, info={"skills": "S1"}), rollout(None), broken])
    assert [(t.test_id, t.outcome, t.score) for t in read.trials] == [
        ("example/0", None, 1.0),
        ("example/0", "error", None),
        ("example/0", "error", 1.0),
    ]
    assert (read.steps, read.trials[0].tags) == ([("lookup", "ok")] * 2, ["S1"])


def test_calls_in_a_rollouts_prompt_are_not_the_agents(read_log):
    log = rollout(1.0)
    read = read_log(log | {"prompt": log["prompt"] + log["completion"], "completion": "Mild."})
    assert (read.calls, read.traces[0].reply) == ([], "Mild.")


def test_rollouts_as_parquet(read_log, tmp_path):
    pq.write_table(pa.Table.from_pylist([rollout(0.5)]), tmp_path / "train.parquet")
    assert read_log(tmp_path / "train.parquet").steps == [("lookup", "ok")]


def line(kind, **payload):
    return {"timestamp": "2026-01-05T00:00:00Z", "type": kind, "payload": payload}


def codex_session(output, *events):
    def typed(text):
        return line("response_item", type="message", role="user", content=[{"text": text}])

    return [
        line("session_meta", id="s"),
        typed("<environment_context>\n<cwd>/app</cwd>"),
        typed("List the files"),
        line("event_msg", type="user_message", message="List the files"),
        line("response_item", type="function_call", name="shell", call_id="1", arguments="{}"),
        *(line("event_msg", **event) for event in events),
        line("response_item", type="function_call_output", call_id="1", output=output),
        *(line("event_msg", info={"total_token_usage": {"input_tokens": n}}) for n in (10, 30)),
    ]


@pytest.mark.parametrize(
    ("output", "events", "status"),
    [
        ("Chunk ID: 1\nWall time: 0 seconds\nProcess exited with code 2\nOutput:\n", [], "error"),
        ("Wall time: 0 seconds\nProcess exited with code 0\nOutput:\nExit code: 1", [], "ok"),
        ("Exit code: 1\nWall time: 0 seconds\nOutput:\n", [], "error"),
        ('{"output":"no","metadata":{"exit_code":1,"duration_seconds":0.1}}', [], "error"),
        ('{"output":"fine","metadata":{"exit_code":0,"duration_seconds":0.1}}', [], "ok"),
        ("unsupported call: shell", [], "error"),
        ("exec command rejected by user", [], "error"),
        ("No seats", [{"call_id": "1", "result": {"Ok": {"isError": True}}}], "error"),
        ("No seats", [{"item": {"id": "1", "status": "declined"}}], "error"),
        ("Booked", [{"item": {"id": "1", "status": "completed"}}], "ok"),
    ],
)
def test_codex_sessions(read_log, output, events, status):
    read = read_log(codex_session(output, *events))
    (trace,) = read.traces
    assert (read.format, read.steps) == ("codex", [("shell", status)])
    assert (trace.trace_id, trace.turns, trace.input_tokens) == ("s", ["List the files"], 30)


def test_an_early_codex_session(read_log):
    items = [line["payload"] for line in codex_session("Exit code: 1") if "item" in line["type"]]
    header = {"id": "s", "timestamp": "2025-08-01T00:00:00Z", "instructions": None}
    read = read_log([header, {"record_type": "state"}, *items])
    assert (read.steps, read.traces[0].turns) == ([("shell", "error")], ["List the files"])


def test_what_codex_exec_prints(read_log):
    command = {"id": "1", "type": "command_execution", "command": "ls", "status": "in_progress"}
    items = [
        command,
        command | {"status": "completed", "exit_code": 0},
        {"id": "2", "type": "mcp_tool_call", "server": "shop", "tool": "pay", "status": "failed"},
        {"id": "3", "type": "agent_message", "text": "Done"},
    ]
    lines = [{"type": "item.completed", "item": item} for item in items]
    read = read_log([{"type": "thread.started", "thread_id": "s"}, *lines])
    assert read.steps == [("command_execution", "ok"), ("mcp__shop__pay", "error")]
    assert (read.traces[0].trace_id, read.traces[0].reply) == ("s", "Done")
