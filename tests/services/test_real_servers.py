"""Pulls from real servers. Each has one test, so that it starts once however tests are spread."""

import subprocess
import time

import httpx
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import StatusCode, set_span_in_context

from coverage_core import Project
from coverage_core.sharing.services import mlflow, phoenix

HOUR = 3600 * 10**9


def failed_calls():
    return Project().query("SELECT args, result FROM tool_calls WHERE status = 'error'")[1]


def test_phoenix(phoenix_server, skillcov, stored, monkeypatch):
    url, key = phoenix_server
    headers = {"authorization": f"Bearer {key}"}
    provider = TracerProvider(resource=Resource({"openinference.project.name": "旅行 app"}))
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces", headers=headers))
    )
    sent = []

    def span(kind, name, given, hours_ago, parent=None):
        start = time.time_ns() - int(hours_ago * HOUR)
        attributes = {"openinference.span.kind": kind, "input.value": given, "output.value": "ok"}
        context = parent and set_span_in_context(parent)
        made = provider.get_tracer("agent").start_span(
            name, context, attributes=attributes, start_time=start
        )
        made.set_status(StatusCode.ERROR if name == "book" else StatusCode.OK)
        made.end(start + 10**6)
        sent.append(made)
        return made

    def arrive():
        provider.force_flush()
        for _ in range(600):
            page = httpx.get(f"{url}/v1/projects/旅行 app/spans?limit=1000", headers=headers)
            if page.is_success and len(page.json()["data"]) == len(sent):
                return
            time.sleep(0.2)
        raise AssertionError("the spans did not arrive")

    roots = [span("AGENT", "agent", f"request {n}", hours_ago=5 + n * 20) for n in range(7)]
    for number, root in enumerate(roots):
        span("TOOL", "search", '{"to": "Oslo"}', 4.9 + number * 20, root)
    span("AGENT", "agent", "too old", hours_ago=24 * 9)
    arrive()
    monkeypatch.setattr(phoenix, "_PAGE", 3)
    monkeypatch.setenv("PHOENIX_COLLECTOR_ENDPOINT", f"{url}/v1/traces")
    monkeypatch.setenv("PHOENIX_API_KEY", "wrong-word")
    done = skillcov("pull", "phoenix")
    assert done.code == 2 and "refused the key" in done.err and "wrong-word" not in done.err
    monkeypatch.setenv("PHOENIX_API_KEY", key)
    monkeypatch.setenv("PHOENIX_PROJECT", "default")
    assert skillcov("pull", "phoenix").out == "Nothing new in phoenix.\n"
    monkeypatch.setenv("PHOENIX_PROJECT", "unknown")
    assert "has no project “unknown”" in skillcov("pull", "phoenix").err

    monkeypatch.setenv("PHOENIX_PROJECT", "旅行 app")
    assert "7 traces, 7 tool calls" in skillcov("pull", "phoenix", "--since", "7d").out
    assert skillcov("pull", "phoenix").out == "Nothing new in phoenix.\n"
    span("TOOL", "book", '{"seat": 4}', 124, roots[6])  # five days late
    span("AGENT", "agent", "request 7", hours_ago=0.01)
    arrive()
    provider.shutdown()
    assert "1 traces, 1 tool calls" in skillcov("pull", "phoenix").out
    assert stored() == [
        *((f"request {number}", "search") for number in range(6)),
        *(("request 6", "search book"), ("request 7", "")),
    ]
    assert [args.replace(" ", "") for args, _ in failed_calls()] == ['{"seat":4}']


_MLFLOW_AGENT = """
import sys, time, mlflow
mlflow.set_experiment("travel app")
for line in sys.stdin:
    number, began, ended, tool = line.split()
    began, ended = (time.time_ns() - int(float(hours) * 3600e9) for hours in (began, ended))
    root = mlflow.start_span_no_context(
        "agent", "AGENT", inputs={"query": f"request {number}"}, start_time_ns=began
    )
    call = mlflow.start_span_no_context(tool, "TOOL", root, {"seat": 4}, start_time_ns=began)
    call.end("full", status="ERROR" if tool == "book" else "OK", end_time_ns=ended)
    root.end("done", end_time_ns=ended)
    print("logged", flush=True)
"""


def test_mlflow(
    mlflow_server, servers_python, mlflow_offline, skillcov, stored, monkeypatch, tmp_path
):
    env = mlflow_offline | {"MLFLOW_TRACKING_URI": mlflow_server, "HOME": str(tmp_path)}
    with subprocess.Popen(
        [servers_python, "-c", _MLFLOW_AGENT],
        env=env | {"MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as agent:

        def log(number, began, ended, tool="search"):
            print(number, began, ended, tool, file=agent.stdin, flush=True)
            assert agent.stdout.readline() == "logged\n"

        for number in range(5):
            log(number, 2 + number * 20, 1.9 + number * 20)
        log("old", 24 * 9, 24 * 9 - 0.1)
        monkeypatch.setattr(mlflow, "_PAGE", 2)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
        assert skillcov("pull", "mlflow").out == "Nothing new in mlflow.\n"
        monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "99")
        assert "has no experiment “99”" in skillcov("pull", "mlflow").err
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "travel app")
        assert "5 traces, 5 tool calls" in skillcov("pull", "mlflow", "--since", "7d").out
        assert skillcov("pull", "mlflow").out == "Nothing new in mlflow.\n"
        log(5, 30, 0.01, "book")  # it began long before the last pull, and has only now ended
    assert "1 traces, 1 tool calls" in skillcov("pull", "mlflow").out
    assert stored() == [*((f"request {n}", "search") for n in range(5)), ("request 5", "book")]
    assert [(a.replace(" ", ""), result) for a, result in failed_calls()] == [
        ('{"seat":4}', "full")
    ]
