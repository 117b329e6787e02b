"""Stages a long log stretch by stretch: on every core, and without what was read before."""

from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from coverage_core.ingest import grouping
from coverage_core.ingest.columns import Columns
from coverage_core.ingest.source import Reading, Stretch
from coverage_core.ingest.stretches import Inseparable
from coverage_core.ingest.table.arrays import Vector
from coverage_core.language import current_language
from coverage_core.store.bookmarks import Bookmark, pairs_in
from coverage_core.store.new_tables import TRACES_PER_BATCH, NewTables
from coverage_core.store.pieces import Piece, PieceReader
from coverage_core.store.rows import Connection
from coverage_core.store.workers import results_of

_NONE = np.zeros(0, np.int64)


class LongLog:
    """Stages the same traces as reading the log whole would, less those that cannot have changed.

    A trace cannot have changed if all its lines, then and now, are in the stretches that the
    `earlier` bookmark lists as done and that the log still begins with.
    """

    def __init__(
        self, reading: Reading, source_id: int, tables: NewTables, earlier: Bookmark
    ) -> None:
        assert reading.read
        self.reading, self.source_id, self._tables = reading, source_id, tables
        source, self._earlier = reading.source, earlier
        self._reader = PieceReader(
            reading.read,
            source.name,
            source.path,
            replace(source.options, progress=None, columns=dict(source.options.columns)),
            current_language(),
            tables.masker,
            tables.keeps_offers,
        )
        done = set(earlier.done)
        self._is_done = np.array([stretch.digest in done for stretch in reading.stretches])
        self._done = [stretch.digest for stretch in reading.stretches if stretch.digest in done]
        self._parts, self._keys = [_NONE], [_NONE]  # of the staged traces
        self._mentions = self._unchanged = pairs_in(b"")
        self._has_unnamed = False
        # The store joins the parts of a table's trace. Other formats need all its lines at once.
        self._is_table = reading.format == "table"

    def stage(self) -> bool:
        """Return false, with nothing staged, if the log must be read whole."""
        source = self.reading.source
        # Reading it whole needs no other process, and explains whatever is wrong with the file.
        with suppress(Inseparable, BrokenExecutor, OSError, RecursionError):
            self._read_again(self._read_new())
            if source.path.stat().st_size >= self.reading.stretches[-1].end:  # not rotated since
                source.advance(self.reading.stretches[-1].end)
                return True
        self._tables.remove(np.concatenate(self._parts))
        source.skipped = 0
        source.notes.clear()
        return False

    @property
    def unchanged(self) -> tuple[int, int]:
        """Count the traces and the tool calls that were left unread."""
        return len(self._unchanged), int(self._unchanged[:, 1].sum())

    def bookmark(self, db: Connection, ingest: str) -> Bookmark | None:
        """Return the log's next bookmark, once the staged parts have been merged."""
        if self._has_unnamed:  # such a trace is known by its place among all the others
            return None
        sizes = db.execute(f"""
            SELECT part, coalesce(calls, 0) AS calls FROM new_traces LEFT JOIN (
                SELECT part, count(*) AS calls FROM new_calls WHERE kind = 'tool' GROUP BY part
            ) USING (part) WHERE source_id = {self.source_id}""").fetchnumpy()
        rows = np.searchsorted(np.concatenate(self._parts), np.asarray(sizes["part"]))
        staged = np.column_stack([np.concatenate(self._keys)[rows], np.asarray(sizes["calls"])])
        every = np.concatenate([self._unchanged, staged])
        return Bookmark(ingest, self._done, self._mentions.tobytes(), every.tobytes())

    def _read_new(self) -> Vector:
        """Stage the stretches that are not done, and return their mentions."""
        source, stretches = self.reading.source, self.reading.stretches
        new = [stretch for stretch, done in zip(stretches, self._is_done, strict=True) if not done]
        mentions, shared, traces = [pairs_in(b"")], 0, 0
        with closing(results_of(self._reader, new)) as pieces:
            for stretch, piece in zip(new, pieces, strict=True):
                shared += int(np.isin(piece.keys, mentions[-1][:, 0]).sum())
                traces += len(piece.keys)
                # A log without calls gets advice. Reading most traces twice would gain nothing.
                is_tangled = 3 * shared > traces + 100 and not self._is_table
                if (not stretch.start and not _has_tools(piece)) or is_tangled:
                    raise Inseparable
                for place, problem in piece.bad_records:
                    source.bad_record(place, problem)
                source.notes += [note for note in piece.notes if note not in source.notes]
                self._add(piece.columns, piece.keys)
                mentions.append(piece.mentions)
                self._has_unnamed |= piece.has_unnamed
                if not piece.bad_records:
                    self._done.append(stretch.digest)
                source.advance(stretch.end)
        if self._has_unnamed and self._is_done.any():
            raise Inseparable
        return np.concatenate(mentions)

    def _read_again(self, new: Vector) -> None:
        """Read as one each trace that may have changed and is not all in one new stretch."""
        starts = [stretch.start for stretch in self.reading.stretches]

        def stretch_of(mentions: Vector) -> Vector:
            return np.searchsorted(starts, mentions[:, 1], "right") - 1

        old, sizes = pairs_in(self._earlier.mentions), pairs_in(self._earlier.sizes)
        stands = self._is_done[stretch_of(old)] & (old[:, 1] < self.reading.stretches[-1].end)
        changed = np.concatenate([new[:, 0], old[~stands, 0]])
        changed = changed if len(old) else _NONE  # which spares sorting the keys of a new log
        self._unchanged = sizes[~np.isin(sizes[:, 0], changed)]
        self._mentions = every = np.concatenate([old[stands], new])
        again = old[stands & np.isin(old[:, 0], changed), 0]
        if not self._is_table:
            by_key = new[np.argsort(new[:, 0])]
            crosses = (np.diff(by_key[:, 0]) == 0) & (np.diff(stretch_of(by_key)) != 0)
            again = np.concatenate([by_key[1:][crosses, 0], again])
        if not len(again):
            return
        self._tables.remove(np.concatenate(self._parts)[np.isin(np.concatenate(self._keys), again)])
        wanted = every[np.isin(every[:, 0], again)]
        if self._is_table:
            for number in np.unique(stretch_of(wanted)):
                rows = self._reader.excerpt([self.reading.stretches[number]])
                self._add(*self._reader.ready(list(rows.traces(self._reader.read)), only=again))
            return
        # With the first line of each window, traces are grouped just as in the whole file.
        lines = np.unique(every[:, 1])
        firsts = lines[np.diff(lines // grouping.WINDOW_BYTES, prepend=-1) > 0]
        each_line = [Stretch(at, at + 1) for at in np.union1d(firsts, wanted[:, 1]).tolist()]
        traces = self._reader.excerpt(each_line, set(again.tolist())).traces(self._reader.read)
        while batch := list(islice(traces, TRACES_PER_BATCH)):
            self._add(*self._reader.ready(batch))

    def _add(self, columns: Columns, keys: Vector) -> None:
        self._parts.append(self._tables.add_ready(columns, self.source_id))
        self._keys.append(keys)


def _has_tools(piece: Piece) -> bool:
    return "tool" in piece.columns.calls["kind"].unique().to_pylist()
