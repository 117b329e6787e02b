"""Cuts a long log into stretches of lines, which a format's usual reader can read one by one.

A stretch gives the same traces alone as in the whole file, except for the traces that other
stretches mention too. Those are read once more from all of their lines, or are joined by the store.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from coverage_core.errors import SkillcovError
from coverage_core.ingest import grouping
from coverage_core.ingest.limits import MAX_RECORD_BYTES
from coverage_core.ingest.source import UNNAMED, Record, Source, Stretch
from coverage_core.records import RunInfo, Trace, Trial

if TYPE_CHECKING:
    from coverage_core.ingest.columns import Columns

_WINDOWS_PER_STRETCH = 2


class Inseparable(Exception):
    """The file's records depend on each other in ways that only reading it whole can follow."""


def cut(source: Source, may_be_cut: Callable[[Source], bool] | None) -> list[Stretch]:
    """Return the stretches of a file, and none if it is short or its format allows none."""
    size = _WINDOWS_PER_STRETCH * grouping.WINDOW_BYTES
    stretches: list[Stretch] = []
    if not may_be_cut or source.path.stat().st_size <= size or not may_be_cut(source):
        return stretches
    with source.path.open("rb") as file:
        start, line, digest = 0, 1, hashlib.sha256()
        while chunk := file.read(size - start % size):
            rest = b"" if chunk.endswith(b"\n") else file.readline(MAX_RECORD_BYTES + 1)
            digest.update(chunk)
            digest.update(rest)
            stretches.append(Stretch(start, file.tell(), line, digest.hexdigest()))
            if not (rest or chunk).endswith(b"\n"):  # the line is unfinished, or far too long
                return [] if file.read(1) else stretches
            start, line = file.tell(), line + line_breaks(chunk) + bool(rest)
    return stretches


def line_breaks(content: bytes) -> int:
    """Count them several times as fast as `bytes.count` does."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


@lru_cache(maxsize=256)
def key_of(trace_id: str) -> int:
    """Return a number that stands for a trace's id, in every process alike."""
    digest = hashlib.blake2b(trace_id.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


@dataclass
class Excerpt(Source):
    """Some stretches of a file. It notes where each trace is mentioned, and what was wrong."""

    only: set[int] | None = None  # the keys of the traces to read, if not all
    # Each of these keys is a trace's id and the start of a line that mentions it.
    mentions: dict[tuple[str, int], None] = field(default_factory=dict)
    bad_records: list[tuple[str, str]] = field(default_factory=list)

    def traces(self, read: Callable[[Source], Iterator[Record]]) -> "Iterator[Trace | Columns]":
        """Yield what the format's reader finds."""
        self._ids: set[str] = set()
        try:
            for record in read(self):
                # Results have an order, and a session that is split by test has ids of its own.
                is_made_up = isinstance(record, Trace) and record.trace_id not in self._ids
                if isinstance(record, Trial | RunInfo) or is_made_up:
                    raise Inseparable
                yield record
        except SkillcovError:  # What the stretch lacks may stand elsewhere in the file.
            raise Inseparable from None

    def wants(self, trace_id: str | None) -> bool:
        if trace_id is None:
            raise Inseparable
        if self.only is None:
            self.mentions[trace_id, self.position] = None
        elif key_of(trace_id) not in self.only:
            return False
        self._ids.add(trace_id)
        return True

    def needs_the_rest(self) -> None:
        raise Inseparable

    def unnamed(self) -> str:
        self.unnamed_count += 1
        return f"{UNNAMED}{self.position}.{self.unnamed_count}"

    def bad_record(self, place: str, problem: str) -> None:
        self.bad_records.append((place, problem))
