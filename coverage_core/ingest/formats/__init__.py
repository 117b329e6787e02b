"""The formats. Each module here defines one as `FORMAT`, and is found without being listed."""

import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import import_module
from itertools import islice
from typing import Any

from coverage_core.errors import SkillcovError
from coverage_core.ingest.chats import messages_in, wrapped_in
from coverage_core.ingest.json_documents import records
from coverage_core.ingest.limits import too_deep
from coverage_core.ingest.source import ReadOptions, Record, Source
from coverage_core.ingest.values import Json, mappings, unwrapped

_HEAD_RECORDS = 200
_HEAD_BYTES = 2**20


class Head:
    """The beginning of a file, which is all that it is recognised by."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with source.open() as file:
            self.start = file.read(2**16).lstrip()

    @cached_property
    def is_json(self) -> bool:
        """A log that was cut out of a longer one may begin in the middle of a line."""
        second_line = self.start.partition(b"\n")[2].lstrip(b"\r\n")
        return self.start.startswith((b"{", b"[")) or second_line.startswith(b'{"')

    @cached_property
    def records(self) -> list[Any]:
        """The first JSON records, without the damaged ones. Empty for other kinds of file."""
        found: list[Any] = []
        if self.is_json:
            probe = replace(self.source, options=ReadOptions(skip_bad=True), notes=[])
            for _, record in records(probe):
                found.append(record)
                if len(found) >= _HEAD_RECORDS or (probe.position > _HEAD_BYTES and len(found) > 2):
                    break
        return found

    @cached_property
    def rows(self) -> list[Json]:
        """Those of the first records that are objects."""
        return mappings(self.records)

    def has(self, is_record: Callable[[Json], bool]) -> bool:
        """Tell whether such an object is among the first records, or wrapped in one of them."""
        return any(map(is_record, self._objects))

    @cached_property
    def _objects(self) -> list[Json]:
        """Every object that could be a record. Each format in turn looks through them."""
        found: list[Json] = []
        list(unwrapped(self.records, found.append))  # it takes none of them, so it visits all
        return found

    @cached_property
    def messages(self) -> list[Json]:
        """The chat messages in the first records."""
        if any("tool" in r or ("tool_name" in r and r.get("role") != "tool") for r in self.rows):
            return []  # a plain table, which may have columns named role and content too
        held = (each for record in self.records for each in (record, *wrapped_in(record)[:200]))
        return [message for conversation in held for message in messages_in(conversation)]

    def check_intact(self) -> None:
        """Raise the error of the first damaged record, even if bad records are to be skipped."""
        options = ReadOptions(growing=self.source.options.growing)
        probe = replace(self.source, options=options)
        if list(islice(records(probe), _HEAD_RECORDS)) and self.is_json and not self.records:
            # Those were read from further down the stack, where they did not fit.
            raise SkillcovError(f"{self.source.name}: {too_deep()}")


@dataclass(frozen=True)
class Format:
    """How to recognise one kind of file, and how to read it."""

    name: str
    order: int  # lower ones are tried first, because they embed the later ones
    recognises: Callable[[Head], bool]
    read: Callable[[Source], Iterator[Record]]
    if_no_calls: Callable[[], str] | None = None  # what to export instead
    # Tells whether a long file may be cut at line breaks. Its reader then groups with `by_trace`
    # or yields `Columns`, and says where it `needs_the_rest`; see stretches.py.
    in_stretches: Callable[[Source], bool] | None = None


def recognise(head: Head) -> Format | None:
    """Return the first format that recognises a file. The plain table is not among them."""
    return next((known for known in _formats() if known.recognises(head)), None)


@cache
def _formats() -> list[Format]:
    modules = [
        import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    return sorted((module.FORMAT for module in modules), key=lambda known: known.order)
