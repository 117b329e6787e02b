"""Finds the tables in a file, whatever holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from coverage_core.ingest.sheets import heading, is_workbook, text_sheet, workbook_sheets
from coverage_core.ingest.source import Source
from coverage_core.ingest.table.arrays import repeated
from coverage_core.ingest.table.cells import Cells, TableFile, Wanted
from coverage_core.ingest.table.datasets import partition_values
from coverage_core.ingest.table.json_rows import JsonRows
from coverage_core.ingest.table.sheet_rows import SheetRows
from coverage_core.ingest.table.words import column_names, is_side_note, left_out_headings


def containers(source: Source, any_header: bool = False) -> list[TableFile]:
    """With `any_header`, the fullest of a sheet's first rows is its header, known to us or not."""
    with source.path.open("rb") as file:
        head = file.read(4096)
    if head.startswith(b"PAR1"):
        from coverage_core.ingest.table.parquet_rows import ParquetRows

        return [ParquetRows.of(source)]
    if head.lstrip().startswith(b"{") or head.translate(None, b" \t\r\n").startswith(b"[{"):
        return [JsonRows.of(source)]

    def score(cells: Sequence[str]) -> int:
        if any_header:
            return sum(map(bool, cells))
        return len(column_names(cells, source.options.columns))

    if is_workbook(source.path):
        return [SheetRows(sheet) for sheet in workbook_sheets(source.path, source.name, score)]
    open_text = partial(source.path.open, encoding="utf-8-sig", errors="replace", newline="")
    sheet = None if b"\0" in head[:64] else text_sheet(open_text, score)
    return [SheetRows(sheet)] if sheet else []


def header(source: Source, container: TableFile) -> list[str]:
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
    """Where the user keeps the file, which may have been unpacked elsewhere."""
    return source.path if source.parts else Path(source.name)


def json_records(source: Source) -> Iterator[dict[str, Any]]:
    """The rows of a Parquet file as JSON would hold them: times are ISO text, nulls are absent."""
    from coverage_core.ingest.table.parquet_rows import parquet_records

    return parquet_records(source)
