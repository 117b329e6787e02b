"""Traces and calls as Arrow tables: the form in which the store takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct, inspect

from coverage_core.ingest.table import arrays
from coverage_core.records import Call, Trace, bare_type, fields_of

_SCALARS = {
    inspect.FloatType: pa.float64(),
    inspect.IntType: pa.int64(),
    inspect.BoolType: pa.bool_(),
}


def arrow_columns(record: type[Struct], *left_out: str) -> dict[str, pa.DataType]:
    """Return the Arrow type of each field of a record."""
    return {f.name: _arrow_type(f.type) for f in fields_of(record) if f.name not in left_out}


def _arrow_type(kind: inspect.Type) -> pa.DataType:
    kind = bare_type(kind)
    if isinstance(kind, inspect.ListType):
        return pa.list_(_arrow_type(kind.item_type))
    if isinstance(kind, inspect.StructType):
        return pa.struct(arrow_columns(kind.cls))
    return _SCALARS.get(type(kind), pa.string())


CALLS = pa.schema({"trace_id": pa.string()} | arrow_columns(Call))
# The first turn has a column of its own, because most questions are about the query alone.
TRACES = pa.schema(
    arrow_columns(Trace, "calls", "turns")
    | {"query": pa.string(), "later_turns": pa.list_(pa.string())}
)


@dataclass(frozen=True)
class Columns:
    """Many `Trace` parts at once."""

    traces: pa.Table
    calls: pa.Table
    trace_rows: arrays.Vector  # for each call, its row in `traces`

    @classmethod
    def of(cls, traces: Sequence[Trace]) -> "Columns":
        calls = [call for trace in traces for call in trace.calls]
        return cls(
            traces=_table(
                TRACES,
                traces,
                query=[trace.turns[0] if trace.turns else None for trace in traces],
                later_turns=[trace.turns[1:] for trace in traces],
            ),
            calls=_table(CALLS, calls, trace_id=[t.trace_id for t in traces for _ in t.calls]),
            trace_rows=np.repeat(np.arange(len(traces)), [len(trace.calls) for trace in traces]),
        )

    @classmethod
    def joined(cls, batches: Sequence["Columns"]) -> "Columns":
        firsts = np.cumsum([0, *(len(batch.traces) for batch in batches[:-1])])
        return cls(
            pa.concat_tables(batch.traces for batch in batches),
            pa.concat_tables(batch.calls for batch in batches),
            np.concatenate([b.trace_rows + n for b, n in zip(batches, firsts, strict=True)]),
        )

    def where(self, kept: arrays.Vector) -> "Columns":
        """Return the traces for which `kept` is true, with their calls."""
        calls = kept[self.trace_rows]
        return Columns(
            self.traces.filter(arrays.arrow(kept)),
            self.calls.filter(arrays.arrow(calls)),
            (np.cumsum(kept) - 1)[self.trace_rows[calls]],
        )


def _table(schema: pa.Schema, rows: Sequence[object], **derived: Sequence[object]) -> pa.Table:
    columns = {
        name: derived[name] if name in derived else list(map(attrgetter(name), rows))
        for name in schema.names
    }
    filled = {
        name: _array(values, schema.field(name).type)
        for name, values in columns.items()
        if any(values) or not _is_empty(values)
    }
    return arrays.table(schema, len(rows), filled)


def _is_empty(values: Sequence[object]) -> bool:
    missing = values.count(None)
    return missing == len(values) or missing + values.count([]) == len(values)


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """An empty list becomes NULL, as a missing value does."""
    if pa.types.is_string(kind):
        return arrays.texts(values if all(values) else [value or "" for value in values])
    if pa.types.is_struct(kind):
        fields = [_array([getattr(value, f.name) for value in values], f.type) for f in kind]
        table = arrays.table(
            pa.schema(kind), len(values), dict(zip(pa.schema(kind).names, fields, strict=True))
        )
        return table.to_struct_array().combine_chunks()
    if not pa.types.is_list(kind):
        return arrays.arrow(np.array(values, float))
    offsets = np.cumsum([0, *(len(value or ()) for value in values)], dtype=np.int32)
    items = _array([item for value in values for item in value or ()], kind.value_type)
    lists = pa.ListArray.from_arrays(arrays.arrow(offsets), items)
    return arrays.null_unless(np.array(list(map(bool, values))), lists)
