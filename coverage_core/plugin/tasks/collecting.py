"""Collects `*.task.yaml` files. Each task is a test function that asks for the `agent` fixture."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from coverage_core.errors import SkillcovError
from coverage_core.outputs.escaping import terminal_text
from coverage_core.plugin.internals import MadeModule, runner_of_fixtures
from coverage_core.plugin.planning import CLAIM, Planner
from coverage_core.tasks import TASK_SUFFIXES

if TYPE_CHECKING:
    from coverage_core.plugin.trace import SkillTrace
    from coverage_core.tasks.loading import Loader
    from coverage_core.tasks.script import Script


class Tasks:
    """Hands each task file that pytest finds to a `TaskFile`."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    @cached_property
    def _loader(self) -> "Loader":
        from coverage_core.tasks.loading import Loader

        return Loader(self._planner.skill_map, to_run=True)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "TaskFile | None":
        if not file_path.name.lower().endswith(TASK_SUFFIXES):
            return None
        file = TaskFile.from_parent(parent, path=file_path)
        file.loader = self._loader
        return file


class TaskFile(MadeModule):
    """A task file poses as a module, so that its tasks get fixtures, parameters and marks."""

    loader: "Loader"

    def make_module(self) -> ModuleType:
        try:
            scripts = self.loader.read(self.path, self.nodeid or None)
        except (SkillcovError, OSError) as error:
            raise self.CollectError(terminal_text(str(error))) from None
        module = ModuleType(self.path.name)
        for script in scripts:
            name = _name_of(script)
            while hasattr(module, name):
                name += "'"
            setattr(module, name, _test_of(script))
        return module

    def istestfunction(self, obj: object, name: str) -> bool:
        return hasattr(obj, "script")

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        for item in super().collect():
            assert isinstance(item, pytest.Function)
            script = item.function.script
            parameters = item.name.removeprefix(item.originalname)  # of the `agent` fixture
            item.user_properties.append(("test_id", script.task.id + parameters))
            item.location = self.nodeid, script.line - 1, item.name
            yield item


def _name_of(script: "Script") -> str:
    """pytest reads brackets and “::” in a name as structure, and calls `setup_module` itself."""
    return "task-" + re.sub(r"\[|::", "/", script.task.id).replace("]", "")


def _test_of(script: "Script") -> Callable[..., None]:
    def test(agent: Any, _skillcov_trace: "SkillTrace", request: pytest.FixtureRequest) -> None:
        from coverage_core.plugin.tasks.running import run_task

        claim = request.node.stash.get(CLAIM, None)
        trial = (claim and claim.trial) or 1
        run_task(script, agent, _skillcov_trace, trial, runner_of_fixtures(request))

    task = script.task
    test.script = script  # type: ignore[attr-defined]
    layer = task.layer or ("unit" if task.mocks else None)
    pytest.mark.skill(*task.skills, layer=layer)(test)
    return test
