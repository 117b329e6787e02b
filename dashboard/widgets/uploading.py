"""Uploads of logs and maps."""

import streamlit as st
from markupsafe import Markup

from coverage_core.api import Destination, NewMap, Upload
from coverage_core.api.display import file_lines, note_lines, outcome_lines
from coverage_core.api.results import map_edits
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import markup
from dashboard.widgets.changes import edit_list
from dashboard.widgets.markup import link, notice, tag

_DONE, _ROUND = "upload-done", "upload-round"


def show_uploads(view: View) -> None:
    if done := st.session_state.pop(_DONE, None):
        markup.show(done)
    _reword_upload_boxes()
    logs, skill_map = st.columns([3, 2], border=True)
    for column, upload in ((logs, _logs), (skill_map, _map)):
        with column:
            try:
                upload(view, st.session_state.get(_ROUND, 0))
            except SkillcovError as error:
                markup.show(notice("bad", tag("b", tr("Nothing was stored.")), "\n", str(error)))


def _reword_upload_boxes() -> None:
    """Streamlit's own words in them cannot be set, and are English."""
    limit = tr("or drop files of up to {mb} MB here", mb=st.get_option("server.maxUploadSize"))
    st.html(f'<style>:root {{ --browse: "{tr("Browse")}"; --limit: "{limit}"; }}</style>')


def _finish(message: Markup) -> None:
    """Draw the page afresh, with empty upload boxes."""
    st.session_state[_DONE] = message
    st.session_state[_ROUND] = st.session_state.get(_ROUND, 0) + 1
    st.rerun()


def _logs(view: View, round_: int) -> None:
    label = tr("Upload logs and test results")
    files = st.file_uploader(label, accept_multiple_files=True, key=f"logs-{round_}")
    if not files:
        return
    with st.form(f"destination-{round_}", border=False):
        run = st.text_input(tr("Run name"), placeholder=tr("Leave it empty for a new run"))
        production = st.checkbox(tr("This is production traffic, not a test run"))
        if not st.form_submit_button(tr("Store"), type="primary"):
            return
    to = Destination(None if production else run.strip() or None, production)
    with st.spinner(tr("Reading…")):
        stored = view.project.ingest_uploads([Upload(f.name, f.getvalue()) for f in files], to)
    lines = [*outcome_lines(stored), *file_lines(stored), *note_lines(stored)]
    href = address.to(address.HOME, run=stored.run.name) if stored.run else address.to("demand")
    _finish(notice("good", [tag("p", line) for line in lines], link(tr("Have a look"), href)))


def _map(view: View, round_: int) -> None:
    file = st.file_uploader(tr("Upload a skill map (YAML or a spreadsheet)"), key=f"map-{round_}")
    if file is None:
        return
    new = view.project.check_map(Upload(file.name, file.getvalue()))
    valid = tr("The map is valid. Active skills: {count}.", count=len(new.map.active))
    markup.show(notice("info", valid, _edits(view, new)))
    if st.button(tr("Use this map"), type="primary"):
        kept = view.project.replace_map(new)
        wrote = tag("p", tr("Wrote {file}", file=view.project.map_path))
        _finish(
            notice(
                "good", wrote, tr("The earlier map is kept as {file}.", file=kept) if kept else None
            )
        )


def _edits(view: View, new: NewMap) -> Markup | None:
    try:
        edits = map_edits(view.project.skill_map, new.map)
    except SkillcovError:  # there is no map yet, or a broken one
        return None
    title = tr("Edits that bear on coverage: {count}", count=len(edits))
    return tag("div", title, edit_list(edits, 8))
