"""The temporary tables `new_traces` and `new_calls`, in which an ingest gathers masked rows."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from coverage_core.ingest.columns import CALLS, TRACES, Columns
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.table.arrays import Vector, arrow
from coverage_core.records import Trace
from coverage_core.store.pieces import ready_to_store
from coverage_core.store.rows import Connection

TRACES_PER_BATCH = 2_000
_BYTES_PER_INSERT = 8 * 2**20
# Beyond this, the masked rows wait on disk. Each of DuckDB's threads needs its share of it.
_MEMORY = 180 * 2**20
_THREADS = 2


class NewTables:
    """Masks and inserts one batch on a second thread while the next one is being read.

    Each trace gets a number, its `part`, counted from 1 in the order in which they were added.
    """

    def __init__(
        self, db: Connection, masker: Masker, worker: ThreadPoolExecutor, keeps_offers: bool
    ) -> None:
        self.masker, self.keeps_offers = masker, keeps_offers
        self._db, self._worker = db, worker
        self._traces: list[Trace] = []  # of any number of files, so that small ones cost little
        self._waiting: list[Columns] = []
        self._waiting_bytes = 0
        self._sources: list[Vector] = []  # the file of each waiting trace
        self._traces_sources: list[int] = []
        self._inserting: Future[None] | None = None
        self._parts = self._position = self._largest = 0
        # The reader needs the other core, and rows that only pass through are not worth packing.
        db.execute("SET threads = 1; SET checkpoint_threshold = '1TB'")
        for name, schema, further in (
            ("traces", TRACES, "'' AS logged_id, 0 AS updated_by"),
            ("calls", CALLS.remove(0), "0::BIGINT AS position"),
        ):
            db.register("batch", _Stream(pa.Table.from_batches([], schema)))
            columns = f"*, 0 AS source_id, 0::BIGINT AS part, {further}"
            db.execute(f"CREATE TEMP TABLE new_{name} AS SELECT {columns} FROM batch")

    def add_trace(self, trace: Trace, source_id: int) -> None:
        if not self.keeps_offers:
            trace.offered = []
        self._traces.append(trace)
        self._traces_sources.append(source_id)
        if len(self._traces) >= TRACES_PER_BATCH:
            self._pack_traces()

    def add_columns(self, columns: Columns, source_id: int) -> None:
        self._pack_traces()
        self._queue(columns, np.full(len(columns.traces), source_id, np.int32))

    def add_ready(self, columns: Columns, source_id: int) -> Vector:
        """Add what is masked already, and return the parts that its traces get."""
        self._flush()
        return self._submit(columns, np.full(len(columns.traces), source_id, np.int32), ready=True)

    def remove(self, parts: Vector) -> None:
        self._settle()
        self._db.register("batch", _Stream(pa.table({"part": arrow(parts)})))
        self._db.execute("CREATE OR REPLACE TEMP TABLE removed AS FROM batch")
        for name in ("new_traces", "new_calls"):
            self._db.execute(f"DELETE FROM {name} WHERE part IN (FROM removed)")

    def finish(self) -> None:
        self._settle()
        self._db.unregister("batch")
        self._db.execute(f"SET threads = {_THREADS}; RESET checkpoint_threshold")

    def _pack_traces(self) -> None:
        if self._traces:
            columns, sources = Columns.of(self._traces), np.array(self._traces_sources, np.int32)
            self._traces, self._traces_sources = [], []
            self._queue(columns, sources)

    def _queue(self, columns: Columns, sources: Vector) -> None:
        self._waiting.append(columns)
        self._sources.append(sources)
        self._waiting_bytes += columns.calls.nbytes + columns.traces.nbytes
        if self._waiting_bytes >= _BYTES_PER_INSERT:
            self._flush()

    def _flush(self) -> None:
        self._pack_traces()
        if self._waiting:
            self._submit(Columns.joined(self._waiting), np.concatenate(self._sources), ready=False)
        self._waiting, self._sources, self._waiting_bytes = [], [], 0

    def _settle(self) -> None:
        self._flush()
        if self._inserting:
            self._inserting.result()

    def _submit(self, columns: Columns, sources: Vector, ready: bool) -> Vector:
        if self._inserting:
            self._inserting.result()
        parts = np.arange(len(sources)) + self._parts + 1
        self._parts += len(parts)
        self._inserting = self._worker.submit(self._insert, columns, sources, parts, ready)
        return parts

    def _insert(self, columns: Columns, sources: Vector, parts: Vector, ready: bool) -> None:
        if not ready:
            columns = ready_to_store(columns, self.masker)
        rows = columns.trace_rows
        traces = _with(columns.traces, source_id=sources, part=parts)
        self._append("new_traces", traces, "(coalesce(rank, 0) AS rank), trace_id AS logged_id")
        positions = np.arange(len(rows)) + self._position + 1
        calls = _with(columns.calls, source_id=sources[rows], part=parts[rows], position=positions)
        self._append("new_calls", calls, "(coalesce(kind, 'tool') AS kind)")
        self._position += len(rows)

    def _append(self, name: str, table: pa.Table, replaced: str) -> None:
        if table.nbytes > self._largest:  # one huge record must fit too
            self._largest = table.nbytes
            self._db.execute(f"SET memory_limit = '{max(_MEMORY, 10 * self._largest)} bytes'")
        self._db.register("batch", _Stream(table))
        self._db.execute(f"INSERT INTO {name} BY NAME SELECT * REPLACE {replaced} FROM batch")


def _with(table: pa.Table, **further: Vector) -> pa.Table:
    for name, values in further.items():
        table = table.append_column(name, arrow(values))
    return table


class _Stream:
    """Given the table itself, DuckDB imports pyarrow.dataset and, with that, pandas."""

    def __init__(self, table: pa.Table) -> None:
        self.__arrow_c_stream__ = table.__arrow_c_stream__
