"""The spans of the `logs` and `collect` suites, sent to an MLflow server on SQLite."""

import os
import random
import socket
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

import httpx
import psutil

from benchmarks.collect import SPANS_PER_REQUEST, as_protobuf
from benchmarks.logs import synthetic_spans
from benchmarks.timing import Bench, Row

USUAL_REQUESTS = 10
_PATIENCE = 300  # seconds
_OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


def run(bench: Bench) -> None:
    """Its start and its first request are not timed, whereas skillcov's are."""
    venv = os.environ.get("SKILLCOV_TEST_SERVERS")
    if not venv or not (programs := Path(venv).absolute() / "bin").joinpath("mlflow").exists():
        print("Skipped: SKILLCOV_TEST_SERVERS must name a venv with mlflow.")
        return
    spans, requests = synthetic_spans(random.Random(bench.seed)), USUAL_REQUESTS * bench.scale
    bodies = [as_protobuf(list(islice(spans, SPANS_PER_REQUEST))) for _ in range(requests + 1)]
    with _server(programs, bench.folder) as (client, server):
        client.post("/v1/traces", content=bodies[0]).raise_for_status()
        began, cpu_before = time.perf_counter(), _cpu_seconds(server)
        for body in bodies[1:]:
            client.post("/v1/traces", content=body).raise_for_status()
        seconds, cpu = time.perf_counter() - began, _cpu_seconds(server) - cpu_before
    with closing(sqlite3.connect(bench.folder / "mlflow.db")) as db:
        [(stored,)] = db.execute("SELECT count(*) FROM spans").fetchall()
    if stored != len(bodies) * SPANS_PER_REQUEST:
        raise RuntimeError(f"MLflow stored {stored:,} spans.")
    count = requests * SPANS_PER_REQUEST
    bench.record(Row(f"MLflow, {count:,} spans", "baseline", seconds, cpu))
    print(f"| spans a second: {count / seconds:,.0f}; a CPU second: {count / cpu:,.0f} | | | | |")


def _cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (server, *server.children(recursive=True)))


@contextmanager
def _server(programs: Path, folder: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--host=127.0.0.1", f"--port={port}", "--workers=1"]
    options += [f"--backend-store-uri=sqlite:///{folder}/mlflow.db"]
    server = psutil.Popen(
        [programs / "python", "-m", "mlflow", "server", *options],
        cwd=folder,
        env={"PATH": f"{programs}{os.pathsep}{os.defpath}", "HOME": str(folder), **_OFFLINE},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    headers = {"content-type": "application/x-protobuf", "x-mlflow-experiment-id": "0"}
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _PATIENCE
    try:
        with httpx.Client(
            base_url=url, headers=headers, timeout=_PATIENCE, trust_env=False
        ) as client:
            while not _answers(client):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("The MLflow server did not start.")
                time.sleep(0.5)
            yield client, server
    finally:
        with suppress(psutil.Error):
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.Error):
                    process.kill()
        server.wait()


def _answers(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.get("/health").is_success
    return False
