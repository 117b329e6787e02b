"""Finds the tables in a file, whatever holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from coverage_core.ingest.sheets import heading, is_workbook, text_sheet, workbook_sheets
from coverage_core.ingest.source import Source
from coverage_core.ingest.table.arrays import repeated
from coverage_core.ingest.table.cells import Cells, TableFile, Wanted
from coverage_core.ingest.table.datasets import partition_values
from coverage_core.ingest.table.json_rows import JsonRows
from coverage_core.ingest.table.sheet_rows import SheetRows
from coverage_core.ingest.table.words import column_names, is_side_note, left_out_headings


def containers(source: Source, any_header: bool = False) -> list[TableFile]:
    """Return the tables in a file. With `any_header`, their columns need not be known to us."""
    with source.path.open("rb") as file:
        head = file.read(4096)
    if head.startswith(b"PAR1"):
        from coverage_core.ingest.table.parquet_rows import ParquetRows

        return [ParquetRows.of(source)]
    if head.lstrip().startswith(b"{") or head.translate(None, b" \t\r\n").startswith(b"[{"):
        return [JsonRows.of(Source(source.name, source.path, source.options))]  # not a stretch

    def score(cells: Sequence[str]) -> int:
        if any_header:
            return sum(map(bool, cells))
        return len(column_names(cells, source.options.columns))

    if is_workbook(source.path):
        return [SheetRows(sheet) for sheet in workbook_sheets(source.path, source.name, score)]
    open_text = partial(source.path.open, encoding="utf-8-sig", errors="replace", newline="")
    is_binary = b"\0" in head[:64].partition(b"\n")[0]
    sheet = None if is_binary else text_sheet(open_text, score)
    return [SheetRows(sheet)] if sheet else []


def header(source: Source, container: TableFile) -> list[str]:
    """Return the table's column names, with those that stand in folder names."""
    return [*container.header, *partition_values(_own_path(source))]


def batches(source: Source, container: TableFile) -> Iterator[Cells]:
    """Yield the table's rows, with the columns that stand in folder names."""
    chosen = {heading(name) for name in source.options.columns.values() if name}
    left_out = left_out_headings(source.options.columns)

    @cache
    def wanted(name: str) -> bool:
        """Unknown columns are read too, to see whether they hide nested content."""
        return heading(name) in chosen or not (heading(name) in left_out or is_side_note(name))

    for path, cells in _own_batches(source, container, wanted):
        size = len(cells.lines)
        constant = {name: repeated(value, size) for name, value in partition_values(path).items()}
        yield replace(cells, columns=constant | cells.columns)


def _own_batches(
    source: Source, container: TableFile, wanted: Wanted
) -> Iterator[tuple[Path, Cells]]:
    if not source.parts:
        yield from ((_own_path(source), cells) for cells in container.batches(source, wanted))
    for done, path in enumerate(source.parts, 1):
        part = replace(source, name=str(path), path=path, parts=[])
        for cells in containers(part)[0].batches(part, wanted):
            places = replace(cells.places, part=str(path.relative_to(source.name)))
            yield path, replace(cells, places=places)
        if source.options.progress:
            source.options.progress(source.name, done, len(source.parts))


def _own_path(source: Source) -> Path:
    """Return where the user keeps the file, since we may be reading an unpacked copy."""
    return source.path if source.parts else Path(source.name)
