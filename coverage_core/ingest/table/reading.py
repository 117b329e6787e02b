"""Reads a file's tables from end to end: containers, columns, checked rows, traces and trials."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.ingest.foreign import only_expected_calls
from coverage_core.ingest.listed_calls import listed_call
from coverage_core.ingest.sheets import heading
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.table import rows, words
from coverage_core.ingest.table.arrays import texts
from coverage_core.ingest.table.cells import TableFile
from coverage_core.ingest.table.layout import Layout, holds_expectations, is_ours
from coverage_core.ingest.table.moments import Moments
from coverage_core.ingest.table.naming import Namer
from coverage_core.ingest.table.trace_ids import with_trace_ids
from coverage_core.ingest.table.traces import columns_of
from coverage_core.ingest.table.trials import Trials
from coverage_core.ingest.table.values import Rows, checked_rows
from coverage_core.ingest.values import parsed
from coverage_core.language import tr
from coverage_core.records import Trace

_MOST_LISTED = 20


def tables(source: Source) -> list[TableFile]:
    """Return the file, or each sheet of it, if it has columns that we know."""
    return [
        container
        for container in rows.containers(source)
        if is_ours(rows.header(source, container), source.options.columns)
    ]


def only_expectations(source: Source) -> bool:
    """Tell whether the file's tables say what an agent should call, and not what it did."""
    headers = (rows.header(source, container) for container in tables(source))
    return all(holds_expectations(header, source.options.columns) for header in headers)


def records(source: Source) -> Iterator[Record]:
    """Yield batches of traces and calls as they are read, and then the trials."""
    found = _required_tables(source)
    layouts = [
        Layout(source, container)
        for container in found
        if not holds_expectations(rows.header(source, container), source.options.columns)
    ]
    if not layouts:
        raise SkillcovError(f"{source.name}: {only_expected_calls()}")
    namers = [Namer(source, layout.container.header) for layout in layouts]
    trials, has_rows = Trials(source), False
    listed: list[Trace] = []

    def batches() -> Iterator[Rows]:
        for layout, namer in zip(layouts, namers, strict=True):
            moments = Moments(source.options.zone, partial(layout.cells_of, "timestamp"))
            for cells in rows.batches(source, layout.container):
                named = namer.named(cells, layout.columns(cells.columns))
                batch = checked_rows(source, named, moments)
                listed.extend(_listed_traces(source, batch))
                yield batch

    for batch, derived in with_trace_ids(source, batches()):
        has_rows = True
        yield from listed
        listed.clear()
        trials.add(batch, derived)
        if len(traced := np.flatnonzero(batch.has("trace_id"))):
            yield columns_of(batch.take(traced))
    _check_chosen_columns(source, {name for namer in namers for name in namer.seen})
    if not (has_rows or source.skipped or source.options.growing):  # it may be a lost log
        raise SkillcovError(
            tr("{file}: it holds no records. Export it again, or remove it.", file=source.name)
        )
    if unused := list(dict.fromkeys(name for namer in namers for name in namer.unused())):
        shown = ", ".join(name[:60] for name in unused[:_MOST_LISTED])
        more = ", …" if len(unused) > _MOST_LISTED else ""
        source.notes.append(tr("These columns are not read: {names}.", names=shown + more))
    yield from trials.records()


def queries(source: Source) -> list[str]:
    """Return the query of every row, in order, with "" for a row that has none."""
    found: list[str] = []
    for container in _required_tables(source):
        namer = Namer(source, container.header)
        for cells in rows.batches(source, container):
            names = words.column_names(cells.columns, source.options.columns).get("query")
            column = namer.merged("query", names, cells) if names else None
            found += [""] * len(cells.lines) if column is None else column.to_pylist()
    return found


def _listed_traces(source: Source, batch: Rows) -> Iterator[Trace]:
    """Yield the trace of each row that lists its calls in one cell, and give the row its id."""
    if "calls" not in batch.texts:
        return
    ids = batch.text("trace_id").to_pylist()
    for row, cell in enumerate(batch.texts["calls"].to_pylist()):
        if cell.isdecimal() and int(cell[:9]):  # it says how many there were, not which
            continue
        ids[row] = ids[row] or source.unnamed()
        try:
            yield Trace(ids[row], list(map(listed_call, _items(cell))))
        except BadRecord as problem:
            batch.places.refuse(source, int(batch.lines[row]), str(problem))
    batch.texts["trace_id"] = texts(ids)


def _items(cell: str) -> list[Any]:
    listed = parsed(cell)
    if isinstance(listed, str):
        return [] if cell == "0" else words.tags(listed.replace("->", ",").replace("→", ","))
    return listed if isinstance(listed, list) else [listed]


def _required_tables(source: Source) -> list[TableFile]:
    for column, name in source.options.columns.items():
        if name and column not in words.COLUMNS:
            raise SkillcovError(
                tr("--column: there is no field “{name}”.", name=column)
                + did_you_mean(column, words.COLUMNS)
            )
    if found := tables(source):
        return found
    _check_chosen_columns(source, {n for c in rows.containers(source) for n in c.header})
    raise SkillcovError(
        tr(
            "{file}: no column is named tool, test_id, trace_id or query. Name yours with "
            "--column, as in --column tool=action_name.",
            file=source.name,
        )
    )


def _check_chosen_columns(source: Source, header: set[str]) -> None:
    """One --column serves all the files of an ingest, so a table may have no use for it."""
    found = words.column_names(header, source.options.columns)
    unknown = sorted(name for name in header.difference(*found.values()) if name)
    headings = set(map(heading, header))
    for column, chosen in source.options.columns.items():
        name = chosen or ("" if column in words.COLUMNS else column)
        if not name or heading(name) in headings:
            continue
        problem = tr("There is no column “{name}”.", name=name) + did_you_mean(name, unknown)
        if unknown and chosen:
            raise SkillcovError(
                f"{source.name}: {problem} "
                + tr("A table that needs no --column can be added to the run separately.")
            )
        source.notes.append(problem)
