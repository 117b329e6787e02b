"""Reads a few log files as whole, masked traces, the way that any ingest would."""

from collections.abc import Sequence
from pathlib import Path

from coverage_core.ingest.inputs import read_inputs
from coverage_core.ingest.source import ReadOptions
from coverage_core.records import Trace
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.database import Store
from coverage_core.store.ingesting import Destination, store_readings
from coverage_core.store.traces import load_traces


def traces_in(files: Sequence[Path], skill_map: SkillMap | None) -> list[Trace]:
    """A half-written last line is left out. A table without calls is not taken for a log."""
    store, readings = Store(), read_inputs(files, ReadOptions(growing=True))
    stored = store_readings(store, readings, Destination(), skill_map)
    if stored.run is None or all(f.format == "table" and not f.calls for f in stored.run.sources):
        return []
    with store.reading() as db:
        return list(load_traces(db, stored.run.run_id).values())
