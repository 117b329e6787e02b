import asyncio
from contextlib import suppress

import pytest

from coverage_core import MockTools, SkillcovError, skill_tool
from coverage_core.tasks.mocks import ToolError, UnmockedTool


def test_answers_depend_on_the_arguments():
    tools = MockTools().on("find", error="unknown").on("find", {"id": "A17"}, result={"paid": 1})
    tools.on("double", {"n": {"gt": 0}}, result=lambda n: 2 * n)
    tools.on("mail", {"to": "bo@example.com"}, result="sent")
    assert tools["find"](id="A17") == {"paid": 1}
    assert tools.call("double", '{"n": 4}') == 8
    assert tools["mail"](to="bo@example.com") == "sent"
    with pytest.raises(ToolError, match="unknown"):
        tools["find"](id="B")
    with pytest.raises(UnmockedTool, match="n=0"):
        tools["double"](n=0)
    assert [call.status for call in tools.calls] == ["ok", "ok", "ok", "error", "error"]


def test_an_unmocked_tool_is_never_reached_and_cannot_be_hushed():
    reached = []

    @skill_tool
    def pay():
        reached.append("pay")

    with pytest.raises(UnmockedTool, match="No mock answers pay"), MockTools(), suppress(Exception):
        pay()
    assert reached == []
    pay()
    assert reached == ["pay"]


def test_tools_of_every_kind_are_stood_in_for():
    @skill_tool
    async def later(n): ...

    @skill_tool
    def stream():
        yield "real"

    @skill_tool
    async def flow():
        yield "real"

    @skill_tool("agent:stage")
    async def stage():
        return await later(1), list(stream()), [part async for part in flow()]

    with MockTools().on("later", {"n": 1}, result=5).on("stream", result=[1]).on("flow", result=2):
        assert asyncio.run(stage()) == (5, [1], [2])


def test_replay_answers_in_order_and_only_what_was_asked(make_trace):
    status, query = {"job": 1}, {"where": {"in": "x"}}
    recorded = [("poll!", status, "busy"), ("poll", status, {"done": 1}), ("find", query, [])]
    tools = MockTools().replay(make_trace(*recorded))
    with pytest.raises(ToolError, match="busy"):
        tools.call("poll", status)
    assert [tools.call("poll", status) for _ in "ab"] == [{"done": 1}] * 2
    assert tools.call("find", query) == []
    for args in ({"job": 2}, {"job": 1, "force": True}):
        with pytest.raises(UnmockedTool):
            tools.call("poll", args)


def test_replay_of_a_log(write, trial):
    rows = [r for t in "ab" for r in trial(t, calls=[("find", {"id": 1})], result=f"from {t}")]
    log = write("log.jsonl", rows)
    assert MockTools().replay(log, "b-1")["find"](id=1) == "from b"
    with pytest.raises(SkillcovError, match="holds 2 traces"):
        MockTools().replay(log)
