"""Writes a review pack as Markdown, short enough for a comment on a pull request."""

from collections.abc import Iterator, Sequence

from coverage_core.language import tr
from coverage_core.outputs.escaping import markdown_text
from coverage_core.outputs.pack import Pack, for_reading
from coverage_core.outputs.phrases import gate_headline
from coverage_core.outputs.table import Table

_MOST_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
_LONGEST_CELL = 400
_UNFOLDED = ("figures", "figure_changes", "changes", "map_edits")
_LEFT_OUT = ("tests", "scenarios")


def markdown(pack: Pack) -> str:
    attempts = ("\n".join(_lines(pack, most)) for most in (50, 25, 12, 6, 3, 1))
    return next(text for text in attempts if len(text.encode()) <= _MOST_BYTES)


def _lines(pack: Pack, most: int) -> Iterator[str]:
    yield f"## {_cell(pack.title)}\n"
    if verdict := pack.verdict:
        yield f"**{'✅' if verdict.passed else '❌'} {gate_headline(verdict)}**\n"
        yield from _bullets(verdict.undecided or verdict.reasons, most)
        if verdict.excused:
            yield f"**{tr('Drops that chance explains')}**\n"
            yield from _bullets(verdict.excused, most)
        if verdict.loosenings:
            yield f"**{tr('The map was loosened')}**\n"
            yield from _bullets(verdict.loosenings, most)
    yield from (f"{_cell(line)}\n" for line in pack.lines)
    yield from (f"> {_cell(warning)}\n" for warning in pack.warnings)
    for name, table in pack.tables.items():
        if name in _LEFT_OUT or (name == "figures" and "figure_changes" in pack.tables):
            continue
        rows = _table(for_reading(name, table), most)
        if name in _UNFOLDED:
            yield from (f"### {table.title}\n", *rows)
        else:
            yield f"<details><summary>{table.title} ({len(table.rows)})</summary>\n"
            yield from (*rows, "</details>\n")


def _bullets(items: Sequence[str], most: int) -> Iterator[str]:
    yield from (f"- {_cell(item)}" for item in items[:most])
    yield _rest(len(items) - most)


def _table(table: Table, most: int) -> Iterator[str]:
    yield f"| {' | '.join(table.header)} |"
    yield "|" + " --- |" * len(table.keys)
    yield from (f"| {' | '.join(map(_cell, row))} |" for row in table.texts()[:most])
    yield _rest(len(table.rows) - most)


def _rest(count: int) -> str:
    return f"\n{tr('… and {count} more in the full report.', count=count)}\n" if count > 0 else ""


def _cell(text: str) -> str:
    return markdown_text(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…")
