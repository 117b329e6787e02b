"""Writes a review pack as an Excel workbook, with a summary and a sheet for each table."""

import io
from datetime import datetime
from typing import Any

import xlsxwriter
from rich.cells import cell_len

from coverage_core.language import tr
from coverage_core.outputs.pack import Pack
from coverage_core.outputs.phrases import gate_headline
from coverage_core.outputs.table import Percent, StateCell, Table, text_of, value_of
from coverage_core.outputs.wording import COLOURS

_WIDEST = 60


def workbook(pack: Pack) -> bytes:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        # Not the time of writing, so that the same run always gives the same file.
        book.set_properties({"created": datetime(2000, 1, 1)})
        _write_summary(book, pack)
        for table in pack.tables.values():
            _write_table(book, table)
    return content.getvalue()


def _write_summary(book: Any, pack: Pack) -> None:
    sheet = book.add_worksheet(tr("Summary"))
    sheet.set_column(0, 0, 120, book.add_format({"text_wrap": True, "valign": "top"}))
    sheet.write_string(0, 0, pack.title, book.add_format({"bold": True, "font_size": 14}))
    lines = list(pack.lines)
    if figures := pack.tables.get("figures"):
        lines += ["", *("  ".join(row) for row in figures.texts())]
    if verdict := pack.verdict:
        lines += ["", gate_headline(verdict), *(verdict.undecided or verdict.reasons)]
        if verdict.excused:
            lines += ["", tr("Drops that chance explains"), *verdict.excused]
        if verdict.loosenings:
            lines += ["", tr("The map was loosened"), *verdict.loosenings]
    for row, line in enumerate([*lines, "", *pack.warnings], 1):
        sheet.write_string(row, 0, line)


def _write_table(book: Any, table: Table) -> None:
    sheet = book.add_worksheet(table.title)
    heading = book.add_format({"bold": True, "bg_color": "#e8ebef", "bottom": 1})
    wrapped = book.add_format({"text_wrap": True, "valign": "top"})
    formats: dict[str, Any] = {}

    def styled(**style: Any) -> Any:
        if str(style) not in formats:
            formats[str(style)] = book.add_format({"valign": "top", **style})
        return formats[str(style)]

    texts = table.texts()
    for column, name in enumerate(table.header):
        width = max(cell_len(name) + 2, *(cell_len(row[column]) for row in texts))
        sheet.set_column(column, column, min(width + 2, _WIDEST), wrapped)
        sheet.write_string(0, column, name, heading)
    for row, cells in enumerate(table.rows, 1):
        for column, cell in enumerate(cells):
            value, text = value_of(cell), text_of(cell)
            if isinstance(cell, StateCell):
                colours = styled(bg_color=COLOURS[cell.state], font_color="white")
                sheet.write_string(row, column, text, colours)
            elif isinstance(cell, Percent) and value is not None:
                decimals = len(text.removesuffix("%").partition(".")[2]) or 1
                sheet.write_number(
                    row, column, value / 100, styled(num_format=f"0.{'0' * decimals}%")
                )
            elif isinstance(value, int | float) and not isinstance(value, bool):
                sheet.write_number(row, column, value)
            elif text:
                sheet.write_string(row, column, text)  # never taken for a formula or a link
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table.rows), len(table.keys) - 1)
