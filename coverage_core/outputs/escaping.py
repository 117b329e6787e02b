"""Keeps users' text from being taken for escape codes, formulas or markup."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Control characters, and those that reorder a line, but not tab or newline.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# CI services obey lines such as "::error::…" and "##[group]" in a job's output.
_CI_COMMAND = re.compile(r"(?m)^\s*:(?=:)|#(?=#(?:vso|teamcity)?\[)")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?%?")
_MARKDOWN = re.compile(r"[\\`*\[\]()!|~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)\.")
_AUTOLINK = re.compile(r"@(?=\w)|:(?=//)|(?<!:):(?=[\w+-]+[:\[/])|(?<=www)\.", re.IGNORECASE)


def terminal_text(text: str) -> str:
    """Make text safe to print, so that it cannot send commands to a terminal."""
    shown = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
    return _CI_COMMAND.sub(r"\g<0>\\", shown)


def one_line(text: str) -> str:
    """Put text on one line."""
    return " ".join(text.splitlines())


def markdown_text(text: str) -> str:
    """Write text as one literal line. A word joiner keeps addresses and @names unlinked."""
    text = _AUTOLINK.sub("\\g<0>\u2060", _UNPRINTABLE.sub("", one_line(text)))
    text = _MARKDOWN.sub(r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spreadsheet_cell(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Write a CSV file, with the byte-order mark that Excel needs to show Chinese."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(spreadsheet_cell, header))
    writer.writerows(map(spreadsheet_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")
