import re
import signal
import sys
from pathlib import Path

import pytest

from coverage_core.api import Project

MAP = "skills: [{id: S1, name: Search, tools: [search]}, {id: S2, name: Book, tools: [book]}]"
JUNIT = """<testsuite><testcase name="trains"><properties>
<property name="skill" value="S1"/><property name="skill" value="S2"/>
</properties></testcase></testsuite>"""
SEND = """
import os, urllib.request as http
url, kind = os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"], {"content-type": "application/json"}
http.urlopen(http.Request(url, open("spans.json", "rb").read(), kind))
"""
REPORT = f"open('junit.xml', 'w').write({JUNIT!r})\n"


@pytest.fixture
def collect(skillcov, otlp, write):
    write("skills.yaml", MAP)
    Path("spans.json").write_bytes(otlp.json(otlp.conversation(test_id="trains")))
    options = ["--run", "nightly", "--results", "junit.xml"]
    return lambda program: skillcov("collect", *options, "--", sys.executable, "-c", program)


def test_a_command_is_measured_and_gives_its_exit_code(collect, tmp_path):
    finished = collect(SEND + REPORT + "exit(3)")
    assert finished.code == 3
    assert "Added to run nightly: 1 traces, 2 tool calls, 1 trials." in finished.out
    report = Project().report("nightly")
    assert [skill.verified for skill in report.skills] == [True, False]
    assert not report.partial
    assert not list(tmp_path.rglob("*.spool/*"))


def test_the_sdk_is_given_the_token(collect, monkeypatch):
    monkeypatch.setenv("SKILLCOV_TOKEN", "s3 cret,=")
    program = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export
provider = TracerProvider()
provider.add_span_processor(export.SimpleSpanProcessor(OTLPSpanExporter()))
provider.get_tracer("agent").start_span("execute_tool search").end()
"""
    assert "1 traces, 1 tool calls" in collect(program + REPORT).out


def test_results_without_spans_pass_no_gate(collect, skillcov):
    finished = collect(REPORT)
    assert finished.code == 0 and "No spans arrived" in finished.err
    assert skillcov("gate").code == 2


def test_spans_that_join_no_test_verify_nothing(collect, otlp):
    Path("spans.json").write_bytes(otlp.json(otlp.conversation()))
    assert "joined no result: 1" in collect(SEND + REPORT).out
    assert not any(skill.verified for skill in Project().report("nightly").skills)


@pytest.mark.parametrize("program", ["", "open('junit.xml', 'w').write('<testsuite><test')"])
def test_old_or_damaged_results_are_left_out_and_the_spans_are_kept(collect, write, program):
    write("junit.xml", JUNIT)
    finished = collect(SEND + program)
    assert finished.code == 2 and "junit.xml" in finished.err
    assert "2 tool calls, 0 trials" in finished.out and "partial" in finished.out


@pytest.mark.parametrize(
    "arguments, said",
    [
        ([], "Give a command"),
        (["--", "no-such-program"], "Cannot run no-such-program"),
        (["--production", "--results", "a.xml"], "--production takes no"),
        (["--production", "--run", "a"], "--production takes no"),
        (["--production", "--host", "0.0.0.0"], "SKILLCOV_TOKEN"),
    ],
)
def test_refusals(skillcov, monkeypatch, arguments, said):
    monkeypatch.delenv("SKILLCOV_TOKEN", raising=False)
    monkeypatch.setattr("coverage_core.cli.collect.OTLP_PORT", 0)
    finished = skillcov("collect", *arguments)
    assert finished.code == 2 and said in finished.err


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_reaches_the_command(collect, collecting, name):
    wait = f"import signal, time; signal.signal(signal.{name}, lambda *_: exit(7))\n"
    wait += "print('ready', flush=True); time.sleep(60)"
    process = collecting("--", sys.executable, "-c", SEND + wait)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(getattr(signal, name))
    assert process.wait() == 7
    assert [run.partial for run in Project().runs()] == [True]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_what_was_acknowledged_survives(project, collecting, otlp, stored, tmp_path, name):
    process = collecting("--production", "--port", "0")
    url = re.search(r"http://[\d.]+:\d+", process.stderr.readline())[0]
    for span in otlp.conversation():
        assert otlp.post(url, otlp.protobuf([span])) == 200
    assert stored() == [[], []]  # a living receiver's spool is left alone
    process.send_signal(getattr(signal, name))
    assert process.wait() == (0 if name == "SIGTERM" else -9)
    assert [step["tool"] for step in stored()[1]] == ["search", "book"]
    assert not list(tmp_path.rglob("*.spool/*"))
