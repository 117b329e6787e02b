"""Moves typed rows in and out of DuckDB in bulk, as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import duckdb
import msgspec

Connection = duckdb.DuckDBPyConnection
Row = TypeVar("Row")
# The `turns` of a trace, from the two columns that hold them.
TURNS = "list_filter(list_prepend(query, later_turns), lambda turn: turn NOT NULL) AS turns"
_BATCH = 2_000


def fetch(db: Connection, row_type: type[Row], query: str, *parameters: Any) -> list[Row]:
    """Columns fill the fields of the same name."""
    return list(fetch_each(db, row_type, query, *parameters))


def fetch_each(db: Connection, row_type: type[Row], query: str, *parameters: Any) -> Iterator[Row]:
    """Yield the same rows one by one."""
    decoder = msgspec.json.Decoder(row_type)
    for (text,) in stream(db, f"SELECT to_json(found) FROM ({query}) found", *parameters):
        yield decoder.decode(text)


def stream(db: Connection, query: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
    """Yield a query's rows, of which only a few are held at once."""
    db.execute(query, parameters)
    while rows := db.fetchmany(_BATCH):
        yield from rows


def insert(db: Connection, table: str, rows: Sequence[object]) -> None:
    """Fields fill the columns of the same name."""
    if not rows:
        return
    columns = db.table(table)
    shape = dict(zip(columns.columns, map(str, columns.types), strict=True))
    for start in range(0, len(rows), _BATCH):
        db.execute(
            f"INSERT INTO {table} SELECT unnest(from_json(?, ?), max_depth := 2)",
            [_json(rows[start : start + _BATCH]), _json([shape])],
        )


def count(db: Connection, rows: str) -> int:
    """Count the rows of a table, which a WHERE clause may follow."""
    return int(db.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0])


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
