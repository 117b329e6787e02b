"""The methods of `Project` that read single trials and traces."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from coverage_core.api.base import ProjectBase
from coverage_core.outputs.report_tables import Breaches
from coverage_core.records import Trace
from coverage_core.review.breaches import find_breaches
from coverage_core.review.drilldown import trials_named
from coverage_core.store.facts import by_test
from coverage_core.store.results import Result, load_results
from coverage_core.store.runs import PRODUCTION, Run
from coverage_core.store.traces import load_traces
from coverage_core.store.usage import test_ids

if TYPE_CHECKING:
    from coverage_core.tasks.stored import Recorded


class TraceReading(ProjectBase):
    """Reads what a run recorded. A `run_id` is that of a run, or `PRODUCTION`."""

    def test_ids(self, run: Run) -> list[str]:
        """List the tests that have a result in the run."""
        with self.store.reading() as db:
            return test_ids(db, run.run_id)

    def trials(self, run_id: int, test_id: str, trace_id: str | None = None) -> list[Result]:
        """Return a test's trials in order. A trace's id tells tests of the same name apart."""
        with self.store.reading() as db:
            results = load_results(db, run_id)
        return trials_named(by_test(results), test_id, trace_id)

    def traces(self, run_id: int, trace_ids: Sequence[str]) -> list[Trace]:
        """Return whole traces, in which the calls have the status that the map gives them."""
        if not trace_ids:
            return []
        with self.store.reading() as db:
            found = load_traces(db, run_id, trace_ids)
        traces = (found[trace_id] for trace_id in trace_ids if trace_id in found)
        return [structs.replace(t, calls=self.skill_map.with_failures(t.calls)) for t in traces]

    def breaches(self, run_id: int) -> Breaches:
        """Check every call and reply against the map's JSON Schemas."""
        skill_map = self.skill_map
        with self.store.reading() as db:
            return Breaches.of(*find_breaches(db, run_id, skill_map))

    def recorded_trials(self, run: Run) -> "list[Recorded]":
        """Return each trial of a run with its whole trace, ready to be graded by task scripts."""
        from coverage_core.tasks.stored import recorded_trials

        with self.store.reading() as db:
            return recorded_trials(db, run)

    def regression_task(
        self, name: str, run_id: int | None = None, task_id: str | None = None
    ) -> str:
        """Write a task script from the trace or test of that name, by default wherever it is."""
        from coverage_core.tasks.regression import task_from_trace
        from coverage_core.tasks.script import NO_MAP
        from coverage_core.tasks.stored import find_trace

        everywhere = [PRODUCTION, *(run.run_id for run in reversed(self.runs()))]
        with self.store.reading() as db:
            trace = find_trace(db, everywhere if run_id is None else [run_id], name)
        return task_from_trace(trace, self.optional_map or NO_MAP, task_id)
