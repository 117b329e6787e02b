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

_OUTCOME_CANDIDATES = ("result", "status", "success")
_MOST_WORDS = 1000
_KEYS = {"trace_id", "tool", "query", "test_id"}
_TELLING_ALONE = {*map(heading, _KEYS), "toolname", "userquery", "question", "utterance", "问题"}
_TELLING_ALONE |= {"用户问题", "用户输入", "用户提问", "查询", "工具名", "工具名称", "userinput"}
# Columns of skill maps and of our own reports.
_FOREIGN = {"priority", "prerequisites", "dependson", "weight", "atrisk", "state", "candidate"}
_FOREIGN |= {
    "scenarios",
    "description",
    "skillname",
    "优先级",
    "测试优先级",
    "前置技能",
    "技能名称",
}


def is_ours(header: Collection[str], chosen: Mapping[str, str]) -> bool:
    """Tell whether a header is that of a log or of results, and not of some other table."""
    names = words.column_names(header, chosen)
    if not names.keys() & _KEYS:
        return False
    if any(heading(chosen.get(column, "")) == heading(names[column][0]) for column in names):
        return True
    headings = set(map(heading, header))
    if headings & _FOREIGN and not (
        names.keys() & {"trace_id", "args", "timestamp", "outcome"}
        or ("test_id" in names and names.keys() & {"score", *_OUTCOME_CANDIDATES})
    ):
        return False
    return len(names) > 1 or bool(headings & _TELLING_ALONE)


def holds_expectations(header: Collection[str], chosen: Mapping[str, str]) -> bool:
    """Tell whether a table has expected calls, but neither real calls nor results."""
    names = words.column_names(header, chosen)
    happened = names.keys() & {"tool", "calls", "outcome", "score", *_OUTCOME_CANDIDATES}
    return not happened and any(map(words.names_expected_calls, header))


class Layout:
    """The columns of one table. A doubt is settled by all its rows, whatever their order."""

    def __init__(self, source: Source, container: TableFile) -> None:
        self.container = container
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
            in_doubt = "outcome" not in names and names.keys() & _OUTCOME_CANDIDATES
        else:
            in_doubt = names.keys() & {"outcome", "score"}
        for column, to in self._moved.items() if in_doubt else ():
            spellings = names.pop(column, [])
            if to and spellings:
                names[to] = spellings[:1]
            if to and spellings[1:]:  # such as a `tool_status` beside the `status` of the test
                names[column if to == "outcome" else to] = spellings[to == "outcome" :]
        if "tool" not in names:  # these two are about calls
            names = {
                c: spellings for c, spellings in names.items() if c not in ("status", "success")
            }
        if names.keys().isdisjoint(("outcome", "score")):  # then it counts a call's retries
            names.pop("retries", None)
        return names

    def _read_again(self) -> Iterator[Cells]:
        options = replace(self._source.options, skip_bad=True, progress=None)
        return rows.batches(replace(self._source, options=options, notes=[]), self.container)

    @cached_property
    def _moved(self) -> dict[str, str | None]:
        """Columns that hold something else than their name says; None to leave one out."""
        names: dict[str, str] = {}
        held: dict[str, set[str]] = defaultdict(set)
        for cells in self._read_again():
            for column, (name, *_) in words.column_names(cells.columns, self._chosen).items():
                names[column] = name
                if column in ("outcome", *_OUTCOME_CANDIDATES):
                    found = cells.columns[name].unique().to_pylist()
                    kept = (c for c in found if len(c) < 40 and c.strip() not in words.BLANKS)
                    held[column] |= {"…"} if any(len(cell) >= 40 for cell in found) else set()
                    for word in filter(None, map(words.word, kept)):
                        if len(held[column]) < _MOST_WORDS or word in OUTCOME_WORDS:
                            held[column].add(word)
        if "test_id" not in names:
            return self._without_tests(names, held["outcome"])
        if "outcome" in names:
            return {}
        candidates = [c for c in _OUTCOME_CANDIDATES if held[c] and c not in self._chosen]
        candidates.sort(key=lambda column: not held[column] <= OUTCOME_WORDS.keys())
        for column in candidates:
            if self._holds_outcomes(column, held[column], names):
                return {column: "outcome"}
        return {}

    def _holds_outcomes(self, column: str, held: set[str], names: dict[str, str]) -> bool:
        if "tool" not in names:
            if column == "status" and held <= {"0", "1"}:  # exit codes, or true and false?
                return False
            if "score" in names:  # "completed" or "success" then only says that it ran
                return any(word in OUTCOME_WORDS and word not in FINE_WORDS for word in held)
            return True
        if not held & PASS_WORDS:
            return column == "result" and all(
                OUTCOME_WORDS.get(word) in ("failed", "skipped")
                and word not in ("false", "no", "0")
                for word in held
            )
        if held & FINE_WORDS or "…" in held:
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
