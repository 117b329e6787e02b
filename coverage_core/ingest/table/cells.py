"""The form in which every kind of file hands over its rows: batches of text columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from coverage_core.ingest.source import Source
from coverage_core.ingest.table.arrays import Vector
from coverage_core.language import tr

BATCH_ROWS = 32_768
BATCH_BYTES = 4 * 2**20

Wanted = Callable[[str], bool]  # given a column's name


@dataclass(frozen=True)
class Places:
    """How to point the user at a row."""

    sheet: str | None = None
    in_lines: bool = True
    unfinished_line: int | None = None  # the last one, if no line break follows it
    part: str | None = None  # the file, in a table of many files

    def name(self, line: int) -> str:
        if self.part is not None:
            return tr("{file}, row {row}", file=self.part, row=line)
        if self.sheet is not None:
            return tr("sheet “{sheet}”, row {row}", sheet=self.sheet, row=line)
        return tr("line {line}", line=line) if self.in_lines else tr("row {row}", row=line)

    def refuse(self, source: Source, line: int, problem: str) -> None:
        if source.options.growing and line == self.unfinished_line:
            self.note_unfinished(source, line)
        else:
            source.bad_record(self.name(line), problem)

    def note_unfinished(self, source: Source, line: int) -> None:
        source.notes.append(
            tr(
                "Line {line} may be half written, so it waits for the next ingest. "
                "If it is complete, end it with a line break.",
                line=line,
            )
        )


@dataclass(frozen=True)
class Cells:
    """A batch of rows."""

    columns: dict[str, pa.Array]  # by their own names; strings, with "" for an empty cell
    lines: Vector
    places: Places


class TableFile(Protocol):
    """One table: a file, or a sheet of a workbook."""

    @property
    def header(self) -> list[str]:
        """Its column names; for JSON, those of its first rows."""

    def batches(self, source: Source, wanted: Wanted) -> Iterator[Cells]: ...
