"""An ingest: stage the files, then land them in one transaction."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

import msgspec

from coverage_core.errors import SkillcovError
from coverage_core.ingest.identity import LONGEST_PAUSE
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.source import Reading
from coverage_core.language import tr
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.answers import give_late_answers
from coverage_core.store.bookmarks import Bookmarks
from coverage_core.store.database import Connection, Store
from coverage_core.store.joining import Executions, join, load_outlines
from coverage_core.store.merging import Merger
from coverage_core.store.notes import MASKS, read_notes, replace_notes
from coverage_core.store.open_ends import OpenEnds
from coverage_core.store.results import add_results, load_results
from coverage_core.store.rows import count, insert
from coverage_core.store.runs import PRODUCTION, RUN_TABLES, Run, list_runs, list_sources
from coverage_core.store.staging import StagedFile, stage


@dataclass(frozen=True)
class Destination:
    """Where the files of an ingest go, as the options of `skillcov ingest` say."""

    run: str | None = None  # None: the name in the files, else a new one
    production: bool = False
    at: float | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    trial: int | None = None
    replace: bool = False

    def __post_init__(self) -> None:
        if self.production and (self.run or self.replace or self.trial is not None or self.labels):
            raise SkillcovError(tr("--production takes no --run, --replace, --trial or --label."))
        if self.replace and not self.run:
            raise SkillcovError(tr("--replace needs --run NAME, to say which run starts afresh."))


@dataclass
class Added:
    """What was new, and what the run as a whole leaves unjoined."""

    traces: int = 0
    calls: int = 0
    trials: int = 0
    anything: bool = False
    traces_without_result: int = 0
    results_without_trace: int = 0


@dataclass
class Ingested:
    """What an ingest read, where it went, and what it added."""

    files: list[StagedFile]
    run: Run | None = None  # None for production
    added: Added = field(default_factory=Added)


def store_readings(
    store: Store, readings: Iterable[Reading], to: Destination, skill_map: SkillMap | None
) -> Ingested:
    """Mask and store all the readings or, after an error, none of them."""
    masker = masker_for(store, skill_map)
    bookmarks = Bookmarks(store, masker, by_name=to.at is not None)
    open_ends = None
    if to.production:
        with store.reading() as db:
            open_ends = OpenEnds(db)
        readings = open_ends.watching(readings)
    with store.workspace() as db:
        outcome = Ingested(
            stage(db, readings, masker, to.trial, bookmarks if to.production else None)
        )
        files = [file for file in outcome.files if file.source.format]
        empty = [f.source for f in files if not (f.source.traces or f.results or f.infos)]
        if to.production and len(empty) == len(files):
            return outcome
        # Results beside a log that has lost its traces would be taken on their tags.
        lost = [source for source in empty if source.format != "junit" and not source.skipped]
        lost = [] if to.production or any(file.source.traces for file in files) else lost
        if lost or len(empty) == len(files):
            raise SkillcovError(
                tr(
                    "{file}: there are no traces and no results in it. Nothing was stored.",
                    file=", ".join(source.name for source in lost or empty),
                )
            )
        with store.writing(db):
            run_id = PRODUCTION if to.production else _open_run(db, files, to, skill_map, masker)
            if open_ends:
                open_ends.take_back(db)
            outcome.added = _land(db, run_id, files, to, bookmarks)
            if skill_map:
                replace_notes(db, MASKS, skill_map.mask)
            outcome.run = next((run for run in list_runs(db) if run.run_id == run_id), None)
    return outcome


def masker_for(store: Store, skill_map: SkillMap | None) -> Masker:
    """Return the map's masker or, with no map at hand, one with the patterns last stored."""
    return skill_map.masker if skill_map else Masker(read_notes(store, MASKS))


def _land(
    db: Connection, run_id: int, files: list[StagedFile], to: Destination, bookmarks: Bookmarks
) -> Added:
    """Add to a run what is new in the staged files."""
    [(first,)] = db.execute("SELECT coalesce(max(source_id), 0) + 1 FROM stored_sources").fetchall()
    sources = {source.source_id: source for source in list_sources(db, run_id)}
    by_digest = defaultdict(list)
    for source in sources.values():
        by_digest[source.digest].append(source)
    new = []
    for file in files:
        source = file.source
        source.run_id, source.source_id, source.stated_time = (
            run_id,
            source.source_id + first,
            to.at,
        )
        if all(run_id == PRODUCTION and source.is_another_day(s) for s in by_digest[source.digest]):
            by_digest[source.digest].append(source)
            sources[source.source_id] = source
            new.append(file)
    if not new:
        return Added()
    if len(new) < len(files):
        kept = [file.source.source_id - first for file in new]
        db.execute(f"DELETE FROM new_traces WHERE source_id NOT IN (SELECT unnest({kept}))")
    if to.trial is not None:
        db.execute(
            f"UPDATE new_traces SET trial = {to.trial} WHERE trial IS NULL AND test_id NOT NULL"
        )
    judged = [file for file in new if file.results and run_id != PRODUCTION]
    merger = Merger(db, run_id, first)
    names = merger.name_the_unnamed(sources, [file.source.source_id for file in judged])
    for result in (result for file in judged for result in file.results):
        result.run_id, result.source_id = run_id, result.source_id + first
        result.trace_id = names.get((result.source_id, result.trace_id or ""), result.trace_id)
    stored = load_results(db, run_id)
    results = add_results(stored, [file.results for file in judged], sources)
    executions = Executions(results, sources)

    calls = f"stored_calls WHERE run_id = {run_id} AND kind = 'tool'"
    calls_before = count(db, calls)
    other_days = [
        old.source_id
        for old in (sources.values() if run_id == PRODUCTION else ())
        if old.seconds_from(new[0].source) > LONGEST_PAUSE
        and all(file.source.is_another_day(old) for file in new)
    ]
    gained = merger.merge(executions.apart if executions.several else None, other_days)
    # Demand is counted by week, so every request in production needs a time.
    now = files[0].source.ingested if to.at is None else to.at
    traces = merger.store(now if run_id == PRODUCTION else None)
    give_late_answers(db, run_id)
    added = Added(traces, count(db, calls) - calls_before, len(results) - len(stored))
    added.anything = gained or bool(added.traces or added.trials)
    insert(db, "stored_sources", [file.source for file in new])
    for bookmark in filter(None, (file.bookmark for file in new)):
        bookmarks.keep(*bookmark)
    if results:
        join(results, outlines := load_outlines(db, run_id), executions)
        db.execute(f"DELETE FROM stored_trials WHERE run_id = {run_id}")
        insert(db, "stored_trials", results)
        added.traces_without_result = len(outlines) - len({t for r in results for t in r.traces})
        added.results_without_trace = sum(r.link in ("missing", "ambiguous") for r in results)
    return added


def _open_run(
    db: Connection, files: list[StagedFile], to: Destination, skills: SkillMap | None, mask: Masker
) -> int:
    """Find or create the run that the files belong to."""
    runs = list_runs(db)
    infos = [info for file in files for info in file.infos]
    name = to.run or _name_in({info.name for info in infos if info.name})
    if not to.run:  # one commit's passes must not count for another
        _name_in({info.labels["commit"] for info in infos if "commit" in info.labels})
    dated = _time_in(db, files)
    if name:
        run = next((run for run in runs if run.name == name), None)
    else:
        run = _run_again(runs, files, to.at, dated, skills.zone if skills else UTC)
    if run and to.replace:
        for table in RUN_TABLES:
            db.execute(f"DELETE FROM {table} WHERE run_id = {run.run_id}")
        run = None
    labels = {key: value for info in infos for key, value in info.labels.items()}
    labels = mask.value(labels | (run.labels if run else {}) | dict(to.labels))
    labels_json = msgspec.json.encode(labels).decode()
    if run:
        run_id = run.run_id
        db.execute(
            "UPDATE stored_runs SET started = coalesce(?, started), labels = ? WHERE run_id = ?",
            [to.at, labels_json, run_id],
        )
    else:
        run_id = max((run.run_id for run in runs), default=PRODUCTION) + 1
        started = to.at if to.at is not None else dated or time.time()
        db.execute(
            "INSERT INTO stored_runs VALUES (?, ?, ?, ?, NULL, NULL)",
            [run_id, name or _new_name(started, runs), started, labels_json],
        )
    if skills and not (run and run.map_digest):
        db.execute(
            "INSERT INTO stored_maps SELECT ?, ? EXCEPT FROM stored_maps",
            [skills.digest, skills.json_text],
        )
        db.execute(
            "UPDATE stored_runs SET map_digest = ?, pass_score = ? WHERE run_id = ?",
            [skills.digest, skills.stated_pass_score, run_id],
        )
    return run_id


def _name_in(names: set[str]) -> str | None:
    if len(names) > 1:
        raise SkillcovError(
            tr(
                "These files are from different runs ({runs}). Ingest them one run at a time, or "
                "join them with --run NAME.",
                runs=", ".join(sorted(names)),
            )
        )
    return next(iter(names), None)


def _run_again(
    runs: list[Run], files: list[StagedFile], at: float | None, dated: float | None, zone: tzinfo
) -> Run | None:
    """Find the run that holds these very files, unless they may be a later run's equal results."""
    digests = {file.source.digest for file in files}
    for run in reversed(runs):
        if at not in (None, run.started) or digests - {source.digest for source in run.sources}:
            continue
        later = runs[runs.index(run) + 1 :]
        if at is not None or dated:  # only under a frozen clock does a later run have this time
            return None if at is None and any(r.started == run.started for r in later) else run
        weeks = {when.astimezone(zone).isocalendar()[:2] for when in (run.time, datetime.now(UTC))}
        return None if later or len(weeks) > 1 else run
    return None


def _time_in(db: Connection, files: list[StagedFile]) -> float | None:
    """A file's own word on its run wins: traces may be replayed, or run under a frozen clock."""
    stated = [info.started for file in files for info in file.infos if info.started]
    of_trials = [result.started for file in files for result in file.results if result.started]
    (of_traces,) = db.execute("SELECT min(started) FROM new_traces").fetchall()[0]
    return min(stated or of_trials or [of_traces])


def _new_name(started: float, runs: list[Run]) -> str:
    stem = f"run-{datetime.fromtimestamp(started, UTC):%Y%m%d-%H%M%S}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
    taken = {run.name for run in runs}
    return next(name for name in names if name not in taken)
