"""Applies the rule for failed calls to a whole table of calls at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverage_core.ingest.failures import ERROR_HINTS, is_plain_error
from coverage_core.ingest.table.arrays import arrow, distinct, texts, vector


def with_failures(calls: pa.Table) -> pa.Table:
    """Give each call the status that `call_status` would. Use it before results are masked.

    One search finds the few results that could be errors, and each of them is judged once.
    """
    results = calls["result"].combine_chunks()
    suspects = pc.indices_nonzero(pc.match_substring_regex(results, ERROR_HINTS))
    if not len(suspects):
        return calls
    answers, codes = distinct(results.take(suspects))
    failed = np.zeros(len(calls), bool)
    failed[vector(suspects)] = np.array(list(map(is_plain_error, answers.to_pylist())))[codes]
    status = pc.if_else(arrow(failed), texts(["error"])[0], calls["status"])
    return calls.set_column(calls.schema.get_field_index("status"), "status", status)
