"""Reads and masks one stretch of a log. Worker processes do this, so it needs no database."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from coverage_core.ingest.columns import Columns
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.source import ReadOptions, Record, Source, Stretch
from coverage_core.ingest.stretches import Excerpt, key_of
from coverage_core.ingest.table.arrays import Vector
from coverage_core.language import set_language
from coverage_core.records import Trace
from coverage_core.store.failed_calls import with_failures
from coverage_core.store.masked_columns import masked_table


@dataclass(frozen=True)
class Piece:
    """What a stretch holds."""

    columns: Columns  # ready to store
    keys: Vector  # of each trace in `columns`
    mentions: Vector  # pairs of a trace's key and the start of a line that mentions it
    bad_records: list[tuple[str, str]]
    notes: list[str]
    has_unnamed: bool


@dataclass(frozen=True)
class PieceReader:
    """All that another process must know to read a stretch."""

    read: Callable[[Source], Iterator[Record]]
    name: str
    path: Path
    options: ReadOptions
    language: str
    masker: Masker
    keeps_offers: bool

    def __call__(self, stretch: Stretch) -> Piece:
        set_language(self.language)
        excerpt = self.excerpt([stretch])
        columns, keys = self.ready(list(excerpt.traces(self.read)))
        mentions = [(key_of(trace_id), start) for trace_id, start in excerpt.mentions]
        return Piece(
            columns,
            keys,
            # A table is read many rows at a time, so all its mentions are at the stretch's start.
            np.array(mentions or np.column_stack([keys, np.full_like(keys, stretch.start)])),
            excerpt.bad_records,
            excerpt.notes,
            excerpt.unnamed_count > 0,
        )

    def excerpt(self, stretches: list[Stretch], only: set[int] | None = None) -> Excerpt:
        return Excerpt(self.name, self.path, self.options, stretches=stretches, only=only)

    def ready(
        self, records: Sequence[Trace | Columns], only: Vector | None = None
    ) -> tuple[Columns, Vector]:
        """Return traces ready to store, and their keys. `only` lists the keys to keep."""
        traces = [record for record in records if isinstance(record, Trace)]
        for trace in () if self.keeps_offers else traces:
            trace.offered = []
        batches = [record for record in records if isinstance(record, Columns)]
        columns = Columns.joined(batches) if batches else Columns.of(traces)
        keys = np.fromiter(map(key_of, columns.traces["trace_id"].to_pylist()), np.int64)
        if only is not None:
            columns, keys = columns.where(kept := np.isin(keys, only)), keys[kept]
        return ready_to_store(columns, self.masker), keys


def ready_to_store(columns: Columns, masker: Masker) -> Columns:
    """Find the failed calls, and then mask every text."""
    calls = with_failures(columns.calls).drop_columns("trace_id")
    return replace(
        columns, traces=masked_table(columns.traces, masker), calls=masked_table(calls, masker)
    )
