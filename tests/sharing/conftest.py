"""Synthetic runs, and the three kinds of location. Every server is on loopback."""

import json
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, suppress

import pytest

KEY, SECRET = "test-key", "test-secret"
MAP = """
gate: {basic: 0, p0: 0}
skills:
  - {id: trains, tools: [search_trains]}
  - {id: hotels, tools: [search_hotels]}
"""


@pytest.fixture(autouse=True)
def _no_real_accounts(monkeypatch):
    """No test may find real keys, or ask Amazon or a metadata service for anything."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GIT_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:0",  # no server can have this port
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def store_run(skillcov, write, trial):
    """Ingests a synthetic run, in which the skills in `failing` fail, on the given day of March."""
    write("skills.yaml", MAP)

    def store(name, day, *options, failing=(), branch="main", db="ci.duckdb"):
        rows = [
            row
            for skill in ("trains", "hotels")
            for row in trial(
                f"test_{skill}",
                "failed" if skill in failing else "passed",
                skill,
                [f"search_{skill}"],
                query=f"{skill} for ann@example.com, please",
            )
        ]
        labels = "--label", f"branch={branch}", "--label", f"commit=c{day}"
        when = "--at", f"2026-03-{day:02} 10:00"
        file = write(f"results-{day}.jsonl", rows).name
        done = skillcov("ingest", file, "--run", name, *when, *labels, "--db", db, *options)
        assert done.code == 0, done.err

    return store


@pytest.fixture(params=["folder", "bucket", "branch"])
def location(request, tmp_path):
    """An empty history of each kind."""
    if request.param == "folder":
        (tmp_path / "shared").mkdir()
        return "shared"
    return request.getfixturevalue(request.param)


@pytest.fixture
def git(tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")

    def run(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    return run


@pytest.fixture
def branch(git):
    git("init", "-q", "--bare", "origin.git")
    git("init", "-q", "-b", "main")
    git("remote", "add", "origin", "origin.git")
    return "git:skillcov-history"


@pytest.fixture
def bucket(s3_port, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3_port}")
    return f"s3://team/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    """SeaweedFS, which checks signatures as S3 does, with the bucket `team`."""
    if not (weed := shutil.which("weed")):
        pytest.skip("SeaweedFS (`weed`) is not on PATH; .ci/run installs it")
    folder = tmp_path_factory.mktemp("seaweed")
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {"name": "ci", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.{port}" for part in parts for port in ("port", "port.grpc")]
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        ports = {name: each.getsockname()[1] for name, each in zip(names, sockets, strict=True)}
    command = [
        *(weed, "server", "-s3", f"-dir={folder}", "-s3.config=s3.json", "-s3.port.iceberg=0"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    one_volume = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # seven would hold up the first push
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=one_volume)
        try:
            _make_bucket(ports["s3.port"], server, folder / "log")
            yield ports["s3.port"]
        finally:
            server.kill()
            server.wait()


def _make_bucket(port, server, log):
    """In a process of its own, since Amazon's library reads some variables only once."""
    script = f"""
from pyarrow import fs
s3 = fs.S3FileSystem(access_key={KEY!r}, secret_key={SECRET!r}, region="us-east-1", scheme="http",
    endpoint_override="127.0.0.1:{port}", allow_bucket_creation=True)
s3.create_dir("team")
with s3.open_output_stream("team/ready") as file:
    file.write(b"yes")
"""
    deadline, variables = time.monotonic() + 120, {"AWS_EC2_METADATA_DISABLED": "true"}
    while server.poll() is None and time.monotonic() < deadline:
        time.sleep(0.3)
        with suppress(OSError, subprocess.CalledProcessError):
            socket.create_connection(("127.0.0.1", port)).close()
            command = [sys.executable, "-c", script]
            return subprocess.run(command, env=variables, check=True, capture_output=True)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


class Relay(socketserver.ThreadingTCPServer):
    """Stands between a client and the S3 server, lists the requests, and can fail some of them.

    `fault(request line)` gives None, "hang", "drop", or "cut" to drop in the middle of the answer.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.requests, self.fault = port, [], lambda line: None

    def finish_request(self, client, address):
        cut = threading.Event()

        def answer():
            with suppress(OSError):
                while data := server.recv(65536):
                    client.sendall(data[:-20] if cut.is_set() else data)
                    if cut.is_set():
                        client.shutdown(socket.SHUT_RDWR)

        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as server:
            threading.Thread(target=answer, daemon=True).start()
            while data := client.recv(65536):
                if data.startswith((b"GET /", b"PUT /", b"POST /", b"HEAD /")):
                    self.requests.append(line := data.partition(b" HTTP/")[0].decode())
                    if (fault := self.fault(line)) == "drop":
                        return
                    if fault == "hang":
                        continue
                    if fault == "cut":
                        cut.set()
                server.sendall(data)


@pytest.fixture
def relay(bucket, s3_port, monkeypatch):
    with Relay(s3_port) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_address[1]}")
        yield server
        server.shutdown()
