import pytest

from coverage_core.api import Project
from coverage_core.ingest.masking import Masker
from coverage_core.plugin.collected import _add, _Timetable, _Window
from coverage_core.records import Call, Trace, Trial

MAP = """
skills:
  - {id: S1, name: Search, tools: [search]}
  - {id: S2, name: Book, tools: [book]}
  - {id: S3, name: Pay, tools: [pay]}
  - {id: S4, name: Refund, tools: [refund]}
gate: {basic: 100}
"""
# It calls the tool that each line of its input names, and knows nothing of skillcov.
SERVICE = """
import sys
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("service")
for tool in map(str.strip, sys.stdin):
    with tracer.start_as_current_span("request", attributes={"input.value": f"Please {tool}"}):
        tracer.start_span("call", attributes={"gen_ai.tool.name": tool}).end()
    print("done", flush=True)
"""
SUITE = """
import subprocess, sys, time, pytest

@pytest.fixture(scope="session")
def ask():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "service.py"], text=True, **pipes) as service:
        def ask(tool):
            print(tool, file=service.stdin, flush=True)
            service.stdout.readline()
            time.sleep(0.1)  # so that the tests of two workers overlap
        yield ask

@pytest.mark.skill("S1")
def test_search(ask):
    ask("search")

@pytest.mark.skill("S2")
def test_book(ask):
    ask("book")

@pytest.mark.skill("S3")
def test_pay(ask):
    ask("search")

@pytest.mark.skill("S4")
def test_refund(ask, request):
    request.addfinalizer(lambda: (time.sleep(0.01), ask("refund")))
"""


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "2"]], ids=["serial", "xdist"])
def test_a_services_calls_join_the_test_that_caused_them(inner_pytest, stored, workers):
    inner_pytest.makefile(".yaml", skills=MAP)
    inner_pytest.makepyfile(service=SERVICE, test_agent=SUITE)
    options = ["-p", "coverage_core.plugin", "--skillcov-collect", "--skillcov-gate", *workers]
    finished = inner_pytest.runpytest_subprocess(*options)
    finished.assert_outcomes(passed=4)
    assert finished.ret == 1
    report = Project().report()
    assert [s.state for s in report.skills] == [
        "verified",
        "verified",
        "unconfirmed",
        "unconfirmed",
    ]
    assert {test.test_id.split("_")[-1]: test.tool_paths for test in report.test_results} == {
        "search": [["search"]],
        "book": [["book"]],
        "pay": [["search"]],
        "refund": [[]],
    }
    assert "Please book" in [trace["query"] for trace in stored()[0]]


def test_tags_are_not_believed_when_no_spans_arrive(inner_pytest):
    inner_pytest.makefile(".yaml", skills=MAP)
    inner_pytest.makepyfile("import pytest\n@pytest.mark.skill('S1')\ndef test_it(): pass")
    options = ["-p", "coverage_core.plugin", "--skillcov-collect", "--skillcov-out", "run.jsonl"]
    finished = inner_pytest.runpytest_inprocess(*options)
    finished.stdout.fnmatch_lines(["*S1*unconfirmed*", "No spans arrived*"])
    assert not (inner_pytest.path / ".skillcov").exists()


@pytest.mark.parametrize(
    "origins, owner", [({"gw0/f", "gw1/f"}, "test_0"), ({"gw0/f"}, None)], ids=["own", "shared"]
)
def test_a_service_that_workers_may_share_is_not_guessed_at(origins, owner):

    windows = [_Window(Trial(f"test_{n}", "passed"), 1, 5, 6, f"gw{n}", ["f"]) for n in (0, 1)]
    timetable = _Timetable(windows, origins)
    found = timetable.owner_of(Trace("t", started=2), "gw0/f")
    assert (found and found.test_id) == owner
    assert timetable.owner_of(Trace("t", started=2, test_id="test_1"), "gw0/f").test_id == "test_1"


@pytest.mark.parametrize(
    "started, test_id, last_call, joins",
    [
        (2, None, 5.5, True),
        (2, None, 7, False),  # it outlives the test
        (5.5, None, 5.5, False),  # in teardown
        (0.5, None, 2, False),
        (2, "test_other", 2, False),
        (99, "test_it", 99, True),  # named, by a service with a clock of its own
        (5.5, "a.py::test_it", 5.5, False),
    ],
)
def test_which_traces_a_test_owns(started, test_id, last_call, joins):
    window = _Window(Trial("tests/a.py::test_it", "passed"), 1, 5, 6, "", [])
    trace = Trace("t", [Call("search", started=last_call)], started=started, test_id=test_id)
    assert bool(_Timetable([window], {""}).owner_of(trace, "")) == joins


def test_a_call_that_both_ends_saw_counts_once():

    args = '{"to": "ann@example.com"}'
    own = Trace("", [Call("mail", args, "ok")])
    received = [Call("mail", Masker().text(args), "error"), Call("log", None, "ok")]
    _add(own, [Trace("t", received)], Masker())
    assert [(call.tool, call.status) for call in own.calls] == [("mail", "error"), ("log", "ok")]
