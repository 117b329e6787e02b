"""Keeps received spans safe, masked, until their traces are whole and go into the database.

A span is acknowledged as soon as it is here. DuckDB is too slow to open for each request, and half
a trace can be misread, so the spool is a small SQLite file beside the database. Its owner holds a
lock on it. A spool that nobody holds was left by a process that was killed.
"""

import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Self

import msgspec
from filelock import FileLock, Timeout

from coverage_core.ingest.masking import Masker
from coverage_core.ingest.spans.conventions import Span
from coverage_core.ingest.spans.gist import Gists
from coverage_core.ingest.spans.tree import traces_in
from coverage_core.records import Trace
from coverage_core.store.ingesting import Destination

# In seconds. Exporters send every five, and a trace's outermost span ends last.
QUIET_WHEN_ENDED = 7
QUIET_WHEN_OPEN = 300
KEPT_WHEN_STORED = 600  # so that a late span is still read together with the rest of its trace

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS destination (json BLOB);
    CREATE TABLE IF NOT EXISTS traces (
        id INTEGER PRIMARY KEY, trace_id TEXT UNIQUE, origin TEXT,
        heard REAL, has_root INTEGER, waiting INTEGER
    );
    CREATE TABLE IF NOT EXISTS parts (trace INTEGER, spans BLOB);
    CREATE INDEX IF NOT EXISTS parts_of_trace ON parts (trace);
    CREATE INDEX IF NOT EXISTS traces_by_age ON traces (waiting, heard);
"""
_DUE = """waiting = 1 AND heard <= :now - CASE WHEN :everything THEN -1e9
    WHEN has_root THEN :ended ELSE :open END"""
_decode = msgspec.msgpack.Decoder(list[Span]).decode


class Spool:
    """One thread may add spans while another takes traces out."""

    def __init__(self, path: Path, masker: Masker) -> None:
        """Open a spool, new or old. Raise filelock's `Timeout` if it has an owner."""
        self._path, self._gists = path, Gists(masker)
        self._all_taken = False
        self._lock = FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)
        self._lock.acquire()
        self._db = self._connect()
        self._db.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {_SCHEMA} COMMIT;")

    @classmethod
    def create(cls, folder: Path, to: Destination, masker: Masker) -> "Spool":
        """Start an empty spool, which remembers where its traces are to go."""
        folder.mkdir(exist_ok=True)
        spool = cls(folder / f"{os.urandom(8).hex()}.sqlite", masker)
        to = replace(to, labels=masker.value(dict(to.labels)))
        with spool._db as db:
            db.execute("INSERT INTO destination VALUES (?)", [msgspec.json.encode(to)])
        return spool

    @classmethod
    def abandoned(cls, folder: Path, masker: Masker) -> Iterator["Spool"]:
        """Take over each spool whose owner is gone."""
        for path in sorted(folder.glob("*.sqlite")):
            try:
                spool = cls(path, masker)
            except Timeout:
                continue
            yield spool

    @property
    def destination(self) -> Destination:
        """Where its traces are to go. A spool that was killed as it began has none to send."""
        row = self._db.execute("SELECT json FROM destination").fetchone()
        return msgspec.json.decode(row[0], type=Destination) if row else Destination()

    def add(self, spans: list[Span], origin: str = "") -> None:
        """Mask spans, and return once they are on disk. `origin` says who sent them."""
        by_trace = defaultdict(list)
        for gist in self._gists.of(spans):
            by_trace[gist.trace_id].append(gist)
        now = time.time()
        with self._db as db:
            db.executemany(
                """INSERT INTO traces VALUES (NULL, ?, ?, ?, ?, 1) ON CONFLICT DO UPDATE
                SET heard = excluded.heard, has_root = max(has_root, excluded.has_root), waiting = 1
                """,
                [
                    (trace_id, origin, now, not all(span.parent_id for span in part))
                    for trace_id, part in by_trace.items()
                ],
            )
            db.executemany(
                "INSERT INTO parts SELECT id, ? FROM traces WHERE trace_id = ?",
                [(msgspec.msgpack.encode(part), trace_id) for trace_id, part in by_trace.items()],
            )

    def has_traces(self, everything: bool = True) -> bool:
        """Tell whether `taking` would give any."""
        with closing(self._connect()) as db:
            query = f"SELECT 1 FROM traces WHERE {_DUE} LIMIT 1"
            return bool(db.execute(query, _moment(everything)).fetchone())

    @contextmanager
    def taking(self, everything: bool = True) -> Iterator[Iterator[tuple[str, Trace]]]:
        """Give all traces, or those that have gone quiet, each with its origin.

        They count as stored only if the block ends well. One that grows meanwhile is given again.
        """
        moment = _moment(everything)
        with closing(self._connect()) as db:
            [(moment["last"],)] = db.execute("SELECT max(rowid) FROM parts").fetchall()
            rows = db.execute(
                f"""SELECT id, origin, spans FROM traces CROSS JOIN parts ON trace = id
                WHERE {_DUE} ORDER BY heard, id, parts.rowid""",
                moment,
            )
            yield (
                (origin, trace)
                for (_, origin), parts in groupby(rows, itemgetter(0, 1))
                for trace in traces_in([span for part in parts for span in _decode(part[2])])
            )
            rows.close()
            self._all_taken = everything
            if not everything:
                old = f"FROM traces WHERE waiting = 0 AND heard < :now - {KEPT_WHEN_STORED}"
                whole = "id NOT IN (SELECT trace FROM parts WHERE rowid > :last)"
                with db:
                    db.execute(f"UPDATE traces SET waiting = 0 WHERE {_DUE} AND {whole}", moment)
                    db.execute(f"DELETE FROM parts WHERE trace IN (SELECT id {old})", moment)
                    db.execute(f"DELETE {old}", moment)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Delete the spool, unless traces still wait. The next use of the database stores those."""
        try:
            is_spent = self._all_taken or not self.has_traces()
            self._db.close()
            if is_spent:
                self._path.unlink()
        finally:
            self._lock.release()
        if is_spent:
            with suppress(OSError):
                Path(self._lock.lock_file).unlink(missing_ok=True)

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
        db.execute("PRAGMA synchronous = FULL")
        return db


def _moment(everything: bool) -> dict[str, float]:
    quiet = {"ended": QUIET_WHEN_ENDED, "open": QUIET_WHEN_OPEN}
    return {"now": time.time(), "everything": everything, **quiet}
