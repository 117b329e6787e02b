"""OpenAI chat and Responses, and any other list of chat messages."""

from coverage_core.ingest.chats import if_no_calls, read_chats
from coverage_core.ingest.formats import Format
from coverage_core.ingest.json_documents import is_json_lines

FORMAT = Format(
    "openai", 95, lambda head: bool(head.messages), read_chats, if_no_calls, is_json_lines
)
