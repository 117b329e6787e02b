"""What each framework hands to a tool beside the model's arguments is not recorded."""

import asyncio
import json
from dataclasses import dataclass
from typing import Annotated

import pytest

from coverage_core import skill_tool
from coverage_core.capture import recording
from coverage_core.plugin.trace import SkillTrace

SECRET = "plum-tree-41"


@pytest.fixture
def arguments(monkeypatch):
    monkeypatch.setattr(recording, "_in_use", False)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    with recording.recording_to(trace := SkillTrace()):
        yield lambda: [json.loads(call.args) for call in trace.calls if call.status == "ok"]


def test_langchain_and_langgraph(arguments):
    prebuilt = pytest.importorskip("langgraph.prebuilt")
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolCallId, tool
    from langgraph.graph import MessagesState, StateGraph

    @tool
    @skill_tool
    def refund(
        order: str,
        state: Annotated[dict, prebuilt.InjectedState],
        said: Annotated[list, prebuilt.InjectedState("messages")],
        call: Annotated[str, InjectedToolCallId],
        config: RunnableConfig,
        runtime: prebuilt.ToolRuntime,
        callbacks=None,
    ):
        """Refunds an order."""
        return "done"

    graph = StateGraph(MessagesState).add_node("tools", prebuilt.ToolNode([refund]))
    asked = AIMessage(SECRET, tool_calls=[{"id": "1", "name": "refund", "args": {"order": "A17"}}])
    graph.set_entry_point("tools").compile().invoke({"messages": [asked]})
    assert arguments() == [{"order": "A17"}]


def test_the_agents_sdk(arguments):
    agents = pytest.importorskip("agents")
    from agents.tool_context import ToolContext

    @agents.function_tool
    @skill_tool
    def refund(ctx: agents.RunContextWrapper[str], order: str):
        return "done"

    given = '{"order": "A17"}'
    context = ToolContext(SECRET, tool_name="refund", tool_call_id="1", tool_arguments=given)
    asyncio.run(refund.on_invoke_tool(context, given))
    assert arguments() == [{"order": "A17"}]


def test_pydantic_ai(arguments):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.test import TestModel

    agent = pydantic_ai.Agent(TestModel(), deps_type=str)

    @agent.tool
    @skill_tool
    def refund(ctx: pydantic_ai.RunContext[str], order: int):
        return "done"

    asyncio.run(agent.run("Refund it.", deps=SECRET))
    assert arguments() == [{"order": 0}]


def test_an_mcp_server(arguments):
    mcpserver = pytest.importorskip("mcp.server.mcpserver")
    server = mcpserver.MCPServer("shop")

    def login() -> str:
        return SECRET

    @server.tool()
    @skill_tool
    def refund(order: str, ctx: mcpserver.Context, user: Annotated[str, mcpserver.Resolve(login)]):
        return "done"

    asyncio.run(server.call_tool("refund", {"order": "A17"}))
    assert arguments() == [{"order": "A17"}]


def test_names_and_annotations_that_cannot_be_resolved(arguments):
    @dataclass
    class Context:  # the tool's own
        city: str

    @skill_tool
    def book(
        context: Context,
        config: dict,
        tool_context,
        state: "Annotated[X, InjectedState]",  # noqa: F821
    ): ...

    book(Context("Ghent"), {"beds": 2}, SECRET, SECRET)
    assert arguments() == [{"context": {"city": "Ghent"}, "config": {"beds": 2}}]
