"""Anthropic's Messages API: chat messages whose content blocks hold the calls."""

from coverage_core.ingest.chats import if_no_calls, read_chats
from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.json_documents import is_json_lines
from coverage_core.ingest.values import mappings


def _recognises(head: Head) -> bool:
    return any(
        "stop_reason" in message
        or any(
            str(block.get("type")).endswith(("tool_use", "tool_result"))
            for block in mappings(message.get("content"))
        )
        for message in head.messages
    )


FORMAT = Format("anthropic", 90, _recognises, read_chats, if_no_calls, is_json_lines)
