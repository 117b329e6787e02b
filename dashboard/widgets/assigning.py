"""Who closes a gap."""

import streamlit as st
from markupsafe import Markup

from coverage_core.api.results import GapAssignment
from coverage_core.language import tr
from dashboard.view import View
from dashboard.widgets.markup import tag


def assignment_line(assignment: GapAssignment | None) -> Markup | None:
    if assignment is None:
        return None
    who = tag("b", assignment.assignee) if assignment.assignee else None
    return tag("p.assigned", who, " · " if who and assignment.note else None, assignment.note)


def assign_button(view: View, gap: str, assignment: GapAssignment | None) -> None:
    if view.read_only:
        return
    known = assignment or GapAssignment()
    key = f"assign {gap} {known}"  # a saved change makes a new popover, which is closed
    label = tr("Reassign") if assignment else tr("Assign")
    with st.popover(label, key=key), st.form(f"form {key}", border=False):
        assignee = st.text_input(tr("Assignee"), known.assignee, max_chars=100)
        note = st.text_input(tr("Note"), known.note, max_chars=1000)
        if st.form_submit_button(tr("Save"), type="primary"):
            view.project.assign(gap, assignee.strip(), note.strip())
            st.rerun()
