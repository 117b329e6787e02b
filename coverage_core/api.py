"""The Python API, which the command, the plugin and the dashboard use too."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from coverage_core.coverage.evaluation import evaluate
from coverage_core.coverage.figures import tested_share
from coverage_core.coverage.report import Report, RunHeading, from_json
from coverage_core.coverage.targets import Targets
from coverage_core.errors import SkillcovError
from coverage_core.ingest.source import Reading, ReadOptions
from coverage_core.language import tr
from coverage_core.review.diff import Diff, diff_reports
from coverage_core.review.gate import Verdict, judge_gate
from coverage_core.review.history import Point, Summary, newest_run, trend_runs
from coverage_core.settings import db_path, map_path, named_map
from coverage_core.skillmap.loading import load_map
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.cache import cached
from coverage_core.store.database import Store
from coverage_core.store.facts import load_facts
from coverage_core.store.runs import Run, list_runs, pick_run, stored_map
from coverage_core.store.sql import run_query
from coverage_core.store.traffic import week_of

if TYPE_CHECKING:
    import pandas as pd

    from coverage_core.store.ingesting import Destination, Ingested

Files = str | Path | Sequence[str | Path]
Progress = Callable[[str, int, int], None]  # what, how much is done, out of how much

_QUICK_TO_SUMMARISE = 100_000  # trials and calls


class Project:
    """A skill map and a database. Neither is opened until it is needed."""

    def __init__(
        self, map: str | Path | SkillMap | None = None, db: str | Path | Store | None = None
    ) -> None:
        self._map_named = map is not None or bool(named_map())
        self.map_path = map_path(None if isinstance(map, SkillMap) else map)
        if isinstance(map, SkillMap):
            self.skill_map = map
        self.store = db if isinstance(db, Store) else Store(db_path(db))
        self._evaluate = lru_cache(maxsize=8)(self._evaluate_now)
        self._maps: dict[str, SkillMap] = {}
        self._history = self  # where baselines are looked up

    @cached_property
    def skill_map(self) -> SkillMap:
        return load_map(self.map_path)

    @property
    def optional_map(self) -> SkillMap | None:
        """None only if no map was named and none is there: a broken one is still an error."""
        return self.skill_map if self._map_named or self.map_path.exists() else None

    @property
    def zone(self) -> tzinfo:
        return self.optional_map.zone if self.optional_map else UTC

    def ingest(
        self,
        files: Files,
        *,
        run: str | None = None,
        production: bool = False,
        at: str | datetime | None = None,
        labels: Mapping[str, str] | None = None,
        trial: int | None = None,
        replace: bool = False,
        columns: Mapping[str, str] | None = None,
        skip_bad: bool = False,
        progress: Progress | None = None,
    ) -> "Ingested":
        """Store files, folders or globs: all of them or, after an error, nothing."""
        from coverage_core.ingest.inputs import read_inputs
        from coverage_core.store.ingesting import Destination

        to = Destination(run, production, self.seconds(at), labels or {}, trial, replace)
        options = ReadOptions(self.zone, columns or {}, skip_bad, production, progress)
        inputs = [files] if isinstance(files, str | Path) else files
        return self.ingest_readings(read_inputs(inputs, options), to)

    def ingest_readings(self, readings: Iterable[Reading], to: "Destination") -> "Ingested":
        """Store records that are at hand already, as the pytest plugin's are."""
        from coverage_core.store.ingesting import store_readings

        ingested = store_readings(self.store, readings, to, self.optional_map)
        if (run := ingested.run) and run.map_digest and self.store.path and not run.partial:
            rows = sum(source.trials + source.calls for source in run.sources)
            if any(source.trials for source in run.sources) and rows <= _QUICK_TO_SUMMARISE:
                self.summary(run)  # now, so that no trend has to catch up on the whole history
        return ingested

    def in_memory(self) -> "Project":
        """The same map and baselines, with an empty database that is never written to disk."""
        project = Project(self.optional_map, Store())
        project._history = self
        return project

    def seconds(self, time: str | datetime | None) -> float | None:
        """A time that the user gave, as Unix seconds."""
        from coverage_core.ingest.times import parse_time

        seconds = None if time is None else parse_time(str(time), self.zone)
        if time is not None and seconds is None:
            raise SkillcovError(
                tr("“{time}” is not a time. Write it as 2026-03-01 14:30.", time=time)
            )
        return seconds

    def runs(self) -> list[Run]:
        """Oldest first."""
        with self.store.reading() as db:
            return list_runs(db)

    def run(self, run: str | Run | None = None) -> Run:
        """The run of that name, or the latest complete one."""
        return run if isinstance(run, Run) else pick_run(self.runs(), run)

    def report(
        self, run: str | Run | None = None, *, as_measured: bool = False, layer: str | None = None
    ) -> Report:
        """Under the current map or, `as_measured`, the run's own; of all tests or of one layer."""
        skill_map = None if as_measured else self.skill_map
        run = self.run(run)
        report = self._report(run, skill_map or self.map_of(run), layer)
        if report.tests.needs_pass_score and self._pass_score is not None:
            # The run was stored before the map gave its scale, and its own map cannot be edited.
            own = json.loads(report.map.json_text) | {"pass_score": self._pass_score}
            return self._report(run, SkillMap.model_validate(own), layer)
        return report

    @property
    def _pass_score(self) -> float | None:
        return self.optional_map.stated_pass_score if self.optional_map else None

    def gate(self, run: str | Run | None = None, baseline: str | Path | None = None) -> Verdict:
        """Judge a run, by default the newest. `baseline` is a run's name or a JSON report."""
        run = run or newest_run(self.runs())
        return judge_gate(self.report(run), None if baseline is None else self.baseline(baseline))

    def find(self, name: str | Path | Run | None) -> Run | Report:
        """A stored run by name or, failing that, the JSON report at that path."""
        if name is None or isinstance(name, Run):
            return self.run(name)
        runs = self._history.runs()
        is_file = Path(name).suffix.lower() == ".json" or Path(name).is_file()
        if is_file and all(run.name != name for run in runs):
            return _read_report(Path(name))
        return pick_run(runs, str(name))

    def baseline(self, name: str | Path) -> Report:
        found = self.find(name)
        if isinstance(found, Run):
            return self._history.report(found, as_measured=True)
        if found.partial:
            raise SkillcovError(
                tr("{file} is from a partial run. Use a whole run as the baseline.", file=name)
            )
        return found

    def diff(self, old: str | Path | Run, new: str | Path | Run | None = None) -> Diff:
        """Each run, or JSON report, under its own map."""
        before, after = self.find(old), self.find(new)
        if isinstance(after, Run):
            after = self.report(after, as_measured=True)
        return self.changes_since(before, after)

    def changes_since(self, old: Run | Report, new: Report) -> Diff:
        if isinstance(old, Run):
            then = self._history.report(old, as_measured=True)
            return diff_reports(then, self._history._report(old, new.map), new)
        return diff_reports(old, old if old.map.digest == new.map.digest else None, new)

    def trend(
        self,
        labels: Mapping[str, str] | None = None,
        *,
        weekly: bool = False,
        as_measured: bool = True,
        last: int | None = None,
        progress: Progress | None = None,
    ) -> list[Point]:
        """The complete runs with these labels; by default, those of the main branch."""
        runs = trend_runs(self.runs(), labels, self.zone if weekly else None)[-(last or 0) :]
        points: list[Point] = []
        for run in runs:
            if progress:
                progress(run.name, len(points), len(runs))
            edited = bool(points) and self._digest_of(points[-1].run) != self._digest_of(run)
            summary = self.summary(run, as_measured=as_measured)
            points.append(Point(run, week_of(run.time, self.zone), summary, edited))
        return points

    def summary(self, run: Run, *, as_measured: bool = True) -> Summary:
        digest = self._digest_of(run) if as_measured else self.skill_map.digest
        return cached(
            self.store,
            f"summary {run.revision} {digest} {self._pass_score}",
            Summary,
            lambda: Summary.of(self.report(run, as_measured=as_measured)),
        )

    def sql(self, query: str) -> "pd.DataFrame":
        import pandas as pd

        columns, rows = run_query(self.store, query)
        return pd.DataFrame(rows, columns=columns)

    def map_of(self, run: Run) -> SkillMap:
        """The map that was at hand when the run was stored, else the current one."""
        if run.map_digest is None:
            return self.skill_map
        if run.map_digest not in self._maps:
            with self.store.reading() as db:
                content = stored_map(db, run.map_digest)
            self._maps[run.map_digest] = SkillMap.model_validate_json(content)
        return self._maps[run.map_digest]

    def _digest_of(self, run: Run) -> str:
        return run.map_digest or self.skill_map.digest

    def _report(self, run: Run, skill_map: SkillMap, layer: str | None = None) -> Report:
        self._maps.setdefault(skill_map.digest, skill_map)
        report = self._evaluate(run.run_id, run.revision, skill_map.digest, layer)
        name = run.name if self.store.path else None
        labels = run.labels | ({"layer": layer} if layer else {})
        heading = RunHeading(name, run.time.astimezone(skill_map.zone), labels, run.why_partial())
        return structs.replace(report, run=heading, partial=run.partial)

    def _evaluate_now(self, run_id: int, revision: str, digest: str, layer: str | None) -> Report:
        """`revision` is here to key the cache."""
        targets = Targets(self._maps[digest])
        with self.store.reading() as db:
            facts = load_facts(db, run_id, targets.map)
        heading = RunHeading(None, datetime.now(UTC), {}, [])
        return evaluate(facts.of_layer(layer) if layer else facts, targets, heading)


def _read_report(path: Path) -> Report:
    try:
        content = path.read_bytes()
        report: Report = from_json(content.decode(json.detect_encoding(content)), Report)
    except (OSError, ValueError, RecursionError) as error:
        raise SkillcovError(
            tr(
                "{file} cannot be read as a report ({problem}). Name a stored run, or a file from "
                "“skillcov report --format json”.",
                file=path,
                problem=getattr(error, "strerror", error),
            )
        ) from None
    # A report of 0.1.0 lacks this figure, but has the states that it comes from.
    coverage = structs.replace(report.coverage, tested=tested_share(report.skills))
    return structs.replace(report, coverage=coverage)
