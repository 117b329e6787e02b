"""Tables as HTML: their cells can be links, and they have no download that skips our escaping."""

from collections.abc import Callable, Mapping, Sequence

from markupsafe import Markup

from coverage_core.api.display import Percent, StateCell, Table, text_of
from dashboard.widgets.controls import paged
from dashboard.widgets.markup import badge, link, tag


def grid(header: Sequence[object], rows: Sequence[Sequence[object]], wordy: bool = False) -> Markup:
    """Cells are markup, or what a `Table` holds. On a phone, a `wordy` table's rows are cards."""
    kinds = [
        "number" if any(_is_number(row[index]) for row in rows) else ""
        for index in range(len(header))
    ]
    head = tag("tr", [tag(f"th.{kind}", name) for kind, name in zip(kinds, header, strict=True)])
    body = [
        tag(
            "tr",
            [
                tag(f"td.{kind}", _cell(cell), data_label=name if wordy else None)
                for kind, name, cell in zip(kinds, header, row, strict=True)
            ],
        )
        for row in rows
    ]
    look = "table.rows.wordy" if wordy else "table.rows"
    return tag("div.scroll", tag(look, tag("thead", head), tag("tbody", body)))


def table(
    source: Table,
    links: Mapping[str, Callable[[int], str | None]] | None = None,
    *,
    page: str = "page",
    size: int = 25,
) -> Markup:
    """Without its empty columns. `links` gives, by column, the address for a row's index."""
    numbered, pager = paged(list(enumerate(source.rows)), size, page)
    shown = [
        (index, (links or {}).get(key))
        for index, key in enumerate(source.keys)
        if any(text_of(row[index]) for _, row in numbered)
    ]
    rows = [
        [link(_cell(row[index]), href(n)) if href else row[index] for index, href in shown]
        for n, row in numbered
    ]
    header = source.header
    return tag("div", grid([header[index] for index, _ in shown], rows, wordy=True), pager)


def _is_number(cell: object) -> bool:
    return isinstance(cell, Percent | int | float) and not isinstance(cell, bool)


def _cell(cell: object) -> object:
    if isinstance(cell, StateCell):
        return badge(cell.state)
    if isinstance(cell, Markup | list):
        return cell
    return f"{cell:,}" if type(cell) is int else text_of(cell)
