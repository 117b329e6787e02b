"""Turns cells as they were typed into checked numbers, times, outcomes and statuses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from coverage_core.errors import did_you_mean
from coverage_core.ingest.source import Source
from coverage_core.ingest.table import arrays, words
from coverage_core.ingest.table.arrays import Vector, arrow, choose, filled, repeated, texts
from coverage_core.ingest.table.cells import Places
from coverage_core.ingest.table.moments import Moments
from coverage_core.ingest.table.naming import NamedCells
from coverage_core.language import tr

_ROUNDED_ID = r"^\d\.\d+E\+\d\d$"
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

    def optional(self, column: str) -> list[float | None]:
        """Return a column of numbers as a list, with None for no value."""
        return list(arrow(self.number(column)).to_pylist())

    def has(self, *columns: str) -> Vector:
        """Tell for each row whether it has a value in any of these columns."""
        found = np.zeros(len(self), bool)
        for column in columns:
            if column in self.texts:
                found |= filled(self.texts[column])
            elif column in self.numbers:
                found |= ~np.isnan(self.numbers[column])
        return found

    def where(self, kept: Vector) -> "Rows":
        """Return the rows for which `kept` is true."""
        if kept.all():
            return self
        return Rows(
            {column: values.filter(arrow(kept)) for column, values in self.texts.items()},
            {column: values[kept] for column, values in self.numbers.items()},
            self.lines[kept],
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
    return rows.where(kept)


class _Checker:
    """Converts the columns of one batch in place, and notes the first problem of each row."""

    def __init__(self, named: NamedCells, moments: Moments) -> None:
        self._rows = Rows(named.texts, {}, named.cells.lines, named.cells.places)
        self._names = named.names
        self._moments = moments
        self.problems = named.problems

    def rows(self) -> Rows:
        rows = self._rows
        self._read_numbers()
        if "timestamp" in rows.texts:
            rows.numbers["timestamp"] = self._times(rows.texts.pop("timestamp"))
        if "outcome" in rows.texts:
            rows.texts["outcome"] = self._words("outcome", words.OUTCOME_WORDS)
        if "layer" in rows.texts:
            rows.texts["layer"] = arrays.rewritten(rows.texts["layer"], words.layer)
        self._settle_status()
        self._check_ids()
        return rows

    def _read_numbers(self) -> None:
        rows = self._rows
        columns = {column: rows.texts.pop(column) for column in _NUMBERS if column in rows.texts}
        # Beside 35,5 the cell 1.200 is twelve hundred.
        has_commas = any(arrays.matching(c, r",\d\d?$").any() for c in columns.values())
        for column, cells in columns.items():
            values, codes = self._each(cells, partial(self._number, column, has_commas))
            rows.numbers[column] = np.array(values, float)[codes]

    def _number(self, column: str, has_commas: bool, cell: str) -> float | None:
        plain = words.without_points(cell) if has_commas and column != "score" else cell
        try:
            return _NUMBERS[column](plain) if plain else None
        except ValueError:
            raise ValueError(
                tr(
                    "“{value}” in the column “{name}” is not a plain number.",
                    value=cell[:60],
                    name=self._names[column],
                )
            ) from None

    def _times(self, cells: pa.Array) -> Vector:
        if (seconds := self._moments.at_once(cells)) is not None:
            return seconds
        values, codes = self._each(cells, self._moments.one)
        return np.array(values, float).take(codes)

    def _words(self, column: str, known: Mapping[str, str | None]) -> pa.Array:
        """Return what each word of a column means, such as `passed` for `✅`."""
        usual = ["passed", "failed", "skipped", "error"] if column == "outcome" else ["ok", "error"]

        def meaning(cell: str) -> str | None:
            if cell and words.word(cell) not in known:
                raise ValueError(
                    tr(
                        "“{value}” in the column “{name}” is not understood: write one of {words}.",
                        value=cell[:60],
                        name=self._names[column],
                        words=", ".join(usual),
                    )
                    + did_you_mean(cell[:60], usual)
                )
            return known.get(words.word(cell))

        values, codes = self._each(self._rows.texts[column], meaning)
        return texts([value or "" for value in values]).take(arrow(codes))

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
            failed |= arrays.matching(stated, "error")
            self._fill("status", is_call, stated)
        if "result" in rows.texts and words.is_response(self._names["result"]):
            self._fill("reply", ~is_call, rows.texts["result"])
        if "error" in rows.texts:
            reported = arrays.satisfying(rows.texts["error"], words.reports_error)
            failed |= is_call & reported
            self._fill("result", is_call & reported, rows.texts["error"])
            self._fill("message", ~is_call & reported, rows.texts["error"])
        if failed.any():
            rows.texts["status"] = choose(~failed, rows.text("status"), "error")

    def _fill(self, column: str, where: Vector, values: pa.Array) -> None:
        """Copy values into those of the chosen rows that have none in this column."""
        rows = self._rows
        rows.texts[column] = choose(where & ~rows.has(column), values, rows.text(column))

    def _check_ids(self) -> None:
        rows = self._rows
        for ids in (
            rows.texts[column] for column in ("trace_id", "test_id") if column in rows.texts
        ):
            for row in np.flatnonzero(arrays.matching(ids, _ROUNDED_ID)).tolist():
                self.problems[row] = tr(
                    "The id “{id}” has lost its digits in a spreadsheet. Format the column "
                    "as text.",
                    id=ids[row].as_py(),
                )
        self._flag(
            arrays.satisfying(rows.text("tool"), lambda tool: tool.startswith(("{", "["))),
            tr("The tool must be one name, with a row for each call."),
        )
        self._flag(
            rows.has("outcome", "score") & ~rows.has("test_id", "trace_id"),
            tr("The row has a result, but no test_id."),
        )
        self._flag(
            rows.has("args") & ~rows.has("tool", "trace_id", "query", "test_id"),
            tr("The row has arguments, but no tool."),
        )

    def _each(self, cells: pa.Array, read: Callable[[str], Any]) -> tuple[list[Any], Vector]:
        """Read each different cell once. Return the values, and which of them each row holds.

        A `ValueError` becomes the problem of the rows that hold the cell.
        """
        different, codes = arrays.distinct(cells)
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
