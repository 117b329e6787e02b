"""One input file, as a reader sees it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeAlias

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.records import RunInfo, Trace, Trial

if TYPE_CHECKING:
    from coverage_core.ingest.columns import Columns

Record: TypeAlias = "Trace | Trial | RunInfo | Columns"
UNNAMED = "no-id:"


class BadRecord(Exception):
    """Says what is wrong with a record. The caller, who knows where it stands, adds that."""


@dataclass(frozen=True)
class ReadOptions:
    """What the user chose for all the files of one ingest."""

    zone: tzinfo = UTC  # for times that carry none
    columns: Mapping[str, str] = field(default_factory=dict)  # our name -> the table's name
    skip_bad: bool = False
    growing: bool = False  # a half-written last line waits for the next ingest
    progress: Callable[[str, int, int], None] | None = None  # file, bytes read, bytes in all


class Stretch(NamedTuple):
    """The lines of a file that begin at or after one byte, and before another."""

    start: int
    end: int
    line: int = 1  # the number of the first
    digest: str = ""  # of the file up to its end


WHOLE = Stretch(0, sys.maxsize)


@dataclass
class Source:
    """One file that is being read, with the notes and counts that its reader leaves."""

    name: str  # as the user knows it
    path: Path  # its content, unpacked; UTF-8 without a BOM unless it is binary
    options: ReadOptions = field(default_factory=ReadOptions)
    skipped: int = 0
    notes: list[str] = field(default_factory=list)  # for the user, after the counts
    content: bytes | None = None  # in place of `path`, for what was never a file
    position: int = 0  # how many bytes have been read
    parts: list[Path] = field(default_factory=list)  # of a Parquet table in the folder `name`
    companions: list[Path] = field(default_factory=list)  # files that it says belong to it
    unnamed_count: int = 0
    open_end: int | None = None  # its size, if its last row was read but may yet grow
    stretches: Sequence[Stretch] = ()  # if only these are to be read; see stretches.py

    def wants(self, trace_id: str | None) -> bool:
        """Tell whether a trace that the current line mentions is to be read."""
        return True

    def needs_the_rest(self) -> None:
        """A reader calls this at a record whose meaning depends on those of other traces."""

    def unnamed(self) -> str:
        """Return a stand-in id for the next trace that has none. The store gives it a real one."""
        self.unnamed_count += 1
        return f"{UNNAMED}{self.unnamed_count}"

    def open(self) -> BinaryIO:
        return self.path.open("rb", 2**16) if self.content is None else BytesIO(self.content)

    def advance(self, position: int) -> None:
        """Report how many bytes have been read."""
        self.position = position
        if self.options.progress:
            self.options.progress(self.name, position, max(position, self.path.stat().st_size))

    def bad_record(self, place: str, problem: str) -> None:
        """Stop at a record that cannot be read or, if the user asked for that, count it."""
        message = f"{self.name}, {place}: {problem}"
        if not self.options.skip_bad:
            raise SkillcovError(message + " " + tr("Fix it, or leave it out with --skip-bad."))
        self.skipped += 1
        if self.skipped <= 5:
            self.notes.append(tr("Skipped {problem}", problem=message))


@dataclass
class Reading:
    """A recognised file. Its source's `skipped` and `notes` are final once `records` is spent."""

    source: Source
    format: str | None  # None: in a folder, and plainly none of ours
    digest: str  # of the content, whatever its name or packing
    records: Iterable[Record]
    stretches: Sequence[Stretch] = ()  # a long log may be read in these, in place of `records`
    read: Callable[[Source], Iterator[Record]] | None = None  # the reader for that
