"""Real frameworks hold synthetic conversations, and each call is heard once."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import agents
import mcp
import msgspec
import openai
import pydantic_ai
import pytest
from agents.extensions.handoff_filters import remove_all_tools
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, Tool, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from pydantic import BaseModel
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings

from coverage_core import MockTools, skill_tool
from coverage_core.capture.hooks import notices
from coverage_core.capture.model_calls import ModelCall
from coverage_core.capture.stand_ins import REAL, standing_in
from tests.capture import agents_under_test as built
from tests.capture.agents_under_test import AGENTS, HOOKED, LOOPS, QUERY, REPLY, TOOLS, lookup
from tests.frameworks import scripted_agents as scripted

OSLO, ATLANTIS = ("lookup", {"city": "Oslo"}), ("lookup", {"city": "Atlantis"})
REFUND = ("refund", {"order": 1})
SCRIPT = [[OSLO], [REFUND], [OSLO, ATLANTIS, OSLO]]
CALLS = sorted([*[(*OSLO, "ok")] * 3, (*REFUND, "error"), (*ATLANTIS, "error")], key=str)


def calls(noted):
    """Sorted, because the calls of one turn run at the same time."""
    return sorted(((c.tool, json.loads(c.args or "{}"), c.status) for c in noted.calls), key=str)


def ask(server, model, *messages, **options):
    listed = [{"role": role, "content": content} for role, content in messages]
    chat = built.client(openai.OpenAI, server.url).chat.completions
    return chat.create(model=model, messages=listed, **options)


@pytest.mark.parametrize("decorated", [False, True])
@pytest.mark.parametrize("name", AGENTS)
def test_every_source_hears_the_same_conversation(name, decorated, noted, server):
    AGENTS[name](SCRIPT, list(map(skill_tool, TOOLS)) if decorated else TOOLS, server.url)
    trace = noted.trace
    assert calls(noted) == CALLS
    assert (noted.tools[:2], trace.calls[0].result) == (["lookup", "refund"], "sunny in Oslo")
    assert {o.name: o.description for o in trace.offered} == {t.__name__: t.__doc__ for t in TOOLS}
    if name != "mcp":
        assert (trace.turns, trace.reply, trace.earlier_replies) == ([QUERY], REPLY, [])
    if server.requests:
        assert (trace.input_tokens, trace.output_tokens) == (40, 12)


@pytest.mark.parametrize("name", ["langchain", "agents", "pydantic", "openai_chat", "spans"])
def test_conversations_in_threads_may_share_their_call_ids(name, noted, server):
    scripts = [[[OSLO]], [[ATLANTIS]]] * 3
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda script: AGENTS[name](script, TOOLS, server.url), scripts))
    assert calls(noted) == [(*ATLANTIS, "error")] * 3 + [(*OSLO, "ok")] * 3


@pytest.mark.parametrize("name", ["langchain", "agents", "pydantic"])
def test_a_framework_that_is_also_traced_counts_once(name, noted, server):
    provider = TracerProvider(shutdown_on_exit=False)
    if name == "pydantic":
        traced = Instrumentation(InstrumentationSettings(tracer_provider=provider))
        agent = built.pydantic_agent(SCRIPT, TOOLS, server.url, capabilities=[traced])
        asyncio.run(agent.run(QUERY))
    else:
        tracing = LangChainInstrumentor() if name == "langchain" else OpenAIAgentsInstrumentor()
        tracing.instrument(tracer_provider=provider)
        try:
            AGENTS["agents-streamed" if name == "agents" else name](SCRIPT, TOOLS, server.url)
        finally:
            tracing.uninstrument()
            agents.set_trace_processors([])
    trace = noted.trace
    assert {"OpenTelemetry", "OpenAI client"} < set(trace.heard)
    assert (calls(noted), trace.turns, trace.input_tokens) == (CALLS, [QUERY], 40)


def test_an_mcp_tool_of_a_framework_counts_once(noted, server):
    async def run():
        async with mcp.Client(built.mcp_server(map(skill_tool, TOOLS))) as client:
            servers = [scripted.ConnectedServer(client)]
            agent = built.agents_sdk_agent(SCRIPT, [], server.url, mcp_servers=servers)
            await agents.Runner.run(agent, QUERY)

    asyncio.run(run())
    assert calls(noted) == CALLS


def test_what_a_test_records_itself_is_not_counted_again(noted, server):
    noted.record(built.openai_chat(SCRIPT, TOOLS, server.url))
    assert (calls(noted), noted.trace.turns) == (CALLS, [QUERY])
    noted.clear()
    built.langchain([[OSLO]], TOOLS, server.url)
    noted.record("lookup")
    noted.record("wipe")
    assert calls(noted) == [(*OSLO, "ok"), ("wipe", {}, "ok")]


def test_a_call_that_nothing_answers_is_no_success(noted, server):
    ask(server, json.dumps([[OSLO]]), ("user", QUERY))
    assert calls(noted) == [(*OSLO, "error")]


def test_calls_in_a_history_that_the_test_made_up_do_not_count(noted, server):
    function = {"name": "wipe", "arguments": "{}"}
    history = [
        {"role": "user", "content": "Wipe it"},
        {
            "role": "assistant",
            "tool_calls": [{"id": "x", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "x", "content": "wiped"},
    ]
    built.openai_chat([[OSLO]], TOOLS, server.url, history=history)
    assert (calls(noted), noted.trace.turns) == ([(*OSLO, "ok")], [QUERY])


def test_a_result_may_come_without_its_history(noted, server):
    responses = built.client(openai.OpenAI, server.url).responses
    first = responses.create(model=json.dumps([[OSLO]]), input=QUERY)
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "sun"}
    responses.create(model="Sunny.", input=[result], previous_response_id=first.id)
    assert (calls(noted), noted.trace.reply) == ([(*OSLO, "ok")], "Sunny.")


@pytest.mark.parametrize("name", ["langchain", "agents", "pydantic", "openai_chat", "spans"])
@pytest.mark.parametrize("script", [[[OSLO]], []])
def test_a_judge_and_a_simulated_user_are_not_the_agent(name, script, noted, server):
    ask(server, QUERY, ("system", "Play a customer."), ("user", "How can I help?"))
    AGENTS[name](script, TOOLS, server.url)
    ask(server, "PASS", ("user", QUERY), ("assistant", REPLY), ("user", "Was that right?"))
    form = {"type": "function", "function": {"name": "grade"}}
    ask(server, '[[["grade", {}]]]', ("user", "Grade it"), tools=[form], tool_choice=form)
    ChatOpenAI(model="GOOD", base_url=server.url, api_key="-").invoke("Grade it")
    trace = noted.trace
    assert (trace.turns, trace.reply, noted.tools) == ([QUERY], REPLY, ["lookup"] * len(script))
    assert trace.input_tokens == (None if name == "spans" else 10 + 10 * len(script))
    assert "grade" not in [offer.name for offer in trace.offered]


def test_an_agent_without_tools_is_whoever_spoke_first(noted, server):
    ask(server, "Hello.", ("system", "Be kind."), ("user", "Hi"))
    ask(server, "PASS", ("system", "Judge."), ("user", "Hello."))
    ask(server, "Bye.", ("system", "Be kind."), ("user", "Bye"))
    assert (noted.trace.turns, noted.trace.reply) == (["Hi", "Bye"], "Bye.")


def test_a_frameworks_own_kind_of_text_can_be_stored(noted):
    class Text(str):
        pass

    about = {"gen_ai.tool.name": Text("lookup"), "gen_ai.tool.call.result": Text("sun \ud83d")}
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("framework")
    tracer.start_span("tool", attributes=about).end()
    assert b'"result":"sun ?"' in msgspec.json.encode(noted.trace)


def test_nothing_is_heard_during_a_pause(noted, server):
    with noted.paused():
        built.langchain([[OSLO]], TOOLS, server.url)
    assert (noted.calls, noted.trace.heard) == ([], [])


class Weather(BaseModel):
    city: str


def test_structured_output_is_no_tool_call(noted, server):
    script = [[OSLO], [("final_result", {"city": "Oslo"})]]
    asyncio.run(built.pydantic_agent(script, TOOLS, server.url, output_type=Weather).run(QUERY))
    assert (noted.tools, json.loads(noted.trace.reply)) == (["lookup"], {"city": "Oslo"})
    noted.clear()
    model = built.langchain_model([[OSLO], [("Weather", {"city": "Oslo"})]])
    agent = create_agent(model, [lookup], response_format=ToolStrategy(Weather))
    agent.invoke({"messages": [("user", QUERY)]})
    assert noted.tools == ["lookup"]


@pytest.mark.parametrize("input_filter", [None, remove_all_tools])
def test_a_hand_off_is_a_step_and_the_teams_hooks_still_run(input_filter, noted, server):
    class Theirs(agents.RunHooks):
        seen = []

        async def on_handoff(self, context, from_agent, to_agent):
            self.seen.append(to_agent.name)

        async def on_agent_end(self, context, agent, output):
            self.seen.append(output)

    billing = built.agents_sdk_agent([], [], server.url, name="billing", instructions="Bill.")
    script = [[OSLO], [("transfer_to_billing", {})]]
    handoffs = [agents.handoff(billing, input_filter=input_filter) if input_filter else billing]
    desk = built.agents_sdk_agent(script, TOOLS, server.url, handoffs=handoffs)
    asyncio.run(agents.Runner.run(desk, QUERY, hooks=Theirs()))
    trace = noted.trace
    assert (noted.tools, trace.turns, trace.reply) == (["lookup", "agent:billing"], [QUERY], REPLY)
    assert Theirs.seen == ["billing", REPLY]


@pytest.mark.parametrize("name", ["langchain", "agents", "pydantic", "openai_chat"])
def test_a_sub_agent_adds_its_calls_and_tokens_but_no_turn(name, noted, server):
    def research(topic: str) -> str:
        """Asks another agent."""
        if name == "openai_chat":
            built.openai_chat([[OSLO]], [lookup], server.url, query=topic)
        else:
            agent = built.pydantic_agent([[OSLO]], [lookup], server.url, name="helper")
            asyncio.run(agent.run(topic))
        return "done"

    AGENTS[name]([[("research", {"topic": "sky"})]], [research], server.url)
    trace = noted.trace
    step = [] if name == "openai_chat" else ["agent:helper"]
    assert noted.tools == ["research", *step, "lookup"]
    assert {call.status for call in trace.calls} == {"ok"}
    assert (trace.turns, trace.input_tokens, len(trace.offered)) == ([QUERY], 40, 2)


def test_a_hand_off_between_the_agents_of_a_graph(noted):
    @tool
    def transfer_to_billing(call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Hands over."""
        said = ToolMessage("Successfully transferred to billing", tool_call_id=call_id)
        return Command(graph=Command.PARENT, goto="billing", update={"messages": [said]})

    model = built.langchain_model([[("transfer_to_billing", {})]])
    graph = StateGraph(MessagesState).set_entry_point("desk")
    graph.add_node("desk", create_agent(model, [transfer_to_billing], name="desk"))
    graph.add_node("billing", create_agent(built.langchain_model([[OSLO]]), TOOLS, name="billing"))
    graph.compile().invoke({"messages": [("user", QUERY)]})
    assert noted.tools == ["transfer_to_billing", "agent:billing", "lookup"]
    assert [(call.args, call.status) for call in noted.calls[:2]] == [("{}", "ok")] * 2
    assert (noted.trace.turns, noted.trace.reply) == ([QUERY], REPLY)


@pytest.mark.parametrize("name", ["langchain", "agents", "pydantic", "mcp"])
def test_mocks_answer_during_a_pause_too(name, noted, server):
    with MockTools().on("lookup", result="rain") as mocks, noted.paused():
        HOOKED[name]([[OSLO]], TOOLS, server.url)
    assert (len(mocks.calls), noted.calls) == (1, [])


def test_an_agent_as_a_tool_runs_although_tools_are_mocked(noted, server):
    helper = built.agents_sdk_agent([[OSLO]], TOOLS, server.url, name="helper")
    script = [[("research", {"input": "sky"})]]
    desk = built.agents_sdk_agent(script, [], server.url)
    desk.tools.append(helper.as_tool("research", "Asks."))
    with MockTools().on("lookup", result="rain"):
        asyncio.run(agents.Runner.run(desk, QUERY))
    assert noted.tools == ["research", "agent:helper", "lookup"]
    assert (noted.calls[-1].result, noted.trace.turns) == ("rain", [QUERY])


def test_langchain_tools_of_one_argument_and_their_handled_errors(noted):
    Tool("echo", str.upper, "Shouts.").run("hi")
    weather = built.langchain_tools([lookup])[0]
    assert weather.run("Atlantis") == "sunk long ago"
    assert asyncio.run(weather.arun("Oslo")) == "sunny in Oslo"
    expected = [("echo", {"tool_input": "hi"}, "ok"), (*ATLANTIS, "error"), (*OSLO, "ok")]
    assert calls(noted) == expected


def test_a_call_that_waits_for_approval_succeeds_only_once_it_is_given(noted):
    agent = scripted.langchain_agent(scripted.WAITING_SCRIPT, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    agent.invoke({"messages": [("user", QUERY)]}, config)
    waiting = [(*OSLO, "ok"), ("wipe", {"disk": "C"}, "error")]
    assert calls(noted) == waiting
    agent.invoke(Command(resume="yes"), config)
    assert calls(noted) == [(*OSLO, "ok"), ("wipe", {"disk": "C"}, "ok")]
    noted.clear()
    asyncio.run(agents.Runner.run(scripted.openai_agent(scripted.WAITING_SCRIPT), QUERY))
    assert calls(noted) == waiting
    noted.clear()
    asyncio.run(scripted.pydantic_agent(scripted.WAITING_SCRIPT).run(QUERY))
    assert calls(noted) == waiting


def test_a_tool_that_a_guardrail_or_a_timeout_stops_has_failed(noted, server):
    @agents.tool_input_guardrail
    def refuse(data):
        return agents.ToolGuardrailFunctionOutput.reject_content("Ask a manager.")

    @agents.function_tool(timeout=0.01, timeout_error_function=lambda *_: "Nearly there")
    async def refund(order: int):
        await asyncio.sleep(5)

    agent = built.agents_sdk_agent([[OSLO, REFUND]], [], server.url)
    agent.tools += [agents.function_tool(lookup, tool_input_guardrails=[refuse]), refund]
    asyncio.run(agents.Runner.run(agent, QUERY))
    assert calls(noted) == [(*OSLO, "error"), (*REFUND, "error")]


@pytest.mark.parametrize("name", HOOKED)
def test_a_mock_answers_and_the_tool_does_not_run(name, noted, server):
    with MockTools().on(*ATLANTIS, result={"sky": "wet"}) as mocks:
        said = HOOKED[name]([[ATLANTIS]], TOOLS, server.url)
    assert (calls(noted), len(mocks.calls)) == ([(*ATLANTIS, "ok")], 1)
    assert json.loads(noted.calls[0].result) == {"sky": "wet"}
    assert "wet" in str(server.requests[-1] if server.requests else said)


@pytest.mark.parametrize("name", ["langchain", "agents", "pydantic", "mcp"])
def test_a_mocked_error_takes_the_way_of_a_real_one(name, noted, server):
    error = pydantic_ai.ModelRetry("down") if name == "pydantic" else "down"
    with MockTools().on("lookup", error=error):
        HOOKED[name]([[OSLO]], TOOLS, server.url)
    assert calls(noted) == [(*OSLO, "error")]


@pytest.mark.parametrize("name", LOOPS)
def test_a_late_stand_in_replaces_a_result_in_every_later_request(name, noted, server):
    asked = []

    def stand_in(tool, args):
        asked.append((tool, args))
        return "hail" if tool == "lookup" else REAL

    with standing_in(stand_in, late=True), standing_in(lambda *_: "not late"):
        LOOPS[name]([[OSLO], [REFUND]], TOOLS, server.url)
    assert asked == [OSLO, REFUND]
    for request in map(json.dumps, server.requests[1:]):
        assert "hail" in request and "sunny" not in request and "not late" not in request
    assert (len(server.requests), noted.calls[0].result) == (3, "hail")


@pytest.mark.parametrize("name", ["langchain", "openai_chat"])
def test_a_late_stand_in_is_not_asked_again_after_a_hook(name, noted, server):
    asked = []
    with standing_in(lambda tool, args: asked.append(tool) or "hail", late=True):
        AGENTS[name]([[OSLO]], [skill_tool(lookup)], server.url)
    assert asked == ["lookup"]


def test_the_decorator_above_a_frameworks_works_or_says_what_is_wrong(noted):
    for convert in (tool, agents.function_tool, pydantic_ai.Tool):
        made = convert(lookup)
        assert skill_tool(made) is made
        with pytest.raises(TypeError, match="Put it below the framework's decorator"):
            skill_tool("another_name")(made)


@pytest.mark.parametrize("name", ["langchain", "agents", "pydantic", "mcp"])
def test_what_was_heard_can_be_replayed(name, noted, server):
    def lookup(city: str) -> str:
        """Must not run."""
        pytest.fail("the real tool ran")

    HOOKED[name]([[OSLO]], TOOLS, server.url)
    recorded = noted.trace
    noted.clear()
    with MockTools().replay(recorded):
        HOOKED[name]([[OSLO]], [lookup], server.url)
    assert [(call.status, call.result) for call in noted.calls] == [("ok", "sunny in Oslo")]


def test_a_fault_in_listening_is_a_notice_and_fails_no_test(noted, server, monkeypatch):
    monkeypatch.setattr(ModelCall, "answer", lambda *_: 1 / 0)
    assert built.openai_chat([[OSLO]], TOOLS, server.url)[-1].content == REPLY
    assert "could not follow OpenAI client (ZeroDivisionError)" in notices.pop("OpenAI client")
    assert noted.calls == []
