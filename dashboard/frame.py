"""What is around every page: the language, the sidebar, and the one place where errors land."""

import logging
from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st

from coverage_core.errors import SkillcovError
from coverage_core.language import LANGUAGES, set_language, tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls, freshness
from dashboard.widgets.markup import link, notice, show, tag
from dashboard.widgets.sign_in import sign_in_page, signed_in_line

_HERE = Path(__file__).parent
_WITHOUT_A_RUN = ("data", "demand", "candidates")
_ABOUT_ONE_RUN = ("evidence", "compare")  # Their addresses name it, and show the same next week.
_WITHIN_A_RUN = ("trial", "trace", "old", "old_trial", "since")


def pages() -> dict[str, tuple[str, str]]:
    """By the name of the module in `views`, which is its address too: the title and the icon."""
    return {
        "overview": (tr("Overview"), "dashboard"),
        "matrix": (tr("Matrix"), "grid_on"),
        "graph": (tr("Skill graph"), "account_tree"),
        "trends": (tr("Trends"), "trending_up"),
        "evidence": (tr("Drill-down"), "manage_search"),
        "compare": (tr("Compare"), "compare_arrows"),
        "metrics": (tr("Metrics"), "speed"),
        "demand": (tr("Demand"), "groups"),
        "candidates": (tr("Candidates"), "lightbulb"),
        "data": (tr("Data"), "database"),
    }


def draw() -> None:
    set_language(address.language())
    st.html(_HERE / "style.css")
    view = View()
    if view.visitor.refusal:
        door = partial(sign_in_page, view.visitor)  # at every address, so that none is "not found"
        doors = [st.Page(door, url_path=name, title="skillcov") for name in pages()]
        st.navigation(doors, position="hidden").run()
        return
    st.set_page_config(layout="wide", initial_sidebar_state=232, page_icon=_HERE / "icon.svg")
    st.logo(str(_HERE / "logo.svg"))
    menu = [
        st.Page(
            partial(_page, name, view),
            title=title,
            icon=f":material/{icon}:",
            url_path=name,
            default=name == address.HOME,
        )
        for name, (title, icon) in pages().items()
    ]
    current = st.navigation(menu, position="hidden")
    st.set_page_config(page_title=f"{current.title} · skillcov")
    with st.sidebar:
        _menu(view, menu)
        controls.switch(tr("Language"), "lang", LANGUAGES, default=address.default_language())
        freshness.freshness_line(view)
        signed_in_line(view.visitor)
        if view.read_only:
            st.caption(tr("Read-only: nothing can be changed here."))
        script = (_HERE / "links.js").read_text(encoding="utf-8")
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    current.run()


def _menu(view: View, menu: list[st.Page]) -> None:
    try:
        runs, latest = view.runs, view.latest
    except SkillcovError:  # the page says what is wrong
        runs, latest = [], None
    carried = address.carried()
    pinned = {"run": latest.name} | carried if latest else dict(carried)
    if latest and carried.get("run") == latest.name and "since" not in carried:
        del carried["run"]  # so that the menu follows new runs again
    for page in menu:
        choices = pinned if page.url_path in _ABOUT_ONE_RUN else carried
        st.page_link(page, query_params=choices, width="stretch")
    if runs:
        names = {"": tr("Latest run")} | controls.run_names(runs)
        controls.choose(tr("Run"), "run", names, clears=_WITHIN_A_RUN)


def _page(name: str, view: View) -> None:
    try:
        freshness.refresh_if_asked(view)
        if name not in _WITHOUT_A_RUN and not view.runs:
            of_traffic = name == "metrics" or (name == "evidence" and address.get("production"))
            name = name if of_traffic and view.production_files else "welcome"
        elif name not in _WITHOUT_A_RUN:
            _ = view.project.skill_map, view.run  # every page says alike what is wrong with them
        import_module(f"dashboard.views.{name}").show(view)
    except SkillcovError as error:
        _explain(str(error))
    except OSError as error:
        _explain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception:
        logging.getLogger("skillcov").exception("The page %s failed", name)
        _explain(tr("This page ran into a fault in skillcov. The terminal has the details."))


def _explain(problem: str) -> None:
    ways_on = [
        link(tr("Go to the latest run"), address.to(address.HOME, run=None, since=None)),
        link(tr("Open the Data page"), address.to("data", run=None, since=None)),
    ]
    show(notice("bad", problem), tag("p.links", ways_on))
