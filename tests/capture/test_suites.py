"""pytest runs suites that have no line of skillcov but the marks."""

import json
import re

import pytest

from coverage_core.api import Project
from tests.capture.agents_under_test import TOOLS

MAP = """
skills:
  - {id: weather, tools: [lookup]}
  - {id: refunds, tools: [refund]}
  - {id: wiping, tools: [wipe]}
"""
SUITE = """
import pytest

@pytest.fixture
def run():
    from tests.capture.agents_under_test import AGENTS, TOOLS
    return lambda *turn: AGENTS[{name!r}]([turn] if turn else [], TOOLS, {url!r})

@pytest.mark.skill("wiping")
def test_before_anything_was_heard():
    pass

@pytest.mark.skill("weather")
def test_right(run):
    run(("lookup", dict(city="Oslo")))

@pytest.mark.skill("refunds")
def test_errored(run):
    run(("refund", dict(order=1)))

@pytest.mark.skill("wiping")
def test_missing(run):
    run()
"""
SOURCES = {
    "langchain": "LangChain",
    "agents": "OpenAI Agents SDK",
    "pydantic": "Pydantic AI",
    "mcp": "MCP client",
    "openai_chat": "OpenAI client",
    "anthropic_loop": "Anthropic client",
    "spans": "OpenTelemetry",
}
STATES = {"weather": "verified", "refunds": "unconfirmed", "wiping": "unconfirmed"}


@pytest.fixture
def project(inner_pytest, monkeypatch, repository):
    monkeypatch.setenv("PYTHONPATH", str(repository))
    (inner_pytest.path / "skills.yaml").write_text(MAP)
    return Project(
        inner_pytest.path / "skills.yaml", inner_pytest.path / ".skillcov/coverage.duckdb"
    )


def states(project):
    return {target.tag: target.state for target in project.report(project.runs()[-1]).targets()}


@pytest.mark.parametrize("name", SOURCES)
def test_every_framework_gives_the_same_report(name, inner_pytest, project, server):
    inner_pytest.makepyfile(SUITE.format(name=name, url=server.url))
    done = inner_pytest.runpytest_inprocess("-pskillcov", "--skillcov")
    done.assert_outcomes(passed=4)
    assert states(project) == STATES
    done.stdout.fnmatch_lines(
        [f"Heard from: *{SOURCES[name]}*", "  Tools that nothing called: wipe."]
    )
    assert list(project.report().uncalled_tools) == ["wipe"]
    offers = "SELECT DISTINCT unnest(offered, recursive := true) FROM stored_traces ORDER BY ALL"
    assert project.sql(offers).values.tolist() == [[t.__name__, t.__doc__] for t in TOOLS]


def test_what_was_offered_is_masked_and_survives_a_second_file(skillcov, write, inner_pytest):
    inner_pytest.makepyfile("""
        def test_it():
            from tests.capture.agents_under_test import spans
            def ask(): "Write to kim@example.com."
            spans([], [ask], None)
    """)
    inner_pytest.runpytest_inprocess("-pskillcov", "--skillcov-out=o.jsonl", "--skillcov-run=r")
    text = (inner_pytest.path / "o.jsonl").read_text()
    assert "Write to <email:" in text
    unmasked = re.sub(r"<email:\w+>", "kim@example.com", text)
    for number, content in enumerate([unmasked, unmasked.replace('"ask"', '"tell"')]):
        assert skillcov("ingest", write(f"{number}.jsonl", content), "--run", "r").code == 0
    offers = "SELECT unnest(offered, recursive := true) FROM stored_traces ORDER BY ALL"
    rows = skillcov("sql", offers, "--format", "json").json()
    assert [row["name"] for row in rows] == ["ask", "tell"]
    assert all(row["description"].startswith("Write to <email:") for row in rows)


LATE = """
import sys, pytest

@pytest.mark.skill("wiping")
def test_nothing_is_loaded_for_it():
    assert not [name for name in sys.modules if name.startswith("coverage_core.capture.sources.l")]

@pytest.mark.skill("weather")
def test_right():
    from langchain_core.tools import StructuredTool
    StructuredTool.from_function(lambda city: "sun", name="lookup", description="-").run("Oslo")
"""


def test_a_framework_that_a_worker_imports_inside_a_test(inner_pytest, project):
    inner_pytest.makepyfile(LATE)
    done = inner_pytest.runpytest_subprocess(
        "-pskillcov", "-pxdist", "-n2", "--skillcov-out=o.jsonl"
    )
    done.assert_outcomes(passed=2)
    records = map(json.loads, (inner_pytest.path / "o.jsonl").read_text().splitlines())
    (trace,) = [record for record in records if record.get("calls")]
    assert (trace["calls"][0]["args"], trace["heard"]) == ('{"city":"Oslo"}', ["LangChain"])


PROVIDERS = """
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

tracer = trace.get_tracer("strands.telemetry.tracer")

@pytest.mark.skill("weather")
def test_without_a_provider():
    with tracer.start_as_current_span("execute_tool lookup"):
        assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    assert not trace.get_tracer("shop").start_span("checkout").is_recording()

@pytest.mark.skill("wiping")
def test_with_the_teams_provider_set_later():
    provider, kept = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(export.SimpleSpanProcessor(kept))
    trace.set_tracer_provider(provider)
    tracer.start_span("execute_tool wipe").end()
    assert [span.name for span in kept.get_finished_spans()] == ["execute_tool wipe"]
"""


def test_spans_are_heard_with_or_without_the_teams_provider(inner_pytest, project):
    inner_pytest.makepyfile(PROVIDERS)
    inner_pytest.runpytest_subprocess("-pskillcov", "--skillcov").assert_outcomes(passed=2)
    assert states(project) == {"weather": "verified", "refunds": "untested", "wiping": "verified"}


def test_an_unknown_version_gives_a_notice_and_verifies_nothing(inner_pytest, project):
    inner_pytest.makepyfile(
        openai="__version__ = '99.0'",
        langchain_core="__version__ = '98.0'",
        agents="class Runner: 'A project may have a module by this name.'",
        test_it="import agents, langchain_core, openai, pytest\n"
        "@pytest.mark.skill('weather')\ndef test_it(): pass",
    )
    done = inner_pytest.runpytest_subprocess("-pskillcov", "--skillcov")
    done.assert_outcomes(passed=1)
    done.stdout.fnmatch_lines(["skillcov could not follow openai 99.0 *"])
    done.stdout.fnmatch_lines(["skillcov does not know langchain-core 98.0. *"])
    done.stdout.no_fnmatch_line("*openai-agents*")
    assert states(project)["weather"] == "unconfirmed"


def test_nothing_is_loaded_without_the_option(inner_pytest):
    inner_pytest.makepyfile(
        "import sys\ndef test_it(): assert 'coverage_core.capture.hooks' not in sys.modules"
    )
    inner_pytest.runpytest_subprocess("-pskillcov").assert_outcomes(passed=1)


AGENT = """
import pytest
from tests.capture.agents_under_test import AGENTS, TOOLS

@pytest.fixture
def agent():
    def run(query):
        AGENTS[{name!r}]([[("lookup", dict(city=query))]], TOOLS, {url!r})
    return run
"""
TASKS = """
- id: real
  skills: [weather]
  query: Oslo
  steps: [{name: lookup, args: {city: Oslo}}]
  reply: {contains: [sunny]}
  mutations: [{kind: timeout, reply: {contains: [failed]}}]
- id: mocked
  query: Atlantis
  mocks: [{name: lookup, result: wet}]
  steps: [lookup]
"""


@pytest.mark.parametrize(("name", "mocked"), [("langchain", "passed"), ("openai_chat", "failed")])
def test_tasks_check_what_was_heard(name, mocked, inner_pytest, project, server):
    """A mock cannot reach a loop's own tool, but a fault replaces its result."""
    scenario = "[lookup], scenarios: [{id: timeout, kind: tool-error}]"
    (inner_pytest.path / "skills.yaml").write_text(MAP.replace("[lookup]", scenario))
    (inner_pytest.path / "weather.task.yaml").write_text(TASKS)
    inner_pytest.makeconftest(AGENT.format(name=name, url=server.url))
    inner_pytest.runpytest_inprocess("-pskillcov", "--skillcov")
    rows = project.sql("SELECT test_id, outcome FROM trials").values.tolist()
    outcomes = {test.rpartition("::")[2]: outcome for test, outcome in rows}
    assert outcomes == {"real": "passed", "real[timeout]": "passed", "mocked": mocked}
    assert "lookup timed out" in json.dumps(server.requests)


def test_a_conversation_that_tests_share_counts_for_each(inner_pytest, project, server):
    inner_pytest.makepyfile(f"""
        import pytest
        from tests.capture.agents_under_test import TOOLS, pydantic

        @pytest.fixture(scope="module")
        def said():
            return pydantic([[("lookup", dict(city="Oslo"))]], TOOLS, {server.url!r})

        @pytest.mark.skill("weather")
        @pytest.mark.parametrize("word", ["sunny", "refund"])
        def test_it(said, word, skill_trace):
            assert word in said.output and skill_trace.tools == ["lookup"]
    """)
    done = inner_pytest.runpytest_inprocess("-pskillcov", "--skillcov")
    done.assert_outcomes(passed=2)
    done.stdout.fnmatch_lines(["Heard from: *Pydantic AI"])
    assert states(project)["weather"] == "verified"


def test_an_agents_first_tool_is_new(inner_pytest, project, server):
    suite = """
        def test_it():
            from tests.capture.agents_under_test import AGENTS, TOOLS
            def fresh(): "Is new."
            AGENTS["openai_chat"]([], {tools}, {url!r})
    """
    for run, tools in (("before", "[]"), ("after", "[fresh]")):
        inner_pytest.makepyfile(suite.format(tools=tools, url=server.url))
        inner_pytest.runpytest_inprocess("-pskillcov", f"--skillcov-run={run}")
    verdict = project.judge(project.report("after"), "before")
    assert "The tool fresh is new, and no skill maps it." in verdict.reasons
