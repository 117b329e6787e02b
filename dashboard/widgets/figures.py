"""The headline figures, and the spread of states."""

from collections.abc import Sequence
from fractions import Fraction

import streamlit as st
from markupsafe import Markup

from coverage_core.api.display import Percent, phrases, points_text, state_label
from coverage_core.api.results import FigureChange, SkillReport, TestTotals, shown_ks, state_counts
from coverage_core.language import tr
from dashboard.widgets.markup import colour_of, tag
from dashboard.widgets.tables import grid


def figure_card(name: str, value: str, detail: str, change: FigureChange | None = None) -> None:
    """All of it is read as Markdown, so it takes only our own words."""
    points = change.change if change else None
    if change and change.from_map:
        detail += " · " + tr("{points} from the map", points=points_text(change.from_map))
    noise = phrases.noise_text(change.certainty) if change and points else ""
    detail += f" · {noise}" if noise else ""
    st.metric(
        name,
        value,
        None if points is None else points_text(points),
        "normal" if points and not noise else "off",
        delta_arrow="auto" if points else "off",
        delta_description=detail,
        border=True,
        height="stretch",
    )


def state_bar(skills: Sequence[SkillReport]) -> Markup:
    counts = state_counts(skills).items()
    parts = [tag("i", style=f"{colour_of(state)};flex:{count}") for state, count in counts]
    key = [
        tag("span", tag("i", style=colour_of(state)), f"{state_label(state)} ", tag("b", count))
        for state, count in counts
    ]
    return tag("div", tag("div.spread", parts), tag("p.key", key))


def reliability(tests: TestTotals) -> Markup | None:
    """pass@k and pass^k, where tests were repeated."""
    if len(tests.pass_at_k) < 2:
        return None
    ks = shown_ks(tests)
    rows = [
        [name, *(Percent.of(rates[k]) for k in ks)]
        for name, rates in (
            (tr("pass@k: any of k passes"), tests.pass_at_k),
            (tr("pass^k: all k pass"), tests.pass_hat_k),
        )
    ]
    return grid([tr("Trials of a test"), *(f"k={k}" for k in ks)], rows)


def bar(percent: Fraction | None, style: str) -> Markup:
    width = float((percent or 0) / 100)
    return tag("span.bar", tag("i", style=f"width:{width:.1%};{style}"))
