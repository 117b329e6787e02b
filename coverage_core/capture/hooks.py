"""Attaches each source when the suite imports its library, and keeps its faults from the tests.

A hook stays for the life of the process, and only passes the call on while nothing is recorded.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from importlib import import_module, metadata
from types import ModuleType
from typing import Any, NamedTuple

from coverage_core import recording
from coverage_core.language import tr

__tracebackhide__ = True

LANGCHAIN, AGENTS_SDK, PYDANTIC_AI = "LangChain", "OpenAI Agents SDK", "Pydantic AI"
MCP, OPENAI, ANTHROPIC = "MCP client", "OpenAI client", "Anthropic client"
OPENTELEMETRY, DECORATOR = "OpenTelemetry", "@skill_tool"
FRAMEWORKS = (LANGCHAIN, AGENTS_SDK, PYDANTIC_AI)


class _Hook(NamedTuple):
    source: str
    module: str  # it is attached once this has been imported
    attach: str  # a function in `sources`, which is given that module
    distribution: str
    majors: tuple[int, ...]  # the major versions that it is known to work with


_HOOKS = (
    _Hook(LANGCHAIN, "langchain_core.tools.base", "langchain.hear_tools", "langchain-core", (1,)),
    _Hook(
        LANGCHAIN,
        "langchain_core.language_models.chat_models",
        "langchain.hear_models",
        "langchain-core",
        (1,),
    ),
    _Hook(LANGCHAIN, "langgraph.pregel", "langchain.hear_graphs", "langgraph", (1,)),
    _Hook(AGENTS_SDK, "agents", "openai_agents.hear", "openai-agents", (0,)),
    _Hook(PYDANTIC_AI, "pydantic_ai", "pydantic_ai.hear", "pydantic-ai-slim", (2,)),
    _Hook(MCP, "mcp.client.session", "mcp.hear", "mcp", (1, 2)),
    _Hook(OPENAI, "openai", "model_clients.hear", "openai", (1, 2, 3)),
    _Hook(ANTHROPIC, "anthropic", "model_clients.hear", "anthropic", (0, 1, 2)),
    _Hook(OPENTELEMETRY, "opentelemetry.sdk.trace", "otel.hear_spans", "opentelemetry-sdk", (1,)),
    _Hook(OPENTELEMETRY, "opentelemetry.trace", "otel.lend_provider", "opentelemetry-api", (1,)),
)

notices: dict[str, str] = {}  # the first problem of each source, for the end of the run


@cache
def start_capture() -> None:
    """Listen to the libraries that are imported already, and to those that will be."""
    from wrapt import register_post_import_hook

    for hook in _HOOKS:
        register_post_import_hook(partial(_attach, hook), hook.module)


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


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """While a test is recorded, call `around(heard, original, …)` in place of a function."""
    original = getattr(owner, name)

    def plain(*args: Any, **kwargs: Any) -> Any:
        if heard := recording.heard_now():
            return around(heard, original, *args, **kwargs)
        return original(*args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await plain(*args, **kwargs)

    replacement = awaited if inspect.iscoroutinefunction(original) else plain
    setattr(owner, name, wraps(original)(replacement))


def _attach(hook: _Hook, module: ModuleType) -> None:
    try:
        installed = metadata.version(hook.distribution)
    except metadata.PackageNotFoundError:
        return  # the project has a package of its own by this name
    if hook.source == AGENTS_SDK and "agents.run_context" not in sys.modules:
        return  # likewise, and it hides the installed one
    package = sys.modules[hook.module.partition(".")[0]]
    version = str(vars(package).get("__version__", installed))
    with guarded(f"{hook.distribution} {version}"):
        file, _, function = hook.attach.partition(".")
        getattr(import_module(f"{__package__}.sources.{file}"), function)(module)
        if int(version.partition(".")[0]) not in hook.majors:
            notices[hook.distribution] = tr(
                "skillcov does not know {package} {version}. Check that its calls are in the run.",
                package=hook.distribution,
                version=version,
            )
