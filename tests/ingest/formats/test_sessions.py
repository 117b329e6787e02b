"""Claude Code, Gemini CLI and MCP."""


def line(kind, content, **fields):
    message = {"content": content} | fields.pop("message", {})
    return {"type": kind, "sessionId": "s", "message": message} | fields


def use(name, id="1", **arguments):
    return [{"type": "tool_use", "id": id, "name": name, "input": arguments}]


def test_claude_code_keeps_only_typed_turns_and_final_usage(read_log):
    (trace,) = read_log(
        [
            {"type": "file-history-snapshot"},
            line("user", "<command-message>init</command-message>"),
            line("user", "injected", isMeta=True),
            line("user", "summary", isCompactSummary=True),
            line("user", "Fix it"),
            line("user", "a sub-agent's brief", isSidechain=True),
            line("assistant", "One", message={"id": "m", "usage": {"output_tokens": 1}}),
            line("assistant", "Two", message={"id": "m", "usage": {"output_tokens": 9}}),
            line("assistant", "No response requested.", message={"model": "<synthetic>"}),
        ]
    ).traces
    assert (trace.turns, trace.reply) == (["Fix it"], "Two")
    assert (trace.output_tokens, trace.model) == (9, None)


def test_claude_code_sub_agents_and_skills(skillcov, write, sql):
    body = "Base directory for this skill: C:\\skills\\review\n\n# Review"
    main = [line("user", "Go"), line("assistant", use("Skill", skill="pdf"))]
    main += [line("assistant", use("Task", "2", subagent_type="scout")), line("user", body)]
    write("project/s.jsonl", main)
    side = [line("user", "Look"), line("assistant", use("Read", "3"))]
    write("project/s/subagents/agent-1.jsonl", [entry | {"isSidechain": True} for entry in side])
    assert "1 traces, 3 tool calls" in skillcov("ingest", "project").out.splitlines()[-1]
    assert sql("SELECT query FROM traces") == [("Go",)]
    steps = sql("SELECT tool FROM steps WHERE kind <> 'tool' ORDER BY 1")
    assert steps == [("agent:scout",), ("skill:pdf",), ("skill:review",)]


def test_a_resumed_claude_code_session_is_one_trace(read_log):
    read = read_log(
        [
            line("assistant", use("Read"), uuid="a"),
            line("assistant", use("Read"), uuid="a"),
            line("user", "More", uuid="b", parentUuid="a", sessionId="resumed"),
            line("assistant", use("Grep", "2"), isSidechain=True, sessionId="resumed"),
        ]
    )
    assert [trace.trace_id for trace in read.traces] == ["s"]
    assert [call.tool for call in read.calls] == ["Read", "Grep"]


HEADER = {"sessionId": "s", "projectHash": "p"}


def gemini(id, tool, status="success", **call):
    return {"id": id, "type": "gemini", "toolCalls": [{"name": tool, "status": status} | call]}


def test_a_gemini_journal_is_replayed(read_log):
    journal = [HEADER, gemini("1", "a", "executing"), gemini("2", "b"), gemini("3", "c")]
    assert read_log(journal).steps == [("a", "error"), ("b", "ok"), ("c", "ok")]
    journal += [gemini("1", "a", "cancelled"), {"$set": {"lastUpdated": "x"}}, {"$rewindTo": "2"}]
    assert read_log(journal).steps == [("a", "error")]
    journal.append({"$set": {"messages": [gemini("9", "activate_skill", args={"name": "pdf"})]}})
    assert read_log(journal).steps == [("activate_skill", "ok"), ("skill:pdf", "ok")]


def test_gemini_status_is_trusted_over_the_response(read_log):
    result = [{"functionResponse": {"response": {"error": "(none)"}}}]
    assert read_log(HEADER | {"messages": [gemini("1", "a", result=result)]}).steps == [("a", "ok")]


def rpc(id, **fields):
    return {"jsonrpc": "2.0", "id": id} | fields


def call(id, name, **params):
    return rpc(id, method="tools/call", params={"name": name} | params)


def test_mcp_ids_of_the_server_and_of_a_new_connection(read_log):
    read = read_log(
        [
            call(0, "a"),
            rpc(0, method="sampling/createMessage"),
            rpc(0, error={"message": "the user declined"}),
            rpc(0, result={"content": []}),
            call(1, "lost"),
            rpc(0, method="initialize"),
            call(1, "b"),
            rpc(1, error={"message": "unknown tool"}),
        ]
    )
    assert read.steps == [("a", "ok"), ("lost", None), ("b", "error")]
    assert len(read.traces) == 1


def test_a_cancelled_mcp_call_has_failed(read_log):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    assert read_log([call(1, "a"), cancel]).steps == [("a", "error")]


def test_mcp_times_come_from_the_wrapper(read_log):
    frames = [{"t": 1000, "frame": call(1, "a")}, {"t": 1250, "frame": rpc(1, result={})}]
    (found,) = read_log([{"startedAt": "2026-01-05T00:00:00Z"}, *frames]).calls
    assert (found.started, found.duration_ms) == (1_767_571_201, 250)


def test_mcp_calls_are_credited_to_the_test_that_made_them(read_log):
    tests = {"a": "x", "b": "y", "c": "x"}
    traces = read_log([call(n, n, _meta={"test_id": test}) for n, test in tests.items()]).traces
    assert {t.test_id: [c.tool for c in t.calls] for t in traces} == {"x": ["a", "c"], "y": ["b"]}
    assert len({trace.trace_id for trace in traces}) == 2


def test_a_long_mcp_recording_comes_in_parts_of_one_trace(read_log):
    read = read_log([m for n in range(6000) for m in (call(n, "a"), rpc(n, result={}))])
    assert read.steps == [("a", "ok")] * 6000
    assert (len(read.traces), len({trace.trace_id for trace in read.traces})) == (2, 1)
