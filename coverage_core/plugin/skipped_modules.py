"""The tests of a module that skipped itself on import, as `importorskip` does.

pytest never sees them, and a skipped safety test must not simply vanish. So they are read from
the source.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pytest


@dataclass
class Unseen:
    """The tests and tags that the source of skipped modules shows."""

    test_ids: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    computed_tags: bool = False  # some are known only by running the module


def unseen_tests(collector: pytest.Collector) -> Unseen:
    """Read the tests of a skipped module, or of all modules in a skipped folder."""
    unseen = Unseen()
    for path, node_id in _modules(collector):
        try:
            module = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):
            continue  # written for another Python, which is a usual reason to skip it
        unseen.test_ids += _functions(module.body, node_id)
        _read_tags(module, unseen)
    return unseen


def _modules(collector: pytest.Collector) -> Iterator[tuple[Path, str]]:
    if collector.path.is_dir():  # its conftest.py skipped it
        for pattern in collector.config.getini("python_files"):
            for path in sorted(collector.path.rglob(Path(pattern).name)):
                yield path, f"{collector.nodeid}/{path.relative_to(collector.path).as_posix()}"
    elif isinstance(collector, pytest.Module):
        yield collector.path, collector.nodeid


def _functions(body: list[ast.stmt], parent: str) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node.body, f"{parent}::{node.name}")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from [f"{parent}::{node.name}"] if node.name.startswith("test") else ()


def _read_tags(module: ast.Module, unseen: Unseen) -> None:
    assigned = {
        ast.unparse(node.targets[0]): node.value
        for node in module.body
        if isinstance(node, ast.Assign)
    }
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
        function = assigned.get(ast.unparse(call.func), call.func)
        for argument in call.args if ast.unparse(function).endswith("mark.skill") else ():
            try:
                tags = ast.literal_eval(assigned.get(ast.unparse(argument), argument))
            except (ValueError, TypeError):
                unseen.computed_tags = True
            else:
                unseen.tags += map(str, tags if isinstance(tags, list | tuple) else [tags])
