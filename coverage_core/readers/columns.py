"""Traces and calls as Arrow tables: the form in which the store takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct, inspect

from coverage_core.readers.table import arrays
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
                later_turns=[trace.turns[1:] or None for trace in traces],
                earlier_replies=[trace.earlier_replies or None for trace in traces],
            ),
            calls=_table(CALLS, calls, trace_id=[t.trace_id for t in traces for _ in t.calls]),
            trace_rows=np.repeat(np.arange(len(traces)), [len(trace.calls) for trace in traces]),
        )


def _table(schema: pa.Schema, rows: Sequence[object], **derived: Sequence[object]) -> pa.Table:
    columns = {
        name: derived[name] if name in derived else list(map(attrgetter(name), rows))
        for name in schema.names
    }
    filled = {
        name: _array(values, schema.field(name).type)
        for name, values in columns.items()
        if any(values) or values.count(None) < len(values)
    }
    return arrays.table(schema, len(rows), filled)


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if pa.types.is_string(kind):
        return arrays.texts(values if all(values) else [value or "" for value in values])
    if not pa.types.is_list(kind):
        return arrays.arrow(np.array(values, float))
    offsets = np.cumsum([0, *(len(value or ()) for value in values)], dtype=np.int32)
    items = arrays.texts([item for value in values for item in value or ()])
    lists = pa.ListArray.from_arrays(arrays.arrow(offsets), items)
    return arrays.null_unless(np.array([value is not None for value in values]), lists)
