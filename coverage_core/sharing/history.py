"""A shared history: runs as immutable files in a folder, a bucket or a git branch.

    run-tables/KEY/TABLE-CHECKSUM.parquet    the run's rows and its map
    runs/KEY.json                            its manifest, without which the run is not there

Each name comes from what the file holds, and the manifest is written last. So pushes need no
lock, and one that is cut off is never seen.
"""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct, structs

from coverage_core.errors import SkillcovError
from coverage_core.ingest.paths import HISTORY_TABLES
from coverage_core.language import tr
from coverage_core.sharing.locations import Location
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.database import VERSION, Store
from coverage_core.store.pulled_runs import (
    FetchedRun,
    grew_from,
    key_of,
    needed_keys,
    pass_over,
    pulled_keys,
    store_pulled,
)
from coverage_core.store.run_files import run_files
from coverage_core.store.runs import Run

FORMAT = 1  # of the layout and the manifest; the tables have the store's own version
_RUNS, _TABLES = "runs", HISTORY_TABLES
_MANIFEST_NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{16}\.json")
_RUNS_AT_ONCE = 20  # in one transaction; an interrupted pull keeps the batches that it finished


class Pushed(NamedTuple):
    """A run, the history that now holds it, and whether it was new there."""

    run: Run
    place: str
    new: bool


class _Versions(Struct):
    format: int
    storage: int


class _Manifest(_Versions):
    key: str
    pushed: float
    run: Run
    tables: dict[str, str]  # the SHA-256 of each table's file

    def path_of(self, table: str) -> str:
        return f"{_TABLES}/{self.key}/{table}-{self.tables[table][:16]}.parquet"


class _UnreadableRun(SkillcovError):
    """One run cannot be read, though its history can be reached."""


class History:
    """The runs at a location, as they were when it was opened."""

    def __init__(self, location: Location) -> None:
        self._name, self._location = location.name, location
        held = [n for n in location.names() if not n.lower().startswith((".", "readme"))]
        if held and _TABLES not in held:  # a wrong address must not pass for "no baseline yet"
            raise SkillcovError(
                tr(
                    "{place} holds other files, such as {file}, and no history. Name a history, "
                    "or an empty or new place for one.",
                    place=self._name,
                    file=min(held),
                )
            )
        names = filter(_MANIFEST_NAME.fullmatch, location.names(_RUNS) if held else ())
        self.keys = sorted(name.removesuffix(".json") for name in names)

    def push(self, store: Store, run: Run, skill_map: SkillMap) -> Pushed:
        """Add a run, with the map that it was measured under, unless it is there already."""
        run = structs.replace(run, map_digest=run.map_digest or skill_map.digest)
        key, pulled = key_of(run), pulled_keys(store)
        if any(key in (held, pulled.get(held)) for held in self.keys):
            return Pushed(run, self._name, new=False)
        tables = run_files(store, run, skill_map)
        checksums = {table: _checksum(content) for table, content in tables.items()}
        manifest = _Manifest(FORMAT, VERSION, key, time.time(), run, checksums)
        files = {manifest.path_of(table): content for table, content in tables.items()}
        text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
        self._location.add(files | {_manifest_path(key): text})
        return Pushed(run, self._name, new=True)

    def pull(
        self, store: Store, progress: Callable[[str, int, int], None] | None = None
    ) -> Iterator[Run]:
        """Yield each new run once it is stored. Unreadable ones are an error after all the rest."""
        keys = sorted(set(self.keys) - set(pulled_keys(store)))
        manifests, problems = self._manifests(keys)
        needed = needed_keys(store, {m.key: m.run for m in manifests}) if manifests else set()
        if needless := set(keys) - needed - set(problems):
            pass_over(store, needless)
        manifests = [manifest for manifest in manifests if manifest.key in needed]
        for start in range(0, len(manifests), _RUNS_AT_ONCE):
            if progress:
                progress(self._name, start, len(manifests))
            fetched = []
            for manifest in manifests[start : start + _RUNS_AT_ONCE]:
                try:
                    fetched.append(self._fetch(manifest))
                except _UnreadableRun as error:
                    problems[manifest.key] = str(error)
            yield from store_pulled(store, fetched)
        if problems:
            raise SkillcovError("\n".join(problems.values()))

    def last_runs(self, line: Callable[[list[Run]], list[Run]], count: int) -> Store:
        """Return a database in memory with the last of the runs that `line` keeps."""
        manifests, problems = self._manifests(self.keys)
        if problems:  # the run that cannot be read may be the very baseline
            raise SkillcovError("\n".join(problems.values()))
        runs = [structs.replace(m.run, run_id=place) for place, m in enumerate(manifests)]
        store = Store()
        store_pulled(store, [self._fetch(manifests[r.run_id]) for r in line(runs)[-count:]])
        return store

    def _manifests(self, keys: Sequence[str]) -> tuple[list[_Manifest], dict[str, str]]:
        """Return the runs, oldest first, and by key what is wrong with the unreadable ones."""
        manifests, problems = [], {}
        for key, text in zip(keys, self._location.read(map(_manifest_path, keys)), strict=True):
            try:
                manifests.append(self._manifest(key, text or b""))
            except _UnreadableRun as error:
                problems[key] = str(error)
        return sorted(_last_states(manifests), key=lambda m: (m.run.started, m.pushed)), problems

    def _manifest(self, key: str, text: bytes) -> _Manifest:
        try:
            if msgspec.json.decode(text, type=_Versions).format > FORMAT:
                raise self._too_new(key)
            manifest = msgspec.json.decode(text, type=_Manifest)
            intact = manifest.key == key == key_of(manifest.run) and manifest.run.sources
        except (msgspec.DecodeError, ValueError, OverflowError):
            raise self._damaged(_manifest_path(key), key) from None
        plain = all(re.fullmatch(r"\w+", "".join(pair)) for pair in manifest.tables.items())
        if not (intact and plain and "stored_runs" in manifest.tables):
            raise self._damaged(_manifest_path(key), key)
        return manifest

    def _fetch(self, manifest: _Manifest) -> FetchedRun:
        """Read a run's files, and check that they are what was pushed."""
        if manifest.storage > VERSION:
            raise self._too_new(manifest.key)
        contents = self._location.read(map(manifest.path_of, manifest.tables))
        files = {}
        for (table, checksum), content in zip(manifest.tables.items(), contents, strict=True):
            if content is None or _checksum(content) != checksum:
                raise self._damaged(manifest.path_of(table), manifest.key)
            files[table] = content
        return FetchedRun(manifest.key, manifest.run, manifest.storage, files)

    def _damaged(self, path: str, key: str) -> _UnreadableRun:
        return _UnreadableRun(
            tr(
                "{place}: {file} is damaged or missing. Delete {manifest} there, and push that "
                "run again if you still have it.",
                place=self._name,
                file=path,
                manifest=_manifest_path(key),
            )
        )

    def _too_new(self, key: str) -> _UnreadableRun:
        return _UnreadableRun(
            tr(
                "{place}: {file} was pushed by a newer skillcov. Upgrade.",
                place=self._name,
                file=_manifest_path(key),
            )
        )


def _last_states(manifests: list[_Manifest]) -> list[_Manifest]:
    """Of a run that was pushed again after it grew or was relabelled, keep the last state."""
    states: dict[str, list[_Manifest]] = defaultdict(list)  # by the ingest that began the run
    for manifest in sorted(manifests, key=lambda m: (len(m.run.sources), m.pushed), reverse=True):
        later = states[manifest.run.sources[0].ingest]
        if not any(grew_from(other.run, manifest.run) for other in later):
            later.append(manifest)
    return [manifest for kept in states.values() for manifest in kept]


def _manifest_path(key: str) -> str:
    return f"{_RUNS}/{key}.json"


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
