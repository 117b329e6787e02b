"""Masks what the readers give and gathers it in temporary tables, before any lock is taken."""

import math
import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from coverage_core.ingest.masking import Masker
from coverage_core.ingest.masking.records import masked
from coverage_core.ingest.source import Reading
from coverage_core.records import RunInfo, Trace, Trial
from coverage_core.store.bookmarks import Bookmark, Bookmarks
from coverage_core.store.long_logs import LongLog
from coverage_core.store.merging import merge_parts
from coverage_core.store.new_tables import NewTables
from coverage_core.store.results import Result
from coverage_core.store.rows import Connection
from coverage_core.store.runs import SourceFile


@dataclass
class StagedFile:
    """A file that has been read. Its traces and calls wait in `new_traces` and `new_calls`.

    There each trace has a number, its `part`, by which its calls refer to it.
    """

    source: SourceFile
    notes: list[str]
    results: list[Result] = field(default_factory=list)
    infos: list[RunInfo] = field(default_factory=list)
    bookmark: tuple[Reading, Bookmark] | None = None  # to keep once the file has landed


def stage(
    db: Connection,
    readings: Iterable[Reading],
    masker: Masker,
    repeat: int | None,
    production: Bookmarks | None,
) -> list[StagedFile]:
    """Stage the readings: for a run or, given its bookmarks, for production."""
    files: list[StagedFile] = []
    long_logs: list[LongLog] = []
    ingest = os.urandom(8).hex()
    with ThreadPoolExecutor(max_workers=1) as worker:
        # Every request repeats the offered tools, and only the report on a run asks for them.
        tables = NewTables(db, masker, worker, keeps_offers=not production)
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
            earlier = production.find(reading) if production and reading.stretches else Bookmark()
            log = LongLog(reading, source.source_id, tables, earlier) if reading.stretches else None
            if log and log.stage():
                long_logs.append(log)
                source.traces, source.calls = log.unchanged
            else:
                _read(reading, files[-1], tables, repeat)
            source.trials, source.skipped = len(files[-1].results), reading.source.skipped
            source.open_end = reading.source.open_end
        tables.finish()
    merge_parts(db)
    for source_id, traces in db.execute(
        "SELECT source_id, count(*) FROM new_traces GROUP BY ALL"
    ).fetchall():
        files[source_id].source.traces += traces
    for source_id, calls in db.execute(
        "SELECT source_id, count(*) FROM new_calls WHERE kind = 'tool' GROUP BY ALL"
    ).fetchall():
        files[source_id].source.calls += calls
    for log in long_logs if production else ():
        if bookmark := log.bookmark(db, ingest):
            files[log.source_id].bookmark = log.reading, bookmark
    return files


def _read(reading: Reading, file: StagedFile, tables: NewTables, repeat: int | None) -> None:
    source = file.source
    for record in reading.records:
        if isinstance(record, Trace):
            tables.add_trace(record, source.source_id)
        elif isinstance(record, Trial):
            if record.score is not None and not math.isfinite(record.score):
                record.score = None
            file.results.append(Result.of(masked(record, tables.masker), source.source_id, repeat))
        elif isinstance(record, RunInfo):
            file.infos.append(record)
            source.partial = record.partial or source.partial
            if record.shard:
                source.shard, source.shards = record.shard
        else:
            tables.add_columns(record, source.source_id)
