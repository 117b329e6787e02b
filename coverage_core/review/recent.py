"""Picks the stored runs that help to tell a change from chance."""

from collections import Counter
from collections.abc import Sequence

from coverage_core.coverage.report import RunHeading
from coverage_core.store.runs import Run

MAIN_LINE_RUNS = 10  # A slide is looked for over so many runs.
_RUNS_OF_ONE_COMMIT = 20


def recent_runs(
    runs: Sequence[Run], main_line: Sequence[Run], baseline: RunHeading, judged: RunHeading
) -> tuple[list[Run], list[Run]]:
    """Return the main line's last runs before the judged one, and the runs that repeat a commit."""

    def is_run(run: Run, heading: RunHeading) -> bool:
        # A report that was made straight from files has no name.
        return run.time == heading.time and heading.name in (None, run.name)

    place = next((n for n, run in enumerate(runs) if is_run(run, judged)), len(runs))
    on_main = {run.run_id for run in main_line if any(source.trials for source in run.sources)}
    earlier = [run for run in runs[:place] if run.run_id in on_main and run.time <= judged.time]
    main_line = [run for run in earlier[-MAIN_LINE_RUNS:] if not is_run(run, baseline)]
    others = [run for run in runs if not (is_run(run, baseline) or is_run(run, judged))]
    compared = [baseline.labels.get("commit"), judged.labels.get("commit")]
    of_interest = {*compared, *(run.labels.get("commit") for run in main_line)} - {None}
    times = Counter([*compared, *(run.labels.get("commit") for run in others)])
    repeated = {commit for commit in of_interest if times[commit] > 1}
    same_commits = [run for run in others if run.labels.get("commit") in repeated]
    return main_line, same_commits[-_RUNS_OF_ONE_COMMIT:]
