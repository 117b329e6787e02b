"""Trends: a small summary of each run, and which runs make the line."""

from collections.abc import Mapping, Sequence
from datetime import date, tzinfo
from fractions import Fraction

from msgspec import Struct, structs

from coverage_core.coverage.figures import FIGURES, percent_text, threshold_of
from coverage_core.coverage.report import Coverage, Metrics, Report, State
from coverage_core.store.runs import Run
from coverage_core.store.traffic import week_of

MAIN_BRANCHES = ("main", "master", "trunk")


class Summary(Struct, frozen=True):
    coverage: Coverage
    states: dict[str, State]  # by skill id
    metrics: Metrics
    thresholds: dict[str, Fraction | None]  # of the gate, for the three figures

    def texts(self) -> dict[str, str]:
        return {f: percent_text(getattr(self.coverage, f), t) for f, t in self.thresholds.items()}

    @classmethod
    def of(cls, report: Report) -> "Summary":
        states = {skill.id: skill.state for skill in report.skills}
        *rates, errors = structs.astuple(report.metrics)
        bare = [structs.replace(metric, behind=[]) for metric in rates]
        errors = {cause: structs.replace(metric, behind=[]) for cause, metric in errors.items()}
        metrics = Metrics(bare[0], bare[1], bare[2], bare[3], errors)
        return cls(
            report.coverage, states, metrics, {f: threshold_of(report.map, f) for f in FIGURES}
        )


class Point(Struct, frozen=True):
    run: Run
    week: date  # its Monday, in the map's time zone
    summary: Summary
    map_edited: bool  # since the point before


def trend_runs(
    runs: Sequence[Run], labels: Mapping[str, str] | None = None, weeks_in: tzinfo | None = None
) -> list[Run]:
    """The complete runs with these labels; for None, those of the main branch or of no branch.

    Given a time zone, only the last of each week.
    """
    chosen = [run for run in runs if not run.partial]
    if labels is None:
        on_main = [run for run in chosen if run.labels.get("branch", "main") in MAIN_BRANCHES]
        chosen = on_main or chosen
    else:
        chosen = [run for run in chosen if labels.items() <= run.labels.items()]
    if weeks_in:
        chosen = list({week_of(run.time, weeks_in): run for run in chosen}.values())
    return chosen


def newest_run(runs: Sequence[Run]) -> Run | None:
    """Return the run that a bare gate judges, even if it is partial: an older one is stale.

    A run counts from no later than when it was stored, since a clock or a zone may be wrong.
    """

    def age(run: Run) -> tuple[float, int]:
        return min([run.started, *(source.ingested for source in run.sources)]), run.run_id

    return max(runs, key=age, default=None)


def previous_run(runs: Sequence[Run], run: Run) -> Run | None:
    """What a run is compared with by default: the main line's last complete run before it."""
    earlier = [other for other in runs if (other.started, other.run_id) < (run.started, run.run_id)]
    return next(reversed(trend_runs(earlier)), None)
