"""Completes schema.sql with the columns of the records, so that each record is defined once."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pyarrow as pa

from coverage_core.ingest.columns import CALLS, TRACES, arrow_columns
from coverage_core.store.results import Result
from coverage_core.store.runs import SourceFile

_SQL_TYPES = {"string": "VARCHAR", "double": "DOUBLE", "int64": "BIGINT", "bool": "BOOLEAN"}


@cache
def schema_sql() -> str:
    """Return the statements that create an empty database."""
    template = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
    return template.format(
        sources=_columns(pa.schema(arrow_columns(SourceFile))),
        traces=_columns(TRACES),
        calls=_columns(CALLS),
        trials=_columns(pa.schema(arrow_columns(Result))),
    )


def _columns(fields: Iterable[pa.Field]) -> str:
    return ", ".join(f'"{field.name}" {_sql_type(field.type)}' for field in fields)


def _sql_type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"{_sql_type(kind.value_type)}[]"
    return f"STRUCT({_columns(kind)})" if pa.types.is_struct(kind) else _SQL_TYPES[str(kind)]
