"""The MCP client, so that a server's tools count wherever it runs and whatever its language."""

from typing import Any

from coverage_core.capture import stand_ins
from coverage_core.capture.heard import Heard, new_offer
from coverage_core.capture.hooks import MCP, guarded, wrap
from coverage_core.capture.values import as_text
from coverage_core.ingest.blocks import text_of
from coverage_core.ingest.values import Json, parsed

__tracebackhide__ = True


def hear(module: Any) -> None:
    """Every client, over any transport, calls tools through its session."""
    wrap(module.ClientSession, "call_tool", _call_tool)
    wrap(module.ClientSession, "list_tools", _list_tools)


async def _list_tools(heard: Heard, original: Any, *args: Any, **kwargs: Any) -> Any:
    listing = await original(*args, **kwargs)
    with guarded(MCP):
        heard.list_tools(new_offer(tool.name, tool.description) for tool in listing.tools)
    return listing


async def _call_tool(
    heard: Heard,
    original: Any,
    session: Any,
    name: str,
    arguments: Json | None = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    with heard.running(MCP, name, arguments or {}) as run:
        result = _stood_in(name, arguments or {})
        if result is None:
            result = await original(session, name, arguments, *args, **kwargs)
        run.keep(result)
        with guarded(MCP):
            said = result.model_dump(by_alias=True, exclude_none=True, warnings=False)
            if "content" in said:
                content = said["content"] or said.get("structuredContent")
                run.finish(text_of(content), failed=bool(said.get("isError")))
            elif said.get("resultType") == "input_required":  # the client will call again
                heard.runs.remove(run)
        return result


def _stood_in(name: str, arguments: Json) -> Any:
    """Return a stand-in's answer as a server would send it, or None to ask the server."""
    from mcp.types import CallToolResult

    try:
        answer, failed = stand_ins.answer_for(name, arguments), False
    except Exception as error:
        answer, failed = str(error), True
    if answer is stand_ins.REAL:
        return None
    if isinstance(answer, CallToolResult):
        return answer
    text = as_text(answer) or ""
    result: Json = {"content": [{"type": "text", "text": text}], "isError": failed}
    if not failed:
        data = answer if isinstance(answer, str) else parsed(text)
        result["structuredContent"] = data if isinstance(data, dict) else {"result": answer}
    return CallToolResult.model_validate(result)
