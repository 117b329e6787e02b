"""The five weekly metrics, per run and per production week, and the traces behind them."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from coverage_core.api import PRODUCTION
from coverage_core.api.display import (
    percent_text,
    phrases,
    points_text,
    render_report,
    wording,
)
from coverage_core.api.results import (
    MOST_CASES,
    RATES,
    Case,
    Metric,
    Metrics,
    movement,
)
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import charts, controls, markup, tables
from dashboard.widgets.breaches import show_breaches
from dashboard.widgets.figures import bar
from dashboard.widgets.files import file_name, traffic_file
from dashboard.widgets.layers import show_layers
from dashboard.widgets.markup import link, muted, section, tag
from dashboard.widgets.metric_charts import CAUSE_COLOURS, MetricPeriod, errors_chart, rate_chart
from dashboard.widgets.progress import history_progress

_RECENT = 26  # runs


def show(view: View) -> None:
    if view.runs and not (address.get("of") == "production" and view.production_files):
        name = file_name("metrics", "csv", view.run.name)
        files = {tr("Metrics (CSV)"): (name, partial(render_report, view.meeting, "csv", "metric"))}
        controls.heading(tr("Metrics"), view.run_line, files)
    else:
        about = tr("Production has no trials, so only call validity and the fallback rate apply.")
        controls.heading(tr("Metrics"), about, traffic_file(view.demand()))
    parts = {
        "runs": tr("Test runs"),
        "production": tr("Production weeks"),
        "layers": tr("Coverage by layer"),
        "contracts": tr("Contract breaches"),
    }
    if not view.runs:
        del parts["runs"], parts["layers"]
    if not view.production_files:
        del parts["production"]
    row = st.container(
        horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"
    )
    with row:
        part = controls.switch(tr("Show"), "of", parts, clears=("metric",), labelled=False)
    match part:
        case "runs":
            _runs(view, row)
        case "production":
            _weeks(view, row)
        case "layers":
            show_layers(view)
        case "contracts":
            show_breaches(view)


def _runs(view: View, row: DeltaGenerator) -> None:
    """The figures are under today's map. The trend is as measured, which no map edit rewrites."""
    project, before = view.project, None
    if run := view.meeting.since:
        before = project.summary(run, as_measured=False).metrics
        with row, st.container(width="content"):
            markup.show(muted(tr("Changes are since {run}.", run=run.name)))
    places = _period(view, view.report.metrics, before, production=False)
    with places["errors"], history_progress() as progress:  # last, as it may take a while
        points = project.trend(last=_RECENT, progress=progress)
    periods = [MetricPeriod(p.run.name, view.clock(p.run.time), p.summary.metrics) for p in points]
    _trends(places, periods, "run")


def _weeks(view: View, row: DeltaGenerator) -> None:
    periods = [
        MetricPeriod(str(week.monday), week.monday, week.metrics) for week in view.demand().weeks
    ]
    names = [period.name for period in periods]
    options = {day: tr("Week of {day}", day=day) for day in reversed(names)}
    with row, st.container(width=220):
        index = names.index(controls.choose(tr("Period"), "week", options, labelled=False))
    if view.demand().weeks[index].estimated:
        markup.show(muted(phrases.estimate_text()))
    before = periods[index - 1].metrics if index else None
    _trends(_period(view, periods[index].metrics, before, production=True), periods, "week")


def _period(
    view: View, now: Metrics, before: Metrics | None, production: bool
) -> dict[str, DeltaGenerator]:
    """Draws one run or week, and gives each metric's place for its chart."""
    named = {rate: getattr(now, rate) for rate in RATES} | now.errors
    chosen = address.get("metric") or ""
    if chosen not in named:
        usual = "call_validity" if production else "task_success"
        chosen = next((name for name, metric in named.items() if metric.behind), usual)
    places = dict(zip(RATES, st.columns(len(RATES)), strict=True))
    for rate, column in places.items():
        with column:
            markup.show(_card(rate, now, before, rate == chosen))
    left, places["errors"] = st.columns([3, 2], gap="medium")
    with left:
        markup.show(_cases(view, chosen, named[chosen], production))
    with places["errors"]:
        markup.show(_errors(now))
    return places


def _trends(
    places: dict[str, DeltaGenerator], periods: Sequence[MetricPeriod], choice: str
) -> None:
    def go_to(metric: str, index: int) -> None:
        address.change(metric=metric, page=None, **{choice: periods[index].name})

    for name, place in places.items():
        if chart := errors_chart(periods) if name == "errors" else rate_chart(name, periods):
            with place:
                charts.draw(chart, f"{choice}-{name}", partial(go_to, name))


def _card(rate: str, now: Metrics, before: Metrics | None, chosen: bool) -> Markup:
    metric: Metric = getattr(now, rate)
    moved = movement(before, now, rate)
    tone = "muted" if not moved else "good" if (moved > 0) != (rate == "fallback_rate") else "worse"
    return tag(
        f"a.item.flush.{'chosen' if chosen else ''}",
        wording.metric_name(rate),
        tag("span.big", percent_text(metric.value),
            None if moved is None else tag(f"span.{tone}", points_text(moved))),
        muted(wording.denominator_text(rate, metric.denominator)),
        href=address.here(metric=rate, page=None),
    )  # fmt: skip


def _errors(metrics: Metrics) -> Markup:
    failed = next((metric.denominator for metric in metrics.errors.values()), 0)
    rows = [
        [
            link(wording.cause_name(cause), address.here(metric=cause, page=None)),
            bar(metric.value, style=f"--state:{CAUSE_COLOURS[cause]}"),
            percent_text(metric.value),
        ]
        for cause, metric in metrics.errors.items()
    ]
    return tag(
        "div",
        section(wording.metric_name("errors"), wording.denominator_text("errors", failed)),
        tables.grid([tr("Cause"), "", tr("Share")], rows) if rows else muted(percent_text(None)),
    )


def _cases(view: View, name: str, metric: Metric, production: bool) -> Markup:
    title = {
        "task_success": tr("Trials that did not pass"),
        "call_validity": tr("Traces with an invalid call"),
        "path_reproducibility": tr("Trials of tests that took several paths"),
        "fallback_rate": tr("Traces that fell back"),
    }.get(name) or tr("Failed trials: {cause}", cause=wording.cause_name(name))
    if name == "fallback_rate" and not view.project.skill_map.fallback:
        advice = tr("Name the calls that mean giving up under “fallback” in the map.")
        return tag("div", section(title), muted(advice))
    count = len(metric.behind)
    cases, pager = controls.paged(metric.behind, 10)
    ids = [case.trace_id for case in cases if case.trace_id]
    found = view.project.traces(PRODUCTION if production else view.run.run_id, ids)
    queries = {trace.trace_id: next(iter(trace.turns), "") for trace in found}
    rows = [
        [_case_link(view, case, production), tag("div.clipped", queries.get(case.trace_id or ""))]
        for case in cases
    ]
    some = tr("a sample of {count}", count=count) if production or count == MOST_CASES else count
    return tag(
        "div",
        section(title, some if count else None),
        tables.grid([tr("Trace") if production else tr("Trial"), tr("Request")], rows, wordy=True)
        if rows
        else muted(tr("Nothing.") if metric.denominator else percent_text(None)),
        pager,
    )


def _case_link(view: View, case: Case, production: bool) -> Markup:
    href = view.evidence(
        test=case.test_id,
        trial=case.trial,
        trace=case.trace_id,
        production=1 if production else None,
    )
    return link(f"{case.test_id} · {case.trial}" if case.test_id else case.trace_id, href)
