"""Which runs from a shared history the database needs, and storing those."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from coverage_core.store.database import Connection, Store
from coverage_core.store.notes import notes_in, read_notes, replace_notes
from coverage_core.store.run_files import add_run
from coverage_core.store.runs import Run, list_runs

# For each key that was pulled, the key of the run that it became here, or "" if it was not needed.
# The note outlives the run, so a run that someone deleted does not come back.
_PULLED = "pulled runs"


class FetchedRun(NamedTuple):
    """A run as another database had it, with its files in that database's storage format."""

    key: str
    run: Run
    version: int
    files: dict[str, bytes]


def key_of(run: Run) -> str:
    """Name a run by its time and content, so that pushing it twice adds nothing."""
    sources = sorted((s.digest, s.partial or "", s.skipped) for s in run.sources)
    content = run.name, run.started, sorted(run.labels.items()), run.map_digest, sources
    digest = hashlib.sha256(msgspec.json.encode(content)).hexdigest()
    return f"{run.time:%Y%m%dT%H%M%SZ}-{digest[:16]}"


def grew_from(run: Run, earlier: Run) -> bool:
    """Tell whether a run is the same as another, or is what further ingests made of it.

    Every ingest has a random id, so no name or time can make two runs pass for one.
    """
    return {s.ingest for s in earlier.sources} <= {s.ingest for s in run.sources}


def pulled_keys(store: Store) -> dict[str, str]:
    """Return the keys that need no second look, each with the key of the run that it became."""
    return read_notes(store, _PULLED)


def needed_keys(store: Store, offered: Mapping[str, Run]) -> set[str]:
    """Return the keys of those runs that would add something."""
    with store.reading() as db:
        held = _HeldRuns(db)
    return {key for key, run in offered.items() if held.lacks(key, run)}


def pass_over(store: Store, keys: Iterable[str]) -> None:
    """Remember that these runs are not needed."""
    with store.writing() as db:
        replace_notes(db, _PULLED, dict.fromkeys(keys, "") | notes_in(db, _PULLED))


def store_pulled(store: Store, fetched: Iterable[FetchedRun]) -> list[Run]:
    """Store each as a run of its own, or in place of its earlier state. Return the new runs."""
    added: dict[int, str] = {}
    with store.writing() as db:
        held = _HeldRuns(db)  # again, since another pull may have got here first
        names = {run.name for run in held.runs}
        for key, run, version, files in fetched:
            if not held.lacks(key, run):
                continue
            if earlier := next((other for other in held.runs if grew_from(run, other)), None):
                held.runs.remove(earlier)
            name = f"{run.name}-{key[-8:]}" if run.name in names else run.name
            names.add(name := earlier.name if earlier else name)
            added[add_run(db, files, version, name, earlier)] = key
        new = [run for run in list_runs(db) if run.run_id in added]
        replace_notes(db, _PULLED, held.pulled | {added[run.run_id]: key_of(run) for run in new})
    return new


class _HeldRuns:
    def __init__(self, db: Connection) -> None:
        self.runs, self.pulled = list_runs(db), notes_in(db, _PULLED)

    def lacks(self, key: str, offered: Run) -> bool:
        """New labels or a new time for a run count as news, unless it was changed here too."""
        if key in self.pulled:
            return False
        for run in self.runs:
            if run.started == offered.started and key_of(run) == key:
                return False
            if grew_from(run, offered):
                return grew_from(offered, run) and key_of(run) in self.pulled.values()
        return True
