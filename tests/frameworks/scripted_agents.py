"""Real agent frameworks with scripted models, which all hold one synthetic conversation.

A script is a list of turns. In each turn the model asks for some tools, and after the last it
replies. No model is called over the network, and importing this module turns uploads off.
"""

import json
import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

import agents
import pydantic_ai
from agents.mcp import MCPServer as AgentsServer
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.types import interrupt
from mcp.server.mcpserver import MCPServer
from openai.types import responses
from pydantic_ai import messages
from pydantic_ai.models.function import FunctionModel

agents.set_trace_processors([])  # the default one uploads to OpenAI

QUERY, REPLY = "The weather in Oslo, and a refund please.", "It is sunny. The refund failed."
SCRIPT = [
    [("lookup", {"city": "Oslo"})],
    [("refund", {"order": 1, "reason": "late"})],
    [("book", {"seats": 2}), ("page_agent", {"desk": "杭州"})],
]
STATUSES = {"lookup": "ok", "refund": "error", "book": "error", "page_agent": "ok"}
CALLS = [(tool, arguments, STATUSES[tool]) for turn in SCRIPT for tool, arguments in turn]
# Every framework stops here, to wait for a person's approval.
WAITING_SCRIPT = [SCRIPT[0], [("wipe", {"disk": "C"})]]


def tools(failure):
    """The tools. `failure` is the exception that the framework reports to the model."""

    def lookup(city: str) -> str:
        """Works."""
        return "sunny"

    def refund(order: int, reason: str) -> str:
        """Raises an exception."""
        raise failure("no such order")

    def book(seats: int) -> dict:
        """Returns its error as a value."""
        return {"success": False, "why": "sold out"}

    def page_agent(desk: str) -> str:
        """Works, and has a name that OpenInference takes for an agent's."""
        return "Errors found: 0"

    return [lookup, refund, book, page_agent]


def numbered(script):
    """Each turn as a list of (call id, tool, arguments)."""
    return [[(f"call_{n}_{tool}", tool, args) for tool, args in t] for n, t in enumerate(script)]


class LangChainModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def langchain_agent(script=SCRIPT, **options):
    def wipe(disk: str) -> str:
        """Needs approval."""
        return interrupt("May I?")

    turns = [
        AIMessage("", tool_calls=[{"id": id, "name": n, "args": a} for id, n, a in turn])
        for turn in numbered(script)
    ]
    wrapped = [
        StructuredTool.from_function(tool, handle_tool_error=True)
        for tool in [*tools(ToolException), wipe]
    ]
    model = LangChainModel(messages=iter([*turns, AIMessage(REPLY)]))
    return create_agent(model, wrapped, **options)


class AgentsModel(agents.Model):
    def __init__(self, script):
        self.turns = iter(numbered(script))

    async def get_response(self, system_instructions, input, *arguments, **options):
        output = [
            responses.ResponseFunctionToolCall(
                type="function_call", call_id=id, name=name, arguments=json.dumps(given)
            )
            for id, name, given in next(self.turns, [])
        ]
        text = responses.ResponseOutputText(type="output_text", text=REPLY, annotations=[])
        said = {"role": "assistant", "content": None if output else REPLY}
        output = output or [
            responses.ResponseOutputMessage(
                id="reply", type="message", role="assistant", status="completed", content=[text]
            )
        ]
        asked = [{"role": "user", "content": input}] if isinstance(input, str) else input
        with agents.generation_span(asked, [said], "scripted"):
            return agents.ModelResponse(output, agents.Usage(), None)

    def stream_response(self, *arguments, **options):
        raise NotImplementedError


def openai_agent(script=SCRIPT, **options):
    @agents.function_tool(needs_approval=True)
    def wipe(disk: str) -> str:
        return "wiped"

    own = [] if "mcp_servers" in options else map(agents.function_tool, tools(ValueError))
    options = {"name": "desk", "model": AgentsModel(script), "tools": [*own, wipe]} | options
    return agents.Agent(**options)


def pydantic_agent(script=SCRIPT, **options):
    turns = iter(numbered(script))

    def answer(history, info):
        calls = [messages.ToolCallPart(name, given, id) for id, name, given in next(turns, [])]
        return messages.ModelResponse(calls or [messages.TextPart(REPLY)])

    def wipe(disk: str) -> str:
        raise pydantic_ai.ApprovalRequired

    return pydantic_ai.Agent(
        FunctionModel(answer, model_name="scripted"),
        name="desk",
        tools=[*tools(pydantic_ai.ModelRetry), wipe],
        output_type=[str, pydantic_ai.DeferredToolRequests],
        **options,
    )


def mcp_server():
    """Connect to it in this process, with `mcp.Client(mcp_server())`."""
    server = MCPServer("desk")
    for tool in tools(ValueError):
        server.add_tool(tool)
    return server


class ConnectedServer(AgentsServer):
    """Gives an agent of the Agents SDK the tools of an MCP client that is already connected."""

    name = "desk"

    def __init__(self, client):
        super().__init__()
        self.client = client

    async def list_tools(self, run_context=None, agent=None):
        return (await self.client.list_tools()).tools

    async def call_tool(self, tool_name, arguments, meta=None):
        return await self.client.call_tool(tool_name, arguments)

    connect = cleanup = list_prompts = get_prompt = None
