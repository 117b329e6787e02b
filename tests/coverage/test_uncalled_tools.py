import json
from pathlib import Path

import pytest
import yaml

from coverage_core.ingest.conversation import traces_of

MAP = """
skills: [{id: S1, name: Search, tools: [search]}, {id: S2, name: Book, tools: [book]}]
ignore_tools: [think]
gate: {basic: 50, p0: 0}
"""
BOOK = {"name": "book", "description": "Books a room."}
FUNCTION = {"type": "function", "function": BOOK}
ASKED = [{"role": "user", "content": "A room in Ghent?"}]


def chat(*offered):
    call = {"id": "1", "function": {"name": "search", "arguments": "{}"}}
    return {
        "test_id": "test_search",
        "skills": "S1",
        "outcome": "passed",
        "messages": [
            *ASKED,
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "Two."},
        ],
        "tools": [{"name": name, "description": f"Does {name}.\n\nMore."} for name in offered],
    }


def span(attributes):
    return [{"trace_id": "t", "span_id": "s", "name": "chat", "attributes": attributes}]


def generation(**fields):
    return [{"type": "GENERATION", "traceId": "t", "id": "g", "name": "m", "startTime": 1} | fields]


def run(**fields):
    return [{"id": "r", "name": "m", "run_type": "llm"} | fields]


LOGS = {
    "openai": {"messages": ASKED, "tools": [FUNCTION]},
    "legacy": {"messages": ASKED, "tools": None, "functions": [BOOK]},
    "exchange": {"request": {"messages": ASKED, "tools": [FUNCTION]}, "response": {}},
    "responses": {"input": ASKED, "tools": [{"type": "function", **BOOK}, {"type": "web_search"}]},
    "bedrock": {"messages": ASKED, "toolConfig": {"tools": [{"toolSpec": BOOK}]}},
    "gemini": {
        "contents": [{"role": "user", "parts": [{"text": "A room?"}]}],
        "tools": [{"functionDeclarations": [BOOK]}],
    },
    "genai": span({"gen_ai.tool.definitions": json.dumps([BOOK])}),
    "openinference": span({"llm.tools.0.tool.json_schema": json.dumps(FUNCTION)}),
    "phoenix": span({"llm": {"tools": [{"tool": {"json_schema": FUNCTION}}]}}),
    "vercel": span({"ai.prompt.tools": [json.dumps(BOOK)]}),
    "openllmetry": span({f"llm.request.functions.0.{key}": BOOK[key] for key in BOOK}),
    "pydantic-ai": span(
        {
            "model_request_parameters": json.dumps({"function_tools": [BOOK]}),
            "gen_ai.tool.definitions": json.dumps([BOOK, {"name": "final_result"}]),
        }
    ),
    "langfuse": generation(input={"messages": ASKED, "tools": [FUNCTION]}),
    "langfuse-langchain": generation(input=[*ASKED, {"role": "tool", "content": FUNCTION}]),
    "langsmith": run(extra={"invocation_params": {"tools": [FUNCTION]}}),
    "langsmith-client": run(inputs={"messages": ASKED, "tools": [FUNCTION]}),
    "mlflow": {
        "info": {"trace_id": "t"},
        "data": {"spans": span({"mlflow.chat.tools": json.dumps([FUNCTION])})},
    },
    "mcp": [
        {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [BOOK]}},
    ],
    "codex": [{"type": "session_meta", "payload": {"id": "s", "dynamic_tools": [BOOK]}}],
    "verifiers": [{"prompt": ASKED, "completion": ASKED, "tool_defs": [BOOK]}],
    "inspect": {
        "eval": {"task": "t"},
        "status": "success",
        "samples": [
            {
                "id": 1,
                "attachments": {"a": BOOK["description"]},
                "events": [
                    {"event": "model", "tools": [BOOK | {"description": "attachment://a"}]},
                    {"event": "span_begin", "type": "scorers"},
                    {"event": "model", "tools": [{"name": "grade"}]},
                ],
            }
        ],
    },
    "tau2": {
        "info": {
            "environment_info": {"tool_defs": {"book": {"name": "book", "doc": "Books a room."}}}
        },
        "tasks": [],
        "simulations": [{"id": "s", "task_id": 1, "messages": ASKED}],
    },
}
NAMES_ONLY = {
    "claude-code": [
        {"type": "system", "subtype": "init", "session_id": "s", "tools": ["book"]},
        {"type": "user", "session_id": "s", "message": ASKED[0]},
    ],
    "agents-sdk": [
        {"object": "trace.span", "trace_id": "t", "span_data": {"type": "agent", "tools": ["book"]}}
    ],
    "deepeval": {
        "metricsScores": [],
        "testCases": [
            {"toolsCalled": ["search"], "trace": {"agentSpans": [{"availableTools": ["book"]}]}}
        ],
    },
}


@pytest.mark.parametrize("name", LOGS | NAMES_ONLY)
def test_every_format_that_lists_tools_gives_them(name):
    [trace] = traces_of((LOGS | NAMES_ONLY)[name])
    description = BOOK["description"] if name in LOGS else None
    assert [(offer.name, offer.description) for offer in trace.offered] == [("book", description)]


@pytest.mark.parametrize("tools", [3, "book", {"book": 1}, [None, 3, {"name": 3}, "", "{"]])
def test_an_odd_list_of_tools_costs_no_conversation(tools):
    [trace] = traces_of({"messages": ASKED, "tools": tools})
    assert (trace.turns, trace.offered) == (["A room in Ghent?"], [])


def test_uncalled_tools_are_named_everywhere(skillcov, write):
    write("skills.yaml", MAP)
    skillcov("ingest", write("a.jsonl", [chat("search", "book", "think", "refund")]))
    assert skillcov("report", "--format", "json").json()["uncalled_tools"] == ["book", "refund"]
    for command in ("report", "next", "check"):
        said = "Tools that nothing called: book, refund. Of these, no skill maps refund."
        assert said in skillcov(command).out


def test_a_hand_off_uses_its_tool(skillcov, write):
    write("skills.yaml", MAP)
    offering = {"gen_ai.agent.tools": '["transfer_to_hotel_desk", "transfer_to_billing"]'}
    handing = {"gen_ai.operation.name": "agent_handoff", "gen_ai.handoff.to_agent": "Hotel desk"}
    log = write("a.jsonl", [*span(offering), span(handing)[0] | {"span_id": "h"}])
    report = skillcov("report", log, "--format", "json").json()
    assert report["uncalled_tools"] == ["transfer_to_billing"]


def test_a_newly_offered_tool_without_a_skill_fails_the_gate(skillcov, write):
    write("skills.yaml", MAP)
    skillcov("ingest", write("a.jsonl", [chat("search", "old")]), "--run", "a")
    skillcov("report", "--format", "json", "-o", "a.json")
    newer = write("b.jsonl", [chat("search", "old", "book", "think", "refund")])
    skillcov("ingest", newer, "--run", "b")
    assert skillcov("gate", "--run", "b").code == 0
    for baseline in ("a", "a.json"):
        verdict = skillcov("gate", "--run", "b", "--baseline", baseline)
        assert verdict.code == 1
        assert verdict.out.count("is new") == 1 and "The tool refund is new" in verdict.out
    # A baseline of 0.1.0 does not say what was offered, so no offer can be shown to be new.
    older = json.loads(Path("a.json").read_text())
    del older["tools_offered"], older["uncalled_tools"]
    write("older.json", [older])
    assert skillcov("gate", "--run", "b", "--baseline", "older.json").code == 0
    write("skills.yaml", MAP.replace("p0: 0", "p0: 0, allow_new_tools: true"))
    assert skillcov("gate", "--run", "b", "--baseline", "a").code == 0


def test_init_drafts_from_the_stored_run_and_shows_what_is_not_tested(skillcov, write):
    skillcov("ingest", write("a.jsonl", [chat("search", "refund", "think")]))
    assert skillcov("init").code == 0
    draft = yaml.safe_load(Path("skills.yaml").read_text(encoding="utf-8"))
    assert (draft["draft"], draft["ignore_tools"]) == (True, ["think"])
    assert [(s["id"], s["tools"], s["description"]) for s in draft["skills"]] == [
        ("S1", ["search"], "Does search."),
        ("refund", ["refund"], "Does refund."),
    ]
    assert draft["skills"][0]["examples"] == ["A room in Ghent?"]
    report = skillcov("report", "--format", "json").json()
    assert [skill["state"] for skill in report["skills"]] == ["verified", "untested"]
