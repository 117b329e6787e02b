"""The real frameworks write one conversation in each of their forms. All give the same calls."""

import asyncio
import json
from contextlib import asynccontextmanager, contextmanager
from unittest.mock import Mock

import agents
import anyio
import mcp
import pytest
from google.protobuf.json_format import MessageToJson
from langchain_core.load import dumps
from langchain_core.messages import messages_to_dict
from langchain_core.tracers import LangChainTracer
from langgraph.checkpoint.memory import InMemorySaver
from mcp.client._memory import InMemoryTransport
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings

from coverage_core.ingest.conversation import traces_of
from tests.frameworks import scripted_agents as scripted
from tests.frameworks.scripted_agents import CALLS, QUERY, REPLY, SCRIPT, WAITING_SCRIPT


def as_lines(records):
    return "".join(json.dumps(record, default=str) + "\n" for record in records)


class Spans:
    """Collects spans with the OpenTelemetry SDK."""

    def __init__(self):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))

    @contextmanager
    def of(self, instrumentor):
        instrumentor.instrument(tracer_provider=self.provider)
        try:
            yield
        finally:
            instrumentor.uninstrument()
            agents.set_trace_processors([])

    def console(self, kept=lambda span: True):
        return "\n".join(s.to_json() for s in self.exporter.get_finished_spans() if kept(s))

    def forms(self):
        otlp = MessageToJson(encode_spans(self.exporter.get_finished_spans()))
        return {"console": self.console(), "otlp": otlp}


class Exported(agents.TracingProcessor):
    """Keeps what the Agents SDK would upload."""

    def __init__(self):
        self.items = []

    def on_trace_start(self, item):
        self.items.append(item.export())

    on_span_end = on_trace_start
    on_trace_end = on_span_start = shutdown = force_flush = lambda *_: None


def langchain_forms(script):
    spans, langsmith = Spans(), Mock()
    tracer = LangChainTracer(client=langsmith)
    config = {"callbacks": [tracer], "configurable": {"thread_id": "1"}}
    with spans.of(LangChainInstrumentor()):
        agent = scripted.langchain_agent(script, checkpointer=InMemorySaver())
        state = agent.invoke({"messages": [("user", QUERY)]}, config)
    messages = state["messages"]
    sent = [
        call.kwargs | {"operation": operation}
        for operation, method in (("post", langsmith.create_run), ("patch", langsmith.update_run))
        for call in method.call_args_list
    ]
    return spans.forms() | {
        "state": json.dumps(state, default=plain),
        "dumps": dumps(messages),
        "to_dict": json.dumps(messages_to_dict(messages)),
        "model_dump": json.dumps([message.model_dump() for message in messages]),
        "langsmith": "\n".join(json.dumps(run, default=plain) for run in sent),
    }


def plain(value):
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


def agents_forms(script, **options):
    spans, exported = Spans(), Exported()
    with spans.of(OpenAIAgentsInstrumentor()):
        agents.add_trace_processor(exported)
        result = asyncio.run(agents.Runner.run(scripted.openai_agent(script, **options), QUERY))
    return spans.forms() | {
        "input_list": json.dumps(result.to_input_list()),
        "export": as_lines(exported.items),
        "upload": json.dumps({"data": exported.items}),
    }


def pydantic_forms(script):
    spans = Spans()
    traced = Instrumentation(InstrumentationSettings(tracer_provider=spans.provider))
    result = asyncio.run(scripted.pydantic_agent(script, capabilities=[traced]).run(QUERY))
    return spans.forms() | {"messages": result.all_messages_json().decode()}


@pytest.fixture
def stored(skillcov, write):
    """Ingests texts as one run, and gives the answer to a query about that run."""

    def ingest(run, *texts):
        files = [write(f"{run}-{number}.json", text) for number, text in enumerate(texts)]
        done = skillcov("ingest", *files, "--run", run)
        assert done.code == 0, done.err

        def select(columns, view):
            query = f"SELECT {columns} FROM {view} WHERE run = '{run}'"
            return [
                tuple(row.values()) for row in skillcov("sql", query, "--format", "json").json()
            ]

        return select

    return ingest


def calls_in(select):
    """Calls that one turn asks for run at the same time, so their order is left open."""
    rows = select("tool, args, status", "tool_calls")
    calls = [(tool, json.loads(args) if args else None, status) for tool, args, status in rows]
    return calls[:2] + sorted(calls[2:], key=str)


@pytest.mark.parametrize("forms", [langchain_forms, agents_forms, pydantic_forms])
def test_every_form_gives_the_same_conversation(forms, stored):
    for name, text in forms(SCRIPT).items():
        select = stored(name, text)
        assert calls_in(select) == CALLS, name
        assert select("query, reply", "traces") == [(QUERY, REPLY)], name
        assert select("tool", "(FROM steps WHERE kind != 'tool')") == [], name


@pytest.mark.parametrize("forms", [langchain_forms, agents_forms, pydantic_forms])
def test_a_call_that_waits_for_approval_is_no_success(forms):
    for name, text in forms(WAITING_SCRIPT).items():
        (trace,) = traces_of(text)
        # These lists of messages do not say why their last call has no result.
        says_why = name not in ("dumps", "to_dict", "model_dump", "input_list")
        expected = [("lookup", "ok"), ("wipe", "error" if says_why else None)]
        assert [(call.tool, call.status) for call in trace.calls] == expected, name


def test_the_result_of_a_run_knows_which_calls_wait():
    result = asyncio.run(agents.Runner.run(scripted.openai_agent(WAITING_SCRIPT), QUERY))
    assert [call.status for call in traces_of(result)[0].calls] == ["ok", "error"]


def test_a_tool_that_returns_nothing_does_not_wait():
    @agents.function_tool
    def lookup(city: str) -> None:
        pass

    for name, text in agents_forms([SCRIPT[0]], tools=[lookup]).items():
        assert [call.status for call in traces_of(text)[0].calls] == ["ok"], name


def test_a_hand_off_is_a_step_and_no_part_of_the_conversation():
    billing = scripted.openai_agent([SCRIPT[0]], name="billing")
    for name, text in agents_forms([[("transfer_to_billing", {})]], handoffs=[billing]).items():
        (trace,) = traces_of(text)
        steps = [call.tool for call in trace.calls if call.tool != "transfer_to_billing"]
        assert (steps, trace.turns, trace.reply) == (["agent:billing", "lookup"], [QUERY], REPLY), (
            name
        )


@pytest.fixture
def mcp_spans(monkeypatch):
    """The MCP SDK takes its tracer from the global provider, which can be set only once."""
    spans = Spans()
    monkeypatch.setattr("mcp.shared._otel._tracer", spans.provider.get_tracer("mcp"))
    return spans


def test_an_mcp_call_counts_once_wherever_its_two_ends_are_written(mcp_spans, stored):
    async def converse():
        async with mcp.Client(InMemoryTransport(scripted.mcp_server())) as client:
            agent = scripted.openai_agent(mcp_servers=[scripted.ConnectedServer(client)])
            await agents.Runner.run(agent, QUERY)

    with mcp_spans.of(OpenAIAgentsInstrumentor()):
        asyncio.run(converse())
    server = mcp_spans.console(lambda span: span.kind == SpanKind.SERVER)
    client = mcp_spans.console(lambda span: span.kind != SpanKind.SERVER)
    assert "tools/call refund" in server
    assert calls_in(stored("client", client)) == CALLS
    assert calls_in(stored("together", mcp_spans.console())) == CALLS
    assert calls_in(stored("apart", server, client)) == CALLS
    stored("later", server)
    assert calls_in(stored("later", client)) == CALLS


def test_the_messages_between_an_mcp_client_and_its_server(stored):
    wire = []

    async def tee(incoming, outgoing):
        async for item in incoming:
            wire.append(item.message.model_dump_json(by_alias=True, exclude_none=True))
            await outgoing.send(item)

    @asynccontextmanager
    async def recorded():
        to_client, answers = anyio.create_memory_object_stream(10)
        requests, from_client = anyio.create_memory_object_stream(10)
        server = InMemoryTransport(scripted.mcp_server())
        async with server as (read, write), anyio.create_task_group() as tasks:
            with to_client, answers, requests, from_client:
                tasks.start_soon(tee, read, to_client)
                tasks.start_soon(tee, from_client, write)
                yield answers, requests
                tasks.cancel_scope.cancel()

    async def converse():
        async with mcp.Client(recorded()) as client:
            for tool, arguments, _ in CALLS:
                await client.call_tool(tool, arguments)

    asyncio.run(converse())
    assert calls_in(stored("wire", "\n".join(wire))) == CALLS
