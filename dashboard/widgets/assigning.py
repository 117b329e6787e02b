"""Who closes a gap, also when two people say so at once."""

from collections.abc import Mapping
from threading import Lock
from typing import NamedTuple

import streamlit as st
from markupsafe import Markup

from coverage_core.api.results import GapAssignment, SkillReport
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from dashboard.view import View
from dashboard.widgets import markup
from dashboard.widgets.markup import notice, tag

_PENDING = "pending assignment"
_SAVING = Lock()  # All viewers share this process, so nobody writes between a look and a save.


class _Typed(NamedTuple):
    gap: str
    assignee: str
    note: str
    seen: GapAssignment  # what the form showed before the viewer typed


def assignment_line(assignment: GapAssignment | None, gap: str | None = None) -> Markup | None:
    """Say who has a gap. Name the `gap` where several stand together."""
    if assignment is None:
        return None
    who = tag("b", assignment.assignee) if assignment.assignee else None
    between = " · " if who and assignment.note else None
    by = assignment.by and tag("span.muted", " · ", tr("assigned by {email}", email=assignment.by))
    return tag("p.assigned", f"{gap}: " if gap else None, who, between, assignment.note, by)


def assignment_lines(
    skill: SkillReport, assignments: Mapping[str, GapAssignment]
) -> list[Markup | None]:
    """Say who has the gaps of a skill and of its scenarios."""
    return [
        assignment_line(assignments.get(target.tag), None if target is skill else target.id)
        for target in (skill, *skill.scenarios)
        if target.is_gap
    ]


def assign_button(view: View, gap: str, assignment: GapAssignment | None) -> None:
    """Draw the form. A page that has it must call `save_pending` before it reads assignments."""
    if view.read_only:
        return
    seen = assignment or GapAssignment()
    key = f"assign {gap} {seen}"  # a saved change makes a new popover, which is closed

    # After a colleague's change this form is not drawn again. Only a callback still hears it.
    def remember() -> None:
        who, note = (st.session_state[f"{field} {key}"].strip() for field in ("who", "note"))
        st.session_state[_PENDING] = _Typed(gap, who, note, seen)

    label = tr("Reassign") if assignment else tr("Assign")
    with st.popover(label, key=key), st.form(f"form {key}", border=False):
        st.text_input(tr("Assignee"), seen.assignee, max_chars=100, key=f"who {key}")
        st.text_input(tr("Note"), seen.note, max_chars=1000, key=f"note {key}")
        st.form_submit_button(tr("Save"), type="primary", on_click=remember)


def save_pending(view: View) -> None:
    """Save what the viewer typed or, if that cannot be done, keep it on the page and say why."""
    place = st.container()  # It is always there, so that what follows keeps its place.
    typed: _Typed | None = st.session_state.get(_PENDING)
    if typed is None:
        return
    mine = GapAssignment(typed.assignee, typed.note)
    with _SAVING:
        stored = view.project.assignments().get(typed.gap, GapAssignment())
        problem = _saved(view, typed, stored)
    if problem is None:
        del st.session_state[_PENDING]
        if any(target.verified for target in view.report.targets() if target.tag == typed.gap):
            with place:
                now = tr("Saved. Meanwhile a new run has verified {gap}.", gap=typed.gap)
                markup.show(notice("info", now, assignment_line(mine)))
        return

    def settle(again: bool) -> None:
        st.session_state[_PENDING] = typed._replace(seen=stored) if again else None

    with place:
        markup.show(notice("warn", problem, tag("p", tr("You wrote:")), assignment_line(mine)))
        with st.container(horizontal=True):
            st.button(tr("Save mine instead"), type="primary", on_click=settle, args=(True,))
            st.button(tr("Discard mine"), on_click=settle, args=(False,))


def _saved(view: View, typed: _Typed, stored: GapAssignment) -> list[Markup | None] | None:
    """Write the assignment, or return what stands in its way."""
    if stored != typed.seen and (stored.assignee, stored.note) != (typed.assignee, typed.note):
        first = tr("Not saved: someone else changed the assignment of {gap} first.", gap=typed.gap)
        theirs = stored if stored.assignee or stored.note else GapAssignment(tr("nobody"))
        return [tag("b", first), assignment_line(theirs)]
    try:
        view.project.assign(typed.gap, typed.assignee, typed.note, by=view.visitor.email)
        if typed.assignee or typed.note:
            view.record("assign", f"{typed.gap} → {typed.assignee or typed.note}")
        else:
            view.record("unassign", typed.gap)
    except SkillcovError as error:
        return [tag("b", str(error))]
    return None
