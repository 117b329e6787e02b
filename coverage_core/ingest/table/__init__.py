"""Reads the plain table: a row for each tool call or test result.

A table passes through these steps, which `reading` ties together:

1. `rows` finds it in a file, and `json_rows`, `sheet_rows` or `parquet_rows` yield its cells.
2. `layout` decides which column is which, and `naming` merges spellings and lists the rest.
3. `values` checks each cell, and `trace_ids` gives an id to rows that lack one.
4. `traces` and `trials` build the records.

pyarrow is imported inside the functions, so that `words` can be used without it.
"""

from collections.abc import Iterator

from coverage_core.ingest.source import Record, Source
from coverage_core.language import tr


def is_table(source: Source) -> bool:
    """Tell whether the start of the file shows columns that we know."""
    from coverage_core.ingest.table import reading

    return bool(reading.tables(source))


def is_eval_table(source: Source) -> bool:
    """Tell whether the table lists only the calls that are expected of an agent."""
    from coverage_core.ingest.table import reading

    return reading.only_expectations(source)


def if_no_calls() -> str:
    """Say what to do about a table in which no calls were found."""
    return tr("If a column names the tools, give it as --column tool=NAME.")


def read_table(source: Source) -> Iterator[Record]:
    """Yield batches of traces and calls as they are read, and then the trials."""
    from coverage_core.ingest.table import reading

    return reading.records(source)


def read_queries(source: Source) -> list[str]:
    """Return the query of every row, in order, with "" for a row that has none."""
    from coverage_core.ingest.table import reading

    return reading.queries(source)
