"""Decides which of a table's columns is which of ours, where their names do not tell."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from coverage_core.errors import SkillcovError
from coverage_core.ingest.sheets import heading
from coverage_core.ingest.source import Source
from coverage_core.ingest.table import rows, words
from coverage_core.ingest.table.cells import Cells, TableFile
from coverage_core.ingest.table.words import FINE_WORDS, OUTCOME_WORDS, PASS_WORDS, STATUS_WORDS
from coverage_core.language import tr

MAY_HOLD_OUTCOMES = ("result", "status", "success")
_KEYS = {"trace_id", "tool", "query", "test_id"}  # a table needs one of these
# A table with no other known column is ours only if that one has such an unmistakable name.
_TELLING_ALONE = {*map(heading, _KEYS), "toolname", "userquery", "question", "utterance", "问题"}
_TELLING_ALONE |= {"用户问题", "用户输入", "用户提问", "查询", "工具名", "工具名称", "userinput"}
# These are columns of skill maps and of our own reports.
_FOREIGN = {"priority", "prerequisites", "dependson", "weight", "atrisk", "state", "candidate"}
_FOREIGN |= {"scenarios", "description", "skillname"}
_FOREIGN |= {"优先级", "测试优先级", "前置技能", "技能名称"}
_LONG_TEXT, _UNKNOWN_WORD = "…", "?"


def is_ours(header: Collection[str], chosen: Mapping[str, str]) -> bool:
    """Tell whether a header is that of a log or of results, and not of some other table."""
    names = words.column_names(header, chosen)
    if not names.keys() & _KEYS:
        return False
    if any(heading(chosen.get(column, "")) == heading(names[column][0]) for column in names):
        return True
    headings = set(map(heading, header))
    has_results = "test_id" in names and names.keys() & {"score", *MAY_HOLD_OUTCOMES}
    tells_of_a_run = has_results or names.keys() & {"trace_id", "args", "timestamp", "outcome"}
    if headings & _FOREIGN and not tells_of_a_run:
        return False
    return len(names) > 1 or bool(headings & _TELLING_ALONE)


class Layout:
    """The columns of one table.

    A `status` may be a call's or a test's, and so may an `outcome`. Where the header leaves that
    open, the whole table is read first, so that the order of its rows does not matter.
    """

    def __init__(self, source: Source, container: TableFile) -> None:
        self._container = container
        self._source = source
        self._chosen = source.options.columns

    def cells_of(self, column: str) -> Iterator[list[str]]:
        """Yield the different cells of a whole column, batch by batch."""
        for cells in self._read_again():
            if names := words.column_names(cells.columns, self._chosen).get(column):
                yield cells.columns[names[0]].unique().to_pylist()

    def columns(self, header: Collection[str]) -> dict[str, list[str]]:
        """Return, under our name for each column, its names in a batch with this header."""
        names = words.column_names(header, self._chosen)
        if "test_id" in names:
            in_doubt = "outcome" not in names and names.keys() & MAY_HOLD_OUTCOMES
        else:
            in_doubt = names.keys() & {"outcome", "score"}
        for column, meant in self._meanings.items() if in_doubt else ():
            spellings = names.pop(column, [])
            if meant == "outcome" and spellings[1:]:  # a `tool_status` beside the test's `status`
                names[column] = spellings[1:]
            if meant and spellings:
                names.setdefault(meant, []).extend(spellings[: 1 if meant == "outcome" else None])
        if "tool" not in names:  # then there is no call for these two to describe
            names.pop("status", None)
            names.pop("success", None)
        if names.keys().isdisjoint(("outcome", "score")):  # then it counts a call's retries
            names.pop("retries", None)
        return names

    def _read_again(self) -> Iterator[Cells]:
        self._source.needs_the_rest()
        options = replace(self._source.options, skip_bad=True, progress=None)
        return rows.batches(replace(self._source, options=options, notes=[]), self._container)

    @cached_property
    def _meanings(self) -> dict[str, str | None]:
        """Return what columns hold that is not what their name says. None leaves one out."""
        names: dict[str, str] = {}
        held: dict[str, set[str]] = defaultdict(set)  # the words in each doubtful column
        for cells in self._read_again():
            for column, (name, *_) in words.column_names(cells.columns, self._chosen).items():
                names[column] = name
                if column in ("outcome", *MAY_HOLD_OUTCOMES):
                    held[column] |= set(map(_word, cells.columns[name].unique().to_pylist())) - {""}
        if "test_id" not in names:
            return self._without_tests(names, held["outcome"])
        if "outcome" in names:
            return {}
        candidates = [c for c in MAY_HOLD_OUTCOMES if held[c] and c not in self._chosen]
        plain = [column for column in candidates if held[column] <= OUTCOME_WORDS.keys()]
        found = (c for c in plain + candidates if self._holds_outcomes(c, held[c], names))
        if not (first := next(found, None)):
            return {}
        # Without calls, every such column is about the test: `status: ok, success: false`.
        others = [] if "tool" in names else [column for column in found if column in plain]
        return dict.fromkeys([first, *others], "outcome")

    def _holds_outcomes(self, column: str, held: set[str], names: dict[str, str]) -> bool:
        """Tell from a column's words whether it gives the outcome of tests."""
        if "tool" not in names:
            if column == "status" and held <= {"0", "1"}:  # exit codes, or true and false?
                return False
            if "score" in names:  # "completed" or "success" then only says that it ran
                return any(word in OUTCOME_WORDS and word not in FINE_WORDS for word in held)
            return True
        if not held & PASS_WORDS:  # perhaps every test failed, but a tool may answer “no” too
            failed = all(OUTCOME_WORDS.get(word) in ("failed", "skipped") for word in held)
            return column == "result" and failed and held.isdisjoint(("false", "no", "0"))
        if held & FINE_WORDS or _LONG_TEXT in held:
            raise SkillcovError(
                tr(
                    "{file}: the column “{name}” seems to be about tests in some rows and about "
                    "calls in others. Say which it is: --column outcome={name} or "
                    "--column {column}={name}.",
                    file=self._source.name,
                    name=names[column],
                    column=column,
                )
            )
        return True

    def _without_tests(self, names: dict[str, str], outcomes: set[str]) -> dict[str, str | None]:
        """Decide what an `outcome` or a `score` means in a table that names no test."""
        about_calls = "tool" in names and not outcomes & PASS_WORDS and "skills" not in names
        if about_calls and "status" not in names and outcomes <= STATUS_WORDS.keys():
            return {"outcome": "status", "score": None}
        if outcomes & OUTCOME_WORDS.keys() or ("score" in names and "skills" in names):
            raise SkillcovError(
                tr(
                    "{file}: the column “{name}” holds results, but none names the test. Name "
                    "that column with --column test_id=NAME, or leave the results out with "
                    "--column {column}=",
                    file=self._source.name,
                    name=names.get("outcome") or names["score"],
                    column="outcome" if "outcome" in names else "score",
                )
            )
        self._source.notes.append(
            tr(
                "No column names the test, so “{name}” is not read as a result.",
                name=names.get("outcome") or names["score"],
            )
        )
        return {"outcome": None, "score": None}


def _word(cell: str) -> str:
    """Reduce a cell to a known word or a stand-in, so that a column's words fit in a small set."""
    if len(cell) >= 40:
        return _LONG_TEXT
    word = "" if cell.strip() in words.BLANKS else words.word(cell)
    return word if not word or word in OUTCOME_WORDS or word in STATUS_WORDS else _UNKNOWN_WORD
