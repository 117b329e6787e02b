"""Skills that users ask for and the map lacks, and what to do with each."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import get_args

import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup

from coverage_core.discovery import decisions
from coverage_core.discovery.candidates import Candidate, Discovery
from coverage_core.discovery.finding import SkillSearch, mode_for
from coverage_core.discovery.models import Mode, is_at_hand
from coverage_core.discovery.picture import Point, picture
from coverage_core.discovery.requests import stored_traffic
from coverage_core.language import tr
from coverage_core.outputs import candidates as wording
from dashboard import address
from dashboard.view import View
from dashboard.widgets import charts, controls, markup, tables
from dashboard.widgets.deciding import decision_buttons, last_decision
from dashboard.widgets.markup import bullets, link, muted, notice, section, tag

_GREY = "#8a93a0"


def show(view: View) -> None:
    if not view.production_files:
        controls.heading(tr("Candidates"), tr("No production traces are stored yet."))
        markup.show(muted(tr("Their queries show which skills the map lacks. Add some:")))
        st.code("skillcov ingest FILES --production", language=None)
        return
    best = _best_mode(view)
    mode = _mode(view, best)
    with st.spinner(tr("Sorting the queries. The first time, this can take minutes…")):
        discovery, points = view.remembered(("candidates", mode), partial(_discover, view, mode))
    files = {tr("Candidates (CSV)"): ("candidates.csv", partial(wording.candidates_csv, discovery))}
    controls.heading(tr("Candidates"), wording.summary_line(discovery), files)
    last_decision()
    wanted = [c for c in discovery.candidates if c.id == address.get("candidate")]
    chosen = next(iter(wanted or discovery.candidates), None)
    left, right = st.columns(2, gap="medium")
    with left:
        markup.show(_listing(discovery, chosen))
        if points:
            charts.draw(_chart(points, discovery.candidates, chosen), "queries")
    with right:
        if chosen:
            markup.show(_details(chosen))
            decision_buttons(view, chosen)
    markup.show([muted(line) for line in (wording.model_line(mode), *discovery.warnings)])
    if mode != best and not view.read_only:
        st.button(tr("Use the sentence model"), on_click=partial(address.change, model=best))
    _dismissed(view)


def _best_mode(view: View) -> Mode:
    named: list[Mode] = [m for m in get_args(Mode) if m == os.environ.get("SKILLCOV_MODEL")]
    if named:
        return named[0]
    return view.remembered(("best model",), lambda: mode_for(stored_traffic(view.project)))


def _mode(view: View, best: Mode) -> Mode:
    """Opening the page never starts a download."""
    asked = address.get("model")
    if asked == "offline":
        return "offline"
    return best if is_at_hand(best) or (asked == best and not view.read_only) else "offline"


def _discover(view: View, mode: Mode) -> tuple[Discovery, list[Point]]:
    finding = SkillSearch(view.project, stored_traffic(view.project), mode)
    return finding.discovery, picture(finding)


def _listing(discovery: Discovery, chosen: Candidate | None) -> Markup:
    if chosen is None:
        return notice("good", tr("No candidates: no group of alike requests lies outside the map."))
    listed, pager = controls.paged(discovery.candidates, 8)
    rows = [
        [
            tag("b", c.name) if c is chosen else link(c.name, address.here(candidate=c.id)),
            c.requests,
            f"{c.growth.earlier:,} → {c.growth.latest:,}" if c.growth else "",
        ]
        for c in listed
    ]
    header = [tr("Candidate"), tr("Requests"), tr("Last two weeks")]
    return tag("div", section(tr("The largest first")), tables.grid(header, rows), pager)


def _details(candidate: Candidate) -> Markup:
    return tag(
        "div",
        section(candidate.name),
        muted(wording.volume_line(candidate)),
        [tag("p", tag("b", label), " ", text) for label, text in wording.facts(candidate).items()],
        bullets(candidate.queries[: decisions.EXAMPLES]),
    )


def _chart(
    points: Sequence[Point], candidates: Sequence[Candidate], chosen: Candidate | None
) -> go.Figure:
    names = {candidate.id: candidate.name for candidate in candidates}
    kinds: dict[tuple[int, str, str], list[Point]] = defaultdict(list)
    for point in points:
        if chosen and point.candidate == chosen.id:
            kind = 0, chosen.name, charts.PALETTE[1]
        elif point.candidate:
            kind = 1, tr("Other candidates"), charts.PALETTE[0]
        else:
            kind = (2, tr("Known skills"), _GREY) if point.skill else (3, tr("Noise"), _GREY)
        kinds[kind].append(point)
    series = [
        go.Scatter(
            x=[point.x for point in alike],
            y=[point.y for point in alike],
            name=charts.literal(name),
            mode="markers",
            marker={"color": colour, "size": 6, "symbol": "x-thin-open" if rank == 3 else "circle"},
            hovertext=[
                "<br>".join(map(charts.literal, (p.query[:80], names.get(p.candidate, p.skill))))
                for p in alike
            ],
            hoverinfo="text",
        )
        for (rank, name, colour), alike in sorted(kinds.items())
    ]
    hidden = {"visible": False, "fixedrange": True}
    return go.Figure(series, layout={"template": "none"}).update_layout(
        height=330,
        margin={"l": 8, "r": 8, "t": 8, "b": 8},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        xaxis=hidden,
        yaxis=hidden,
        dragmode=False,
    )


def _dismissed(view: View) -> None:
    dismissed = view.remembered(("dismissed",), partial(decisions.dismissed, view.project.store))
    if not dismissed:
        return
    with st.expander(tr("Dismissed ({count})", count=len(dismissed))):
        for number, (key, candidate) in enumerate(dismissed.items()):
            with st.container(horizontal=True, vertical_alignment="center"):
                markup.show(tag("p", tag("b", candidate.name), " ", candidate.queries[0]))
                if not view.read_only and st.button(tr("Restore"), key=f"restore {number}"):
                    decisions.restore(view.project.store, key)
                    st.rerun()
