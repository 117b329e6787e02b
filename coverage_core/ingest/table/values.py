"""Turns cells as they were typed into checked numbers, times, outcomes and statuses."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverage_core.errors import did_you_mean
from coverage_core.ingest.source import Source
from coverage_core.ingest.table import words
from coverage_core.ingest.table.arrays import (
    Vector,
    arrow,
    choose,
    distinct,
    filled,
    repeated,
    texts,
    vector,
)
from coverage_core.ingest.table.cells import Places
from coverage_core.ingest.table.moments import Moments
from coverage_core.ingest.table.naming import NamedCells
from coverage_core.language import tr

_ROUNDED_ID = re.compile(r"\d\.\d+E\+\d\d")
_NUMBERS: dict[str, Callable[[str], float]] = {
    "score": words.number,
    "duration_ms": words.amount,
    "retries": words.retries,
    **dict.fromkeys(("trial", "input_tokens", "output_tokens", "tokens"), words.count),
}


@dataclass(frozen=True)
class Rows:
    """A batch of rows under our column names."""

    texts: dict[str, pa.Array]  # "" for no value
    numbers: dict[str, Vector]  # NaN for no value
    lines: Vector
    places: Places

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, column: str) -> pa.Array:
        found = self.texts.get(column)
        return repeated("", len(self)) if found is None else found

    def number(self, column: str) -> Vector:
        return self.numbers[column] if column in self.numbers else np.full(len(self), np.nan)

    def has(self, *columns: str) -> Vector:
        """The rows with a value in any of these columns."""
        found = np.zeros(len(self), bool)
        for column in columns:
            if column in self.texts:
                found |= filled(self.texts[column])
            elif column in self.numbers:
                found |= ~np.isnan(self.numbers[column])
        return found

    def take(self, rows: Vector) -> "Rows":
        """`rows` are positions in rising order."""
        if len(rows) == len(self):
            return self
        return Rows(
            {column: values.take(arrow(rows)) for column, values in self.texts.items()},
            {column: values[rows] for column, values in self.numbers.items()},
            self.lines[rows],
            self.places,
        )


def checked_rows(source: Source, named: NamedCells, moments: Moments) -> Rows:
    """Return the rows that are in order, and refuse the others."""
    cells, checker = named.cells, _Checker(named, moments)
    rows = checker.rows()
    for row, problem in sorted(checker.problems.items()):
        cells.places.refuse(source, int(cells.lines[row]), problem)
    kept = rows.has("trace_id", "tool", "calls", "query", "test_id")
    kept[list(checker.problems)] = False
    return rows.take(np.flatnonzero(kept))


class _Checker:
    def __init__(self, named: NamedCells, moments: Moments) -> None:
        self._rows = Rows(named.texts, {}, named.cells.lines, named.cells.places)
        self._names = named.names
        self._moments = moments
        self.problems = named.problems

    def rows(self) -> Rows:
        rows = self._rows
        for column in rows.texts.keys() & _NUMBERS:
            rows.numbers[column] = self._numbers(column)
        if "timestamp" in rows.texts:
            rows.numbers["timestamp"] = self._times(rows.texts.pop("timestamp"))
        if "outcome" in rows.texts:
            rows.texts["outcome"] = self._words("outcome", words.OUTCOME_WORDS)
        if "layer" in rows.texts:
            layers = self._each("layer", lambda cell: words.LAYER_WORDS.get(words.word(cell), ""))
            rows.texts["layer"] = texts(layers[0]).take(arrow(layers[1]))
        self._settle_status()
        self._check_ids()
        self._flag(
            rows.has("outcome", "score") & ~rows.has("test_id", "trace_id"),
            tr("The row has a result, but no test_id."),
        )
        self._flag(
            rows.has("args") & ~rows.has("tool", "trace_id", "query", "test_id"),
            tr("The row has arguments, but no tool."),
        )
        return rows

    def _settle_status(self) -> None:
        """A call failed if any of the columns `status`, `success` and `error` says so."""
        rows = self._rows
        is_call = rows.has("tool")
        for column in rows.texts.keys() & {"status", "success"}:
            rows.texts[column] = choose(is_call, rows.texts[column], "")
        if "status" in rows.texts:
            rows.texts["status"] = self._words("status", words.STATUS_WORDS)
        failed = np.zeros(len(rows), bool)
        if "success" in rows.texts:
            stated = self._words("success", words.SUCCESS_WORDS)
            failed |= vector(pc.starts_with(stated, "error"))
            self._fill("status", is_call, stated)
        if "result" in rows.texts and words.is_response(self._names["result"]):
            self._fill("reply", ~is_call, rows.texts["result"])
        if "error" in rows.texts:
            said, codes = self._each("error", words.reports_error)
            error = choose(np.array(said, bool)[codes], rows.texts["error"], "")
            failed |= is_call & filled(error)
            self._fill("result", is_call, error)
            self._fill("message", ~is_call, error)
        if failed.any():
            rows.texts["status"] = choose(failed, repeated("error", len(rows)), rows.text("status"))

    def _fill(self, column: str, where: Vector, values: pa.Array) -> None:
        rows = self._rows
        rows.texts[column] = choose(where & ~rows.has(column), values, rows.text(column))

    def _check_ids(self) -> None:
        for column in self._rows.texts.keys() & {"trace_id", "test_id"}:
            cells = self._rows.texts[column]
            for row in np.flatnonzero(vector(pc.match_substring(cells, "E+"))).tolist():
                if _ROUNDED_ID.fullmatch(cell := cells[row].as_py()):
                    self.problems[row] = tr(
                        "The id “{id}” has lost its digits in a spreadsheet. Format the column "
                        "as text.",
                        id=cell,
                    )
        if "tool" in self._rows.texts:
            tools = self._rows.texts["tool"]
            self._flag(
                vector(pc.starts_with(tools, "{")) | vector(pc.starts_with(tools, "[")),
                tr("The tool must be one name, with a row for each call."),
            )

    def _words(self, column: str, known: Mapping[str, str | None]) -> pa.Array:
        def meaning(cell: str) -> str:
            if cell and words.word(cell) not in known:
                usual = ["passed", "failed", "skipped"] if column == "outcome" else ["ok"]
                raise ValueError(
                    tr(
                        "“{value}” in the column “{name}” is not understood: write one of {words}.",
                        value=cell[:60],
                        name=self._names[column],
                        words=", ".join([*usual, "error"]),
                    )
                    + did_you_mean(cell[:60], [*usual, "error"])
                )
            return known.get(words.word(cell)) or ""

        values, codes = self._each(column, meaning)
        return texts([value or "" for value in values]).take(arrow(codes))

    def _numbers(self, column: str) -> Vector:
        def value(cell: str) -> float | None:
            try:
                return _NUMBERS[column](cell) if cell else None
            except ValueError:
                raise ValueError(
                    tr(
                        "“{value}” in the column “{name}” is not a plain number.",
                        value=cell[:60],
                        name=self._names[column],
                    )
                ) from None

        values, codes = self._each(column, value)
        del self._rows.texts[column]
        numbers: Vector = np.array(values, float)[codes]
        return numbers

    def _times(self, cells: pa.Array) -> Vector:
        if (seconds := self._moments.at_once(cells)) is not None:
            return seconds
        values, codes = self._each_of(cells, self._moments.one)
        return np.array(values, float).take(codes)

    def _each(self, column: str, read: Callable[[str], Any]) -> tuple[list[Any], Vector]:
        return self._each_of(self._rows.texts[column], read)

    def _each_of(self, cells: pa.Array, read: Callable[[str], Any]) -> tuple[list[Any], Vector]:
        """Read each different cell once. A ValueError is the problem of the rows that hold it."""
        different, codes = distinct(cells)
        values, problems = [], {}
        for code, cell in enumerate(different.to_pylist()):
            try:
                values.append(read(cell))
            except ValueError as error:
                values.append(None)
                problems[code] = str(error)
        for row in np.flatnonzero(np.isin(codes, list(problems))).tolist():
            self.problems.setdefault(row, problems[codes[row]])
        return values, codes

    def _flag(self, rows: Vector, problem: str) -> None:
        for row in np.flatnonzero(rows).tolist():
            self.problems.setdefault(row, problem)
