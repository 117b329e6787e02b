"""Reads the rows of a CSV, TSV or Excel file, as people save them."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_ROW_CHARACTERS = 64 * 2**20
MAX_WORKBOOK_BYTES = 512 * 2**20  # unpacked
MAX_SHEET_CELLS = 50_000_000
_HEADER_WITHIN_ROWS = 50
_HEAD_CHARACTERS = 2**16
_SEPARATORS = ",\t;|"
_TOTALS = ("Total", "TOTAL", "Totals", "Grand Total", "Sum", "Average", "合计", "总计", "平均")
_FIGURE = re.compile(r"[\d\s.,%/-]+")
_SHEET_SIZE = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
Score = Callable[[Sequence[str]], int]  # how much a row looks like the header; 0 is not at all
OnBadRow = Callable[[int, str], None]  # given the line and the problem


@dataclass(frozen=True)
class Sheet:
    """A table whose header has been found. Its rows can be read more than once."""

    header: list[str]
    header_line: int
    separator: str  # a tab for a workbook, which is what Excel pastes
    title: str | None  # of a workbook's sheet
    _all_rows: Callable[[OnBadRow], Iterable[Row]]

    def rows(self, on_bad: OnBadRow) -> Iterator[Row]:
        """Yield the rows below the header, but no empty one, comment or repeated header."""
        width = len(self.header)
        for line, cells in self._all_rows(on_bad):
            if line <= self.header_line or cells == self.header or not any(map(str.strip, cells)):
                continue
            if width == 1 and self.title is None and any(cells[1:]):
                cells = [", ".join(cells)]  # a list of sentences, typed without quotes
            if not (len(cells) == 1 < width and cells[0].startswith(("#", "```"))):
                yield line, cells

    def part(self, content: bytes, line: int) -> "Sheet":
        """Return the same table with only some of its text, which begins on `line`."""
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8", "replace", newline="")
        return replace(self, _all_rows=lambda bad: _parse(text, self.separator, bad, line))


class Synonyms:
    """Finds our word for what someone typed, given each of ours with the other words for it."""

    def __init__(self, others: Mapping[str, str]) -> None:
        self._ranked = {
            heading(spelling): (rank, ours)
            for ours, spellings in others.items()
            for rank, spelling in enumerate([ours, *spellings.split()])
        }

    def ranked(self, text: str) -> tuple[int, str] | None:
        """Return the text's place among its synonyms, and our word. A remark may follow it."""
        return self._ranked.get(heading(text)) or self._ranked.get(heading(without_remark(text)))

    def meaning(self, text: str) -> str | None:
        return found[1] if (found := self.ranked(text)) else None


def is_totals(cells: Sequence[str]) -> bool:
    """Tell whether a row has a label such as "Total", and otherwise only numbers."""
    label, *rest = filter(str.strip, cells)
    return label.strip(" :：") in _TOTALS and all(_FIGURE.fullmatch(cell) for cell in rest)


def heading(text: str) -> str:
    """Return a column's name without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def without_remark(text: str) -> str:
    """Remove a closing remark in brackets, so that `P0 (high)` becomes `P0`."""
    return re.sub(r"[(（][^(（]*[)）]\s*$", "", text).strip()


def cell_text(value: object) -> str:
    """Return a typed cell as it was entered. Excel keeps the id 7 as 7.0."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if abs(value) < 1e15 else f"{value:.16E}"
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)


def is_workbook(path: Path) -> bool:
    """Tell whether a file is an Excel workbook."""
    with path.open("rb") as file:
        if (start := file.read(2)) != b"PK":
            return start == b"\xd0\xcf" and path.suffix.lower() == ".xls"
    try:
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def text_sheet(open_text: Callable[[], TextIO], score: Score) -> Sheet | None:
    """Find the table in a text, by the separator and the header row that score best."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    with open_text() as file:
        head = file.read(_HEAD_CHARACTERS)
    found = []
    for separator in _SEPARATORS:
        rows = _parse(io.StringIO(head, newline=""), separator, lambda line, problem: None)
        if header := _header(rows, score):
            found.append((*header, separator))
    if not found:
        return None
    line, cells, separator = max(found, key=lambda row: (score(row[1]), len(row[1])))
    return Sheet(cells, line, separator, None, lambda bad: _parse(open_text(), separator, bad))


def workbook_sheets(path: Path, name: str, score: Score) -> list[Sheet]:
    """Return each visible sheet that has a header."""
    sheets = []
    for sheet in _worksheets(path, name):
        if header := _header(_worksheet_rows(sheet), score):
            sheets.append(
                Sheet(header[1], header[0], "\t", sheet.name, partial(_worksheet_rows, sheet))
            )
    return sheets


def _header(rows: Iterable[Row], score: Score) -> Row | None:
    best = max(islice(rows, _HEADER_WITHIN_ROWS), key=lambda row: score(row[1]), default=None)
    return best if best and score(best[1]) else None


def _parse(file: TextIO, separator: str, on_bad: OnBadRow, first: int = 1) -> Iterator[Row]:
    """Yield each row with its line. After a bad one, go on with the next line."""
    with file:
        reader = csv.reader(_lines(file), delimiter=separator, skipinitialspace=True, strict=True)
        line = first
        while True:
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + first
                return
            except csv.Error as error:
                on_bad(line, _problem(error))
                line = reader.line_num + first


def _problem(error: csv.Error) -> str:
    if "limit" in str(error):
        return tr("The row is larger than the limit of {mb} MB.", mb=MAX_ROW_CHARACTERS >> 20)
    return tr("A quotation mark is misplaced or never closed.")


def _lines(file: TextIO) -> Iterator[str]:
    for line in iter(partial(file.readline, MAX_ROW_CHARACTERS), ""):
        if len(line) == MAX_ROW_CHARACTERS:
            raise csv.Error("limit")
        yield line


def _worksheets(path: Path, name: str) -> list["CalamineSheet"]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _refuse_if_huge(path, name)
        with path.open("rb") as file, closing(CalamineWorkbook.from_filelike(file)) as workbook:
            loaded = [
                workbook.get_sheet_by_name(about.name, load_merged_cells=True)
                for about in workbook.sheets_metadata
                if about.typ == SheetTypeEnum.WorkSheet
                and about.visible == SheetVisibleEnum.Visible
            ]
    except SkillcovError:
        raise
    except Exception as error:  # zip, inflate and XML faults share no narrower base class
        raise SkillcovError(
            tr(
                "{file}: the workbook is damaged ({problem}). Save it again.",
                file=name,
                problem=error,
            )
        ) from None
    return [sheet for sheet in loaded if sheet.start is not None]


def _worksheet_rows(sheet: "CalamineSheet", _on_bad: OnBadRow | None = None) -> Iterator[Row]:
    """Yield the rows as text. A cell that is merged downwards stands in each of its rows."""
    first_column = sheet.start[1] if sheet.start else 0
    continued: dict[int, list[int]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in range(top + 1, min(bottom, sheet.total_height) + 1):
            continued.setdefault(row, []).append(left - first_column)
    above: list[str] = []
    for row, values in enumerate(sheet.iter_rows()):
        cells = [value if type(value) is str else cell_text(value) for value in values]
        for column in continued.get(row, ()):
            if 0 <= column < len(above):
                cells[column] = above[column]
        yield row + 1, (above := cells)


def _refuse_if_huge(path: Path, name: str) -> None:
    """Check the limits first, since a sheet is loaded as a full grid up to its last cell."""
    if not zipfile.is_zipfile(path):  # the old format is not packed, and has small sheets
        return
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        cells = 0
        for member in members:
            if member.filename.startswith("xl/worksheets/"):
                with archive.open(member) as file:
                    if size := _SHEET_SIZE.search(file.read(4096)):
                        letters = enumerate(reversed(size[1]))
                        width = sum((letter - 64) * 26**power for power, letter in letters)
                        cells = max(cells, width * int(size[2]))
    if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES or cells > MAX_SHEET_CELLS:
        raise SkillcovError(
            tr(
                "{file}: the workbook is past the limit of {mb} MB unpacked or {cells:,} cells "
                "in a sheet. Save it as CSV.",
                file=name,
                mb=MAX_WORKBOOK_BYTES >> 20,
                cells=MAX_SHEET_CELLS,
            )
        )
