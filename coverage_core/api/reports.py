"""The methods of `Project` that judge runs: reports, the gate, diffs and trends."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

from msgspec import structs

from coverage_core.api.base import Progress, ProjectBase
from coverage_core.coverage.evaluation import evaluate
from coverage_core.coverage.figures import tested_share
from coverage_core.coverage.report import Coverage, Report, RunHeading, from_json
from coverage_core.coverage.targets import Targets
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.review.chance import Certainty, Chance, Recent
from coverage_core.review.diff import Diff, diff_reports
from coverage_core.review.gate import Verdict, judge_gate
from coverage_core.review.history import (
    Point,
    Summary,
    last_of_each_week,
    main_line,
    newest_run,
    run_to_compare,
    runs_before,
)
from coverage_core.review.recent import MAIN_LINE_RUNS, recent_runs
from coverage_core.review.rejudging import Rejudging, touches_everything
from coverage_core.review.tallies import Tally
from coverage_core.sharing.locations import is_location
from coverage_core.sharing.repository import default_branch
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.cache import MemoryCache, cached
from coverage_core.store.facts import Facts, load_facts, load_facts_bearing_on
from coverage_core.store.runs import Run, pick_run
from coverage_core.store.traffic import week_of
from coverage_core.store.usage import stated_layers

_JUDGED_STEPS = 26  # Older steps of a trend are only drawn, so that a long one stays quick.


class Reporting(ProjectBase):
    """Applies a map to the stored facts of runs."""

    def report(
        self, run: str | Run | None = None, *, as_measured: bool = False, layer: str | None = None
    ) -> Report:
        """Judge a run under the current map or, `as_measured`, under the map that it had."""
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
        """Judge a run, by default the newest. `baseline` is a run, a report or a history."""
        run = run or newest_run(self.runs())
        return self.judge(self.report(run), baseline)

    def judge(self, report: Report, baseline: str | Path | None = None) -> Verdict:
        """Judge a report that is at hand, as `gate` judges a run."""
        before = None if baseline is None else self.baseline(baseline)
        recent = self.recent(before, report, baseline) if before else None
        verdict = judge_gate(report, before, recent)
        return structs.replace(verdict, no_baseline_yet=baseline is not None and before is None)

    def recent(self, baseline: Report, report: Report, named: str | Path | None = None) -> Recent:
        """Gather the stored runs that help to tell a change between two reports from chance.

        If the baseline was `named` by a shared history, they come from there.
        """
        if "layer" in report.run.labels:  # The stored runs are counted over all their layers.
            return Recent()
        history = (named and self.shared_history(named)) or self._history
        # The files that are being judged may have been stored too, and must not count twice.
        files = {s.digest for run in self.runs() for s in run.sources} if self._origin else set()
        runs = [r for r in history.runs() if not any(s.digest in files for s in r.sources)]
        parts = recent_runs(runs, history.main_line(runs), baseline.run, report.run)
        return Recent(*([history.tally(run) for run in part] for part in parts))

    def find(self, name: str | Path | Run | None) -> Run | Report:
        """Return the stored run of that name or, failing that, the JSON report at that path."""
        if name is None or isinstance(name, Run):
            return self.run(name)
        runs = self._history.runs()
        is_file = Path(name).suffix.lower() == ".json" or Path(name).is_file()
        if is_file and all(run.name != name for run in runs):
            return _read_report(Path(name))
        return pick_run(runs, str(name))

    def shared_history(self, name: str | Path) -> Self | None:
        """Return a project of a history's last main-line runs, or None if `name` is no location."""
        own = self._history
        if not is_location(name) or any(run.name == name for run in own.runs()):
            return None
        history = own._open_history(name, Path())
        key = "shared history", *history.keys  # listed each time, so that no baseline is stale
        return own._memory.get(
            key, lambda: self._with_runs(history.last_runs(own.main_line, MAIN_LINE_RUNS))
        )

    def baseline(self, name: str | Path) -> Report | None:
        """Return a baseline's report under its own map, or None for a history that has none yet."""
        if shared := self.shared_history(name):
            runs = shared.runs()
            return shared.report(runs[-1], as_measured=True) if runs else None
        found = self.find(name)
        if isinstance(found, Run):
            return self._history.report(found, as_measured=True)
        if found.partial:
            raise SkillcovError(
                tr("{file} is from a partial run. Use a whole run as the baseline.", file=name)
            )
        return found

    def diff(self, old: str | Path | Run, new: str | Path | Run | None = None) -> Diff:
        """Compare two runs or JSON reports, each under its own map."""
        before, after = self.find(old), self.find(new)
        if isinstance(after, Run):
            after = self.report(after, as_measured=True)
        return self.changes_since(before, after)

    def changes_since_baseline(self, name: str | Path, new: Report) -> Diff | None:
        """Return what changed since a baseline, or None for a history that has none yet."""
        if shared := self.shared_history(name):
            runs = shared.runs()
            return shared.changes_since(runs[-1], new) if runs else None
        return self.changes_since(self.find(name), new)

    def changes_since(self, old: Run | Report, new: Report) -> Diff:
        if isinstance(old, Run):
            then = self._history.report(old, as_measured=True)
            remapped: Report | None = self._history._report(old, new.map)
        else:
            then, remapped = old, old if old.map.digest == new.map.digest else None
        return diff_reports(then, remapped, new, self.recent(then, new))

    def changes_under_current_map(self, old: Run, new: Run) -> Diff:
        """Compare two runs as if both had been judged under today's map."""
        before, after = self.report(old), self.report(new)
        return diff_reports(before, before, after, self.recent(before, after))

    def main_line(self, runs: Sequence[Run] | None = None) -> list[Run]:
        """Return the complete runs of the main branch, oldest first: of these, or of the store."""
        stated = self.optional_map.main_branch if self.optional_map else None
        runs = self.runs() if runs is None else runs
        return main_line(runs, stated, None if stated else self._default_branch)

    @cached_property
    def _default_branch(self) -> str | None:
        return default_branch(self.map_path.parent)

    def run_to_compare(self, run: Run) -> Run | None:
        """Return the run since which changes are shown: as a rule, the last of the week before."""
        return run_to_compare(self.main_line(), run, self.zone)

    def trend(
        self,
        labels: Mapping[str, str] | None = None,
        *,
        weekly: bool = False,
        as_measured: bool = True,
        last: int | None = None,
        until: Run | None = None,
        progress: Progress | None = None,
    ) -> list[Point]:
        """Summarise the complete runs with these labels or, by default, of the main branch."""
        runs = [run for run in self.runs() if not run.partial]
        if labels is None:
            runs = self.main_line(runs)
        else:
            runs = [run for run in runs if labels.items() <= run.labels.items()]
        if until:
            runs = runs_before(runs, until) + [run for run in runs if run.run_id == until.run_id]
        runs = (last_of_each_week(runs, self.zone) if weekly else runs)[-(last or 0) :]
        points: list[Point] = []
        for run in runs:
            if progress:
                progress(run.name, len(points), len(runs))
            edited = bool(points) and self._digest_of(points[-1].run) != self._digest_of(run)
            summary = self.summary(run, as_measured=as_measured)
            points.append(Point(run, week_of(run.time, self.zone), summary, edited))
        return points

    def certainties(self, points: Sequence[Point]) -> dict[str, dict[str, Certainty]]:
        """Say of a trend's latest steps whether each figure's change is real, by the later run.

        Each run is taken under its own map, as the gate took it.
        """
        runs = self.runs()
        main_line, tallies = self.main_line(runs), MemoryCache()  # steps share most of their runs

        def tally(run: Run) -> Tally:
            return tallies.get(run.run_id, lambda: self.tally(run))

        def judge(old: Run, new: Run) -> dict[str, Certainty]:
            parts = [[old, new], *recent_runs(runs, main_line, _heading(old), _heading(new))]

            def compute() -> dict[str, Certainty]:
                (before, after), *recent = (list(map(tally, part)) for part in parts)
                return Chance(before, after, Recent(*recent)).of_figures()

            keys = [list(map(self._tally_key, part)) for part in parts]
            return cached(self.store, f"step {keys}", dict[str, Certainty], compute)

        return {
            new.run.name: judge(old.run, new.run)
            for old, new in pairwise(points[-_JUDGED_STEPS - 1 :])
            if old.summary.coverage != new.summary.coverage
        }

    def tally(self, run: Run) -> Tally:
        """Return the counts by which a run is compared with others. They are kept on disk."""

        def count() -> Tally:
            return Tally.of(self.report(run, as_measured=True))

        return structs.replace(
            cached(self.store, self._tally_key(run), Tally, count), name=run.name
        )

    def _tally_key(self, run: Run) -> str:
        digest = self._digest_of(run)
        return f"tally {run.revision} {run.started} {run.labels} {digest} {self._pass_score}"

    def summary(self, run: Run, *, as_measured: bool = True) -> Summary:
        """Return what a trend shows of a run, under its own map or under the current one."""
        digest = self._digest_of(run) if as_measured else self.skill_map.digest

        def read(part: SkillMap) -> Facts:
            with self.store.reading() as db:
                return load_facts_bearing_on(db, run.run_id, part)

        def summarise() -> Summary:
            if digest != self._digest_of(run) and (edit := self._edit_since(run)):
                return edit.summary(self.summary(run), read)
            return Summary.of(self.report(run, as_measured=as_measured))

        key = f"summary {run.revision} {digest} {self._pass_score}"
        return cached(self.store, key, Summary, summarise)

    def _edit_since(self, run: Run) -> Rejudging | None:
        """Return a short way from the run's own map to the current one, if there is any."""

        def compare() -> Rejudging | None:
            old, new = self.map_of(run), self.skill_map
            return None if touches_everything(old, new) else Rejudging(old, new)

        return self._memory.get(("edit", run.map_digest), compare)

    def layer_coverage(self, run: Run) -> dict[str, Coverage]:
        """Return what each layer's tests prove alone, for the layers that the run's tests state."""

        def measure() -> dict[str, Coverage]:
            with self.store.reading() as db:
                layers = stated_layers(db, run.run_id)
            return {layer: self.report(run, layer=layer).coverage for layer in layers}

        key = f"layers {run.revision} {self.skill_map.digest}"
        return cached(self.store, key, dict[str, Coverage], measure)

    def _digest_of(self, run: Run) -> str:
        return run.map_digest or self.skill_map.digest

    def _report(self, run: Run, skill_map: SkillMap, layer: str | None = None) -> Report:
        key = run.run_id, run.revision, skill_map.digest, layer
        report = self._reports.get(key, lambda: self._evaluate(run, skill_map, layer))
        name = run.name if self._names_runs else None
        labels = run.labels | ({"layer": layer} if layer else {})
        heading = RunHeading(name, run.time.astimezone(skill_map.zone), labels, run.why_partial())
        return structs.replace(report, run=heading, partial=run.partial)

    def _evaluate(self, run: Run, skill_map: SkillMap, layer: str | None) -> Report:
        with self.store.reading() as db:
            facts = load_facts(db, run.run_id, skill_map)
        heading = RunHeading(None, datetime.now(UTC), {}, [])
        return evaluate(facts.of_layer(layer) if layer else facts, Targets(skill_map), heading)


def _heading(run: Run) -> RunHeading:
    return RunHeading(run.name, run.time, run.labels, [])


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
