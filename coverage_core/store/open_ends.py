"""Takes back a last CSV row that was stored, and has since turned out to be half written.

Many complete files lack the final line break, so such a row is stored. Only a later file that goes
on in the middle of it shows that it was cut, and that file holds all that the earlier one did.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path

from coverage_core.ingest.source import Reading
from coverage_core.ingest.table.datasets import digest_in_partitions
from coverage_core.store.rows import Connection, fetch
from coverage_core.store.runs import PRODUCTION, SourceFile

_BYTES_AT_ONCE = 2**20


class OpenEnds:
    """The stored production files whose last row had no line break."""

    def __init__(self, db: Connection) -> None:
        query = "FROM stored_sources WHERE open_end NOT NULL ORDER BY open_end"
        self._sources = fetch(db, SourceFile, query)
        self._cut: set[int] = set()

    def watching(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        """Pass the readings on, and note the files whose last row they complete."""
        for reading in readings:
            if reading.format == "table" and self._sources:
                self._compare(reading)
            yield reading

    def take_back(self, db: Connection) -> None:
        """Delete what those rows may have added. The new files bring it again, whole."""
        for source_id in self._cut:
            own = f"run_id = {PRODUCTION} AND source_id = {source_id}"
            db.execute(f"""
                CREATE OR REPLACE TEMP TABLE cut AS SELECT trace_id FROM stored_traces
                WHERE run_id = {PRODUCTION} AND coalesce(updated_by, source_id) = {source_id}
                AND trace_id IN (
                    SELECT arg_max(trace_id, position) FROM stored_calls WHERE {own}
                    UNION SELECT arg_max(trace_id, rowid) FROM stored_traces WHERE {own}
                );
                DELETE FROM stored_calls WHERE {own} AND trace_id IN (FROM cut);
                DELETE FROM stored_traces WHERE {own} AND trace_id IN (FROM cut);
                UPDATE stored_sources SET open_end = NULL WHERE {own}""")

    def _compare(self, reading: Reading) -> None:
        start, name = sha256(), Path(reading.source.name)
        with reading.source.path.open("rb") as file:
            for earlier in self._sources:
                size = earlier.open_end or 0
                while content := file.read(min(size - file.tell(), _BYTES_AT_ONCE)):
                    start.update(content)
                goes_on = file.peek(1)[:1] not in (b"", b"\r", b"\n")
                if goes_on and digest_in_partitions({name: start.hexdigest()}) == earlier.digest:
                    self._cut.add(earlier.source_id)
