"""Carries out `--skillcov-trials auto`: judges the run so far, and asks for the next trials."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import pytest

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.plugin.options import CHOSEN, Options
from coverage_core.plugin.planning import Planner
from coverage_core.plugin.progress import RunProgress
from coverage_core.plugin.publishing import Publisher
from coverage_core.plugin.reruns import Rerun

if TYPE_CHECKING:
    from coverage_core.api import Project


class AutoTrials:
    """In the main process, this turns what `next_trials` wants into reruns."""

    def __init__(
        self, options: Options, planner: Planner, progress: RunProgress, publisher: Publisher
    ) -> None:
        self._options, self._planner = options, planner
        self._progress, self._publisher = progress, publisher
        self._asked: dict[str, int] = {}  # Each test's highest trial number so far is here.

    @cached_property
    def _project(self) -> "Project":
        from coverage_core.api import Project

        return Project(self._planner.skill_map, self._options.db)

    def pytest_sessionstart(self) -> None:
        if self._planner.skill_map is None:
            sentence = tr(
                "“--skillcov-trials auto” needs a map, to know which trials matter. Draft one "
                "with “skillcov init”, or name one with --skillcov-map."
            )
            pytest.exit(sentence, returncode=2)

    def wish(self) -> list[Rerun]:
        """Return the next round of trials."""
        try:
            return list(self._reruns())
        except (SkillcovError, OSError) as error:  # The trials so far are still stored.
            self._progress.break_off(str(error))
            return []

    def _reruns(self) -> Iterator[Rerun]:
        from coverage_core.review.repeats import FULL_COUNT, MOST_TRIALS, next_trials

        options, publisher = self._options, self._publisher
        if not publisher.first_nodes:
            return
        project = self._project.in_memory()
        report = publisher.report_so_far(project)
        baseline = project.baseline(options.baseline) if options.baseline else None
        recent = project.recent(baseline, report, options.baseline) if baseline else None
        whole = not (options.shard or self._progress.is_selection())
        masker = project.skill_map.masker  # The report knows tests by their masked ids.
        firsts = {masker.test_id(test): node for test, node in publisher.first_nodes.items()}
        ran = {test.test_id: test.ran for test in report.test_results}
        safety = {
            test: FULL_COUNT - ran[test]
            for test in map(masker.test_id, publisher.safety_checked)
            if max(ran[test], self._asked.get(test, 0)) < FULL_COUNT
        }
        for test, more in (safety or next_trials(report, baseline, recent, whole)).items():
            done = max(ran[test], self._asked.get(test, 0))
            self._asked[test] = min(done + more, MOST_TRIALS)
            if test in firsts:
                yield from (
                    Rerun(firsts[test], n + 1, {CHOSEN: "true"})
                    for n in range(done, self._asked[test])
                )
