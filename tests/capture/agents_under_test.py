"""One synthetic agent, built in each real framework and with no line of skillcov.

Each is a function of a script, a list of tool functions and the address of `model_server`.
"""

import asyncio
import inspect
import json
from functools import cache, partial, wraps

import agents
import anthropic
import mcp
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool, ToolException
from langchain_openai import ChatOpenAI
from mcp.server.mcpserver import MCPServer
from opentelemetry.sdk.trace import TracerProvider
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.frameworks import scripted_agents as scripted
from tests.frameworks.scripted_agents import QUERY, REPLY


def lookup(city: str, units: str = "C") -> str:
    """Gives the weather."""
    if city == "Atlantis":
        raise ValueError("sunk long ago")
    return f"sunny in {city}"


def refund(order: int) -> str:
    """Pays an order back."""
    raise ValueError("the desk is closed")


def wipe(disk: str) -> str:
    """Is never called."""
    return "wiped"


TOOLS = [lookup, refund, wipe]


def raising(failure, tool):
    """The tool, with the exception that its framework reports to the model."""

    @wraps(tool)
    def converted(*args, **kwargs):
        try:
            return tool(*args, **kwargs)
        except ValueError as error:
            raise failure(str(error)) from None

    return converted


@cache
def client(kind, url):
    """Making one takes longer than a whole conversation."""
    return kind(base_url=url, api_key="none", max_retries=0)


def langchain_tools(tools):
    convert = partial(StructuredTool.from_function, handle_tool_error=True)
    return [convert(raising(ToolException, tool)) for tool in tools]


def langchain_model(script, reply=REPLY):
    turns = [
        AIMessage("", tool_calls=[{"id": id, "name": name, "args": args} for id, name, args in t])
        for t in (
            [(f"call_{n}_{k}", *call) for k, call in enumerate(turn)]
            for n, turn in enumerate(script)
        )
    ]
    return scripted.LangChainModel(messages=iter([*turns, AIMessage(reply)]))


def langchain(script, tools, url, how="invoke"):
    model = langchain_model(script)
    if how != "fake":
        model = ChatOpenAI(model=json.dumps(script), base_url=url, api_key="-", stream_usage=True)
    agent, given = create_agent(model, langchain_tools(tools)), {"messages": [("user", QUERY)]}

    async def stream():
        return [part async for part in agent.astream(given, stream_mode="messages")]

    return asyncio.run(stream()) if how == "astream" else agent.invoke(given)


def agents_sdk_agent(script, tools, url, api=agents.OpenAIResponsesModel, **options):
    model = api(json.dumps(script), openai.AsyncOpenAI(base_url=url, api_key="-"))
    wrapped = [
        agents.function_tool(tool, failure_error_function=lambda *_: "Try later", strict_mode=False)
        if callable(tool)
        else tool
        for tool in tools
    ]
    return agents.Agent(**{"name": "desk", "model": model, "tools": wrapped} | options)


def agents_sdk(script, tools, url, streamed=False):
    async def run():
        untraced = agents.RunConfig(tracing_disabled=True)
        if not streamed:
            agent = agents_sdk_agent(script, tools, url)
            return await agents.Runner.run(agent, QUERY, run_config=untraced)
        agent = agents_sdk_agent(script, tools, url, agents.OpenAIChatCompletionsModel)
        return [event async for event in agents.Runner.run_streamed(agent, QUERY).stream_events()]

    return asyncio.run(run())


def pydantic_agent(script, tools, url, **options):
    name = script if isinstance(script, str) else json.dumps(script)
    model = OpenAIChatModel(name, provider=OpenAIProvider(url, "-"))
    wrapped = [raising(pydantic_ai.ModelRetry, tool) for tool in tools]
    return pydantic_ai.Agent(model, **{"name": "desk", "tools": wrapped, "retries": 5} | options)


def pydantic(script, tools, url, streamed=False):
    async def run():
        agent = pydantic_agent(script, tools, url)
        if not streamed:
            return await agent.run(QUERY)
        async with agent.run_stream(QUERY) as result:
            return await result.get_output()

    return asyncio.run(run())


def mcp_server(tools):
    server = MCPServer("desk")
    for tool in tools:
        server.add_tool(tool)
    return server


def mcp_client(script, tools, url):
    async def run():
        async with mcp.Client(mcp_server(tools)) as session:
            await session.list_tools()
            return [await session.call_tool(*call) for turn in script for call in turn]

    return asyncio.run(run())


def run_tool(tools, name, args):
    try:
        return next(t for t in tools if t.__name__ == name)(**args), False
    except ValueError as error:
        return f"Error: {error}", True


def described(tools):
    return [{"name": tool.__name__, "description": inspect.getdoc(tool)} for tool in tools]


def openai_chat(script, tools, url, streamed=False, query=QUERY, history=()):
    messages = [*history, {"role": "user", "content": query}]
    offered = [{"type": "function", "function": tool} for tool in described(tools)]
    chat = client(openai.OpenAI, url).chat.completions
    while True:
        asked = {"model": json.dumps(script), "messages": messages, "tools": offered}
        if streamed:
            with chat.stream(**asked) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = chat.create(**asked).choices[0].message
        messages.append(message)
        if not message.tool_calls:
            return messages
        for call in message.tool_calls:
            result, _ = run_tool(tools, call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def openai_responses(script, tools, url, streamed=False):
    """It is async, and puts each result right after its call."""

    async def run():
        items = [{"role": "user", "content": QUERY}]
        offered = [{"type": "function", **tool} for tool in described(tools)]
        async with openai.AsyncOpenAI(base_url=url, api_key="-") as own:
            while True:
                response = await own.responses.create(
                    model=json.dumps(script), input=items, tools=offered, stream=streamed
                )
                if streamed:
                    response = [event async for event in response][-1].response
                if response.output_text:
                    return response.output_text
                for call in response.output:
                    result, _ = run_tool(tools, call.name, json.loads(call.arguments))
                    output = {"type": "function_call_output", "call_id": call.call_id}
                    items += [call, output | {"output": result}]

    return asyncio.run(run())


def anthropic_loop(script, tools, url, streamed=False):
    messages, api = [{"role": "user", "content": QUERY}], client(anthropic.Anthropic, url).messages
    offered = [tool | {"input_schema": {"type": "object"}} for tool in described(tools)]
    while True:
        asked = {"model": json.dumps(script), "messages": messages, "tools": offered}
        if streamed:
            with api.stream(max_tokens=9, **asked) as stream:
                message = stream.get_final_message()
        else:
            message = api.create(max_tokens=9, **asked)
        if message.stop_reason != "tool_use":
            return message
        results = []
        for block in message.content:
            result, failed = run_tool(tools, block.name, block.input)
            results.append(
                {"type": "tool_result", "tool_use_id": block.id, "is_error": failed}
                | {"content": result.removeprefix("Error: ")}
            )
        messages.append({"role": "assistant", "content": message.content})
        messages.append({"role": "user", "content": results})


def spans(script, tools, url, tracer=None):
    """A framework that only writes spans, by OpenTelemetry's conventions."""
    tracer = tracer or TracerProvider(shutdown_on_exit=False).get_tracer("framework")
    about = {
        "gen_ai.tool.definitions": json.dumps(described(tools)),
        "gen_ai.input.messages": json.dumps([{"role": "user", "content": QUERY}]),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "content": REPLY}]),
    }
    with tracer.start_as_current_span("invoke_agent desk", attributes=about):
        for name, args in (call for turn in script for call in turn):
            with tracer.start_as_current_span(f"execute_tool {name}") as span:
                span.set_attribute("gen_ai.tool.call.arguments", json.dumps(args))
                result, failed = run_tool(tools, name, args)
                span.set_attribute("error.type" if failed else "gen_ai.tool.call.result", result)


HOOKED = {
    "langchain": langchain,
    "langchain-astream": partial(langchain, how="astream"),
    "langchain-fake": partial(langchain, how="fake"),
    "agents": agents_sdk,
    "agents-streamed": partial(agents_sdk, streamed=True),
    "pydantic": pydantic,
    "pydantic-streamed": partial(pydantic, streamed=True),
    "mcp": mcp_client,
}
LOOPS = {
    f"{loop.__name__}{'-streamed' * streamed}": partial(loop, streamed=streamed)
    for loop in (openai_chat, openai_responses, anthropic_loop)
    for streamed in (False, True)
}
AGENTS = {**HOOKED, **LOOPS, "spans": spans}
