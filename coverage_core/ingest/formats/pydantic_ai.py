"""The message history of a Pydantic AI agent, as `all_messages_json()` writes it."""

from collections.abc import Iterator

from coverage_core.ingest.chats import if_no_calls, mark_waiting, read_chats
from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.messages import is_pydantic_message
from coverage_core.ingest.source import Record, Source
from coverage_core.records import Trace


def _recognises(head: Head) -> bool:
    return any(map(is_pydantic_message, head.messages))


def _read(source: Source) -> Iterator[Record]:
    for record in read_chats(source, cumulative=True):
        # A history has the result of every call that ran. A lone response has no request.
        if isinstance(record, Trace) and record.turns:
            mark_waiting(record)
        yield record


FORMAT = Format("pydantic-ai", 85, _recognises, _read, if_no_calls)
