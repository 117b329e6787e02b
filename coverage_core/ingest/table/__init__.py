"""Reads the plain table: a row for each tool call or test result.

A table passes through these steps, which `reading` ties together:

1. `rows` finds it in a file, and `json_rows`, `sheet_rows` or `parquet_rows` yield its cells.
2. `layout` decides which column is which, and `naming` merges spellings and lists the rest.
3. `values` checks each cell, and `trace_ids` gives an id to rows that lack one.
4. `traces` and `trials` build the records.
"""
