"""OpenAI chat and Responses, and any other list of chat messages."""

from collections.abc import Iterator

from coverage_core.ingest.chats import if_no_calls, messages_in, read_chats, wrapped_in
from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.values import Json, mappings


def first_messages(head: Head) -> Iterator[Json]:
    rows = mappings(head.records)
    if any("tool" in row or ("tool_name" in row and row.get("role") != "tool") for row in rows):
        return  # a plain table, which may have columns named role and content too
    for record in head.records:
        for conversation in (record, *wrapped_in(record)[:200]):
            yield from messages_in(conversation)


FORMAT = Format(
    "openai", 95, lambda head: any(first_messages(head)), read_chats, if_no_calls, in_stretches=True
)
