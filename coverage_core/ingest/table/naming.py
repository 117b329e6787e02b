"""Puts a table's cells under our column names, and accounts for every column that is left."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverage_core.errors import SkillcovError
from coverage_core.ingest.sheets import heading
from coverage_core.ingest.source import Source
from coverage_core.ingest.table import words
from coverage_core.ingest.table.arrays import (
    Vector,
    choose,
    filled,
    matching,
    satisfying,
    texts,
    vector,
)
from coverage_core.ingest.table.cells import Cells
from coverage_core.ingest.table.words import OUTCOME_WORDS, STATUS_WORDS
from coverage_core.language import tr

_FREE_TEXT = ("query", "reply", "result", "message")
_HOLDS_OBJECTS = r"""(?s)^\s*(\{\s*["']|\[\s*[\[{]).*[\]}]\s*$"""
_HOLDS_A_LIST = r"""(?s)^\s*\[\s*["'].*\]\s*$"""
_HOLDS_RECORDS = r"""(?s)^\s*(\{.*)?\[\s*\{\s*["']"""


@dataclass(frozen=True)
class NamedCells:
    """A batch of rows under our column names, as yet unchecked."""

    cells: Cells
    texts: dict[str, pa.Array]  # trimmed, with "" for every way to write an empty cell
    names: dict[str, str]  # what the table calls each column
    problems: dict[int, str]  # by row


class Namer:
    """Merges the spellings of each column, batch by batch, and remembers what it did not read."""

    def __init__(self, source: Source, header: list[str]) -> None:
        self.seen = dict.fromkeys(header)  # JSON rows may bring further columns
        self._source = source
        self._chosen = source.options.columns
        self._used: set[str] = set()
        self._merged: set[str] = set()  # names that have filled gaps in a more usual one
        self._different: set[str] = set()  # names that hold something else than the usual one

    def named(self, cells: Cells, names: dict[str, list[str]]) -> NamedCells:
        """Return a batch under our names, given what the table calls each of our columns."""
        self.seen.update(dict.fromkeys(cells.columns))
        columns = {column: self.merged(column, names[column], cells) for column in names}
        own_names = {column: spellings[0] for column, spellings in names.items()}
        return NamedCells(cells, columns, own_names, self._unexplained(cells, names, columns))

    def unused(self) -> list[str]:
        """Return the columns that were not read, apart from those that the user left out."""
        left_out = {heading(name) for name, to in self._chosen.items() if not to}
        return [
            name
            for name in self.seen
            if name
            and name not in self._used
            and heading(name) not in left_out
            and self._chosen.get(_our_name(name)) != ""
        ]

    def merged(self, column: str, names: list[str], cells: Cells) -> pa.Array:
        """Return one of our columns from all of its spellings."""
        found = _trimmed(cells.columns[names[0]], column)
        self._used.add(names[0])
        for name in (name for name in names[1:] if name not in self._different):
            other = _trimmed(cells.columns[name], column)
            taken = ~filled(found) & filled(other)
            if column in ("status", "success", "error"):  # any sign of failure counts
                taken |= _says_failed(other, column) & ~_says_failed(found, column)
            elif column == "outcome" and _our_name(name) != "outcome":  # such as `success`
                taken |= filled(other) & _says_passed(found) & ~_says_passed(other)
            elif len(clashes := _clashes(found, other, column)):
                self._set_aside(column, names[0], name, cells, clashes[0])
                continue
            if taken.any():
                self._source.needs_the_rest()  # elsewhere the two may differ
                self._merged.add(name)
                found = choose(taken, other, found)
            self._used.add(name)
        return found

    def _set_aside(self, column: str, usual: str, name: str, cells: Cells, row: int) -> None:
        """Stop reading a column that differs from the more usual one, or refuse the table.

        A `session_id` beside a `trace_id` is simply another thing. But a row has just one tool.
        """
        if column in ("tool", "outcome") or heading(name) == heading(usual) or name in self._merged:
            raise SkillcovError(
                tr(
                    "{file}, {place}: the columns “{name}” and “{other}” disagree. Say which "
                    "one to read, as in --column {column}={name}.",
                    file=self._source.name,
                    place=cells.places.name(int(cells.lines[row])),
                    name=usual,
                    other=name,
                    column=column,
                )
            )
        self._different.add(name)
        self._used.discard(name)

    def _unexplained(
        self, cells: Cells, names: dict[str, list[str]], columns: dict[str, pa.Array]
    ) -> dict[int, str]:
        """Find the rows with nested content that nothing reads, since calls may hide in it."""
        read = {name: column for column in names for name in names[column] if name in self._used}
        is_call = filled(columns["tool"]) if "tool" in columns else np.zeros(len(cells.lines), bool)
        problems: dict[int, str] = {}
        for name, values in cells.columns.items():
            if name not in read:
                if not _may_nest(values):
                    continue
                nested = matching(values, _HOLDS_OBJECTS)
                nested = nested | (matching(values, _HOLDS_A_LIST) & ~is_call)
            elif read[name] in ("trace_id", "test_id"):
                nested = matching(values, _HOLDS_OBJECTS)
            elif read[name] in (*_FREE_TEXT, "args") and names.keys().isdisjoint(("tool", "calls")):
                nested = matching(values, _HOLDS_RECORDS)
            else:
                continue
            if nested.any():
                problem = tr(
                    "“{name}” holds nested content that no column explains. If it lists calls, "
                    "add --column calls={name}; to ignore it, add --column {name}=",
                    name=name[:60],
                )
                problems = dict.fromkeys(np.flatnonzero(nested).tolist(), problem) | problems
        return problems


def _our_name(name: str) -> str:
    return known[1] if (known := words.known_column(name)) else ""


def _trimmed(cells: pa.Array, column: str) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    blanks = words.NULLS if column in _FREE_TEXT else words.BLANKS
    return choose(~vector(pc.is_in(cells, value_set=texts(blanks))), cells, "")


def _says_failed(cells: pa.Array, column: str) -> Vector:
    def failed(cell: str) -> bool:
        if column == "error":
            return words.reports_error(cell)
        known = words.SUCCESS_WORDS if column == "success" else STATUS_WORDS
        return known.get(words.word(cell)) == "error"

    return satisfying(cells, failed)


def _says_passed(cells: pa.Array) -> Vector:
    return satisfying(cells, lambda cell: OUTCOME_WORDS.get(words.word(cell)) == "passed")


def _clashes(cells: pa.Array, others: pa.Array, column: str) -> Vector:
    """Return the rows in which both columns are filled in, and differ."""
    if column == "outcome":  # `passed` and `true` agree
        differ = _says_passed(cells) != _says_passed(others)
    else:
        differ = vector(pc.not_equal(cells, others))
    return np.flatnonzero(filled(cells) & filled(others) & differ)


def _may_nest(cells: pa.Array) -> bool:
    """Most columns have no bracket at all, which is much quicker to see than their shape."""
    content = b"" if (data := cells.buffers()[2]) is None else data.to_pybytes()
    return b"{" in content or b"[" in content
