"""Attaches each source when the suite imports its library, and keeps its faults from the tests.

A hook stays for the life of the process, and only passes the call on while nothing is recorded.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module, metadata
from types import ModuleType
from typing import Any, NamedTuple

from coverage_core.capture import recording, stand_ins
from coverage_core.capture.background import follow_background_work, surround
from coverage_core.capture.heard import Heard, notices
from coverage_core.language import tr

__tracebackhide__ = True

LANGCHAIN, AGENTS_SDK, PYDANTIC_AI = "LangChain", "OpenAI Agents SDK", "Pydantic AI"
MCP, OPENAI, ANTHROPIC = "MCP client", "OpenAI client", "Anthropic client"
OPENTELEMETRY, DECORATOR = "OpenTelemetry", "@skill_tool"
FRAMEWORKS = (LANGCHAIN, AGENTS_SDK, PYDANTIC_AI)


class _Library(NamedTuple):
    package: str
    distribution: str
    majors: tuple[int, ...]  # the major versions that it is known to work with
    hooks: dict[str, str]  # for a module of it, the function in `sources` to call once it is loaded


_LIBRARIES = (
    _Library(
        "langchain_core",
        "langchain-core",
        (1,),
        {
            "langchain_core.tools.base": "langchain.hear_tools",
            "langchain_core.language_models.chat_models": "langchain.hear_models",
        },
    ),
    _Library("langgraph", "langgraph", (1,), {"langgraph.pregel": "langchain.hear_graphs"}),
    _Library("agents", "openai-agents", (0,), {"agents": "openai_agents.hear"}),
    _Library("pydantic_ai", "pydantic-ai-slim", (1, 2), {"pydantic_ai": "pydantic_ai.hear"}),
    _Library("mcp", "mcp", (1, 2), {"mcp.client.session": "mcp.hear"}),
    _Library("openai", "openai", (1, 2, 3), {"openai": "model_clients.hear"}),
    _Library("anthropic", "anthropic", (0, 1, 2), {"anthropic": "model_clients.hear"}),
    _Library(
        "opentelemetry",
        "opentelemetry-api",
        (1,),
        {"opentelemetry.trace": "otel.lend_provider", "opentelemetry.sdk.trace": "otel.hear_spans"},
    ),
)


@cache
def start_capture() -> None:
    """Listen to the libraries that are imported already, and to those that will be."""
    from wrapt import register_post_import_hook

    follow_background_work()
    for library in _LIBRARIES:
        register_post_import_hook(partial(_check_version, library), library.package)
        for module, function in library.hooks.items():
            register_post_import_hook(partial(_attach, library, function), module)


@contextmanager
def guarded(source: str) -> Iterator[None]:
    """Turn a fault in listening into a notice. Tags then need calls, so none passes unchecked."""
    try:
        yield
    except Exception as fault:
        recording.expect_traces()
        sentence = tr(
            "skillcov could not follow {source} ({problem}), so calls may be missing. Update "
            "skillcov, or record them with @skill_tool.",
            source=source,
            problem=type(fault).__name__,
        )
        notices.setdefault(source, sentence)


def listening() -> Heard | None:
    """Return where to note calls. Mocks must answer during a pause too, but nothing is kept."""
    return recording.heard_now() or (Heard() if stand_ins.in_use() else None)


def wrap(holder: Any, name: str, around: Callable[..., Any]) -> None:
    """While a test is recorded or has mocks, call `around(heard, original, …)` instead."""

    def hook(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if heard := listening():
            return around(heard, original, *args, **kwargs)
        return original(*args, **kwargs)

    surround(holder, name, hook)


def _attach(library: _Library, function: str, module: ModuleType) -> None:
    if version := _version(library):
        with guarded(f"{library.distribution} {version}"):
            file, _, name = function.partition(".")
            getattr(import_module(f"{__package__}.sources.{file}"), name)(module)


def _check_version(library: _Library, _: ModuleType) -> None:
    """Give a notice for an unknown major version, which may bypass our hooks without an error."""
    version = _version(library)
    if version and version.partition(".")[0] not in map(str, library.majors):
        recording.expect_traces()
        notices[library.package] = tr(
            "skillcov does not know {package} {version}. Check that its calls are in the run.",
            package=library.distribution,
            version=version,
        )


def _version(library: _Library) -> str | None:
    """Return the library's version, or None if a project's own package has taken its name."""
    names = vars(sys.modules[library.package])
    if library.package == "agents" and not names.keys() >= {"Runner", "function_tool"}:
        return None
    try:
        installed = metadata.version(library.distribution)
    except (metadata.PackageNotFoundError, OSError):
        return None
    return str(names.get("__version__", installed))
