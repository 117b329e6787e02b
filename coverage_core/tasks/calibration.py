"""Measures how well the judge agrees with the labels that a person gave to some replies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from coverage_core.coverage.figures import share
from coverage_core.errors import SkillcovError
from coverage_core.files import read_text
from coverage_core.ingest import sheets
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.table.words import BLANKS, OUTCOME_WORDS, known_column, word
from coverage_core.language import tr
from coverage_core.tasks.graders import decoded
from coverage_core.tasks.judge import Assessment, Judge
from coverage_core.tasks.limits import in_parallel

_OWN_COLUMNS = {
    sheets.heading(name): column
    for column, names in {
        "outcome": "label correct 标注 人工标注 是否正确",
        "result": "tool_results calls",
        "rubric": "rubric 评分标准",
        "formatted": "formatted well_formatted 格式规范",
    }.items()
    for name in names.split()
}
_YES_OR_NO = {word: said == "passed" for word, said in OUTCOME_WORDS.items() if said != "skipped"}
_YES_OR_NO |= {"right": True, "good": True, "对": True, "bad": False, "错": False}


class Labelled(NamedTuple):
    """A reply, with a person's labels on it."""

    line: int
    right: bool
    formatted: bool | None
    rubric: str
    evidence: dict[str, Any]  # masked


class Judged(NamedTuple):
    """A labelled reply, with the judge's verdict on it."""

    case: Labelled
    passed: bool
    assessment: Assessment


@dataclass(frozen=True)
class Calibration:
    """The judge's verdicts on some replies, beside a person's labels."""

    judged: list[Judged]

    @property
    def disagreements(self) -> list[Judged]:
        return [one for one in self.judged if one.passed != one.case.right]

    @property
    def agreement(self) -> Fraction:
        """The percentage of replies on which the judge and the label agree."""
        return 100 - (share(len(self.disagreements), len(self.judged)) or Fraction(0))

    @property
    def kappa(self) -> Fraction:
        """Cohen's kappa, the agreement beyond chance. It exists because both labels occur."""
        labels = Fraction(sum(one.case.right for one in self.judged), len(self.judged))
        passes = Fraction(sum(one.passed for one in self.judged), len(self.judged))
        chance = labels * passes + (1 - labels) * (1 - passes)
        return (self.agreement / 100 - chance) / (1 - chance)

    def misjudged(self, right: bool, formatted: bool | None = None) -> tuple[int, int]:
        """Count the replies with these labels that the judge got wrong, and all of them."""
        alike = [
            one
            for one in self.judged
            if one.case.right == right and formatted in (None, one.case.formatted)
        ]
        return sum(one.passed != right for one in alike), len(alike)


def calibrate(
    path: Path,
    rubric: str | None,
    masker: Masker,
    pass_score: float,
    seconds: float,
    jobs: int,
    progress: Callable[[str, int, int], None] | None = None,
) -> Calibration:
    """Judge every labelled reply. Leaving out those that the judge fails on would flatter it."""
    cases, judge = read_labelled(path, rubric, masker), Judge.configured()

    def assess(case: Labelled) -> Judged:
        try:
            assessment = judge.assess(case.rubric, case.evidence, seconds)
        except SkillcovError as error:
            raise SkillcovError(f"{path}:{case.line}: {error}") from None
        reason = masker.text(assessment.reason)
        return Judged(case, assessment.score >= pass_score, assessment._replace(reason=reason))

    return Calibration(in_parallel(assess, cases, jobs, progress))


def read_labelled(path: Path, rubric: str | None, masker: Masker) -> list[Labelled]:
    """Read a table of labelled replies. An error lists every mistake in it."""
    cases, mistakes = list[Labelled](), list[str]()
    for line, row in _rows(path):
        right, formatted = (_YES_OR_NO.get(word(row.get(k, ""))) for k in ("outcome", "formatted"))
        problems = {
            tr("“label” must be pass or fail."): right is None,
            tr("“formatted” must be yes, no or empty."): formatted is None
            and row.get("formatted", "").strip() not in ("", *BLANKS),
            tr("“{key}” is missing.", key="reply"): not row.get("reply"),
        }
        mistakes += (f"{path}:{line}: {sentence}" for sentence, holds in problems.items() if holds)
        text = {column: masker.text(cell) for column, cell in row.items()}
        evidence = {
            "turns": [text["query"]] if text.get("query") else [],
            "calls": _calls(decoded(text.get("result"))),
            "reply": text.get("reply"),
        }
        own_rubric = text.get("rubric", "").strip() or masker.text(rubric or "")
        cases.append(Labelled(line, bool(right), formatted, own_rubric, evidence))
    if bare := [case.line for case in cases if not case.rubric]:
        sentence = tr("There is no rubric. Give --rubric, or fill a “rubric” column.")
        mistakes.append(f"{path}:{bare[0]}: {sentence}")
    if not mistakes and len({case.right for case in cases}) < 2:
        mistakes.append(tr("{file}: it needs replies labelled pass, and others fail.", file=path))
    if mistakes:
        raise SkillcovError("\n".join(mistakes))
    return cases


def _calls(results: Any) -> list[Any]:
    """Read a row's tool calls into the form in which the judge gets them in a trial."""
    if isinstance(results, list) and all(isinstance(r, dict) and "tool" in r for r in results):
        return results
    return [] if results in (None, "") else [{"result": results}]


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    def refuse(line: int, problem: str) -> None:
        raise SkillcovError(f"{path}:{line}: {problem}")

    if sheets.is_workbook(path):
        found = sheets.workbook_sheets(path, str(path), _understood)
    elif (text := read_text(path)).lstrip().startswith(("{", "[")):
        yield from _json_rows(text, path)
        return
    else:
        sheet = sheets.text_sheet(lambda: StringIO(text, newline=""), _understood)
        found = [sheet] if sheet else []
    if not found:
        raise SkillcovError(tr("{file}: it needs the columns “reply” and “label”.", file=path))
    for sheet in found:
        for line, cells in sheet.rows(refuse):
            if any(cells[len(sheet.header) :]):
                refuse(line, tr("This row has more cells than the header. Quote its text."))
            yield line, _named(dict(zip(sheet.header, cells, strict=False)))


def _json_rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Number the rows of JSON Lines by line, and those of an array by position."""
    whole = decoded(text)
    rows = whole if isinstance(whole, list) else [decoded(line) for line in text.split("\n")]
    for line, row in enumerate(rows, 1):
        if isinstance(row, dict):
            cells = {
                key: value if isinstance(value, str) else msgspec.json.encode(value).decode()
                for key, value in row.items()
                if value is not None
            }
            yield line, _named(cells)
        elif str(row).strip():
            raise SkillcovError(f"{path}:{line}: {tr('This is not a JSON object.')}")


def _named(row: dict[str, str]) -> dict[str, str]:
    ranked = sorted((known, cell) for name, cell in row.items() if (known := _column(name)))
    return {column: cell for (_, column), cell in reversed(ranked)}


def _column(name: str) -> tuple[int, str] | None:
    own = _OWN_COLUMNS.get(sheets.heading(name))
    return (-1, own) if own else known_column(name)


def _understood(header: Sequence[str]) -> int:
    columns = _named(dict.fromkeys(header, ""))
    return len(columns) if {"reply", "outcome"} <= columns.keys() else 0
