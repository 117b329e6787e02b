"""Remembers how far a production log was read, so that its grown copy costs only the new part.

Bookmarks lie in the cache, which is emptied when data is deleted. Without one, a log is read whole.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec import Struct

from coverage_core.ingest.masking import Masker
from coverage_core.ingest.source import Reading
from coverage_core.ingest.table.arrays import Vector
from coverage_core.ingest.table.datasets import partition_values
from coverage_core.store.cache import code_digest, read_slot, write_slot
from coverage_core.store.database import Store
from coverage_core.store.runs import PRODUCTION, list_sources


class Bookmark(Struct, frozen=True):
    """What is known of a stored log. Traces are named by keys, so it holds no text of the log."""

    ingest: str = ""  # the id of the ingest that stored it
    done: list[str] = []  # the digests of the stretches that held no bad record
    mentions: bytes = b""  # pairs of a trace's key and the start of a line that mentions it
    sizes: bytes = b""  # pairs of a stored trace's key and its number of tool calls


def pairs_in(packed: bytes) -> Vector:
    """Unpack a bookmark's `mentions` or `sizes`."""
    return np.frombuffer(packed, np.int64).reshape(-1, 2)


@dataclass(frozen=True)
class Bookmarks:
    """The bookmarks of one store. A log is known by how it begins."""

    store: Store
    masker: Masker
    by_name: bool  # With --at, another name says that a file is no copy of an earlier one.

    def find(self, reading: Reading) -> Bookmark:
        """Return a log's bookmark, or an empty one."""
        found = read_slot(self.store, *self._place(reading), Bookmark)
        if found:
            with self.store.reading() as db:  # the database may have been replaced by another
                if any(source.ingest == found.ingest for source in list_sources(db, PRODUCTION)):
                    return found
        return Bookmark()

    def keep(self, reading: Reading, bookmark: Bookmark) -> None:
        write_slot(self.store, *self._place(reading), bookmark)

    def _place(self, reading: Reading) -> tuple[str, str]:
        """The key names all else that decides what a log's lines become."""
        source, code = reading.source, code_digest(leaving_out=())
        name = source.name if self.by_name else partition_values(Path(source.name))
        chosen = name, str(source.options.zone), sorted(source.options.columns.items())
        key = f"{code} {reading.format} {self.masker.settings} {chosen}"
        return f"log-{reading.stretches[0].digest[:32]}", key
