"""Tool definitions: MCP `tools/list` replies, and the `tools` of OpenAI and Anthropic requests."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from coverage_core.errors import SkillcovError
from coverage_core.files import read_text
from coverage_core.language import tr

_ARGUMENT_KEYS = ("inputSchema", "input_schema", "parameters")
_RESULT_KEYS = ("outputSchema", "output_schema")
# Recorders of MCP traffic each wrap a reply in their own way.
_DEEPEST_WRAPPING = 6


@dataclass(frozen=True)
class ToolDefinition:
    """What a server or a request says about one tool."""

    name: str
    description: str | None
    args: dict[str, Any] | None  # JSON Schemas
    result: dict[str, Any] | None


def read_tool_definitions(path: Path) -> list[ToolDefinition]:
    """Read the tools in a JSON or JSON Lines file. Of two with one name, the later counts."""
    text = read_text(path)
    try:
        try:
            documents = [msgspec.json.decode(text)]
        except ValueError:
            documents = msgspec.json.Decoder().decode_lines(text)
    except (ValueError, RecursionError) as error:
        raise SkillcovError(
            tr("{file}: this is not JSON ({problem}).", file=path, problem=error)
        ) from None
    return tool_definitions(documents)


def tool_definitions(data: Any) -> list[ToolDefinition]:
    """Find the tools in decoded JSON, however it wraps them."""
    return list({tool.name: tool for tool in _found(data, 0, listed=False)}.values())


def _found(data: Any, depth: int, listed: bool) -> Iterator[ToolDefinition]:
    if depth > _DEEPEST_WRAPPING:
        return
    if isinstance(data, list):
        for item in data:
            yield from _found(item, depth + 1, listed)
    elif isinstance(data, dict):
        if tool := _definition(data, listed):
            yield tool
        else:
            for key, value in data.items():
                yield from _found(value, depth + 1, listed=key in ("tools", "functions"))


def _definition(data: dict[str, Any], listed: bool) -> ToolDefinition | None:
    """Read one tool. Outside a list of tools it needs a schema, or it could be a mere call."""
    if isinstance(data.get("function"), dict):
        data = data["function"]
    name, description = data.get("name"), data.get("description")
    args = _schema(data, _ARGUMENT_KEYS)
    has_schema = args is not None and (args.get("type") == "object" or "properties" in args)
    if not isinstance(name, str) or not name.strip():
        return None
    if not has_schema and not (listed and (args is not None or isinstance(description, str))):
        return None
    return ToolDefinition(
        name,
        description if isinstance(description, str) else None,
        args,
        _schema(data, _RESULT_KEYS),
    )


def _schema(data: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any] | None:
    return next((data[key] for key in keys if isinstance(data.get(key), dict)), None)
