"""Lets a viewer say what the columns of an uploaded table hold."""

from collections.abc import Sequence

import streamlit as st

from coverage_core.language import tr


def _fields() -> dict[str, str]:
    return {
        "test_id": tr("Test"),
        "outcome": tr("Outcome"),
        "skills": tr("Tags"),
        "trial": tr("Trial"),
        "score": tr("Score"),
        "timestamp": tr("Time"),
        "trace_id": tr("Trace"),
        "query": tr("Request"),
        "reply": tr("Reply"),
        "tool": tr("Tool"),
        "args": tr("Arguments"),
        "result": tr("Result of the call"),
        "status": tr("Status of the call"),
        "calls": tr("List of calls"),
    }


def chosen_columns(file_id: str) -> dict[str, str]:
    """Return the viewer's choices for a file, in the form that `--column` gives them."""
    chosen = {field: st.session_state.get(f"{field} {file_id}") for field in _fields()}
    left_out = dict.fromkeys(st.session_state.get(f"left out {file_id}", ()), "")
    return left_out | {field: name for field, name in chosen.items() if name}


def match_columns(file_id: str, header: Sequence[str], opened: bool) -> None:
    """Offer the table's columns for each of our fields. Options are shown literally."""
    with st.expander(tr("Match the columns"), expanded=opened):
        with st.container(horizontal=True):
            for field, label in _fields().items():
                key, hint = f"{field} {file_id}", tr("by its name")
                st.selectbox(label, header, index=None, placeholder=hint, key=key, width=140)
        label, hint = tr("Columns to leave out"), tr("Nothing.")
        st.multiselect(label, header, placeholder=hint, key=f"left out {file_id}")
