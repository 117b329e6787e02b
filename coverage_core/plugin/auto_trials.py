"""Carries out `--skillcov-trials auto`: judges the run so far, and asks for the next trials."""

import pytest

from coverage_core.language import tr
from coverage_core.plugin.gathering import GatheredRun
from coverage_core.plugin.options import CHOSEN
from coverage_core.plugin.reruns import Rerun


class AutoTrials:
    """In the main process, this turns what `next_trials` wants into reruns."""

    def __init__(self, run: GatheredRun) -> None:
        self._run = run
        self._asked: dict[str, int] = {}  # the highest trial number of each test so far

    def pytest_sessionstart(self) -> None:
        if self._run.planner.skill_map is None:
            sentence = tr(
                "“--skillcov-trials auto” needs a map, to know which trials matter. Draft one "
                "with “skillcov init”, or name one with --skillcov-map."
            )
            pytest.exit(sentence, returncode=2)

    def wish(self) -> list[Rerun]:
        """Return the next round of trials."""
        from coverage_core.review.repeats import FULL_COUNT, MOST_TRIALS, next_trials

        run, options = self._run, self._run.options
        if not run.first_nodes:
            return []
        project = run.project.in_memory()
        report = run.report_so_far(project)
        baseline = project.baseline(options.baseline) if options.baseline else None
        recent = project.recent(baseline, report, options.baseline) if baseline else None
        whole = not (options.shard or run.progress.is_selection())
        mask = project.skill_map.masker.test_id  # The report knows tests by their masked ids.
        nodes = {mask(test): node for test, node in run.first_nodes.items()}
        ran = {test.test_id: test.ran for test in report.test_results}
        safety = {
            test: FULL_COUNT - ran[test]
            for test in map(mask, run.safety_checked)
            if max(ran[test], self._asked.get(test, 0)) < FULL_COUNT
        }
        reruns: list[Rerun] = []
        for test, more in (safety or next_trials(report, baseline, recent, whole)).items():
            done = max(ran[test], self._asked.get(test, 0))
            last = self._asked[test] = min(done + more, MOST_TRIALS)
            if test in nodes:
                reruns += (Rerun(nodes[test], n + 1, {CHOSEN: "true"}) for n in range(done, last))
        return reruns
