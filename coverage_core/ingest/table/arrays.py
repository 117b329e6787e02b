"""Converts columns between Python, NumPy and Arrow, and has a few operations on them.

pyarrow's own converters (`pa.array`, `to_numpy`, any Python scalar given to a compute function)
import pandas, which costs more than reading a small table does.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Vector = NDArray[Any]
_BETWEEN = "\x1f"


def texts(values: Sequence[str]) -> pa.Array:
    """Return Python strings as an Arrow array."""
    joined = _BETWEEN.join(values).encode(errors="replace")
    array = split(joined, _BETWEEN)
    if len(array) == len(values):
        return array
    encoded = [value.encode(errors="replace") for value in values]
    return _strings(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def split(content: bytes, separator: str) -> pa.Array:
    return pc.split_pattern(_strings(content, np.array([0, len(content)])), separator).values


def repeated(text: str, size: int) -> pa.Array:
    return pa.repeat(texts([text])[0], size)


def _strings(content: bytes, offsets: Vector) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def arrow(values: Vector) -> pa.Array:
    """Return booleans, integers or floats as an Arrow array. NaN becomes null."""
    bits = np.packbits(values, bitorder="little") if values.dtype == bool else None
    data = pa.py_buffer(np.ascontiguousarray(values) if bits is None else bits)
    array = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])
    return null_unless(~np.isnan(values), array) if values.dtype == float else array


def vector(array: pa.Array) -> Vector:
    """Return Arrow booleans or numbers, which must have no nulls, as a NumPy array."""
    if pa.types.is_boolean(array.type):
        return vector(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def filled(array: pa.Array) -> Vector:
    """Tell for each text whether it is not empty."""
    return vector(pc.binary_length(array)) > 0


def null_unless(kept: Vector, array: pa.Array) -> pa.Array:
    return array if kept.all() else pc.if_else(arrow(kept), array, pa.nulls(1, array.type)[0])


def choose(condition: Vector, when_true: pa.Array, when_false: pa.Array | str) -> pa.Array:
    """Take each row from one array or the other, as `numpy.where` does."""
    if condition.all():
        return when_true
    other = texts([when_false])[0] if isinstance(when_false, str) else when_false
    return pc.if_else(arrow(condition), when_true, other)


def distinct(array: pa.Array) -> tuple[pa.Array, Vector]:
    """Return the different values, in order of appearance, and which one each row holds."""
    encoded = pc.dictionary_encode(array)
    return encoded.dictionary, vector(encoded.indices)


def distinct_rows(arrays: Sequence[pa.Array]) -> tuple[Vector, Vector]:
    """Return the first row of each combination of values, and which one each row holds."""
    combinations, codes = distinct(pc.binary_join_element_wise(*arrays, texts([_BETWEEN])[0]))
    return first_rows(codes, len(combinations), np.arange(len(codes))), codes


def first_rows(groups: Vector, size: int, rows: Vector) -> Vector:
    """Return, for each of `size` groups, the first of `rows` that is in it, or else -1."""
    positions = np.full(size, len(rows))
    np.minimum.at(positions, groups[rows], np.arange(len(rows)))
    found: Vector = np.append(rows, -1)[positions]
    return found


def rewritten(array: pa.Array, rewrite: Callable[[str], str]) -> pa.Array:
    """Apply a function to each text, calling it once for each different one."""
    values, codes = distinct(array)
    return texts([rewrite(value) for value in values.to_pylist()]).take(arrow(codes))


def satisfying(array: pa.Array, test: Callable[[str], bool]) -> Vector:
    """Tell for each text whether it passes a test, which is run once for each different one."""
    values, codes = distinct(array)
    return np.array(list(map(test, values.to_pylist())), bool).take(codes)


def matching(array: pa.Array, regex: str) -> Vector:
    """Tell for each text whether it holds a match of an RE2 expression."""
    return vector(pc.match_substring_regex(array, regex))


def table(schema: pa.Schema, size: int, columns: dict[str, pa.Array]) -> pa.Table:
    """Build a table from some of its columns. Absent columns and empty text become null."""
    arrays = []
    for field in schema:
        array = columns.get(field.name)
        if array is None:
            array = pa.nulls(size, field.type)
        elif pa.types.is_string(array.type) and not array.null_count:
            array = null_unless(filled(array), array)
        arrays.append(array.cast(field.type))
    return pa.Table.from_arrays(arrays, schema=schema)
