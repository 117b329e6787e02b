"""The form in which every kind of file hands over its rows: batches of text columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from coverage_core.ingest.source import Source
from coverage_core.ingest.table.arrays import Vector
from coverage_core.language import tr

BATCH_ROWS = 32_768
BATCH_BYTES = 4 * 2**20
_MOST_LISTED = 20

Wanted = Callable[[str], bool]  # tells from a column's name whether to read it


@dataclass(frozen=True)
class Places:
    """Names the place of a row in a message, such as “line 3” or “row 3”."""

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
        """Report a bad row, unless it is the last line of a log that is still being written."""
        if source.options.growing and line == self.unfinished_line:
            source.notes.append(
                tr(
                    "Line {line} may be half written, so it waits for the next ingest. "
                    "If it is complete, end it with a line break.",
                    line=line,
                )
            )
        else:
            source.bad_record(self.name(line), problem)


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

    def is_in_lines(self, source: Source) -> bool:
        """Tell whether its `batches` can keep to the source's stretches."""

    def batches(self, source: Source, wanted: Wanted) -> Iterator[Cells]: ...


def note_unread(source: Source, names: Iterable[str]) -> None:
    """Tell the user which columns were not read, if there are any."""
    if unread := [name[:60] for name in dict.fromkeys(names)]:
        shown = ", ".join(unread[:_MOST_LISTED] + ["…"] * (len(unread) > _MOST_LISTED))
        source.notes.append(tr("These columns are not read: {names}.", names=shown))
