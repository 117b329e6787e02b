"""Reads which tools were offered to a model, from a request or from a span."""

from coverage_core.ingest.values import Json, dig, mapping, parsed, text
from coverage_core.records import Offer

_LISTS = ("gen_ai.tool.definitions", "gen_ai.agent.tools", "smolagents.tools_names")


def offers_in(tools: object) -> list[Offer]:
    """Read a list of tool names, or of definitions as OpenAI, Anthropic and Gemini spell them."""
    offers = []
    for given in tools if isinstance(tools, list) else ():
        tool = {"name": given} if isinstance(given, str) else mapping(given)
        inner = mapping(tool.get("function") or tool.get("custom")) or tool
        if group := tool.get("tools") or tool.get("function_declarations"):
            offers += offers_in(group)
        elif name := inner.get("name"):
            offers.append(Offer(str(name), text(inner.get("description")) or None))
    return offers


def offers_of_span(attributes: Json) -> list[Offer]:
    """Read the tools that the span of a model call or of an agent lists."""
    tools: list[object] = []
    while schema := attributes.get(f"llm.tools.{len(tools)}.tool.json_schema"):
        tools.append(parsed(schema))
    lists = [tools, *(parsed(attributes.get(key)) for key in _LISTS)]
    lists.append(dig(parsed(attributes.get("gcp.vertex.agent.llm_request")), "config", "tools"))
    return next(filter(None, map(offers_in, lists)), [])
