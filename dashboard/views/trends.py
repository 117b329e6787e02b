"""The figures and each skill's state over time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial

import streamlit as st
from markupsafe import Markup

from coverage_core.api.display import (
    figure_change_text,
    percent_text,
    phrases,
    render_table,
    trend_table,
    wording,
)
from coverage_core.api.results import FIGURES, Certainty, Point, last_of_each_week, state_histories
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import charts, controls, markup
from dashboard.widgets.changes import change_cards, choose_maps, comparison, passed_over
from dashboard.widgets.files import file_name
from dashboard.widgets.markup import link, muted, notice, section, square, tag
from dashboard.widgets.progress import history_progress

_RECENT = 26  # points; half a year of weeks
_DATES = 16  # as many as fit above the columns
_EVERY_RUN = "*"


def show(view: View) -> None:
    top = st.container()
    labels, weekly, maps, last = _choices(view)
    as_measured = maps == "then"
    trend = partial(view.project.trend, labels, weekly=weekly, as_measured=as_measured, last=last)
    name = file_name("trend", "csv", address.get("label"), view.runs[-1].name)
    files = {tr("Trend (CSV)"): (name, lambda: render_table(trend_table(trend()), "csv"))}
    with top:
        controls.heading(tr("Trends"), tr("Click a point to see what changed there."), files)
    with history_progress() as progress:
        points = trend(progress=progress)
    if labels is None and (skipped := passed_over(view, points[-1].run if points else None)):
        markup.show(notice("info", skipped))
    if not points:
        markup.show(muted(tr("No complete run has this label.")))
        return
    times = [p.week if weekly else view.clock(p.run.time) for p in points]
    _chart(points, times, view.project.certainties(points) if as_measured else {})
    _clicked_point(view, points, maps)
    markup.show(_histories(view, points[-_RECENT:], [f"{time:%m-%d}" for time in times[-_RECENT:]]))


def _choices(view: View) -> tuple[dict[str, str] | None, bool, str, int | None]:
    used = Counter(pair for run in view.runs for pair in run.labels.items())
    pairs = {f"{key}={value}": {key: value} for (key, value), _ in used.most_common()}
    lines = {"": tr("Main branch"), _EVERY_RUN: tr("All runs")} | {text: text for text in pairs}
    with st.container(horizontal=True, gap="medium"):
        with st.container(width=220):
            label = controls.choose(tr("Label"), "label", lines)
        one_week = len(last_of_each_week(view.main_line, view.project.zone)) < 2
        units = {"week": tr("week"), "run": tr("run")}
        per = controls.switch(
            tr("One point per"), "per", units, default="run" if one_week else None
        )
        maps = choose_maps()
        spans = {"recent": tr("last {count}", count=_RECENT), "all": tr("all")}
        span = controls.switch(tr("Points"), "span", spans) if len(view.runs) > _RECENT else "all"
    labels = pairs.get(label, {}) if label else None
    return labels, per == "week", maps, None if span == "all" else _RECENT


def _chart(
    points: Sequence[Point], times: Sequence[date], sure: Mapping[str, Mapping[str, Certainty]]
) -> None:
    """`sure` says, by run and figure, whether the step to that run is more than noise."""
    steps = [sure.get(point.run.name, {}) for point in points]
    series, texts = [], list(map(_hover, points, steps))
    for number, figure in enumerate((*FIGURES, "guarded")):
        name, values = (
            wording.figure_name(figure),
            [getattr(p.summary.coverage, figure) for p in points],
        )
        if any(value is not None for value in values):
            noisy = [step.get(figure) == "noise" for step in steps]
            series.append(charts.line(name, times, values, texts, number, noisy))
    chart = charts.percent_chart(series, times, 300)
    rule = {"color": charts.GREY, "width": 1, "dash": "dot"}
    if threshold := points[-1].summary.thresholds["basic"]:
        text = tr("gate, basic")
        chart.add_hline(
            float(threshold), line=rule, annotation={"text": text, "x": 0, "xanchor": "left"}
        )
    edits = [
        time for time, point in zip(charts.places(times), points, strict=True) if point.map_edited
    ]
    label = {"text": tr("map edited") if len(edits) <= 6 else "✎", "textposition": "start",
             "textangle": 0, "xanchor": "left", "yanchor": "bottom"}  # fmt: skip
    for time in edits:
        chart.add_shape(
            type="line", x0=time, x1=time, y0=0, y1=1, yref="paper", line=rule, label=label
        )
    charts.draw(chart, "trend", lambda index: address.change(at=points[index].run.name))
    if any(step.get(figure) == "noise" for step in steps for figure in FIGURES):
        markup.show(muted(tr("A hollow point changed only by what could be noise.")))


def _hover(point: Point, sure: Mapping[str, Certainty]) -> str:
    figures = [
        f"{wording.figure_name(figure)} {text} {phrases.noise_text(sure.get(figure))}".rstrip()
        for figure, text in point.summary.texts().items()
    ]
    if (guarded := point.summary.coverage.guarded) is not None:
        figures.append(f"{wording.figure_name('guarded')} {percent_text(guarded)}")
    return "\n".join([point.run.name, *figures])


def _clicked_point(view: View, points: Sequence[Point], maps: str) -> None:
    names = [point.run.name for point in points]
    if (name := address.get("at") or "") in names[1:]:
        index = names.index(name)
        old, new = points[index - 1].run, points[index].run
        diff = view.diff(old, new, maps)
        title = f"{old.name} → {new.name}"
        markup.show(
            section(title, link(tr("Compare them in full"), comparison(diff, maps))),
            tag(
                "p.facts",
                [
                    tag("span", f"{wording.figure_name(f)} {figure_change_text(diff, f)}")
                    for f in FIGURES
                ],
            ),
            change_cards(view, diff, 4, maps),
        )


def _histories(view: View, points: Sequence[Point], dates: Sequence[str]) -> Markup:
    titles = {skill.id: skill.title for skill in view.project.skill_map.active}
    histories, pager = controls.paged(list(state_histories(points).items()), 30)
    if len(dates) > _DATES:  # every other one, ending with the latest
        dates = [text if (len(dates) - n) % 2 else "·" for n, text in enumerate(dates)]
    header = [
        tag(
            "th.cell",
            link(day, address.to(address.HOME, run=point.run.name)),
            title=point.run.name,
        )
        for day, point in zip(dates, points, strict=True)
    ]
    rows = []
    for skill, states in histories:
        cells = [
            square(
                state,
                p.run.name,
                view.evidence(tag=skill, run=p.run.name) if skill in titles else None,
            )
            if state
            else tag("span.absent", "·", title=tr("not in the map"))
            for p, state in zip(points, states, strict=True)
        ]
        name = titles.get(skill, skill)
        about = tag("td.name", name, tag("span.id", f" {skill}") if name != skill else None)
        rows.append(tag("tr", about, [tag("td.cell", cell) for cell in cells]))
    head = tag("thead", tag("tr", tag("th", tr("Skill")), header))
    return tag(
        "div",
        section(tr("Each skill over time"), tr("the latest changes first")),
        tag("div.scroll.pinned", tag("table.rows.matrix.history", head, tag("tbody", rows))),
        pager,
    )
