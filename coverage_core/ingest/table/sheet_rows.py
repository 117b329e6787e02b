"""Reads a table in a CSV, TSV or Excel file.

DuckDB's `read_csv` is four times as fast, but it rejects mixed line endings, and it does not
tell on which line a row stood, which every message about a bad cell needs.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from coverage_core.errors import SkillcovError
from coverage_core.ingest.sheets import Row, Sheet, heading, is_totals
from coverage_core.ingest.source import Source
from coverage_core.ingest.table.arrays import texts
from coverage_core.ingest.table.cells import BATCH_BYTES, BATCH_ROWS, Cells, Places, Wanted
from coverage_core.ingest.table.words import known_column
from coverage_core.language import tr


@dataclass(frozen=True)
class SheetRows:
    """The `TableFile` for CSV, TSV and a sheet of a workbook."""

    sheet: Sheet

    @property
    def header(self) -> list[str]:
        return [name.strip() for name in self.sheet.header]

    def is_in_lines(self, source: Source) -> bool:
        """A last row without a line break may yet grow, which only a whole reading records."""
        with source.open() as file:
            file.seek(-1, os.SEEK_END)
            return self.sheet.title is None and file.read() == b"\n"

    def batches(self, source: Source, wanted: Wanted) -> Iterator[Cells]:
        places = Places(self.sheet.title)
        if source.options.growing and self.sheet.title is None and not source.stretches:
            places = replace(places, unfinished_line=_unfinished_line(source.path))
            source.open_end = source.path.stat().st_size if places.unfinished_line else None
        positions = self._positions(source, places, wanted)
        # One flat list: thousands of small ones would keep the garbage collector busy.
        lines: list[int] = []
        flat: list[str] = []
        size, width = 0, len(self.header)
        for line, cells in self._whole_rows(source, places):
            if size > BATCH_BYTES or len(lines) == BATCH_ROWS:
                yield _cells(flat, lines, positions, places)
                lines, flat, size = [], [], 0
            lines.append(line)
            flat += cells if len(cells) == width else (cells + [""] * width)[:width]
            size += len("".join(cells))
        if lines and width > 1 and is_totals(flat[-width:]):
            source.needs_the_rest()
            place = places.name(lines.pop())
            source.notes.append(tr("The totals in {place} are left out.", place=place))
            del flat[-width:]
        if lines:
            yield _cells(flat, lines, positions, places)

    def _positions(self, source: Source, places: Places, wanted: Wanted) -> dict[str, int]:
        names = [name for name in self.header if name and wanted(name)]
        for name in filter(known_column, names):
            if [heading(other) for other in names].count(heading(name)) > 1:
                raise SkillcovError(
                    tr(
                        "{file}, {place}: two columns are named “{name}”. Rename one.",
                        file=source.name,
                        place=places.name(self.sheet.header_line),
                        name=name,
                    )
                )
        return {name: self.header.index(name) for name in names}

    def _whole_rows(self, source: Source, places: Places) -> Iterator[Row]:
        width = max(index + 1 for index, name in enumerate(self.header) if name)
        most = len(self.header)
        for line, cells in self._rows(source, places):
            if len(cells) < width or (len(cells) > most and "".join(cells[most:]).strip()):
                problem = tr(
                    "The header has {expected} cells, but this row has {found}: it is cut short, "
                    "or a cell that holds the separator lacks its quotes.",
                    expected=width,
                    found=len(cells),
                )
                # A row with line breaks in its cells ends on a later line than it begins.
                ends_file = line + "".join(cells).count("\n") == places.unfinished_line
                places.refuse(source, (ends_file and places.unfinished_line) or line, problem)
            else:
                yield line, cells

    def _rows(self, source: Source, places: Places) -> Iterator[Row]:
        if not source.stretches:
            yield from self.sheet.rows(partial(places.refuse, source))
        for start, end, line, _ in source.stretches:
            with source.open() as file:
                file.seek(start)
                content = file.read(end - start)
            if not content.endswith(b"\n"):  # it has grown since `is_in_lines`
                source.needs_the_rest()
            # An open quotation mark may mean that the stretch ends inside a cell.
            yield from self.sheet.part(content, line).rows(lambda *_: source.needs_the_rest())


def _cells(flat: list[str], lines: list[int], positions: dict[str, int], places: Places) -> Cells:
    columns = {name: texts(flat[at :: len(flat) // len(lines)]) for name, at in positions.items()}
    return Cells(columns, np.array(lines), places)


def _unfinished_line(path: Path) -> int | None:
    """Return the number of the last line, if no line break follows it."""
    breaks, last = 0, "\n"
    with path.open(encoding="latin-1") as file:
        while text := file.read(BATCH_BYTES):
            breaks, last = breaks + text.count("\n"), text[-1]
    return None if last == "\n" else breaks + 1
