"""Skills that users ask for and the map lacks, and what to do with each."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import partial

import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup

from coverage_core.api.display import candidate_wording as wording
from coverage_core.api.results import (
    EXAMPLES,
    Candidate,
    Discovery,
    Mode,
    Sorting,
    fate_of,
    summarise,
)
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import charts, controls, markup, tables
from dashboard.widgets.deciding import (
    carry_out_decision,
    decision_buttons,
    last_decision,
    restore_button,
)
from dashboard.widgets.files import file_name
from dashboard.widgets.markup import bullets, link, muted, notice, section, tag
from dashboard.widgets.progress import work_progress
from dashboard.widgets.sentence_model import offer_model
from dashboard.widgets.traffic import ask_for_traffic


def show(view: View) -> None:
    if not view.production_files:
        controls.heading(tr("Candidates"), tr("No production traces are stored yet."))
        ask_for_traffic()
        return
    carry_out_decision(view)
    mode: Mode | None = "offline" if address.get("model") == "offline" else None
    with work_progress() as progress:
        sorting = view.remembered(("sorting", mode), partial(view.project.sorting, mode, progress))
    discovery = summarise(sorting)
    stored = datetime.fromtimestamp(view.production_files[-1].ingested, view.project.zone)
    name = file_name("candidates", "csv", str(stored.date()))
    files = {tr("Candidates (CSV)"): (name, partial(wording.candidates_csv, discovery))}
    controls.heading(tr("Candidates"), wording.summary_line(discovery), files)
    last_decision()
    if sorting.model == "offline" and not mode:
        offer_model(view)
    wanted = [c for c in discovery.candidates if c.id == address.get("candidate")]
    chosen = next(iter(wanted or discovery.candidates), None)
    left, right = st.columns(2, gap="medium")
    with left:
        markup.show(_listing(discovery, chosen))
    with right:
        if chosen:
            markup.show(_details(chosen))
            decision_buttons(view, chosen, mode)
    if sorting.picture:
        charts.draw(_chart(sorting, discovery.candidates, chosen), "queries")
    markup.show([muted(line) for line in (wording.model_line(sorting.model), *discovery.warnings)])
    _dismissed(view)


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
        bullets(candidate.queries[:EXAMPLES]),
    )


def _chart(
    sorting: Sorting, candidates: Sequence[Candidate], chosen: Candidate | None
) -> go.Figure:
    names = {candidate.id: candidate.name for candidate in candidates}
    kinds: dict[tuple[int, str, str], list[tuple[float, float, str]]] = defaultdict(list)
    for x, y, query in sorting.picture:
        _, skill, candidate = fate_of(sorting, query)
        if chosen and candidate == chosen.id:
            kind = 0, chosen.name, charts.PALETTE[1]
        elif candidate:
            kind = 1, tr("Other candidates"), charts.PALETTE[0]
        else:
            kind = (2, tr("Known skills"), charts.GREY) if skill else (3, tr("Noise"), charts.GREY)
        hover = "<br>".join(map(charts.literal, (query[:80], names.get(candidate, skill))))
        kinds[kind].append((x, y, hover))
    series = [
        go.Scatter(
            x=[x for x, _, _ in alike],
            y=[y for _, y, _ in alike],
            name=charts.literal(name),
            mode="markers",
            marker={"color": colour, "size": 6, "symbol": "x-thin-open" if rank == 3 else "circle"},
            hovertext=[hover for _, _, hover in alike],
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
    dismissed = view.remembered(("dismissed",), view.project.dismissed_candidates)
    if not dismissed:
        return
    with st.expander(tr("Dismissed ({count})", count=len(dismissed))):
        for key, candidate in dismissed.items():
            with st.container(horizontal=True, vertical_alignment="center"):
                markup.show(tag("p", tag("b", candidate.name), " ", candidate.queries[0]))
                restore_button(view, key)
