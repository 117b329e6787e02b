"""Works out which arguments of a tool's call came from the model. Production imports it too.

Frameworks also pass a tool their own context, which holds prompts, state and credentials. It is
recognised by the names of its classes, so that no framework has to be imported.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, get_args, get_origin, get_type_hints

_INJECTED = {
    *("RunContext", "RunContextWrapper"),  # Pydantic AI and LiveKit; the OpenAI Agents SDK
    *("ToolContext", "ReadonlyContext", "InvocationContext"),  # Google ADK and Strands
    *("InjectedToolArg", "InjectedToolCallId", "InjectedState", "InjectedStore"),  # LangChain
    *("ToolRuntime", "RunnableConfig", "BaseCallbackManager", "BaseRunManager"),
}
# A tool's own classes may have these names too, so they count only in a framework's package.
_PLAIN_NAMES = {"Context", "Runtime", "Resolve", "Dependency"}
_FRAMEWORKS = {"mcp", "fastmcp", "docket", "uncalled_for", "langgraph", "llama_index", "workflows"}


def model_arguments(
    tool: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Return the arguments by name. Defaults stay out, or `exists: true` would always hold."""
    named: dict[str, Any] = {}
    injected: frozenset[str] = frozenset()
    try:
        signature, injected = (_remembered if inspect.isroutine(tool) else _parameters)(tool)
        bound = signature.bind_partial(*args, **kwargs).arguments
    except (TypeError, ValueError):  # the call itself will say what is wrong
        named = ({"args": args} if args else {}) | kwargs
    else:
        for position, (name, value) in enumerate(bound.items()):
            if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                named |= value
            elif not (args and position == 0 and name in ("self", "cls")):
                named[name] = value
    return {
        name: tuple(filter(_is_plain, value)) if type(value) is tuple else value  # *args
        for name, value in named.items()
        if name not in injected and name != "tool_context" and _is_plain(value)  # ADK goes by name
    }


def _parameters(tool: Callable[..., Any]) -> tuple[inspect.Signature, frozenset[str]]:
    """Return the signature, and the parameters that it marks as injected."""
    signature = inspect.signature(tool)
    scope = getattr(inspect.unwrap(tool), "__globals__", {})
    return signature, frozenset(
        name
        for name, parameter in signature.parameters.items()
        if _marks_injection(parameter.annotation, scope) or not _is_plain(parameter.default)
    )


_remembered = lru_cache(1024)(_parameters)


def _marks_injection(annotation: Any, scope: dict[str, Any]) -> bool:
    holder = SimpleNamespace(__annotations__={"it": annotation})
    try:
        hint = get_type_hints(holder, scope, include_extras=True)["it"]
    except Exception:  # it names something that is imported only for the type checker
        return not _INJECTED.isdisjoint(re.findall(r"\w+", str(annotation)))
    return any(map(_is_injected, _classes_in(hint)))


def _classes_in(hint: Any) -> Iterator[type]:
    yield hint if isinstance(hint, type) else type(hint)
    if origin := get_origin(hint):
        for part in (origin, *get_args(hint)):
            yield from _classes_in(part)


def _is_plain(value: Any) -> bool:
    kind: Any = type(value)
    return not _is_injected(kind)


@lru_cache(1024)
def _is_injected(kind: type) -> bool:
    return any(
        base.__name__ in _INJECTED
        or (base.__name__ in _PLAIN_NAMES and base.__module__.partition(".")[0] in _FRAMEWORKS)
        for base in inspect.getmro(kind)
    )
