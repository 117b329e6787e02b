"""Masks whole Arrow columns. Only the different values that look suspect go through Python."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverage_core.masking import Masker
from coverage_core.masking.records import TEXT_FIELDS, field_masks
from coverage_core.masking.scanning import sieve
from coverage_core.readers.table.arrays import arrow, texts, vector


def masked_table(table: pa.Table, masker: Masker) -> pa.Table:
    for name in field_masks(masker).keys() & table.column_names:
        if table[name].null_count < len(table):
            column = _masked(table[name].combine_chunks(), name, masker)
            table = table.set_column(table.column_names.index(name), name, column)
    return table


def _masked(column: pa.Array, name: str, masker: Masker) -> pa.Array:
    if pa.types.is_list(column.type):
        values = _masked(column.values, name, masker)
        return pa.ListArray.from_arrays(column.offsets, values, mask=column.is_null())
    encoded = column.dictionary_encode()
    values = encoded.dictionary
    if not len(values):
        return column
    suspect = vector(pc.match_substring_regex(values, sieve(numbers=name in TEXT_FIELDS)))
    if masker.extra:
        suspect = suspect | np.fromiter(map(masker.extra_may_change, values.to_pylist()), bool)
    if not suspect.any():
        return column
    hidden = texts(list(map(field_masks(masker)[name], values.filter(arrow(suspect)).to_pylist())))
    return pc.replace_with_mask(values, arrow(suspect), hidden).take(encoded.indices)
