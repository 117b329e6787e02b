"""Masks what the readers give and gathers it in temporary tables, before any lock is taken."""

import math
import os
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from coverage_core.ingest.columns import CALLS, TRACES, Columns
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.masking.records import masked
from coverage_core.ingest.source import Reading
from coverage_core.ingest.table.arrays import arrow
from coverage_core.records import RunInfo, Trace, Trial
from coverage_core.store.failed_calls import with_failures
from coverage_core.store.masked_columns import masked_table
from coverage_core.store.merging import merge_parts
from coverage_core.store.results import Result
from coverage_core.store.rows import Connection
from coverage_core.store.runs import SourceFile

_TRACES_PER_BATCH = 2_000
_BYTES_PER_INSERT = 8 * 2**20
# Beyond this, the masked rows wait on disk. Each of DuckDB's threads needs its share of it.
_MEMORY = 180 * 2**20
_THREADS = 2


@dataclass
class StagedFile:
    """A file that has been read. Its traces and calls wait in `new_traces` and `new_calls`.

    There each trace has a number, its `part`, by which its calls refer to it.
    """

    source: SourceFile
    notes: list[str]
    results: list[Result] = field(default_factory=list)
    infos: list[RunInfo] = field(default_factory=list)


def stage(
    db: Connection, readings: Iterable[Reading], masker: Masker, repeat: int | None
) -> list[StagedFile]:
    files: list[StagedFile] = []
    ingest = os.urandom(8).hex()
    with ThreadPoolExecutor(max_workers=1) as worker:
        tables = _Tables(db, masker, worker)
        for reading in readings:
            source = SourceFile(
                source_id=len(files),
                ingest=ingest,
                ingested=time.time(),
                name=masker.text(reading.source.name),
                format=reading.format or "",
                digest=reading.digest if repeat is None else f"{reading.digest}#{repeat}",
            )
            files.append(StagedFile(source, reading.source.notes))
            _read(reading, files[-1], tables, masker, repeat)
        tables.finish()
    merge_parts(db)
    for source_id, traces in db.execute(
        "SELECT source_id, count(*) FROM new_traces GROUP BY ALL"
    ).fetchall():
        files[source_id].source.traces = traces
    for source_id, calls in db.execute(
        "SELECT source_id, count(*) FROM new_calls WHERE kind = 'tool' GROUP BY ALL"
    ).fetchall():
        files[source_id].source.calls = calls
    return files


def _read(
    reading: Reading, file: StagedFile, tables: "_Tables", masker: Masker, repeat: int | None
) -> None:
    source = file.source
    traces: list[Trace] = []
    for record in reading.records:
        if isinstance(record, Trace):
            traces.append(record)
            if len(traces) >= _TRACES_PER_BATCH:
                tables.add(Columns.of(traces), source.source_id)
                traces = []
        elif isinstance(record, Trial):
            if record.score is not None and not math.isfinite(record.score):
                record.score = None
            file.results.append(Result.of(masked(record, masker), source.source_id, repeat))
        elif isinstance(record, RunInfo):
            file.infos.append(record)
            source.partial = record.partial or source.partial
            if record.shard:
                source.shard, source.shards = record.shard
        else:
            tables.add(record, source.source_id)
    if traces:
        tables.add(Columns.of(traces), source.source_id)
    source.trials, source.skipped = len(file.results), reading.source.skipped


class _Tables:
    """Masks and inserts one batch on a second thread while the next one is being read."""

    def __init__(self, db: Connection, masker: Masker, worker: ThreadPoolExecutor) -> None:
        self._db, self._worker = db, worker
        self._masker = masker
        self._waiting: list[tuple[Columns, int]] = []
        self._waiting_bytes = 0
        self._inserting: Future[None] | None = None
        self._part = self._position = 0
        self._largest = 0
        # The reader needs the other core, and rows that only pass through are not worth packing.
        db.execute("SET threads = 1; SET checkpoint_threshold = '1TB'")
        for name, schema, further in (
            ("traces", TRACES, "'' AS logged_id, 0 AS updated_by"),
            ("calls", CALLS.remove(0), "0::BIGINT AS position"),
        ):
            db.register("batch", _Stream(pa.Table.from_batches([], schema)))
            columns = f"*, 0 AS source_id, 0::BIGINT AS part, {further}"
            db.execute(f"CREATE TEMP TABLE new_{name} AS SELECT {columns} FROM batch")

    def add(self, columns: Columns, source_id: int) -> None:
        self._waiting.append((columns, source_id))
        self._waiting_bytes += columns.calls.nbytes + columns.traces.nbytes
        if self._waiting_bytes >= _BYTES_PER_INSERT:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self._flush()
        self._db.unregister("batch")
        self._db.execute(f"SET threads = {_THREADS}; RESET checkpoint_threshold")

    def _flush(self) -> None:
        if self._inserting:
            self._inserting.result()
        if self._waiting:
            self._inserting = self._worker.submit(self._insert, self._waiting)
        self._waiting, self._waiting_bytes = [], 0

    def _insert(self, batches: list[tuple[Columns, int]]) -> None:
        columns, sources = zip(*batches, strict=True)
        firsts = self._part + 1 + np.cumsum([0, *(len(batch.traces) for batch in columns)])
        traces = self._joined([batch.traces for batch in columns], sources)
        traces = traces.append_column("part", arrow(np.arange(firsts[0], firsts[-1])))
        self._append("new_traces", traces, "(coalesce(rank, 0) AS rank), trace_id AS logged_id")
        calls = [with_failures(batch.calls).drop_columns("trace_id") for batch in columns]
        parts = np.concatenate([c.trace_rows + n for c, n in zip(columns, firsts, strict=False)])
        steps = self._joined(calls, sources).append_column("part", arrow(parts))
        steps = steps.append_column("position", arrow(np.arange(len(steps)) + self._position + 1))
        self._append("new_calls", steps, "(coalesce(kind, 'tool') AS kind)")
        self._part += len(traces)
        self._position += len(steps)

    def _joined(self, tables: list[pa.Table], sources: tuple[int, ...]) -> pa.Table:
        source_ids = np.repeat(np.array(sources, np.int32), list(map(len, tables)))
        table = masked_table(pa.concat_tables(tables), self._masker)
        return table.append_column("source_id", arrow(source_ids))

    def _append(self, name: str, table: pa.Table, replaced: str) -> None:
        if table.nbytes > self._largest:  # one huge record must fit too
            self._largest = table.nbytes
            self._db.execute(f"SET memory_limit = '{max(_MEMORY, 10 * self._largest)} bytes'")
        self._db.register("batch", _Stream(table))
        self._db.execute(f"INSERT INTO {name} BY NAME SELECT * REPLACE {replaced} FROM batch")


class _Stream:
    """Given the table itself, DuckDB imports pyarrow.dataset and, with that, pandas."""

    def __init__(self, table: pa.Table) -> None:
        self.__arrow_c_stream__ = table.__arrow_c_stream__
