"""The weekly metrics over time."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import plotly.graph_objects as go

from coverage_core.api.display import percent_text, wording
from coverage_core.api.results import CAUSES, Metric, Metrics
from dashboard.widgets import charts

CAUSE_COLOURS = dict(zip(CAUSES, charts.PALETTE, strict=True))


class MetricPeriod(NamedTuple):
    """A run, or a week of production."""

    name: str
    time: date
    metrics: Metrics


def rate_chart(rate: str, periods: Sequence[MetricPeriod]) -> go.Figure | None:
    metrics: list[Metric] = [getattr(period.metrics, rate) for period in periods]
    if sum(metric.value is not None for metric in metrics) < 2:
        return None
    texts = [_hover(rate, metric, period) for metric, period in zip(metrics, periods, strict=True)]
    times = [period.time for period in periods]
    series = charts.line(wording.metric_name(rate), times, [m.value for m in metrics], texts)
    return charts.percent_chart([series], times, 130, small=True)


def errors_chart(periods: Sequence[MetricPeriod]) -> go.Figure | None:
    times, series = [period.time for period in periods], []
    for cause, colour in CAUSE_COLOURS.items():
        metrics = [period.metrics.errors.get(cause) for period in periods]
        name = wording.cause_name(cause)
        texts = [
            f"{name} {_hover('errors', metric, period)}" if metric else ""
            for metric, period in zip(metrics, periods, strict=True)
        ]
        if any(metrics):
            values = [metric.value if metric else None for metric in metrics]
            series.append(charts.bars(name, times, values, texts, colour))
    if not series or len(periods) < 2:
        return None
    return charts.percent_chart(series, times, 190, small=True).update_layout(showlegend=True)


def _hover(name: str, metric: Metric, period: MetricPeriod) -> str:
    out_of = wording.denominator_text(name, metric.denominator)
    return f"{percent_text(metric.value)} {out_of}\n{period.name}"
