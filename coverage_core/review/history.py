"""Trends: a small summary of each run, and which runs make the line."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, tzinfo
from fractions import Fraction

from msgspec import Struct, structs

from coverage_core.coverage.figures import FIGURES, percent_text, threshold_of
from coverage_core.coverage.report import Coverage, Metrics, Report, State
from coverage_core.store.runs import Run
from coverage_core.store.traffic import week_of

_USUAL_NAMES = {"main", "master", "trunk"}  # one line, so that renaming it keeps its history


class Summary(Struct, frozen=True):
    """The small part of a report that a trend needs. It is cached on disk."""

    coverage: Coverage
    states: dict[str, State]  # by skill id
    metrics: Metrics
    thresholds: dict[str, Fraction | None]  # of the gate, for the three figures
    other_states: dict[str, State]  # of scenarios and paths, by tag

    def texts(self) -> dict[str, str]:
        return {f: percent_text(getattr(self.coverage, f), t) for f, t in self.thresholds.items()}

    @classmethod
    def of(cls, report: Report) -> "Summary":
        states = {skill.id: skill.state for skill in report.skills}
        *rates, errors = structs.astuple(report.metrics)
        bare = [structs.replace(metric, behind=[]) for metric in rates]
        errors = {cause: structs.replace(metric, behind=[]) for cause, metric in errors.items()}
        metrics = Metrics(bare[0], bare[1], bare[2], bare[3], errors)
        thresholds = {figure: threshold_of(report.map, figure) for figure in FIGURES}
        others = {target.tag: target.state for target in report.targets() if target.kind != "skill"}
        return cls(report.coverage, states, metrics, thresholds, others)


class Point(Struct, frozen=True):
    """One run in a trend."""

    run: Run
    week: date  # its Monday, in the map's time zone
    summary: Summary
    map_edited: bool  # since the point before


def main_line(
    runs: Sequence[Run], stated: str | None = None, repository: str | None = None
) -> list[Run]:
    """Return the complete runs of the main branch, with those that name no branch.

    The main branch is the one that the map has `stated`. Otherwise it is the first of these that
    has a run: the `repository`'s default; main, master or trunk; the branch tested in most weeks.
    """
    complete = [run for run in runs if not run.partial]
    tested = dict.fromkeys((branch_of(run), week_of(run.time, UTC)) for run in complete)
    weeks = Counter(branch for branch, _ in tested)
    if stated or (repository and repository in weeks):
        main = stated or repository
    elif not _USUAL_NAMES.isdisjoint(weeks):
        main = "main"
    else:  # In a tie the later branch wins, so one early run cannot hold the line for ever.
        main = max(reversed(weeks), key=weeks.__getitem__, default=None)
    names = _USUAL_NAMES if main in _USUAL_NAMES else {main}
    return [run for run in complete if branch_of(run) in (None, *names)]


def branch_of(run: Run) -> str | None:
    """Return the branch that a run tested, if its labels say."""
    return run.labels.get("branch")


def last_of_each_week(runs: Sequence[Run], zone: tzinfo) -> list[Run]:
    """Keep one run a week, of runs that are in order of time."""
    return list({week_of(run.time, zone): run for run in runs}.values())


def runs_before(runs: Sequence[Run], run: Run) -> list[Run]:
    """Keep the runs that are older than this one."""
    return [other for other in runs if (other.started, other.run_id) < (run.started, run.run_id)]


def newest_run(runs: Sequence[Run]) -> Run | None:
    """Return the run that a bare gate judges, even if it is partial: an older one is stale.

    A run counts from no later than when it was stored, since a clock or a zone may be wrong.
    """

    def age(run: Run) -> tuple[float, int]:
        return min([run.started, *(source.ingested for source in run.sources)]), run.run_id

    return max(runs, key=age, default=None)


def run_to_compare(line: Sequence[Run], run: Run, zone: tzinfo) -> Run | None:
    """Return the run of the main `line` since which a review shows changes.

    That is the last of the week before, so nightly runs cannot hide what the week lost. In the
    first week, and for a run of another branch, it is the last one before the run.
    """
    earlier = runs_before(line, run)
    if branch_of(run) in (None, *map(branch_of, line)):
        week = week_of(run.time, zone)
        earlier = [other for other in earlier if week_of(other.time, zone) < week] or earlier
    return earlier[-1] if earlier else None
