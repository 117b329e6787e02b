"""Rules about the source that the import contracts in pyproject.toml cannot state."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = ("coverage_core", "dashboard")


@pytest.fixture(scope="module")
def sources():
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in paths}


def nodes(sources, kind):
    return [(file, n) for file, tree in sources.items() for n in ast.walk(tree) if type(n) is kind]


def test_no_class_name_is_used_twice(sources):
    files = defaultdict(list)
    for file, node in nodes(sources, ast.ClassDef):
        files[node.name].append(file)
    assert {name: found for name, found in files.items() if len(found) > 1} == {}


def test_every_module_says_what_it_is_for(sources):
    silent = [file for file, tree in sources.items() if not ast.get_docstring(tree)]
    assert set(silent) <= {"coverage_core/__main__.py"}


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph(*PACKAGES, exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 200  # a circle raises an error


def test_only_the_store_and_project_open_the_database(sources):
    opening = {"reading", "writing", "rewriting", "workspace"}
    files = {
        file for file, call in nodes(sources, ast.Call) if getattr(call.func, "attr", "") in opening
    }
    assert {file.split("/")[1] for file in files} == {"api", "store"}, sorted(files)


def test_the_doors_leave_the_store_of_a_project_alone(sources):
    doors = ("coverage_core/cli/", "coverage_core/plugin/", "dashboard/")
    files = {file for file, node in nodes(sources, ast.Attribute) if node.attr == "store"}
    assert [file for file in files if file.startswith(doors)] == []
