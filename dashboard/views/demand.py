"""What users ask for, against what the tests prove."""

from collections.abc import Sequence
from datetime import date
from fractions import Fraction
from functools import partial

import streamlit as st
from markupsafe import Markup

from coverage_core.api.display import (
    Percent,
    demand_table,
    percent_text,
    phrases,
    render_table,
    wording,
)
from coverage_core.api.results import Demand, Period, SkillDemand
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import charts, controls, markup, tables
from dashboard.widgets.figures import figure_card
from dashboard.widgets.files import file_name, traffic_file
from dashboard.widgets.markup import badge, link, muted, notice, section, tag
from dashboard.widgets.sentence_model import offer_model
from dashboard.widgets.traffic import ask_for_traffic


def show(view: View) -> None:
    if not view.production_files:
        controls.heading(tr("Demand"), tr("No production traces are stored yet."))
        ask_for_traffic()
        return
    demand = view.demand()
    weeks = {str(week.monday): week for week in reversed(demand.weeks)}
    day = address.get("week") or ""
    period: Period = weeks.get(day, demand)
    stamp = f"week-of-{day}" if day in weeks else f"{min(weeks)}-to-{max(weeks)}"
    render = partial(render_table, demand_table(period), "csv")
    files: controls.Files = {
        tr("Demand (CSV)"): (file_name("demand", "csv", stamp), render),
        **traffic_file(demand),
    }
    subtitle = tr("Production traffic. No test run is stored yet.")
    if view.runs:
        subtitle = tr("Production traffic, against {run}", run=view.run_line)
    controls.heading(tr("Demand"), subtitle, files)
    columns = st.columns([3, 3, 2], vertical_alignment="center")
    with columns[2]:
        names = {"": tr("All weeks")} | {day: tr("Week of {day}", day=day) for day in weeks}
        controls.choose(tr("Period"), "week", names)
    with columns[0]:
        out_of = tr("of {count:,} requests", count=period.requests)
        figure_card(tr("Traffic-weighted coverage"), percent_text(period.covered), out_of)
    with columns[1]:
        figure_card(tr("Matches no skill"), percent_text(period.unmatched), out_of)
    if caveats := phrases.demand_caveats(demand, period):
        markup.show(muted(" ".join(caveats)))
    if demand.model == "offline":
        offer_model(view)
    gaps = [
        link(f"{skill.name} ({percent_text(skill.share)})", _evidence(view, skill))
        for skill in [s for s in period.skills if s.requests and s.state != "verified"][:4]
    ]
    if period.in_candidates:
        new = tr("Candidates for new skills ({share})", share=percent_text(period.in_candidates))
        gaps.append(link(new, address.to("candidates")))
    if gaps:
        markup.show(notice("warn", tag("p.links", tag("b", tr("Much used, not verified")), gaps)))
    left, right = st.columns([3, 2], gap="medium")
    with left:
        markup.show(section(tr("Skills by share of traffic")), _skills(view, period.skills))
    with right:
        _by_week(demand)


def _evidence(view: View, skill: SkillDemand) -> str | None:
    return view.evidence(tag=skill.id) if view.runs else None


def _skills(view: View, skills: Sequence[SkillDemand]) -> Markup:
    listed, pager = controls.paged(skills, 15)
    judged = view.report.skills if view.runs else []
    caveats = {skill.id: "; ".join(wording.caveats(skill)) for skill in judged}
    rows = [
        [
            [
                link(skill.name, address.here(skill=skill.id)),
                tag("p.id.flush", caveats.get(skill.id)),
            ],
            Percent.of(skill.share),
            link(badge(skill.state), _evidence(view, skill)),
            Percent.of(skill.by_wording),
            Percent.of(skill.error_rate),
        ]
        for skill in listed
    ]
    header = [tr("Skill"), tr("Share"), tr("State"), tr("By wording"), tr("Error rate")]
    return tag("div", tables.grid(header, rows, wordy=True), pager)


def _hover(name: str, monday: date, value: Fraction | None) -> str:
    return f"{tr('Week of {day}', day=monday)}\n{name} {percent_text(value)}"


def _by_week(demand: Demand) -> None:
    weeks, chosen = demand.weeks, address.get("skill")
    of_skill = [skill for week in weeks for skill in week.skills if skill.id == chosen]
    lines: dict[str, list[Fraction | None]]
    if of_skill:
        markup.show(section(of_skill[0].name, link(tr("All skills"), address.here(skill=None))))
        lines = {
            tr("Share of traffic"): [skill.share for skill in of_skill],
            tr("Error rate"): [skill.error_rate for skill in of_skill],
        }
    else:
        markup.show(section(tr("By week"), tr("Click a skill to see its weeks.")))
        lines = {
            tr("Traffic-weighted coverage"): [week.covered for week in weeks],
            tr("Matches no skill"): [week.unmatched for week in weeks],
        }
    times = [week.monday for week in weeks]
    series = [
        charts.line(name, times, values, list(map(partial(_hover, name), times, values)), number)
        for number, (name, values) in enumerate(lines.items())
    ]
    chart = charts.percent_chart(series, times, 300, small=True)
    charts.draw(chart.update_yaxes(rangemode="tozero"), "weeks")
