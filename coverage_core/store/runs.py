"""Stored runs and the files that they came from."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import Struct

from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.language import tr
from coverage_core.store.rows import Connection, fetch

PRODUCTION = 0  # the run id of production traces
RUN_TABLES = ("stored_sources", "stored_traces", "stored_calls", "stored_trials", "stored_runs")
TABLES = (*RUN_TABLES, "stored_maps", "stored_notes")


class SourceFile(Struct, kw_only=True):
    """What was read from one file."""

    run_id: int = PRODUCTION
    source_id: int
    ingest: str
    ingested: float
    name: str
    format: str
    digest: str
    traces: int = 0
    calls: int = 0
    trials: int = 0
    skipped: int = 0
    partial: str | None = None
    shard: int | None = None
    shards: int | None = None
    stated_time: float | None = None  # from --at
    continues: int | None = None  # the first file whose results this one repeats and adds to
    open_end: int | None = None  # its size, if it ended in a row without a line break

    @property
    def log(self) -> int:
        """The same number for a file of results and for its grown copies."""
        return self.continues or self.source_id

    @property
    def repeat(self) -> str:
        """The number that --trial gave it, if any."""
        return self.digest.partition("#")[2]

    def is_another_day(self, other: "SourceFile") -> bool:
        """Tell whether the user set two files apart, by giving each its own name and --at."""
        return self.name != other.name and self.seconds_from(other) > 0

    def seconds_from(self, other: "SourceFile") -> float:
        """Return how far apart the --at of two files are, or 0 unless both have one."""
        if self.stated_time is None or other.stated_time is None:
            return 0
        return abs(self.stated_time - other.stated_time)

    def starts_afresh(self, earlier: "SourceFile") -> bool:
        """Tell whether this is no copy of an earlier file, however alike they begin."""
        was_replaced = self.name == earlier.name and self.traces < earlier.traces  # logs only grow
        return was_replaced or self.is_another_day(earlier)


class Run(Struct, frozen=True):
    run_id: int
    name: str
    started: float
    labels: dict[str, str]
    map_digest: str | None
    sources: list[SourceFile] = []

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.started, UTC)

    @property
    def revision(self) -> str:
        return revision_of(self.sources)

    @property
    def partial(self) -> bool:
        return bool(self.why_partial())

    def why_partial(self) -> list[str]:
        """Sentences; none for a complete run."""
        whole_shards = {(s.shard, s.shards) for s in self.sources if s.shard and not s.partial}
        # A shard that was run again to its end makes up for its broken first attempt.
        flaws = {s.partial for s in self.sources if (s.shard, s.shards) not in whole_shards}
        missing = [
            f"{shard}/{shards}"
            for shards in sorted({source.shards for source in self.sources if source.shards})
            for shard in range(1, shards + 1)
            if (shard, shards) not in whole_shards
        ]
        skipped = sum(source.skipped for source in self.sources)
        reasons = []
        if "cut-short" in flaws:
            reasons.append(tr("It was cut short."))
        if "selection" in flaws:
            reasons.append(tr("Only a selection of the tests was run."))
        if missing:
            reasons.append(tr("Shards still missing: {shards}.", shards=", ".join(missing)))
        if skipped:
            reasons.append(tr("Bad records skipped: {count}.", count=skipped))
        return reasons


def revision_of(sources: Sequence[SourceFile]) -> str:
    """Changes whenever something is added, so it can key a cache."""
    ingests = " ".join(dict.fromkeys(source.ingest for source in sources))
    return hashlib.sha256(ingests.encode()).hexdigest()[:16]


def list_sources(db: Connection, run_id: int | None = None) -> list[SourceFile]:
    query = "FROM stored_sources WHERE run_id = coalesce(?, run_id) ORDER BY source_id"
    return fetch(db, SourceFile, query, run_id)


def list_runs(db: Connection) -> list[Run]:
    """Oldest first."""
    sources = defaultdict(list)
    for source in list_sources(db):
        sources[source.run_id].append(source)
    query = "SELECT * REPLACE (labels::JSON AS labels) FROM stored_runs ORDER BY started, run_id"
    runs = fetch(db, Run, query)
    for run in runs:
        run.sources.extend(sources[run.run_id])
    return runs


def run_sizes(db: Connection) -> dict[int, tuple[int, int]]:
    """The numbers of trials and of tool calls, by run id."""
    rows = db.execute(f"""
        SELECT run_id, coalesce(trials, 0), coalesce(calls, 0)
        FROM (SELECT run_id, count(*) AS trials FROM stored_trials GROUP BY ALL) FULL JOIN (
            SELECT run_id, count(*) AS calls FROM stored_calls
            WHERE run_id > {PRODUCTION} AND kind = 'tool' GROUP BY ALL
        ) USING (run_id)""").fetchall()
    return {run_id: (trials, calls) for run_id, trials, calls in rows}


def stored_map(db: Connection, digest: str) -> str:
    found = db.execute("SELECT content FROM stored_maps WHERE digest = ?", [digest]).fetchall()
    return str(found[0][0])


def pick_run(runs: Sequence[Run], name: str | None = None) -> Run:
    """The run of that name, or else the latest complete one."""
    if not runs:
        raise SkillcovError(
            tr(
                "No run is stored yet. Run “pytest --skillcov” or “skillcov ingest FILES” first, "
                "or name another database with --db."
            )
        )
    for run in reversed(runs):
        if run.name == name or (name is None and not run.partial):
            return run
    if name is None:
        raise SkillcovError(
            tr(
                "Every stored run is partial. To see one, ask for it: --run {run}",
                run=runs[-1].name,
            )
        )
    raise SkillcovError(
        tr("There is no run named “{run}”; “skillcov runs” lists them.", run=name)
        + did_you_mean(name, (run.name for run in runs))
    )
