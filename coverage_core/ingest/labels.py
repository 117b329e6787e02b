"""Reads what a log's metadata says about the test that produced it."""

import re
from collections.abc import Mapping
from typing import Any

from coverage_core.ingest.identity import digest
from coverage_core.ingest.source import UNNAMED, BadRecord
from coverage_core.ingest.table.words import OUTCOME_WORDS, word
from coverage_core.ingest.values import count, first, number, text
from coverage_core.language import tr
from coverage_core.records import Grade, Trace, Trial

_TEST_KEYS = ("skillcov.test_id", "test_id", "testId", "test.id", "test.case.name", "test_case_id")
_TRIAL_KEYS = ("skillcov.trial", "trial", "test.trial")
_TAG_KEYS = ("skillcov.skills", "skills")
LABEL_KEYS = frozenset(_TEST_KEYS + _TRIAL_KEYS + _TAG_KEYS)


def label(trace: Trace, metadata: Mapping[str, Any]) -> None:
    """Give a trace the test, trial and tags that the metadata names, unless it has its own."""
    if trace.test_id is None:
        trace.test_id = text(first(metadata, *_TEST_KEYS))
    if trace.trial is None:
        trace.trial = count(first(metadata, *_TRIAL_KEYS))
    trace.tags = trace.tags or tags_in(metadata)


def result_in(metadata: Mapping[str, Any], trace: Trace) -> list[Trial]:
    """Return the trial, if a trace that names a test or skills has an outcome or a score."""
    said, score = text(first(metadata, "outcome")), first(metadata, "score")
    if (said is None and score is None) or not (trace.test_id or trace.tags):
        return []
    outcome = OUTCOME_WORDS.get(word(said)) if said else None
    if said and outcome is None:
        raise BadRecord(
            tr("the outcome “{word}” is not passed, failed, error or skipped.", word=said[:40])
        )
    if score is not None and number(score) is None:
        raise BadRecord(tr("the score “{word}” is not a number.", word=str(score)[:40]))
    test_id = trace.test_id or trace.trace_id
    if not trace.test_id and test_id.startswith(UNNAMED):  # it would name another test next time
        test_id = digest([trace.turns, trace.tags])
    return [trial_of(trace, Trial(test_id, outcome, score=number(score)))]


def graded_result(trace: Trace, grades: list[Grade]) -> list[Trial]:
    """Return the trial, if a trace names a test and has a grade named `passed` or `score`."""
    # Where two graders use one name, the lowest grade counts, whatever their order.
    falling = sorted(grades, key=lambda grade: (grade.score is None, -(grade.score or 0)))
    by_name = {grade.name: grade.score for grade in falling}
    passed, score = by_name.get("passed"), by_name.get("score")
    if not trace.test_id or by_name.keys().isdisjoint(("passed", "score")):
        return []
    trial = Trial(trace.test_id, None, score=score, grades=grades)
    if passed is not None:
        trial.outcome = "passed" if passed == 1 else "failed"
    elif score is None:
        trial.outcome = "error"  # the grader gave no verdict
    return [trial_of(trace, trial)]


def trial_of(trace: Trace, trial: Trial) -> Trial:
    """Tie a result to the conversation that came with it."""
    trial.trace_id, trial.tags = trace.trace_id, trial.tags or trace.tags
    trial.trial = trace.trial if trial.trial is None else trial.trial
    trial.started = trial.started or trace.started
    trace.test_id, trace.trial = trial.test_id, trial.trial
    return trial


def tags_in(metadata: Mapping[str, Any]) -> list[str]:
    """Return the skills that the metadata names, as a list or in one text."""
    value = first(metadata, *_TAG_KEYS)
    listed = value if isinstance(value, list) else [value]
    return [tag for item in listed if isinstance(item, str | int) for tag in split_tags(str(item))]


def split_tags(tags: str) -> list[str]:
    """Split a text such as `S1; S2` into its tags."""
    return [tag for part in re.split("[;,；，\n]", tags) if (tag := part.strip())]
