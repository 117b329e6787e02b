"""Puts a streamed response together: of Chat Completions, the Responses API or Anthropic."""

from typing import Any

from coverage_core.ingest.values import Json, mapping, mappings


class StreamedResponse:
    """It can be read at any point, because a loop may stop once it has what it needs."""

    def __init__(self) -> None:
        self._text: list[str] = []
        self._calls: dict[object, Json] = {}  # Chat Completions' calls, by their index
        self._blocks: dict[object, Json] = {}  # Anthropic's blocks, other than text
        self._items: list[Json] = []  # the finished items of the Responses API
        self._begun: dict[object, Json] = {}  # its items that are not finished, by their index
        self._usage: Json = {}

    def add(self, chunk: Json) -> None:
        """Take in one chunk or event."""
        kind, delta = chunk.get("type"), chunk.get("delta")
        whole = mapping(chunk.get("response") or chunk.get("message")) or chunk
        self._usage |= {name: n for name, n in mapping(whole.get("usage")).items() if n is not None}
        for choice in mappings(chunk.get("choices")):
            if not choice.get("index"):
                self._add_chat(mapping(choice.get("delta")))
        if kind == "response.output_text.delta":
            self._text.append(str(delta))
        elif kind == "response.output_item.added":
            self._begun[chunk.get("output_index")] = mapping(chunk.get("item"))
        elif kind == "response.function_call_arguments.done":  # a loop may act on this already
            if item := self._begun.get(chunk.get("output_index")):
                self._items.append(item | {"arguments": chunk.get("arguments"), "early": True})
        elif kind == "response.output_item.done":
            call_id = chunk["item"].get("call_id")
            early = (
                n for n, i in enumerate(self._items) if "early" in i and i.get("call_id") == call_id
            )
            place = next(early, len(self._items))
            self._items[place : place + 1] = [chunk["item"]]
            self._text.clear()
        elif kind == "response.completed" and whole.get("output"):
            self._items, self._text = mappings(whole["output"]), []
        elif kind == "content_block_start" and chunk["content_block"].get("type") != "text":
            self._blocks[chunk["index"]] = chunk["content_block"] | {"arguments": []}
        elif kind == "content_block_delta":
            self._text.append(mapping(delta).get("text") or "")
            if part := mapping(delta).get("partial_json"):
                self._blocks[chunk["index"]]["arguments"].append(part)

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
        return [*self._items, message], self._usage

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
