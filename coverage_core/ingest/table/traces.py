"""Turns a batch of rows into a table of calls and a table of traces."""

import numpy as np
import pyarrow as pa

from coverage_core.ingest.columns import CALLS, TRACES, Columns
from coverage_core.ingest.identity import LONGEST_PAUSE
from coverage_core.ingest.table import arrays
from coverage_core.ingest.table.arrays import Vector, arrow, distinct, null_unless
from coverage_core.ingest.table.values import Rows


def columns_of(rows: Rows) -> Columns:
    """Turn rows, all of which have a trace id, into traces and calls."""
    ids, trace_of = _split_at_pauses(*distinct(rows.texts["trace_id"]), rows.number("timestamp"))
    calls = rows.has("tool")
    return Columns(_traces(rows, ids, trace_of), _calls(rows.where(calls)), trace_of[calls])


def _split_at_pauses(ids: pa.Array, trace_of: Vector, times: Vector) -> tuple[pa.Array, Vector]:
    """Start another part wherever an id falls silent for long. The store may join them again."""
    order = np.lexsort((times, trace_of))
    new_id = np.diff(trace_of[order], prepend=-1) != 0
    starts = new_id | (np.diff(times[order], prepend=np.nan) > LONGEST_PAUSE)
    part_of = np.empty_like(trace_of)
    part_of[order] = np.cumsum(starts) - 1
    return ids.take(arrow(trace_of[order][starts])), part_of


def _calls(rows: Rows) -> pa.Table:
    columns = rows.texts | {
        "started": arrow(rows.number("timestamp")),
        "duration_ms": arrow(rows.number("duration_ms")),
        "kind": arrays.repeated("tool", len(rows)),
    }
    return arrays.table(CALLS, len(rows), columns)


def _traces(rows: Rows, ids: pa.Array, trace_of: Vector) -> pa.Table:
    """Sum up the rows of each trace. `trace_of` gives each row's position in `ids`."""
    size, times = len(ids), rows.number("timestamp")
    order = np.argsort(times, kind="stable")  # rows without a time come last, as they were given

    def first(column: str, among: Vector) -> pa.Array | None:
        if column not in rows.texts:
            return None
        found = arrays.first_rows(trace_of, size, among[rows.has(column)[among]])
        return rows.texts[column].take(null_unless(found >= 0, arrow(found)))

    def reduced(operation: np.ufunc, values: Vector) -> pa.Array:
        found = np.full(size, np.nan)
        operation.at(found, trace_of, values)
        return arrow(found)

    def total(values: Vector) -> pa.Array:
        known = np.bincount(trace_of, ~np.isnan(values), size) > 0
        return null_unless(known, arrow(np.bincount(trace_of, np.nan_to_num(values), size)))

    # A total that is not split is kept as input, so that the sum of both is right.
    split = rows.has("input_tokens", "output_tokens")
    input_tokens = np.where(split, rows.number("input_tokens"), rows.number("tokens"))
    columns = {
        "trace_id": ids,
        "query": first("query", order),
        "later_turns": _others(rows, "query", trace_of, size, order, after_first=True),
        "earlier_replies": _others(rows, "reply", trace_of, size, order, after_first=False),
        "reply": first("reply", order[::-1]),
        "model": first("model", order),
        "started": reduced(np.fmin, times),
        "ended": reduced(np.fmax, times + np.nan_to_num(rows.number("duration_ms")) / 1000),
        "input_tokens": total(input_tokens),
        "output_tokens": total(rows.number("output_tokens")),
        "rank": arrow(np.zeros(size, np.int64)),
    }
    return arrays.table(TRACES, size, columns)


def _others(
    rows: Rows, column: str, trace_of: Vector, size: int, order: Vector, after_first: bool
) -> pa.Array | None:
    """List each trace's texts after its first, or before its last, without direct repeats."""
    if column not in rows.texts:
        return None
    said = order[rows.has(column)[order]]
    said = said[np.argsort(trace_of[said], kind="stable")]
    traces, texts = trace_of[said], distinct(rows.texts[column])[1][said]
    changes = (traces[1:] == traces[:-1]) & (texts[1:] != texts[:-1])
    if not changes.any():
        return None
    counts = np.bincount(traces[1:][changes], minlength=size)
    offsets = arrow(np.append(0, np.cumsum(counts)).astype(np.int32))
    kept = rows.texts[column].take(arrow((said[1:] if after_first else said[:-1])[changes]))
    return pa.ListArray.from_arrays(offsets, kept, mask=arrow(counts == 0))
