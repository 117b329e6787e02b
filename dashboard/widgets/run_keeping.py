"""Renames and deletes runs."""

import streamlit as st

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls, markup
from dashboard.widgets.markup import muted, notice

_DONE = "what became of a run"


def show_run_keeping(view: View) -> None:
    """Nothing is chosen at first or afterwards, so a double click cannot reach a second run."""
    rounds, outcome = st.session_state.setdefault(_DONE, (0, None))
    with st.expander(tr("Rename or delete a run")):
        names, hint = controls.run_names(view.runs), tr("Choose one")
        name = st.selectbox(
            tr("Run"), list(names), None, names.__getitem__, f"kept {rounds}", placeholder=hint
        )
        if name is None:
            markup.show(outcome)
            return
        try:
            done = _rename_or_delete(view, name)
        except SkillcovError as error:
            markup.show(notice("bad", str(error)))
            return
    if done:
        st.session_state[_DONE] = rounds + 1, notice("good", done)
        address.change(**{key: None for key in ("run", "since") if address.get(key) == name})
        st.rerun()


def _rename_or_delete(view: View, name: str) -> str | None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        new_name = st.text_input(tr("New name"), key=f"new name {name}").strip()
        if st.button(tr("Rename")):
            view.project.rename_run(name, new_name)
            view.record("rename", f"{name} → {new_name}")
            return tr("The run {run} is now named {name}.", run=name, name=new_name)
        with st.popover(tr("Delete")):
            markup.show(muted(tr("Delete {run} and its traces? This cannot be undone.", run=name)))
            if st.button(tr("Delete for good"), type="primary"):
                view.project.delete_run(name)
                view.record("delete", name)
                return tr("The run {run} was deleted.", run=name)
    return None
