"""When the history and each source were last pulled, and the button that pulls them again."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import streamlit as st
from markupsafe import Markup

from coverage_core.api.display import pull_line, pull_warnings
from coverage_core.api.results import Freshness, Pulled
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import tables
from dashboard.widgets.markup import link, muted, notice, section, show, tag
from dashboard.widgets.progress import work_progress

_REFRESH, _OUTCOME = "refresh", "last refresh"
_STALE = timedelta(days=2)  # a nightly pull has then been missed


def freshness_line(view: View) -> None:
    """Sum up the sources in the sidebar, by the worst of them, and offer Refresh."""
    if not (places := _places(view)):
        return
    times = [place.time for place in places if place.time]
    if any(place.problem for place in places):
        text = "⚠ " + tr("The last pull failed")
    elif len(times) < len(places):
        text = "⚠ " + tr("Not pulled yet")
    else:
        text = "⚠ " * _is_stale(min(times)) + tr("Pulled {when}", when=_age(min(times)))
    show(muted(link(text, address.to("data"))))
    if not view.read_only:
        st.button(tr("Refresh"), _REFRESH, icon=":material/sync:", width="stretch")


def refresh_if_asked(view: View) -> None:
    """After a click on Refresh, pull all that the map names, and then say once what came of it."""
    with st.container():  # It is always there, so that what follows keeps its place.
        if st.session_state.get(_REFRESH):
            with st.spinner(tr("Pulling") + "…"), work_progress() as progress:
                # A label is Markdown, so the names of files and sources stay out of it.
                pulls = view.project.pull(progress=lambda _, *done: progress(tr("Pulling"), *done))
                view.project.refresh_traffic(progress)
            st.session_state[_OUTCOME] = list(map(_outcome, pulls))
            st.rerun()
        if notices := st.session_state.pop(_OUTCOME, None):
            show(notices)


def _outcome(pulled: Pulled) -> Markup:
    headline = pull_line(pulled) if pulled.has_news or not pulled.problem else tag("b", pulled.name)
    lines = [tag("p", line) for line in (headline, *pull_warnings(pulled))]
    return notice("bad" if pulled.problem else "good", lines)


def show_freshness(view: View) -> None:
    """List the history and each source, with its last pull."""
    if places := _places(view):
        kinds = {"history": tr("Test runs"), "traffic": tr("Production")}
        rows = [[p.name, kinds[p.kind], _last_pull(view, p), p.problem or ""] for p in places]
        header = [tr("Source"), tr("Kind"), tr("Last complete pull"), tr("Problem")]
        show(section(tr("Where data comes from")), tables.grid(header, rows, wordy=True))


def _places(view: View) -> Sequence[Freshness]:
    try:
        return view.remembered(("freshness",), view.project.freshness)
    except SkillcovError:  # the page says what is wrong with the map or the database
        return []


def _last_pull(view: View, place: Freshness) -> Markup | str:
    if place.time is None:
        return tr("Never")
    exact = tag("span.muted", f"{view.clock(place.time):%Y-%m-%d %H:%M}")
    return tag("span", "⚠ " * _is_stale(place.time), _age(place.time), " ", exact)


def _is_stale(time: datetime) -> bool:
    return datetime.now(UTC) - time >= _STALE


def _age(time: datetime) -> str:
    minutes = int((datetime.now(UTC) - time).total_seconds() // 60)
    if minutes < 2:
        return tr("just now")
    if minutes < 120:
        return tr("{count} minutes ago", count=minutes)
    if minutes < 48 * 60:
        return tr("{count} hours ago", count=minutes // 60)
    return tr("{count} days ago", count=minutes // (24 * 60))
