"""Reads a table in a Parquet file.

DuckDB's `read_parquet` is no faster, and its JSON for a struct of arguments gives each call the
keys of all other calls, as nulls.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coverage_core.errors import SkillcovError
from coverage_core.ingest.sheets import cell_text
from coverage_core.ingest.source import Source
from coverage_core.ingest.table.arrays import choose, filled, null_unless, rewritten, texts, vector
from coverage_core.ingest.table.cells import BATCH_BYTES, BATCH_ROWS, Cells, Places, Wanted
from coverage_core.language import tr


@dataclass(frozen=True)
class ParquetRows:
    """The `TableFile` for Parquet."""

    header: list[str]

    @classmethod
    def of(cls, source: Source) -> "ParquetRows":
        with _opened(source) as file:
            return cls(file.schema_arrow.names)

    def is_in_lines(self, source: Source) -> bool:
        return False

    def batches(self, source: Source, wanted: Wanted) -> Iterator[Cells]:
        with _opened(source) as file:
            # Spark's old timestamp type is in UTC, but Arrow reads it as having no zone.
            in_utc = {column.name for column in file.schema if column.physical_type == "INT96"}
            names = [name for name in self.header if wanted(name)] or self.header[:1]
            done = 0
            for batch in file.iter_batches(_batch_rows(file), columns=names):
                columns = {name: _text(batch[name], name in in_utc) for name in names}
                yield Cells(columns, np.arange(len(batch)) + done + 1, Places(in_lines=False))
                done += len(batch)


def json_records(source: Source) -> Iterator[dict[str, Any]]:
    """Yield the rows as JSON would hold them: times are ISO text, and nulls are absent."""
    with _opened(source) as file:
        for batch in file.iter_batches(min(_batch_rows(file), 1024)):
            for index, field in enumerate(batch.schema):
                if pa.types.is_timestamp(field.type):  # as Python's, they would import pandas
                    times = rewritten(_text(batch[index], False), lambda t: t.replace(" ", "T"))
                    batch = batch.set_column(index, field.name, null_unless(filled(times), times))
            yield from (_plain(row) for row in batch.to_pylist(maps_as_pydicts="lossy"))


@contextmanager
def _opened(source: Source) -> Iterator[pq.ParquetFile]:
    with source.path.open("rb") as handle:
        try:
            yield pq.ParquetFile(handle, buffer_size=2**20, pre_buffer=False)
        except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
            raise SkillcovError(
                tr(
                    "{file}: the Parquet file is damaged or cut short ({problem}). "
                    "Export it again.",
                    file=source.name,
                    problem=str(error).partition("\n")[0],
                )
            ) from None


def _batch_rows(file: pq.ParquetFile) -> int:
    about = file.metadata
    size = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
    return int(max(1, min(BATCH_ROWS, BATCH_BYTES * about.num_rows // max(size, 1))))


def _text(array: pa.Array, in_utc: bool) -> pa.Array:
    """Return a column of any type as text, as a CSV file would have it."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _text(array.dictionary_decode(), in_utc)
    if pa.types.is_timestamp(kind):
        text = array.cast(pa.timestamp(kind.unit)).cast(pa.string())
        if kind.tz or in_utc:
            text = pc.binary_join_element_wise(text, *texts(["Z", ""]))
    elif (
        pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind)
    ):
        text = texts([_spelled(value) for value in array.to_pylist(maps_as_pydicts="lossy")])
    else:
        text = array.cast(pa.string())
    text.validate(full=True)
    text = choose(vector(text.is_valid()), text, "")
    # pandas turns a column of ids with a gap into floats, which Arrow writes as 1.2e+10.
    if pa.types.is_floating(kind) and vector(pc.match_substring(text, "e+")).any():
        return rewritten(text, lambda cell: cell and cell_text(float(cell)))
    return text


def _spelled(value: Any) -> str:
    value = _plain(value)
    if isinstance(value, dict | list):
        return msgspec.json.encode(value, enc_hook=str).decode()
    return "" if value is None else str(value)


def _plain(value: Any) -> Any:
    """Return a value as JSON would hold it. Nulls go, since a struct has the keys of all rows."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if "\ufffd" not in text and "\0" not in text else value.hex()
    return value if value is None or isinstance(value, str | int | float) else cell_text(value)
