"""The parts of a message's content: text, requests for tools, and their answers.

OpenAI, Anthropic, Gemini, Bedrock, Pydantic AI, LangChain, Vercel AI and OpenTelemetry each spell
them their own way.
"""

from collections.abc import Iterator
from typing import NamedTuple

from coverage_core.ingest.failures import reported_status, tells_of_error
from coverage_core.ingest.values import Json, dig, first, mapping, mappings, text
from coverage_core.records import Status

_TEXTS = (None, "text", "input_text", "output_text", "refusal")
_REQUESTS = ("tool_use", "tool_call", "tool-call")
_ANSWERS = ("tool_result", "tool_call_response", "tool-result", "tool-error")
_ID_KEYS = ("tool_use_id", "toolUseId", "toolCallId", "tool_call_id", "call_id", "id")
_NAME_KEYS = ("name", "toolName", "tool_name", "toolType", "tool_type")
_REQUEST_KEYS = ("functionCall", "function_call", "toolUse")
_ANSWER_KEYS = ("functionResponse", "function_response", "toolResult")
_ANSWER_KEYS_OF_PROVIDER = ("toolResponse", "tool_response")
_GEMINI_CODE = "code_execution"
# The endings of the types of those items of the Responses API that concern tools.
ITEM_TYPES = ("_call", "_call_output", "mcp_approval_request", "tool_search_output")


class ToolRequest(NamedTuple):
    """The model asks for a tool. `status` holds until an answer comes."""

    call_id: str | None
    name: str | None
    arguments: object
    by_provider: bool
    status: Status | None = None


class Answer(NamedTuple):
    """What came back from a tool, and how the producer says that it went."""

    call_id: str | None
    name: str | None
    result: str | None
    status: Status


Part = str | ToolRequest | Answer


def contents(content: object) -> Iterator[Part]:
    """Yield the text, requests and answers in a message's content, in their order."""
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            yield block
        elif isinstance(block, dict):
            yield from _parts(block)


def text_of(content: object) -> str | None:
    """Return the text of content that is nothing but text, else its JSON."""
    if type(content) is str:
        return content
    blocks = content if isinstance(content, list) else [content]
    texts = [_text(block) for block in blocks if isinstance(block, dict) and not _is_data(block)]
    said = [part for part in texts if part is not None]
    return "\n".join(said) if said else text(content)


def answered(flag: object, said: object) -> Status:
    """Return the status of an answer that may have an error flag and a status word."""
    return "error" if tells_of_error(flag) or (said and reported_status(said) == "error") else "ok"


def grounding_in(candidate: Json) -> list[Json]:
    """Gemini notes its searches and page visits beside its message. Return them as items."""
    searched = mapping(first(candidate, "groundingMetadata", "grounding_metadata"))
    visited = mapping(first(candidate, "urlContextMetadata", "url_context_metadata"))
    items = []
    if queries := first(searched, "webSearchQueries", "web_search_queries"):
        items.append({"type": "google_search_call", "queries": queries})
    for page in mappings(first(visited, "urlMetadata", "url_metadata")):
        said = str(first(page, "urlRetrievalStatus", "url_retrieval_status")).rpartition("_")[2]
        url = first(page, "retrievedUrl", "retrieved_url")
        items.append({"type": "url_context_call", "arguments": {"url": url}, "status": said})
    return items


def _text(block: Json) -> str | None:
    kind = block.get("type")
    if kind not in _TEXTS or block.get("thought") or (kind is None and "text" not in block):
        return None
    said = first(block, "text", "content", "refusal")
    if isinstance(said, dict):  # the Assistants API
        said = said.get("value")
    return said if isinstance(said, str) else None


def _is_data(block: Json) -> bool:
    """A tool may return an object that has a `text` among its other fields."""
    filled = [key for key, value in block.items() if value or value is False]
    return block.get("type") is None and [key for key in filled if "thought" not in key] != ["text"]


def _parts(block: Json) -> Iterator[Part]:
    kind = str(block.get("type"))
    if said := _text(block):
        yield said
    elif "part_kind" in block:
        yield from _pydantic_parts(block)
    elif kind == "invalid_tool_call":  # LangChain could not parse its arguments, so it never ran
        yield _request(block, by_provider=False)._replace(status="error")
    elif kind.endswith(_REQUESTS) and kind != "custom_tool_call":
        # Inspect keeps the result of a tool that the provider ran on the request itself.
        has_result = "tool_type" in block
        yield _request(block, by_provider=has_result or kind not in _REQUESTS)
        if has_result:
            yield _answer(block)
    elif kind.endswith(_ANSWERS):
        yield _answer(block)
    elif kind.endswith(ITEM_TYPES):
        yield from _item_parts(kind, block)
    elif "toolCallId" in block and "state" in block:  # Vercel AI's messages for the screen
        request = _request({"name": block.get("toolName") or kind[len("tool-") :]} | block, False)
        yield request
        result = text_of(first(block, "output", "errorText"))
        yield Answer(request.call_id, None, result, answered(None, block["state"]))
    else:
        yield from _untyped_parts(block)


def _untyped_parts(block: Json) -> Iterator[Part]:
    """Gemini and Bedrock name the kind of a part by its only key."""
    if inner := mapping(first(block, *_REQUEST_KEYS)):
        yield _request(inner, by_provider=False)
    elif inner := mapping(first(block, *_ANSWER_KEYS, *_ANSWER_KEYS_OF_PROVIDER)):
        yield _answer(inner)
    elif inner := mapping(first(block, "toolCall", "tool_call")):
        yield _request(inner, by_provider=True)
    elif inner := mapping(first(block, "executableCode", "executable_code")):
        yield ToolRequest(None, _GEMINI_CODE, inner, by_provider=True)
    elif inner := mapping(first(block, "codeExecutionResult", "code_execution_result")):
        status = answered(None, inner.get("outcome"))
        yield Answer(None, _GEMINI_CODE, text(inner.get("output")), status)


def _pydantic_parts(part: Json) -> Iterator[Part]:
    kind, name = str(part["part_kind"]), str(part.get("tool_name") or "")
    # An agent with a typed output gives its reply by calling a tool that does not exist.
    if part.get("tool_kind") == "output" or name.startswith("final_result"):
        if kind == "tool-call" and (reply := text(part.get("args"))):
            yield reply
    elif kind in ("user-prompt", "text"):
        yield from (said for said in contents(part.get("content")) if isinstance(said, str))
    elif kind.endswith("tool-call"):
        yield _request(part, by_provider=kind != "tool-call")
    elif kind.endswith("tool-return"):
        yield _answer(part)
    elif kind == "retry-prompt" and name:
        yield _answer(part)._replace(status="error")


def _item_parts(kind: str, item: Json) -> Iterator[Part]:
    """Read an item of the Responses API. A built-in tool is named by the item's type."""
    call_id = text(first(item, "call_id", "approval_request_id", "id"))
    status = answered(item.get("error"), item.get("status"))
    if kind.endswith("_output"):
        output = item.get("output")
        # A shell answers with one outcome for each command.
        outcomes = [mapping(command.get("outcome")) for command in mappings(output)]
        if any(ended.get("exit_code") or ended.get("type") == "timeout" for ended in outcomes):
            status = "error"
        yield Answer(call_id, None, text_of(output), status)
        return
    name = item.get("name") if kind == "function_call" else item.get("name") or kind[:-5]
    arguments = first(item, "arguments", "input", "action", "actions", "operation")
    if arguments is None:
        arguments = {key: item[key] for key in ("queries", "code") if item.get(key)} or None
    by_provider = item.get("call_id") is None and kind != "function_call"
    unfinished = kind == "mcp_approval_request" or (status == "error" and not by_provider)
    yield ToolRequest(call_id, text(name), arguments, by_provider, "error" if unfinished else None)
    if by_provider and kind != "mcp_approval_request":
        result = first(item, "error", "output", "outputs", "results")
        yield Answer(call_id, text(name), text_of(result), status)


def _request(block: Json, by_provider: bool) -> ToolRequest:
    arguments = first(block, "input", "arguments", "args")
    name = text(first(block, *_NAME_KEYS))
    return ToolRequest(text(first(block, *_ID_KEYS)), name, arguments, by_provider)


def _answer(block: Json) -> Answer:
    result = first(block, "content", "response", "result", "output")
    kind = str(dig(result, "type"))
    flag = (
        first(block, "is_error", "isError", "error")
        # Such as Anthropic's web_search_tool_result_error and Vercel AI's error-text.
        or kind.endswith(("_result_error", "execution-denied"))
        or kind.startswith("error")
        or (kind.endswith("code_execution_result") and result.get("return_code"))
    )
    status = answered(flag, first(block, "status", "outcome"))
    call_id, name = text(first(block, *_ID_KEYS)), text(first(block, *_NAME_KEYS))
    return Answer(call_id, name, text_of(result), status)
