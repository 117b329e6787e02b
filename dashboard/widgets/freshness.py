"""When the history and each source were last pulled, and the button that pulls them again."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import streamlit as st
from markupsafe import Markup

from coverage_core.api.display import pull_line, pull_warnings
from coverage_core.api.results import Freshness
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import tables
from dashboard.widgets.markup import link, muted, notice, section, show, tag
from dashboard.widgets.progress import work_progress

_OUTCOME = "last refresh"
_STALE = timedelta(days=2)  # a nightly pull has then been missed


def freshness_line(view: View) -> bool:
    """Sum up the sources in the sidebar, by the worst of them. Say if Refresh was clicked."""
    if not (places := _places(view)):
        return False
    times = [place.time for place in places if place.time]
    if any(place.problem for place in places):
        text = "⚠ " + tr("The last pull failed")
    elif len(times) < len(places):
        text = "⚠ " + tr("Not pulled yet")
    else:
        text = "⚠ " * _is_stale(min(times)) + tr("Pulled {when}", when=_age(min(times)))
    show(muted(link(text, address.to("data"))))
    return not view.read_only and st.button(tr("Refresh"), icon=":material/sync:", width="stretch")


def refresh(view: View) -> None:
    """Pull all that the map names, and draw the page afresh."""
    with st.spinner(tr("Pulling…")), work_progress() as progress:
        pulls = view.project.pull(progress=progress)
        st.session_state[_OUTCOME] = [
            notice(
                "bad" if pulled.problem else "good",
                tag("p", pull_line(pulled) if pulled.has_news or not pulled.problem else pulled.name),
                [tag("p", line) for line in pull_warnings(pulled)],
            )
            for pulled in pulls
        ]
        view.project.refresh_traffic(progress)
    st.rerun()


def refresh_outcome() -> None:
    """Say once what the last refresh brought."""
    if notices := st.session_state.pop(_OUTCOME, None):
        show(notices)


def show_freshness(view: View) -> None:
    """List the history and each source, with its last pull."""
    if places := _places(view):
        kinds = {"history": tr("Test runs"), "traffic": tr("Production")}
        rows = [[p.name, kinds[p.kind], _last_pull(view, p), p.problem or ""] for p in places]
        header = [tr("Source"), tr("Kind"), tr("Last complete pull"), tr("Problem")]
        show(section(tr("Where data comes from")), tables.grid(header, rows))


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
