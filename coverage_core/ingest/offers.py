"""Reads which tools were offered to a model, from a request or from a span.

Every request of an agent repeats the same list, so each text is read once and remembered.
"""

from collections.abc import Iterable
from functools import lru_cache

from coverage_core.ingest.values import Json, dig, first, mapping, mappings, parsed, text
from coverage_core.records import Offer

_WRAPPERS = ("function", "custom", "toolSpec")
_GROUPS = ("tools", "function_declarations", "functionDeclarations")
_DEEPEST = 5
_LISTS = ["gen_ai.tool.definitions", "gen_ai.agent.tools", "smolagents.tools_names"]
_LISTS += ["ai.prompt.tools", "mlflow.chat.tools"]
_PYDANTIC_AI, _ADK = "model_request_parameters", "gcp.vertex.agent.llm_request"
# These conventions give each tool attributes of its own.
_SCHEMA, _FUNCTION = "llm.tools.{}.tool.json_schema", "llm.request.functions.{}."
_ATTRIBUTES = frozenset(
    [*_LISTS, _PYDANTIC_AI, _ADK, _SCHEMA.format(0), _FUNCTION.format(0) + "name", "llm.tools"]
)


def offers_in(tools: object, depth: int = 0) -> list[Offer]:
    """Read a list of tools' names or definitions, in any provider's spelling, or its JSON."""
    if isinstance(tools, str):
        return list(_offers_in_text(tools))
    offers: list[Offer] = []
    for given in tools if isinstance(tools, list) and depth < _DEEPEST else ():
        if isinstance(given, str):
            offers += _offers_in_text(f"[{given}]") if given[:1] == "{" else [Offer(given)]
            continue
        tool = mapping(given)
        inner = mapping(first(tool, *_WRAPPERS)) or tool
        if group := first(tool, *_GROUPS):
            offers += offers_in(group, depth + 1)
        elif isinstance(name := inner.get("name"), str):
            offers.append(Offer(name, text(first(inner, "description", "doc"))))
    return [offer for offer in offers if offer.name.strip()]


def offers_of_request(request: object) -> list[Offer]:
    """Read the tools of a request to a model, or of the parameters that a tracer noted for one."""
    fields = mapping(parsed(request))
    nested = dig(fields, "toolConfig", "tools") or dig(fields, "config", "tools")
    return offers_in(first(fields, "tools", "functions") or nested)


def offers_of_span(attributes: Json) -> list[Offer]:
    """Read the tools that the span of a model call or of an agent lists."""
    if _ATTRIBUTES.isdisjoint(attributes):
        return []
    # Pydantic AI's other list has the forms of its output too, and those are never called.
    if "function_tools" in (parameters := mapping(parsed(attributes.get(_PYDANTIC_AI)))):
        return offers_in(parameters["function_tools"])
    tools: list[object] = []
    while schema := attributes.get(_SCHEMA.format(len(tools))):
        tools.append(schema)
    while name := attributes.get((prefix := _FUNCTION.format(len(tools))) + "name"):
        tools.append({"name": name, "description": attributes.get(prefix + "description")})
    for tool in mappings(parsed(attributes.get("llm.tools"))):  # as Phoenix's tables have them
        tools.append(tool.get("tool.json_schema") or dig(tool, "tool", "json_schema"))
    lists = (tools, *map(attributes.get, _LISTS))
    return next(filter(None, map(offers_in, lists)), []) or offers_of_request(attributes.get(_ADK))


def distinct_offers(offers: Iterable[Offer]) -> list[Offer]:
    """Return each tool once, with the first description that it was given."""
    by_name: dict[str, Offer] = {}
    for offer in offers:
        if offer.name not in by_name or not by_name[offer.name].description:
            by_name[offer.name] = offer
    return list(by_name.values())


@lru_cache(maxsize=1_024)
def _offers_in_text(listed: str) -> list[Offer]:
    tools = parsed(listed)
    return offers_in(tools) if isinstance(tools, list) else []
