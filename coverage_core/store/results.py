"""The trials of a run, and how those of a further file are added to them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Literal

from msgspec import structs

from coverage_core.records import Outcome, Trial
from coverage_core.store.identity import repeated_trials, trial_name
from coverage_core.store.rows import Connection, fetch
from coverage_core.store.runs import SourceFile


class Result(Trial, omit_defaults=False, tag=False, gc=False):
    """A trial in a run."""

    run_id: int = 0
    source_id: int = 0
    # The rest is worked out again whenever the run grows.
    test: str = ""  # the same for all trials of a test, however its id was spelled
    number: int = 0  # unique within the test
    traces: list[str] = []  # their stored ids, while `trace_id` is as the file gave it
    trace_tags: list[str] = []
    link: Literal["none", "joined", "missing", "ambiguous"] = "none"

    @classmethod
    def of(cls, trial: Trial, source_id: int, repeat: int | None) -> "Result":
        result = cls(**structs.asdict(trial), source_id=source_id)
        if result.trial is None:
            result.trial = repeat
        if result.outcome is None and result.score is None:
            result.outcome = "error"
        if trial.execution and repeat is not None:
            result.execution = f"{trial.execution}#{repeat}"
        return result

    def verdict(self, pass_score: float) -> Outcome:
        return self.outcome or ("passed" if (self.score or 0) >= pass_score else "failed")

    def standing(self, pass_score: float) -> str:
        """As coverage sees it: passed (at the first attempt), retried, failed or skipped."""
        verdict = self.verdict(pass_score)
        if verdict == "passed" and self.retried:
            return "retried"
        return "failed" if verdict == "error" else verdict


def load_results(db: Connection, run_id: int) -> list[Result]:
    return fetch(db, Result, "FROM stored_trials WHERE run_id = ?", run_id)


def add_results(
    stored: list[Result], files: list[list[Result]], sources: Mapping[int, SourceFile]
) -> list[Result]:
    """Return a run's results, with those of the new files that repeat none of them.

    A file that repeats all of an earlier one has grown from it, which its source then records.
    """
    results: list[Result] = []
    by_log: dict[int, list[Result]] = defaultdict(list)
    logs_with: dict[Hashable, set[int]] = defaultdict(set)
    by_execution: dict[str | None, Result] = {}

    def keep(new: list[Result]) -> None:
        results.extend(new)
        for result in new:
            by_log[log := sources[result.source_id].log].append(result)
            logs_with[trial_name(result)].add(log)
            by_execution[result.execution] = result

    keep(stored)
    # Of a file and its grown copy, the copy must come second.
    for offered in sorted(
        filter(None, files), key=lambda r: (len(r), sources[r[0].source_id].digest)
    ):
        source, new = sources[offered[0].source_id], []
        for result in offered:
            if not (result.execution and (twin := by_execution.get(result.execution))):
                new.append(result)
            elif source.format != "junit":  # the plugin's own file says more than its JUnit
                for name in Trial.__struct_fields__:
                    setattr(twin, name, getattr(result, name))
        for log in sorted({log for result in new for log in logs_with[trial_name(result)]}):
            held = by_log[log]
            pairs = repeated_trials(held, new) if sources[log].repeat == source.repeat else {}
            for place, old in pairs.items():
                _complete(held[old], new[place])
            if len(pairs) == len(held) and source.continues is None:
                source.continues = log
            new = [result for place, result in enumerate(new) if place not in pairs]
        keep(new)
    return results


def _complete(result: Result, copy: Result) -> None:
    result.tags = list(dict.fromkeys(result.tags + copy.tags))
    for name in Trial.__struct_fields__:
        if getattr(result, name) in (None, []):
            setattr(result, name, getattr(copy, name))
