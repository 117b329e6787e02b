import compileall
import json
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from textwrap import dedent
from typing import NamedTuple

import psutil
import pytest
from hypothesis import HealthCheck, settings

from coverage_core.capture import recording
from coverage_core.cli import main
from coverage_core.language import set_language

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Where Python writes no bytecode, hundreds of child processes would each compile it all."""
    if sys.dont_write_bytecode and not hasattr(session.config, "workerinput"):
        for folder in ("coverage_core", "dashboard"):
            compileall.compile_dir(session.config.rootpath / folder, quiet=2)


@pytest.fixture(autouse=True)
def _no_user_settings(monkeypatch):
    for name in ("SKILLCOV_MAP", "SKILLCOV_DB", "SKILLCOV_LANG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SKILLCOV_DEBUG", "1")  # a crash must not pass for a clear refusal
    set_language("en")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public logs and queries, which is not part of the repository."""
    folder = os.environ.get("SKILLCOV_REAL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKILLCOV_REAL_DATA does not name the folder of real sample data")
    return Path(folder).resolve()


@pytest.fixture
def skillcov(tmp_path, monkeypatch, capfd):
    """Runs the command in this process, in an empty folder, and gives its code, out and err."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        set_language("en")
        return Finished(stop.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture
def capped(tmp_path):
    """Runs the command in a process of its own, which may use 30 CPU seconds and 700 MB."""

    def run(*arguments):
        with (
            TemporaryFile("w+", encoding="utf-8") as out,
            TemporaryFile("w+", encoding="utf-8") as err,
        ):
            command = [sys.executable, "-m", "coverage_core", *map(str, arguments)]
            process = psutil.Popen(command, cwd=tmp_path, stdout=out, stderr=err)
            while process.poll() is None:
                with suppress(psutil.Error):
                    if process.memory_info().rss > 700 * 2**20 or sum(process.cpu_times()[:2]) > 30:
                        process.kill()
                        pytest.fail("the command went past its cap on memory or time")
                time.sleep(0.02)
            out.seek(0)
            err.seek(0)
            return Finished(process.returncode, out.read(), err.read())

    return run


@pytest.fixture
def inner_pytest(pytester, monkeypatch, tmp_path_factory):
    """pytester, with only the plugins that are named, and nothing left over from other runs."""

    def forget_the_suite(snapshot):
        """pytester would forget every new module, and compiled ones cannot be imported twice."""
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if file and Path(file).is_relative_to(tmp_path_factory.getbasetemp()):
                del sys.modules[name]

    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", forget_the_suite)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(recording, "_in_use", False)
    return pytester


class Finished(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in an empty current folder: text as it is, a list of rows as JSON Lines."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, content):
        if not isinstance(content, str):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(content), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def trial():
    """Makes a plain table's rows for one trial. A call is `tool`, `tool!` (errored) or a pair."""

    def rows(test, outcome="passed", skills="", calls=None, number=1, **columns):
        row = {"test_id": test, "trial": number, "outcome": outcome, "skills": skills, **columns}
        if calls is None:
            return [row]
        row.setdefault("trace_id", f"{test}-{number}")
        pairs = [(call, {}) if isinstance(call, str) else call for call in calls]
        return [
            row | {"tool": t.rstrip("!"), "args": args, "status": "error" if "!" in t else "ok"}
            for t, args in pairs
        ] or [row]

    return rows


@pytest.fixture(scope="session")
def schema_keys():
    """What two JSON Schemas must share. Their whole text differs between releases of pydantic."""
    return lambda schema: set(re.findall(r'"(\w+)": \{', json.dumps(schema)))
