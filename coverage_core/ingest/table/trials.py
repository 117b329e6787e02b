"""Gathers what rows say about tests, and turns it into trials once the whole file is read.

Rows are grouped by their trace, those groups by their test, and then by their trial number.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from coverage_core.ingest.identity import digest
from coverage_core.ingest.source import Source
from coverage_core.ingest.table import words
from coverage_core.ingest.table.arrays import Vector, arrow, choose, distinct_rows
from coverage_core.ingest.table.cells import Places
from coverage_core.ingest.table.trace_ids import content_digests
from coverage_core.ingest.table.values import Rows
from coverage_core.language import tr
from coverage_core.records import Trace, Trial

_TEXTS = ("trace_id", "test_id", "outcome", "layer", "skills", "message")
_NUMBERS = ("trial", "score", "timestamp", "duration_ms", "retries")


class _Fact(Struct, gc=False):
    """What a row says about a test. Rows that say the same, such as its calls, share one."""

    # These are `_TEXTS` and `_NUMBERS`, in their order.
    trace_id: str | None
    test_id: str | None
    outcome: str | None
    layer: str | None
    skills: str | None
    message: str | None
    trial: float | None
    score: float | None
    timestamp: float | None
    duration_ms: float | None
    retries: float | None
    is_call: bool
    derived: bool  # the trace id is ours
    rows: int  # how many say this
    calls_digest: int
    first_call: float | None  # its time
    line: int
    places: Places

    @property
    def has_result(self) -> bool:
        return bool(self.outcome) or self.score is not None


_Facts = list[_Fact]


class _Refusal(Exception):
    def __init__(self, fact: _Fact, problem: str) -> None:
        self.fact, self.problem = fact, problem


class Trials:
    """Collects the rows of a file, since those of one trial may stand anywhere in it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._by_trace: dict[str, _Facts] = defaultdict(list)
        self._untraced: _Facts = []
        self._has_tools = self._has_results = False

    def add(self, rows: Rows, derived: Vector) -> None:
        """Take a batch. `derived` marks the rows whose trace id was made from their test."""
        self._has_tools |= "tool" in rows.texts
        self._has_results |= bool(rows.has("outcome", "score").any())
        telling = rows.has("test_id", "trial", "outcome", "score", "skills", "layer")
        if "test_id" in rows.texts:
            telling |= rows.has("message")
        for fact in _facts(rows.where(telling), derived[telling]) if telling.any() else ():
            (self._by_trace[fact.trace_id] if fact.trace_id else self._untraced).append(fact)

    def records(self) -> Iterator[Trial | Trace]:
        """Yield the trials. A table without any results gives traces that name their test."""
        tests = self._by_test()
        unjudged = 0
        for test in sorted(tests):
            try:
                records = _records_of_test(test, tests.pop(test))
            except _Refusal as refusal:
                self._refuse(refusal)
                continue
            for record in records:
                if isinstance(record, Trace) and self._has_results:
                    unjudged += 1
                    record = _without_outcome(test, record)
                if self._has_tools and isinstance(record, Trial):
                    yield from _empty_trace(record)
                yield record
        if unjudged and not self._source.options.growing:
            self._source.notes.append(
                tr("Trials with no outcome, which count as errors: {count}.", count=unjudged)
            )

    def _by_test(self) -> dict[str, list[_Facts]]:
        """Return the facts of each test, in a part for each trace and each row without one."""
        tests: dict[str, list[_Facts]] = defaultdict(list)
        for facts in (*self._by_trace.values(), *([fact] for fact in self._untraced)):
            try:
                for part in _split_by_test(facts):
                    if test := _agreed(part, "test_id"):
                        tests[test].append(part)
                    elif result := _result_in(part):
                        raise _Refusal(result, tr("The row has a result, but no test_id."))
            except _Refusal as refusal:
                self._refuse(refusal)
        self._by_trace.clear()
        return tests

    def _refuse(self, refusal: _Refusal) -> None:
        refusal.fact.places.refuse(self._source, refusal.fact.line, refusal.problem)


def _without_outcome(test: str, trace: Trace) -> Trial:
    """Where other trials have a result, one without it never finished, and must not vanish."""
    message = tr("It has neither an outcome nor a score.")
    return Trial(test, "error", trace.trial, None, trace.tags, trace.trace_id, message=message)


def _empty_trace(trial: Trial) -> Iterator[Trace]:
    """In a table with a tool column, a trial that names no tool has called none."""
    if not trial.trace_id and trial.outcome != "skipped":
        trial.trace_id = f"empty-{digest(trial)}"
        yield Trace(trial.trace_id, started=trial.started)


def _facts(rows: Rows, derived: Vector) -> Iterator[_Fact]:
    """Yield one fact for each set of rows that say the same about a test."""
    is_call = rows.has("tool")
    numbers = {column: rows.number(column) for column in _NUMBERS}
    for column in ("timestamp", "duration_ms"):  # on a call's row, they are the call's
        numbers[column] = np.where(is_call, np.nan, numbers[column])
    keys = [rows.texts[column] for column in _TEXTS if column in rows.texts]
    for values in (*numbers.values(), is_call.astype(float)):
        if (known := ~np.isnan(values)).any():
            keys.append(choose(known, arrow(values).cast("string"), ""))
    first, codes = distinct_rows(keys)
    digests, first_calls = np.zeros(len(first), np.uint64), np.full(len(first), np.nan)
    if derived.any():
        np.add.at(digests, codes[derived], content_digests(rows.where(derived)))
        np.fmin.at(first_calls, codes[derived], rows.number("timestamp")[derived])
    fields: list[Any] = [
        *([v or None for v in rows.text(c).take(arrow(first)).to_pylist()] for c in _TEXTS),
        *(arrow(numbers[c][first]).to_pylist() for c in _NUMBERS),
        *(values.tolist() for values in (is_call[first], derived[first], np.bincount(codes))),
        digests.tolist(),
        arrow(first_calls).to_pylist(),
        rows.lines[first].tolist(),
        [rows.places] * len(first),
    ]
    return map(_Fact, *fields)


def _split_by_test(facts: _Facts) -> list[_Facts]:
    """Keep the facts of a trace together, unless they are all results of their own tests."""
    if len(facts) == 1 or not all(f.test_id and f.has_result and not f.is_call for f in facts):
        return [facts]
    by_test: dict[str | None, _Facts] = defaultdict(list)
    for fact in facts:
        by_test[fact.test_id].append(fact)
    return list(by_test.values())


def _records_of_test(test: str, parts: list[_Facts]) -> list[Trial | Trace]:
    """Sort the parts of one test into its trials, and build them."""
    by_number: dict[float | None, list[_Facts]] = defaultdict(list)
    for part in parts:
        by_number[_agreed(part, "trial")].append(part)
    unnumbered = by_number.pop(None, [])
    for part in unnumbered:
        if by_number and part[0].derived and not _result_in(part):
            raise _Refusal(part[0], _which_trial(test))
    trials = [
        trial for number in sorted(by_number, key=str) for trial in _one_trial(by_number[number])
    ]
    records = [_record(test, facts) for facts in (*trials, *_separate_trials(test, unnumbered))]
    repeats: Counter[str] = Counter()
    for record in records:
        if isinstance(record, Trial) and not record.trace_id and record.trial is None:
            repeats[key := repr(record)] += 1
            record.fingerprint = f"repeat-{repeats[key]}"
    return records


def _one_trial(parts: list[_Facts]) -> list[_Facts]:
    """Join the parts that share a trial number, unless they are just traces without result."""
    facts = [fact for part in parts for fact in part]
    traces = [part for part in parts if part[0].trace_id]
    return parts if len(traces) == len(parts) and not _result_in(facts) else [facts]


def _separate_trials(test: str, parts: list[_Facts]) -> list[_Facts]:
    """Without numbers, each trace is a trial, and so is each row that has only a result."""
    traced = [part for part in parts if part[0].trace_id]
    bare = [part[0] for part in parts if not part[0].trace_id for _ in range(part[0].rows)]
    waiting = [part for part in traced if part[0].derived or not _result_in(part)]
    results = [fact for fact in bare if fact.has_result]
    if len(traced) == 1 and (waiting or not results) and len(results) <= 1:
        return [traced[0] + bare]
    if waiting and results:
        raise _Refusal(results[0], _which_trial(test))
    return traced + [[fact] for fact in bare]


def _record(test: str, facts: _Facts) -> Trial | Trace:
    """Build one trial or, if it has no result, a trace that only names its test."""
    number, trace_id = _agreed(facts, "trial"), _agreed(facts, "trace_id")
    trial = None if number is None else int(number)
    tags = sorted({tag for cell in _values(facts, "skills") for tag in words.tags(cell)})
    if not _result_in(facts):
        if trace_id:
            return Trace(trace_id, test_id=test, trial=trial, tags=tags)
        raise _Refusal(
            facts[0], tr("The test “{test}” has neither an outcome nor a score.", test=test)
        )
    derived = any(fact.derived for fact in facts)
    return Trial(
        test_id=test,
        outcome=_agreed(facts, "outcome"),
        trial=trial,
        score=_agreed(facts, "score"),
        tags=tags,
        trace_id=trace_id,
        retried=any(fact.retries for fact in facts if fact.has_result),
        message="\n".join(sorted(_values(facts, "message"))) or None,
        started=min(_values(facts, "timestamp") or _values(facts, "first_call"), default=None),
        duration_ms=max(_values(facts, "duration_ms"), default=None),
        layer=_agreed(facts, "layer"),
        fingerprint=f"{sum(f.calls_digest for f in facts) % 2**64:016x}" if derived else None,
    )


def _result_in(facts: _Facts) -> _Fact | None:
    return next((fact for fact in facts if fact.has_result), None)


def _values(facts: _Facts, column: str) -> set[Any]:
    return {getattr(fact, column) for fact in facts} - {None}


def _agreed(facts: _Facts, column: str) -> Any:
    """Return the one value that the rows give for a column, and refuse rows that differ."""
    first, agreed = facts[0], None
    for fact in facts:
        value = getattr(fact, column)
        if agreed is None:
            first, agreed = fact, value
        elif value is not None and value != agreed:
            raise _Refusal(
                fact,
                tr(
                    "The {column} “{value}” contradicts “{other}” in {place}, which is part of "
                    "the same trial. Separate trials need their own trial number and trace_id.",
                    column=column,
                    value=str(value).removesuffix(".0") if column == "trial" else value,
                    other=str(agreed).removesuffix(".0") if column == "trial" else agreed,
                    place=first.places.name(first.line),
                ),
            )
    return agreed


def _which_trial(test: str) -> str:
    return tr(
        "It is not clear to which trial of “{test}” this row belongs. Give all of that test's "
        "rows a trial number or a trace_id.",
        test=test,
    )
