"""Skill coverage for LLM agents.

Names are imported on first use, because pytest loads this package in every project that has it.
PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coverage_core.api import Project
    from coverage_core.capture.recording import skill_tool
    from coverage_core.errors import SkillcovError
    from coverage_core.outputs.report_tables import frames
    from coverage_core.skillmap.loading import load_map
    from coverage_core.tasks.command_agent import CommandAgent
    from coverage_core.tasks.mocks import MockTools

__all__ = [
    "CommandAgent",
    "MockTools",
    "Project",
    "SkillcovError",
    "frames",
    "load_map",
    "skill_tool",
]

_HOMES = {
    "CommandAgent": "tasks.command_agent",
    "MockTools": "tasks.mocks",
    "Project": "api",
    "SkillcovError": "errors",
    "frames": "outputs.report_tables",
    "load_map": "skillmap.loading",
    "skill_tool": "capture.recording",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
