"""Accepting, merging or dismissing a candidate.

A click only notes what was chosen, and the page then carries it out before it draws anything. So a
decision is answered even if a colleague's has removed its form.
"""

from collections.abc import Callable
from functools import partial

import streamlit as st

from coverage_core.api.results import Candidate, Mode, summarise
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from dashboard.view import View
from dashboard.widgets.markup import notice, show, tag

_PENDING, _LAST = "pending decision", "last decision"
_Outcome = tuple[str, str | None]  # a message, and the row to paste into a spreadsheet


def decision_buttons(view: View, candidate: Candidate, mode: Mode | None) -> None:
    """Draw the three choices for a candidate."""
    if view.read_only:
        return
    decide = partial(_decide, candidate, mode)
    with st.container(horizontal=True):
        _accept_form(view, candidate, decide)
        _merge_form(view, candidate, decide)
        st.button(tr("Dismiss"), f"dismiss {candidate.id}", on_click=decide, args=(_dismiss,))


def restore_button(view: View, key: str) -> None:
    """Draw the button that undoes a dismissal."""

    def restore(view: View) -> _Outcome:
        view.project.restore_candidate(key)
        view.record("restore", key)
        return tr("“{id}” may be suggested again.", id=key), None

    if not view.read_only:
        st.button(tr("Restore"), f"restore {key}", on_click=_note, args=(restore, ""))


def carry_out_decision(view: View) -> None:
    """Act on the last click, if it was a decision, and draw the page anew."""
    action, typed = st.session_state.pop(_PENDING, (None, ""))
    if action is None or view.read_only:
        return
    try:
        st.session_state[_LAST] = "good", *action(view), None
    except (SkillcovError, OSError) as error:
        st.session_state[_LAST] = "warn", str(error), None, typed
    else:
        st.rerun()


def last_decision() -> None:
    """Say once what became of the last decision."""
    tone, message, row, typed = st.session_state.pop(_LAST, (None,) * 4)
    if row:
        show(notice("info", tr("The map is a spreadsheet. Paste this row into it:")))
        st.code(row, language=None)
    elif message:
        entered = tag("p", tr("You entered: {text}", text=typed)) if typed else None
        show(notice(tone, [tag("p", message), entered]))


def _accept_form(view: View, candidate: Candidate, decide: Callable[..., None]) -> None:
    key = f"accept {candidate.id}"
    fields = [f"{key} {field}" for field in ("id", "name", "priority", "tools")]
    skill_map = view.project.optional_map
    fallback = skill_map.fallback if skill_map else ()
    tools = [tool for tool in candidate.tools if not any(rule.names(tool) for rule in fallback)]
    with st.popover(tr("Accept"), type="primary", key=key), st.form(f"form {key}", border=False):
        left, right = st.columns(2)
        left.text_input(tr("Id"), candidate.id, max_chars=100, key=fields[0])
        right.text_input(tr("Name"), candidate.name, max_chars=200, key=fields[1])
        left.radio(tr("Priority"), ["P0", "P1", "P2"], 1, horizontal=True, key=fields[2])
        if tools:
            right.multiselect(tr("Tools that show it"), tools, key=fields[3], placeholder="")
            st.caption(tr("Any passing test that calls one of these will count for the skill."))
        st.form_submit_button(
            tr("Add to the map"), type="primary", on_click=decide, args=(_accept, *fields)
        )


def _merge_form(view: View, candidate: Candidate, decide: Callable[..., None]) -> None:
    skill_map, key = view.project.optional_map, f"merge {candidate.id}"
    if not (skill_map and skill_map.skills):
        return
    titles = {skill.id: skill.title for skill in skill_map.skills}
    ids = sorted(titles, key=lambda skill_id: skill_id != candidate.nearest_skill)
    fields = f"{key} into", f"{key} as scenario"
    with st.popover(tr("Merge"), key=key), st.form(f"form {key}", border=False):
        st.selectbox(tr("Skill"), ids, format_func=titles.__getitem__, key=fields[0])
        st.checkbox(tr("As a new scenario, not as examples"), key=fields[1])
        st.form_submit_button(
            tr("Merge into this skill"), type="primary", on_click=decide, args=(_merge, *fields)
        )


def _accept(
    view: View,
    candidate: Candidate,
    skill_id: str,
    name: str,
    priority: str,
    tools: list[str] | None,
) -> _Outcome:
    skill_id = skill_id.strip() or candidate.id
    row = view.project.accept_candidate(candidate, skill_id, name.strip(), priority, tools or ())
    view.record("accept", skill_id)
    if tools:
        return tr("Added the skill “{id}”.", id=skill_id), row
    return tr("Added the skill “{id}”. It is untested.", id=skill_id), row


def _merge(view: View, candidate: Candidate, into: str, as_scenario: bool) -> _Outcome:
    row = view.project.merge_candidate(candidate, into, candidate.id if as_scenario else None)
    view.record("merge", f"{candidate.name} → {into}")
    title = next((skill.title for skill in view.project.skill_map.skills if skill.id == into), into)
    return tr("Merged into “{name}”.", name=title), row


def _dismiss(view: View, candidate: Candidate) -> _Outcome:
    view.project.dismiss_candidate(candidate)
    view.record("dismiss", candidate.name)
    return tr("Dismissed “{name}”.", name=candidate.name), None


def _decide(
    candidate: Candidate, mode: Mode | None, action: Callable[..., _Outcome], *fields: str
) -> None:
    values = [st.session_state.get(field) for field in fields]

    def if_still_open(view: View) -> _Outcome:
        if all(c.id != candidate.id for c in summarise(view.project.sorting(mode)).candidates):
            raise SkillcovError(
                tr(
                    "Nothing was changed: “{name}” is no longer a candidate. A colleague has "
                    "decided on it, or new traffic has arrived.",
                    name=candidate.name,
                )
            )
        return action(view, candidate, *values)

    parts = (", ".join(value) if isinstance(value, list) else value for value in values)
    _note(if_still_open, " · ".join(part for part in parts if part and isinstance(part, str)))


def _note(action: Callable[[View], _Outcome], typed: str) -> None:
    st.session_state[_PENDING] = action, typed
