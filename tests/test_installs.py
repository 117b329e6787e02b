"""The two distributions: the whole product, and skillcov-core."""

import ast
import os
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
WHOLE, CORE = (
    tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for folder in (ROOT, ROOT / "coverage_core")
)
# Python runs this at its start. It hides every package that the core would not have installed.
HIDER = """
import sys

class Only:
    def __init__(self, finder): self.finder = finder
    def __getattr__(self, name): return getattr(self.finder, name)
    def find_spec(self, name, *more):
        return None if name in {hidden} else self.finder.find_spec(name, *more)

sys.meta_path[:] = map(Only, sys.meta_path)
"""


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def with_what_they_need(requirements):
    found, waiting = set(), list(map(Requirement, requirements))
    for wanted in waiting:
        name = canonicalize_name(wanted.name)
        if name not in found and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            found.add(name)
            waiting += map(Requirement, requires(name) or ())
    return found


@pytest.fixture(scope="module")
def providers():
    """The distributions that install each top-level module."""
    return {
        module: set(map(canonicalize_name, found))
        for module, found in packages_distributions().items()
    }


def installed(source, folder):
    """Unpack a wheel of `source`, and give a function that runs Python with it, in `folder`."""
    [wheel] = WheelBuilder(str(source)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
        top = {name.split("/")[0] for name in archive.namelist() if ".dist-info/" not in name}
    assert top == {"coverage_core"}
    env = os.environ | {"PYTHONPATH": str(folder / "site"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return lambda *arguments: subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=env, encoding="utf-8", capture_output=True
    )


def test_the_core_is_a_part_of_the_whole():
    assert set(CORE["dependencies"]) < set(WHOLE["dependencies"])
    for key in ("version", "requires-python", "scripts", "entry-points"):
        assert CORE[key] == WHOLE[key]


def test_every_imported_package_is_declared(providers):
    imported = {
        name.partition(".")[0]
        for folder in ("coverage_core", "dashboard")
        for path in (ROOT / folder).rglob("*.py")
        if "capture" not in path.parts  # It imports a framework only after the user's suite has.
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if hasattr(node, "module") else [a.name for a in node.names])
    }
    ours = {"coverage_core", "dashboard", "compression", *sys.stdlib_module_names}
    extras = [lines for key, lines in WHOLE["optional-dependencies"].items() if key != "dev"]
    declared = names(line for lines in (WHOLE["dependencies"], *extras) for line in lines)
    assert {m for m in imported - ours if not providers.get(m, {m}) & declared} == set()


def test_the_whole_product_runs_the_demo(tmp_path):
    python = installed(ROOT, tmp_path)
    assert (tmp_path / "site/coverage_core/_bundled/dashboard/.streamlit/config.toml").is_file()
    where = python("-c", "from coverage_core.settings import *; print(bundled('data'))")
    assert "_bundled" in where.stdout
    assert "Basic coverage" in python("-m", "coverage_core", "demo", "--no-dashboard").stdout


def test_the_core_does_its_jobs_and_names_what_it_lacks(tmp_path, providers):
    python = installed(ROOT / "coverage_core", tmp_path)
    present = with_what_they_need(CORE["dependencies"]) | {"skillcov", "skillcov-core"}
    hidden = {module for module, found in providers.items() if not found & present}
    assert {"pandas", "sklearn", "streamlit", "openai"} <= hidden
    for name, text in {
        "site/sitecustomize.py": HIDER.format(hidden=hidden),
        "skills.yaml": "skills: [{id: refund, tools: [refund_order], examples: [money back]}]",
        "live.csv": "query\nI want my money back\n",
        "test_it.py": "import pytest\n@pytest.mark.skill('refund')\n"
        "def test_it(skill_trace): skill_trace.record('refund_order')",
    }.items():
        (tmp_path / name).write_text(text)

    def skillcov(line):
        return python("-m", "coverage_core", *line.split())

    suite = python("-m", "pytest", "-p", "skillcov", "test_it.py", "--skillcov-run=a")
    assert "1 of 1 skills verified" in suite.stdout, suite.stdout + suite.stderr
    for line in (
        "ingest live.csv --production",
        "report --output r.html",
        "report --output r.xlsx",
        "gate --baseline a",
        "diff a a",
    ):
        assert (line, (done := skillcov(line)).returncode) == (line, 0), done.stderr
    for line in ("dashboard", "demo", "discover live.csv"):
        assert ((done := skillcov(line)).returncode, "pip install" in done.stderr) == (2, True)
