"""Reads a file's tables from end to end: containers, columns, checked rows, traces and trials."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.ingest.foreign import only_expected_calls
from coverage_core.ingest.listed_calls import listed_call
from coverage_core.ingest.sheets import heading
from coverage_core.ingest.source import BadRecord, Record, Source
from coverage_core.ingest.table import rows, words
from coverage_core.ingest.table.arrays import texts
from coverage_core.ingest.table.cells import TableFile, note_unread
from coverage_core.ingest.table.layout import MAY_HOLD_OUTCOMES, Layout, is_ours
from coverage_core.ingest.table.moments import Moments
from coverage_core.ingest.table.naming import Namer
from coverage_core.ingest.table.trace_ids import with_trace_ids
from coverage_core.ingest.table.traces import columns_of
from coverage_core.ingest.table.trials import Trials
from coverage_core.ingest.table.values import Rows, checked_rows
from coverage_core.ingest.values import parsed
from coverage_core.language import tr
from coverage_core.records import Trace


def tables(source: Source) -> list[TableFile]:
    """Return the file, or each sheet of it, if it has columns that we know."""
    return [
        container
        for container in rows.containers(source)
        if is_ours(rows.header(source, container), source.options.columns)
    ]


def is_table(source: Source) -> bool:
    """Tell whether the start of the file shows columns that we know."""
    return bool(tables(source))


def is_eval_table(source: Source) -> bool:
    """Tell whether the file's tables say what an agent should call, and not what it did."""
    return all(_holds_expectations(source, container) for container in tables(source))


def is_in_lines(source: Source) -> bool:
    """Tell whether a table can be cut at line breaks."""
    return all(table.is_in_lines(source) for table in tables(source))


def if_no_calls() -> str:
    """Say what to do about a table in which no calls were found."""
    return tr("If a column names the tools, give it as --column tool=NAME.")


def read_table(source: Source) -> Iterator[Record]:
    """Yield batches of traces and calls as they are read, and then the trials."""
    found = [table for table in _required_tables(source) if not _holds_expectations(source, table)]
    if not found:
        raise SkillcovError(f"{source.name}: {only_expected_calls()}")
    namers = [Namer(source, container.header) for container in found]
    trials, has_rows = Trials(source), False
    listed: list[Trace] = []

    def batches() -> Iterator[Rows]:
        for container, namer in zip(found, namers, strict=True):
            layout = Layout(source, container)
            moments = Moments(source.options.zone, partial(layout.cells_of, "timestamp"))
            for cells in rows.batches(source, container):
                named = namer.named(cells, layout.columns(cells.columns))
                batch = checked_rows(source, named, moments)
                listed.extend(_listed_traces(source, batch))
                yield batch

    for batch, derived in with_trace_ids(source, batches()):
        has_rows = True
        yield from listed
        listed.clear()
        trials.add(batch, derived)
        if len(traced := batch.where(batch.has("trace_id"))):
            yield columns_of(traced)
    _check_chosen_columns(source, {name for namer in namers for name in namer.seen})
    if not (has_rows or source.skipped or source.options.growing):  # it may be a lost log
        raise SkillcovError(
            tr("{file}: it holds no records. Export it again, or remove it.", file=source.name)
        )
    note_unread(source, (name for namer in namers for name in namer.unused()))
    yield from trials.records()


def read_queries(source: Source) -> list[str]:
    """Return the query of every row, in order, with "" for a row that has none."""
    found: list[str] = []
    for container in _required_tables(source):
        namer = Namer(source, container.header)
        for cells in rows.batches(source, container):
            names = words.column_names(cells.columns, source.options.columns).get("query")
            column = namer.merged("query", names, cells) if names else None
            found += [""] * len(cells.lines) if column is None else column.to_pylist()
    return found


def _holds_expectations(source: Source, container: TableFile) -> bool:
    """Tell whether a table has expected calls, but neither real calls nor results."""
    header = rows.header(source, container)
    names = words.column_names(header, source.options.columns)
    happened = names.keys() & {"tool", "calls", "outcome", "score", *MAY_HOLD_OUTCOMES}
    return not happened and any(map(words.names_expected_calls, header))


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
    """Return the file's tables, or raise an error that says why it has none."""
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
    """Report each --column that names no column of this table.

    One option serves all the files of an ingest. So it is only a note, unless the table has
    unknown columns, one of which may be the one that was meant.
    """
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
        source.needs_the_rest()
        source.notes.append(problem)
