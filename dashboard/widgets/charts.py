"""Line and bar charts over time."""

import html
from collections.abc import Callable, Sequence
from datetime import date, datetime
from fractions import Fraction
from typing import Any

import plotly.graph_objects as go
import streamlit as st

# They differ for colour-blind readers too, and show on light and dark pages.
GREY = "#8a93a0"
PALETTE = ["#3b7ddd", "#e08a1e", "#17a398", "#a463d6", "#d6527c", "#8a9a2b", "#a8764f", GREY]
_SYMBOLS = ["circle", "square", "diamond", "triangle-up"]


def literal(text: str) -> str:
    """Plotly reads labels as HTML, links included."""
    return html.escape(text, quote=False).replace("\n", "<br>")


def places(times: Sequence[date]) -> list[object]:
    """Weeks stand at their dates. Runs may be seconds or weeks apart, so they are evenly spaced."""
    return [index if isinstance(time, datetime) else time for index, time in enumerate(times)]


def _series(
    name: str, times: Sequence[date], values: Sequence[Fraction | None], texts: Sequence[str]
) -> dict[str, object]:
    """`texts` are the values as they are displayed everywhere else: Plotly must not round them."""
    return {
        "name": literal(name),
        "x": places(times),
        "y": [None if value is None else float(value) for value in values],
        "hovertext": list(map(literal, texts)),
        "hoverinfo": "text",
        "unselected": {"marker": {"opacity": 1}},
    }


def line(
    name: str,
    times: Sequence[date],
    values: Sequence[Fraction | None],
    texts: Sequence[str],
    number: int = 0,
    hollow: Sequence[bool] = (),
) -> go.Scatter:
    symbols = [_SYMBOLS[number] + "-open" * each for each in hollow] or _SYMBOLS[number]
    return go.Scatter(
        **_series(name, times, values, texts),
        mode="lines+markers",
        line={"color": PALETTE[number], "width": 2.5},
        marker={"size": 8 if len(times) <= 40 else 4, "symbol": symbols},
        cliponaxis=False,
    )


def bars(
    name: str,
    times: Sequence[date],
    values: Sequence[Fraction | None],
    texts: Sequence[str],
    colour: str,
) -> go.Bar:
    return go.Bar(**_series(name, times, values, texts), marker={"color": colour})


def percent_chart(
    series: Sequence[Any], times: Sequence[date], height: int, small: bool = False
) -> go.Figure:
    """Some of `times` are the ticks, so none falls between days. A `small` one fits its values."""
    step = max(1, -(-len(times) // (4 if small else 13)))
    one_day = len(times) > 1 and f"{times[0]:%Y%m%d}" == f"{times[-1]:%Y%m%d}"
    form = "%H:%M" if one_day else "%m-%d"
    font = {"size": 12 if small else 14}
    figure = go.Figure(series, layout={"template": "none"})
    figure.update_layout(
        height=height,
        margin={"l": 8, "r": 16, "t": 12, "b": 8},
        legend={
            "orientation": "h",
            "y": 1.02,
            "yanchor": "bottom",
            "traceorder": "normal",
            "font": font,
        },
        hovermode="closest",
        hoverdistance=80,
        hoverlabel={"font": font, "align": "left"},
        dragmode=False,
        barmode="stack",
        xaxis={
            "tickvals": places(times)[::-step],
            "ticktext": [f"{time:{form}}" for time in times[::-step]],
            "tickfont": font,
            "zeroline": False,
            "tickangle": 0,
            "fixedrange": True,
            "automargin": True,
            "showgrid": False,
        },
        yaxis={
            "ticksuffix": "%",
            "tickfont": font,
            "range": None if small else [0, 102],
            "autorangeoptions": {"clipmin": 0, "clipmax": 100},
            "fixedrange": True,
            "automargin": True,
            "zeroline": False,
        },
    )
    return figure


def draw(figure: go.Figure, key: str, on_click: Callable[[int], None] | None = None) -> None:
    """`on_click` gets the clicked point's position in its series."""

    # A point that stayed selected could not be clicked again, so each click makes a new chart.
    clicks = f"clicks on {key}"
    key = f"{key}-{st.session_state.setdefault(clicks, 0)}"

    def clicked() -> None:
        if on_click and (points := st.session_state[key]["selection"]["points"]):
            st.session_state[clicks] += 1
            on_click(points[0]["point_index"])

    st.plotly_chart(
        figure,
        key=key,
        on_select=clicked if on_click else "ignore",
        selection_mode="points",
        config={"displayModeBar": False},
    )
