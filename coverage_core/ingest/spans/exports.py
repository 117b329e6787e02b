"""Tracing tools export the same records as JSON, as CSV and as Parquet."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from coverage_core.ingest.formats import Head
from coverage_core.ingest.json_documents import converted, each
from coverage_core.ingest.sheets import Sheet, text_sheet
from coverage_core.ingest.source import ReadOptions, Source
from coverage_core.ingest.values import Json
from coverage_core.language import tr

T = TypeVar("T")

_PARQUET = b"PAR1"
# The export of every tool has one of these columns. MLflow's are known in any spelling.
_MLFLOW_COLUMNS = frozenset(["trace_metadata", "request_metadata", "spans"])
_ANY_COLUMN = re.compile(b"start_time|startTime|(?i:(trace|request).metadata|spans)")


def holds(head: Head, is_record: Callable[[Json], bool]) -> bool:
    """Tell whether a file begins with such records, as JSON or as the rows of a table."""
    if head.is_json and not head.start.startswith(_PARQUET):
        return head.has(is_record)
    rows = _rows(head, replace(head.source, options=ReadOptions(skip_bad=True), notes=[]))
    return head.has(is_record) if rows is None else any(map(is_record, islice(rows, 3)))


def exported(
    source: Source,
    convert: Callable[[Any], Iterable[T]],
    convert_text: Callable[[bytes], Iterable[T]] | None = None,
) -> Iterator[T]:
    """What `convert` makes of each record, or `convert_text` of each that is JSON."""
    if (rows := _rows(Head(source), source)) is not None:
        return each(source, "rows", rows, convert)
    return converted(source, convert_text, bytes) if convert_text else converted(source, convert)


def _rows(head: Head, source: Source) -> Iterator[Json] | None:
    if head.start.startswith(_PARQUET):
        from coverage_core.ingest.table.parquet_rows import json_records

        return json_records(source)
    is_binary = b"\0" in head.start[:100]
    if head.is_json or source.content or is_binary or not _ANY_COLUMN.search(head.start):
        return None
    open_text = partial(source.path.open, encoding="utf-8", errors="replace", newline="")
    sheet = text_sheet(open_text, lambda cells: bool(_names_in(cells)))
    return _sheet_rows(sheet, source) if sheet else None


def _names_in(header: Sequence[str]) -> Sequence[str]:
    """Return the names of an export's columns, or none if this is no export's header."""
    if "start_time" in header or "startTime" in header:
        return header
    names = ["_".join(cell.lower().split()) for cell in header]
    return [] if _MLFLOW_COLUMNS.isdisjoint(names) else names


def _sheet_rows(sheet: Sheet, source: Source) -> Iterator[Json]:
    def refuse(line: int, problem: str) -> None:
        source.bad_record(tr("line {number}", number=line), problem)

    names = _names_in(sheet.header)
    for line, cells in sheet.rows(refuse):
        source.position += sum(map(len, cells))
        if len(cells) == len(names):
            yield {name: cell for name, cell in zip(names, cells, strict=True) if cell}
        else:
            refuse(line, tr("this row has more or fewer cells than the header."))
