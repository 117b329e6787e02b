"""Real Phoenix and MLflow servers, from a venv of their own, and a stand-in for Langfuse."""

import base64
import hashlib
import json
import math
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
import psutil
import pytest

from coverage_core import Project

PHOENIX_KEY = "synthetic-admin-secret-0123456789-abcdefghij"
PATIENCE = 400  # seconds; only a failing test waits this long

# Phoenix's gRPC port always listens on every interface, and no setting turns it off.
_PHOENIX_ON_LOOPBACK = """
import phoenix.server.app as app
grpc = app.GrpcServer
app.GrpcServer = lambda *args, **options: grpc(*args, **options | {"disabled": True})
from phoenix.server.main import main
main()
"""


@pytest.fixture(autouse=True)
def _no_services_of_the_user(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("LANGFUSE_", "PHOENIX_", "MLFLOW_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def servers_python():
    folder = os.environ.get("SKILLCOV_TEST_SERVERS")
    if not folder or not (python := Path(folder).absolute() / "bin/python").exists():
        pytest.skip("SKILLCOV_TEST_SERVERS does not name a venv with arize-phoenix and mlflow")
    return python


@contextmanager
def _running(folder, port, health, command, **variables):
    url = f"http://127.0.0.1:{port}"
    env = {"PATH": f"{command[0].parent}{os.pathsep}{os.defpath}", "HOME": str(folder)}
    with (folder / "server.log").open("w+") as log:
        server = psutil.Popen(
            command, cwd=folder, env=env | variables, stdout=log, stderr=subprocess.STDOUT
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while not _answers(url + health):
            alive = server.poll() is None and time.monotonic() < deadline
            assert alive, (folder / "server.log").read_text()
            time.sleep(0.5)
        family = [server, *server.children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        yield url
    finally:
        with suppress(psutil.Error):
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.Error):
                    process.kill()
        server.wait()


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def phoenix_server(servers_python, tmp_path_factory):
    """Gives the address and the key of a Phoenix that asks for one."""
    folder, port = tmp_path_factory.mktemp("phoenix"), _free_port()
    with _running(
        *(folder, port, "/healthz", [servers_python, "-c", _PHOENIX_ON_LOOPBACK, "serve"]),
        PHOENIX_HOST="127.0.0.1",
        PHOENIX_PORT=str(port),
        PHOENIX_WORKING_DIR=str(folder),
        PHOENIX_TELEMETRY_ENABLED="false",
        PHOENIX_ALLOW_EXTERNAL_RESOURCES="false",
        PHOENIX_DISABLE_AGENT_ASSISTANT="true",
        PHOENIX_ENABLE_MCP_SERVER="false",
        PHOENIX_ENABLE_AUTH="true",
        PHOENIX_SECRET="synthetic-signing-secret-0123456789-abcdefghij",
        PHOENIX_ADMIN_SECRET=PHOENIX_KEY,
        LITELLM_LOCAL_MODEL_COST_MAP="true",
    ) as url:
        yield url, PHOENIX_KEY


@pytest.fixture(scope="session")
def mlflow_offline():
    """The variables that keep MLflow, as a server or a client, from asking other machines."""
    return {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    }


@pytest.fixture(scope="session")
def mlflow_server(servers_python, mlflow_offline, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), _free_port()
    options = ["--host=127.0.0.1", f"--port={port}", "--workers=1"]
    options += [f"--backend-store-uri=sqlite:///{folder}/mlflow.db"]
    with _running(
        *(folder, port, "/health", [servers_python, "-m", "mlflow", "server", *options]),
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        **mlflow_offline,
    ) as url:
        yield url


class LangfuseStandIn(ThreadingHTTPServer):
    """Not Langfuse itself: it follows the published description of Langfuse's public API.

    `faults` maps the number of a request, from 1, to a function that answers it instead.
    """

    KEYS = "pk-lf-synthetic-public", "sk-lf-synthetic-secret"
    FIELDS = {
        "core": "id traceId startTime endTime projectId parentObservationId type",
        "basic": "name level statusMessage environment",
        "io": "input output",
        "metadata": "metadata",
        "model": "model",
        "usage": "usageDetails",
    }

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _LangfuseRequest)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.observations, self.requests, self.faults = [], [], {}
        self.page_size, self.has_v2 = 1000, True
        self.stopping = threading.Event()

    def add(self, number, hours_ago, tools=("search",), root=True, environment="default"):
        """Add a synthetic trace, or further spans of one."""
        trace_id = hashlib.md5(str(number).encode()).hexdigest()
        start = datetime.now(UTC) - timedelta(hours=hours_ago)
        spans = [("AGENT", "agent", None, f"request {number}", "done")] * root
        spans += [("TOOL", tool, f"{trace_id[:8]}agent", '{"n": 1}', "ok") for tool in tools]
        for step, (kind, name, parent, given, result) in enumerate(spans):
            time = (start + timedelta(seconds=step)).isoformat(timespec="milliseconds")
            self.observations.append(
                {"id": f"{trace_id[:8]}{name}", "traceId": trace_id, "projectId": "p", "type": kind}
                | {"startTime": time, "endTime": time, "parentObservationId": parent}
                | {"name": name, "level": "DEFAULT", "input": given, "output": result}
                | {"environment": environment}
            )

    def answer(self, path, query):
        rows = sorted(self.observations, key=lambda row: (row["startTime"], row["id"]))
        rows = [r for r in rows if query.get("environment") in (None, r["environment"])]
        size = min(int(query.get("limit", 50)), self.page_size)
        if path == "/api/public/v2/observations" and self.has_v2:
            return self._observations(rows[::-1], query, size)
        traces = {}
        for row in rows:
            trace = {"id": row["traceId"], "timestamp": row["startTime"], "observations": []}
            traces.setdefault(row["traceId"], trace)["observations"].append(row)
        if path == "/api/public/traces":
            listed = [
                {"id": trace["id"], "timestamp": trace["timestamp"]}
                for trace in traces.values()
                if _not_before(trace["timestamp"], query["fromTimestamp"])
            ]
            page = int(query["page"])
            meta = {"page": page, "totalPages": math.ceil(len(listed) / size)}
            return {"data": listed[(page - 1) * size : page * size], "meta": meta}
        return traces.get(path.removeprefix("/api/public/traces/"))

    def _observations(self, rows, query, size):
        assert int(query["limit"]) <= 1000
        start = query.get("fromStartTime")
        for condition in json.loads(query.get("filter", "[]")):
            match condition:
                case {"type": "stringOptions", "column": "traceId", "operator": "any of"}:
                    rows = [row for row in rows if row["traceId"] in condition["value"]]
                case {"type": "datetime", "column": "startTime", "operator": ">="}:
                    start = condition["value"]
                case _:
                    raise AssertionError(condition)
        rows = [row for row in rows if _not_before(row["startTime"], start)]
        if "cursor" in query:
            last = json.loads(base64.b64decode(query["cursor"]))
            rows = [row for row in rows if [row["startTime"], row["id"]] < last]
        groups = ["core", *query.get("fields", "basic").split(",")]
        fields = " ".join(self.FIELDS[group] for group in groups).split()
        meta = {}
        if len(rows) > size:
            last = json.dumps([rows[size - 1]["startTime"], rows[size - 1]["id"]])
            meta["cursor"] = base64.b64encode(last.encode()).decode()
        return {"data": [{f: row.get(f) for f in fields} for row in rows[:size]], "meta": meta}


def _not_before(time, start):
    return datetime.fromisoformat(time) >= datetime.fromisoformat(start)


class _LangfuseRequest(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        server.requests.append(self.query)
        login = "Basic " + base64.b64encode(":".join(server.KEYS).encode()).decode()
        if fault := server.faults.get(len(server.requests)):
            fault(self)
        elif (given := self.headers["Authorization"]) != login:
            self.reply(401, {"message": base64.b64decode(given[6:]).decode()})  # a careless server
        else:
            answer = server.answer(url.path, self.query)
            self.reply(200 if answer else 404, answer)

    def reply(self, status, body, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content_Length": len(content)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in():
    """Starts a Langfuse stand-in each time that it is called."""
    servers = []

    def start():
        servers.append(server := LangfuseStandIn())
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.stopping.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def langfuse(stand_in, monkeypatch):
    """A stand-in that the usual variables point to. `waits` are the pauses, which take no time."""
    server = stand_in()
    monkeypatch.setenv("LANGFUSE_BASE_URL", server.url)
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", server.KEYS[0])
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", server.KEYS[1])
    server.waits = []
    monkeypatch.setattr("coverage_core.sharing.services.client.sleep", server.waits.append)
    return server


@pytest.fixture
def stored():
    """Gives the query and the tools of each trace in the current folder's database."""

    def read():
        _, rows = Project().query(
            """SELECT query, coalesce(string_agg(tool, ' ' ORDER BY seq), '')
            FROM traces LEFT JOIN tool_calls USING (trace_id) GROUP BY trace_id, query ORDER BY 1"""
        )
        return [tuple(row) for row in rows]

    return read
