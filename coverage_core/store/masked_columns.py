"""Masks whole Arrow columns: each different value once, and only if a rule may change it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverage_core.ingest.masking import Masker
from coverage_core.ingest.masking.records import MaskOfField, field_masks
from coverage_core.ingest.masking.scanning import may_change
from coverage_core.ingest.table.arrays import arrow, texts


def masked_table(table: pa.Table, masker: Masker) -> pa.Table:
    """Return the table with every column masked that is a text field of a record."""
    for name, mask in field_masks(masker).items():
        if name in table.column_names and table[name].null_count < len(table):
            column = _masked(table[name].combine_chunks(), mask, masker)
            table = table.set_column(table.column_names.index(name), name, column)
    for place, field in enumerate(table.schema):
        nested = pa.types.is_list(field.type) and pa.types.is_struct(field.type.value_type)
        if nested and table[place].null_count < len(table):  # a list of records
            lists = table[place].combine_chunks()
            records = masked_table(pa.Table.from_struct_array(lists.values), masker)
            items = records.to_struct_array().combine_chunks()
            column = pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())
            table = table.set_column(place, field.name, column)
    return table


def _masked(column: pa.Array, mask: MaskOfField, masker: Masker) -> pa.Array:
    if pa.types.is_list(column.type):
        values = _masked(column.values, mask, masker)
        return pa.ListArray.from_arrays(column.offsets, values, mask=column.is_null())
    encoded = column.dictionary_encode()
    values = encoded.dictionary
    if not len(values):
        return column
    suspect = np.array(may_change(values.cast(pa.large_binary()).to_pylist()))
    if masker.extra:
        suspect |= np.fromiter(map(masker.extra_may_change, values.to_pylist()), bool)
    if not suspect.any():
        return column
    hidden = texts(list(map(mask, values.filter(arrow(suspect)).to_pylist())))
    return pc.replace_with_mask(values, arrow(suspect), hidden).take(encoded.indices)
