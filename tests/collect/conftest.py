import base64
import http.client
import json
import re
import subprocess
import sys

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from coverage_core.api import Project


class Otlp:
    """Writes synthetic spans, and sends them."""

    @staticmethod
    def span(trace, number, parent=None, at=0, failed=False, **attributes):
        started = (1_767_571_200 + trace * 100 + at) * 10**9
        return {
            "traceId": f"{trace * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}",
            "spanId": f"{number:016x}",
            "parentSpanId": f"{parent:016x}" if parent else "",
            "name": "step",
            "startTimeUnixNano": str(started),
            "endTimeUnixNano": str(started + 10**9),
            "status": {"code": 2, "message": "it broke"} if failed else {},
            "attributes": [
                {"key": key.replace("__", "."), "value": {"stringValue": value}}
                for key, value in attributes.items()
            ],
        }

    def conversation(self, trace=1, said="Trains to Ghent?", **labels):
        """An agent, a call that two instrumentations both saw, and a call that failed."""
        agent = {"openinference__span__kind": "AGENT", "agent__name": "travel"}
        search = {"tool__name": "search", "input__value": json.dumps({"query": said})}
        return [
            self.span(trace, 1, input__value=said, output__value="Two.", **labels),
            self.span(trace, 2, 1, 1, **agent),
            self.span(trace, 3, 2, 2, **search),
            self.span(trace, 4, 3, 3, **search, output__value=f"For {said}"),
            self.span(trace, 5, 2, 4, failed=True, tool__name="book"),
        ]

    @staticmethod
    def json(spans):
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()

    def protobuf(self, spans):
        return self.as_protobuf(self.json(spans))

    @staticmethod
    def as_protobuf(content):
        def in_base64(found):
            return b'"%s": "%s"' % (found[1], base64.b64encode(bytes.fromhex(found[2].decode())))

        content = re.sub(rb'"(traceId|spanId|parentSpanId)": ?"(\w*)"', in_base64, content)
        return ParseDict(json.loads(content), TracesData()).SerializeToString()

    @staticmethod
    def post(url, body, path="/v1/traces", **headers):
        is_json = isinstance(body, bytes) and body.startswith(b"{")
        kind = "application/json" if is_json else "application/x-protobuf"
        given = {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
        try:
            connection.request("POST", path, body, {"content-type": kind} | given)
            return connection.getresponse().status
        finally:
            connection.close()


@pytest.fixture
def otlp():
    return Otlp()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project()


@pytest.fixture
def stored():
    """Gives the traces and the steps of a database, to compare with those of another."""

    def rows(db=None):
        project = Project(db=db)
        traces = project.sql("SELECT * EXCLUDE (run) FROM traces ORDER BY trace_id")
        steps = project.sql("SELECT * EXCLUDE (run) FROM steps ORDER BY trace_id, seq")
        return [json.loads(t.to_json(orient="records", date_format="iso")) for t in (traces, steps)]

    return rows


@pytest.fixture
def collecting(tmp_path):
    """Starts `skillcov collect` as a process of its own."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "coverage_core", "collect", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(
            subprocess.Popen(command, cwd=tmp_path, text=True, start_new_session=True, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
