import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from coverage_core.api import Project
from coverage_core.capture import recording
from coverage_core.ingest.masking.records import masked
from coverage_core.records import Call, Trace
from coverage_core.skillmap.yaml_document import parse_yaml
from coverage_core.tasks.script import NO_MAP, Script
from coverage_core.tasks.task import Task


@pytest.fixture(autouse=True)
def _own_state(monkeypatch):
    monkeypatch.setattr(recording, "_in_use", False)
    for name in ("URL", "MODEL", "KEY"):
        monkeypatch.delenv(f"SKILLCOV_JUDGE_{name}", raising=False)


def make_call(call):
    """`tool`, `tool!` for one that errored, or a tuple with arguments and perhaps a result."""
    tool, *values = [call] if isinstance(call, str) else call
    args, result = [*map(json.dumps, values), None, None][:2]
    return Call(tool.rstrip("!"), args, "error" if tool.endswith("!") else "ok", result)


@pytest.fixture(scope="session")
def make_task():
    def make(text, skill_map=NO_MAP):
        document = parse_yaml(f"{{id: t, {text}}}", "t.task.yaml")
        task = document.build(Task, skill_map.masker)
        document.raise_mistakes()
        return task

    return make


@pytest.fixture(scope="session")
def make_trace():
    return lambda *calls, **fields: Trace("trace", list(map(make_call, calls)), **fields)


@pytest.fixture(scope="session")
def grade(make_task, make_trace):
    """The verdict of a task, given as the inside of a YAML mapping, on some calls."""

    def verdict(text, *calls, skill_map=NO_MAP, **fields):
        script = Script(make_task(text, skill_map), skill_map, Path.cwd())
        return script.grade(masked(make_trace(*calls, **fields), skill_map.masker))

    return verdict


@pytest.fixture
def judge(monkeypatch):
    """A local endpoint. It plays `answers` in order, then repeats the last.

    An answer is a score, a status with headers and a body, bytes, the model's text, or a function.
    """
    ended = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers, body))
            answer = server.answers.pop(0) if len(server.answers) > 1 else server.answers[0]
            answer = answer(body) if callable(answer) else answer
            if answer == "slow":
                ended.wait(20)
                return
            status, headers, *said = answer if isinstance(answer, tuple) else (200, {})
            answer = json.dumps(*said).encode() if said else answer
            if isinstance(answer, float):
                answer = json.dumps({"facts": [], "reason": "because", "score": answer})
            if not isinstance(answer, bytes):
                answer = json.dumps({"choices": [{"message": {"content": answer}}]}).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.answers, server.requests = [1.0], []
    monkeypatch.setenv("SKILLCOV_JUDGE_URL", f"http://127.0.0.1:{server.server_port}/v1")
    monkeypatch.setenv("SKILLCOV_JUDGE_MODEL", "local")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    ended.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def run_suite(inner_pytest, pytester, monkeypatch):
    """Runs pytest in the current folder. Its result has the stored `trials` and the `report`."""

    def run(*arguments, process=False):
        monkeypatch.chdir(pytester.path)
        start = pytester.runpytest_subprocess if process else pytester.runpytest_inprocess
        result = start("-p", "skillcov", "--skillcov", *arguments)
        project = Project()
        if project.store.exists:
            last = project.runs()[-1]
            rows = project.sql(f"FROM trials WHERE run = '{last.name}' ORDER BY test_id, trial")
            rows = rows.astype(object).where(rows.notna(), None)
            result.trials, result.project = rows.to_dict("records"), project
            result.by_id = {trial["test_id"]: trial for trial in result.trials}
            result.report = project.report(last)
            result.states = {target.tag: target.state for target in result.report.targets()}
        return result

    return run
