"""What every part of `Project` stands on: the map, the database and the list of runs."""

from collections.abc import Callable, Hashable
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from coverage_core import settings
from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking import Masker
from coverage_core.language import current_language, tr
from coverage_core.skillmap.loading import load_map
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.cache import MemoryCache, file_stamp
from coverage_core.store.database import ReadOnlyStore, Store
from coverage_core.store.ingesting import masker_for
from coverage_core.store.runs import Run, list_runs, pick_run, stored_map

if TYPE_CHECKING:
    from coverage_core.sharing.history import History

Progress = Callable[[str, int, int], None]  # what, how much is done, out of how much
Value = TypeVar("Value")


class ProjectBase:
    """Finds the map and the database, and remembers what was computed from them."""

    def __init__(
        self,
        map: str | Path | SkillMap | None = None,
        db: str | Path | Store | None = None,
        *,
        read_only: bool = False,
    ) -> None:
        self._map_named = map is not None or bool(settings.named_map())
        self.map_path = settings.map_path(None if isinstance(map, SkillMap) else map)
        self._map_stamps = {self.map_path: file_stamp(self.map_path)}
        if isinstance(map, SkillMap):
            self.skill_map = map
        if not isinstance(db, Store):
            db = (ReadOnlyStore if read_only else Store)(settings.db_path(db))
        self._store = db
        self._memory = MemoryCache()
        self._reports = MemoryCache(8)  # They are large, and a trend would crowd out all else.
        self._names_runs = db.path is not None  # the name of a run of FILES means nothing
        self._origin: Self | None = None  # the project that `in_memory` made this one from

    @property
    def store(self) -> Store:
        """The database, for this package alone."""
        return self._store

    @cached_property
    def skill_map(self) -> SkillMap:
        """The current map, which is read once."""
        skill_map = load_map(self.map_path)
        contracts = (self.map_path.parent / name for name in skill_map.contract_files)
        self._map_stamps = self._map_stamps | {path: file_stamp(path) for path in contracts}
        return skill_map

    @property
    def optional_map(self) -> SkillMap | None:
        """The map, or None if none was named and none is there. A broken one is still an error."""
        return self.skill_map if self._map_named or self.map_path.exists() else None

    @property
    def map_is_current(self) -> bool:
        """False once the map or one of its contract files is edited. Then open a new project."""
        return all(file_stamp(path) == stamp for path, stamp in self._map_stamps.items())

    @property
    def zone(self) -> tzinfo:
        """The time zone in which times are read and shown."""
        return self.optional_map.zone if self.optional_map else UTC

    @property
    def masker(self) -> Masker:
        """The map's masker or, without a map, one with the patterns that were last stored."""
        return masker_for(self.store, self.optional_map)

    @property
    def db_path(self) -> Path | None:
        """The database's file, or None for a database in memory."""
        return self.store.path

    @property
    def has_database(self) -> bool:
        return self.store.exists

    def require_database(self) -> Self:
        """Refuse a database that does not exist, which would otherwise read as an empty one."""
        if not self.has_database:
            raise SkillcovError(
                tr(
                    "{file}: there is no database here. Run “skillcov ingest FILES” first, or name "
                    "another with --db.",
                    file=self.db_path,
                )
            )
        return self

    def in_memory(self) -> Self:
        """Return the same map and baselines, with an empty database that stays off the disk."""
        project = type(self)(self.optional_map, Store())
        project._origin = self
        return project

    @property
    def _history(self) -> Self:
        """The project in which baselines are looked up."""
        return self._origin or self

    def _with_runs(self, store: Store) -> Self:
        project = type(self)(self.optional_map, store)
        project._names_runs = True
        return project

    def _open_history(self, name: str | Path, folder: Path, create: bool = False) -> "History":
        from coverage_core.sharing.history import History
        from coverage_core.sharing.locations import open_location

        return History(open_location(name, folder, self.store.cache_folder, create))

    def remembered(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute a value once, until the database changes. Each language has its own."""
        if self.db_path is None:
            return compute()
        path = self.db_path.resolve()
        stamps = file_stamp(path), file_stamp(path.with_name(f"{path.name}.wal"))
        return self._memory.get((key, stamps, current_language()), compute)

    def seconds(self, time: str | datetime | None) -> float | None:
        """Read a time that the user gave, as Unix seconds."""
        from coverage_core.ingest.times import parse_time

        seconds = None if time is None else parse_time(str(time), self.zone)
        if time is not None and seconds is None:
            raise SkillcovError(
                tr("“{time}” is not a time. Write it as 2026-03-01 14:30.", time=time)
            )
        return seconds

    def runs(self) -> list[Run]:
        """List the stored runs, oldest first."""
        with self.store.reading() as db:
            return list_runs(db)

    def run(self, run: str | Run | None = None) -> Run:
        """Return the run of that name or, without a name, the latest complete one."""
        return run if isinstance(run, Run) else pick_run(self.runs(), run)

    def map_of(self, run: Run) -> SkillMap:
        """Return the map that was at hand when the run was stored, or else the current one."""
        if (digest := run.map_digest) is None:
            return self.skill_map

        def read() -> SkillMap:
            with self.store.reading() as db:
                content = stored_map(db, digest)
            return SkillMap.model_validate_json(content)

        return self._memory.get(("map", digest), read)
