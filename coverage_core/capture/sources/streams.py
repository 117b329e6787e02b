"""Puts a streamed response together: of Chat Completions, the Responses API or Anthropic."""

from typing import Any

from coverage_core.ingest.values import Json, mapping, mappings


class StreamedResponse:
    """The parts so far. A loop may stop once it has what it needs, so none is the last."""

    def __init__(self) -> None:
        self._text: list[str] = []
        self._calls: dict[object, Json] = {}  # Chat Completions' calls, by their index
        self._blocks: dict[object, Json] = {}  # Anthropic's blocks, other than text
        self._items: dict[object, Json] = {}  # the finished items of the Responses API
        self._begun: dict[object, Json] = {}  # its items that are not finished, by their index
        self._usage: Json = {}

    def add(self, chunk: Json) -> None:
        """Take in one chunk or event."""
        whole = mapping(chunk.get("response") or chunk.get("message")) or chunk
        self._usage |= {name: n for name, n in mapping(whole.get("usage")).items() if n is not None}
        for choice in mappings(chunk.get("choices")):
            if not choice.get("index"):
                self._add_chat(mapping(choice.get("delta")))
        self._add_responses_event(chunk)
        self._add_anthropic_event(chunk)

    def so_far(self) -> tuple[list[Json], Json]:
        """Return the response as messages, and its usage."""
        blocks: list[Any] = [
            block | {"input": "".join(block["arguments"]) or block.get("input")}
            for block in self._blocks.values()
        ]
        calls = [
            call | {"arguments": "".join(call["arguments"])}
            for call in self._calls.values()
            if call["name"]
        ]
        text = "".join(self._text)
        content = [text, *blocks] if text else blocks
        message = {"role": "assistant", "content": content, "tool_calls": calls}
        return [*self._items.values(), message], self._usage

    def _add_chat(self, delta: Json) -> None:
        if isinstance(text := delta.get("content") or delta.get("refusal"), str):
            self._text.append(text)
        older = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for part in mappings(delta.get("tool_calls")) or older:
            index, call_id = part.get("index"), part.get("id") or None
            if (known := self._calls.get(index)) and call_id not in (None, known["id"]):
                self._calls[object()] = self._calls.pop(index)  # some servers give all one index
            call = self._calls.setdefault(index, {"id": call_id, "name": None, "arguments": []})
            function = mapping(part.get("function"))
            call["name"] = call["name"] or function.get("name")
            call["arguments"].append(function.get("arguments") or "")

    def _add_responses_event(self, event: Json) -> None:
        index = event.get("output_index")
        match event.get("type"):
            case "response.output_text.delta":
                self._text.append(str(event.get("delta")))
            case "response.output_item.added":
                self._begun[index] = mapping(event.get("item"))
            case "response.function_call_arguments.done" if index in self._begun:
                # A loop may act on this already, before the item is done.
                self._put_item(index, self._begun[index] | {"arguments": event.get("arguments")})
            case "response.output_item.done":
                self._put_item(index, event["item"])
                self._text.clear()
            case "response.completed" if output := mapping(event.get("response")).get("output"):
                self._items, self._text = dict(enumerate(mappings(output))), []

    def _put_item(self, index: object, item: Json) -> None:
        """Add an item of the response. A later form of a call replaces the earlier one."""
        key = (index, item["call_id"]) if "call_id" in item else object()
        self._items[key] = item

    def _add_anthropic_event(self, event: Json) -> None:
        kind, delta = event.get("type"), mapping(event.get("delta"))
        if kind == "content_block_start" and event["content_block"].get("type") != "text":
            self._blocks[event["index"]] = event["content_block"] | {"arguments": []}
        elif kind == "content_block_delta":
            self._text.append(delta.get("text") or "")
            if part := delta.get("partial_json"):
                self._blocks[event["index"]]["arguments"].append(part)
