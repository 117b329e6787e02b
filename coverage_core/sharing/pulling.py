"""`skillcov pull`: fetch what is new in the history and in each source of production traffic."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct, convert, structs

from coverage_core.errors import SkillcovError
from coverage_core.ingest.buckets import is_url, without_passwords
from coverage_core.ingest.inputs import read_inputs
from coverage_core.ingest.source import ReadOptions
from coverage_core.sharing.history import History
from coverage_core.skillmap.model import SkillMap
from coverage_core.skillmap.sources import SERVICE_NAMES, TrafficSource
from coverage_core.store.database import Store
from coverage_core.store.ingesting import Destination, Ingested, masker_for, store_readings
from coverage_core.store.notes import read_notes, write_note
from coverage_core.store.runs import Run

_LAST_PULLS = "last pulls"
_FILES_READ = "pulled files"


@dataclass
class Pulled:
    """What one history or source gave. After a problem, it is what was stored before that."""

    name: str
    kind: Literal["history", "traffic"]
    runs: list[Run] = field(default_factory=list)
    ingests: list[Ingested] = field(default_factory=list)
    problem: str | None = None
    share: float = 1.0  # of a service's traces, where only a sample was kept
    notes: list[str] = field(default_factory=list)

    @property
    def has_news(self) -> bool:
        return bool(self.runs) or any(ingest.added.anything for ingest in self.ingests)


class Freshness(Struct, frozen=True):
    """When a history or a source was last pulled to its end, and why a later pull failed."""

    name: str
    kind: Literal["history", "traffic"]
    time: datetime | None = None  # None: never
    problem: str | None = None


@dataclass(frozen=True)
class Puller:
    """Pulls into one project. `folder` is the map's, where its relative paths start."""

    store: Store
    skill_map: SkillMap | None
    folder: Path
    progress: Callable[[str, int, int], None] | None = None

    def history(self, name: str, open_history: Callable[[], History]) -> Pulled:
        """Pull the new runs of a shared history."""
        pulled = Pulled(without_passwords(name), "history")
        return self._attempt(
            pulled, lambda: pulled.runs.extend(open_history().pull(self.store, self.progress))
        )

    def traffic(self, source: TrafficSource, since: float | None = None) -> Pulled:
        """Pull the new traces of a service, a folder or a bucket."""
        pulled = Pulled(without_passwords(source.name), "traffic")
        if not source.is_service:
            return self._attempt(pulled, lambda: pulled.ingests.extend(_new_files(self, source)))
        from coverage_core.sharing.services.fetching import ServicePull

        pull = ServicePull(self.store, self.skill_map, source, since, self.progress)
        self._attempt(pulled, lambda: pulled.ingests.extend(pull.ingests()))
        pulled.share, pulled.notes = pull.share, pull.notes
        return pulled

    def sources_named(self, word: str) -> list[TrafficSource]:
        """Return the map's sources that a word stands for. A service needs no entry in the map."""
        listed = self.skill_map.sources if self.skill_map else ()
        named = [
            source for source in listed if Path(word) in map(Path, (source.name, source.place))
        ]
        return named or ([TrafficSource.model_validate(word)] if word in SERVICE_NAMES else [])

    def freshness(self) -> list[Freshness]:
        """Return the state of the history and of each source that the map names."""
        known = convert(read_notes(self.store, _LAST_PULLS), dict[str, Freshness])
        places = []
        if self.skill_map:
            if history := self.skill_map.history:
                places.append(Freshness(without_passwords(history), "history"))
            for source in self.skill_map.sources:
                places.append(Freshness(without_passwords(source.name), "traffic"))
        return [known.get(_key(place), place) for place in places]

    def _attempt(self, pulled: Pulled, work: Callable[[], None]) -> Pulled:
        """Do the work and note how it went. One place that fails must not stop the others."""
        key, began = _key(pulled), datetime.now(UTC)
        try:
            work()
            state = Freshness(pulled.name, pulled.kind, began)
        except (SkillcovError, OSError) as error:
            pulled.problem = str(error)
            before = next((place for place in self.freshness() if _key(place) == key), None)
            if before is None:
                return pulled  # a mistyped place leaves nothing behind
            problem = masker_for(self.store, self.skill_map).text(pulled.problem)
            state = structs.replace(before, problem=problem)
        write_note(self.store, _LAST_PULLS, key, state)
        return pulled


def _key(place: Pulled | Freshness) -> str:
    return f"{place.kind} {place.name}"


def _new_files(puller: Puller, source: TrafficSource) -> Iterator[Ingested]:
    """Ingest the files of a folder, a glob or a bucket that are new, or have changed."""
    store, skill_map = puller.store, puller.skill_map
    place = (
        source.place if is_url(source.place) else puller.folder / Path(source.place).expanduser()
    )
    key = f"{source.name} {source.columns}"  # other columns may make sense of files passed over
    seen = set(read_notes(store, _FILES_READ).get(key, ()))
    zone = skill_map.zone if skill_map else UTC
    options = ReadOptions(zone, source.columns, growing=True, progress=puller.progress)
    readings = read_inputs([place], options, seen)
    yield store_readings(store, readings, Destination(production=True), skill_map)
    # If this is never reached, the files are read again, and the store knows them.
    write_note(store, _FILES_READ, key, sorted(seen))
