"""Writes a review pack as one HTML file, with no script and nothing to fetch."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

from coverage_core.coverage.figures import FIGURES
from coverage_core.language import current_language, tr
from coverage_core.outputs import wording
from coverage_core.outputs.pack import Pack, for_reading
from coverage_core.outputs.phrases import gate_headline
from coverage_core.outputs.table import Table, text_of

_TEMPLATE = Path(__file__).with_name("pack.html.jinja")
_LINE_COLOURS = ("#2272b5", "#b26a00", "#7b4fc4", "#17806f")
_CHART_WIDTH, _CHART_HEIGHT = 860, 160


def html(pack: Pack) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    tables = {name: for_reading(name, t) for name, t in pack.tables.items() if name != "tests"}
    return environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        pack=pack,
        tables=tables,
        language=current_language(),
        gate=pack.verdict and gate_headline(pack.verdict),
        excused=tr("Drops that chance explains"),
        loosened=tr("The map was loosened"),
        matrix=tr("Skills × scenarios"),
        chart=_chart(pack.tables.get("trend")),
        width=_CHART_WIDTH,
        height=_CHART_HEIGHT,
        text_of=text_of,
        wording=wording,
    )


def _chart(trend: Table | None) -> list[dict[str, str]]:
    """One line for each figure, as SVG points."""
    if trend is None or len(trend.rows) < 2:
        return []
    step = _CHART_WIDTH / (len(trend.rows) - 1)
    return [
        {
            "name": wording.figure_name(figure),
            "colour": colour,
            "points": " ".join(
                f"{index * step:.1f},{_CHART_HEIGHT * (1 - value / 100):.1f}"
                for index, (value,) in enumerate(trend.only(figure).values())
                if value is not None
            ),
        }
        for figure, colour in zip((*FIGURES, "guarded"), _LINE_COLOURS, strict=True)
        if figure in FIGURES or trend.only(figure).values() != [[None]] * len(trend.rows)
    ]
