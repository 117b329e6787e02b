"""Uploads of logs and maps. Each shows what it will do before it does it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from threading import Lock

import streamlit as st
from markupsafe import Markup
from streamlit.runtime.uploaded_file_manager import UploadedFile

from coverage_core.api import Destination, Ingested, NewMap, Upload
from coverage_core.api.display import file_lines, note_lines, outcome_lines, without_options
from coverage_core.api.results import UploadPreview, look_like_several_runs, map_edits
from coverage_core.errors import SkillcovError
from coverage_core.language import current_language, tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import markup
from dashboard.widgets.changes import edit_list
from dashboard.widgets.column_matching import chosen_columns, match_columns
from dashboard.widgets.markup import link, muted, notice, tag

# What an action says once it is done. Making a link asks Streamlit for the address, and there a
# second click would stop the action half way. So actions leave their links to the next drawing.
Outcome = Callable[[], Markup]


@dataclass
class _Box:
    """One viewer's upload box. A double click runs the page twice, and both runs share it."""

    round: int = 0  # Each round has new widgets, which are empty.
    outcome: Outcome | None = None
    previews: dict[object, UploadPreview] = field(default_factory=dict)
    lock: Lock = field(default_factory=Lock)

    def finish(self, round_: int, act: Callable[[], Outcome]) -> None:
        """Act, unless another click already has. Then draw the page afresh."""
        with st.spinner(tr("Reading…")), self.lock:
            if self.round == round_:
                self.outcome, self.round, self.previews = act(), round_ + 1, {}
        st.rerun()


def show_uploads(view: View) -> None:
    """Draw the two boxes. Neither touches what waits in the other."""
    _reword_upload_boxes()
    columns = st.columns([3, 2], border=True)
    for column, name, draw in zip(columns, ("logs", "map"), (_logs, _map), strict=True):
        box: _Box = st.session_state.setdefault(f"{name} box", _Box())
        with box.lock:  # wait for the first click of two
            round_ = box.round
        with column:
            try:
                draw(view, box, round_)
            except SkillcovError as error:
                stored = tag("b", tr("Nothing was stored."))
                markup.show(notice("bad", stored, "\n", without_options(str(error))))


def _reword_upload_boxes() -> None:
    """Streamlit's own words in them cannot be set, and are English."""
    limit = tr("or drop files of up to {mb} MB here", mb=st.get_option("server.maxUploadSize"))
    st.html(f'<style>:root {{ --browse: "{tr("Browse")}"; --limit: "{limit}"; }}</style>')


def _logs(view: View, box: _Box, round_: int) -> None:
    label = tr("Upload logs and test results")
    files = st.file_uploader(label, accept_multiple_files=True, key=f"logs-{round_}")
    if not files:
        markup.show(box.outcome() if box.outcome else None)
        return
    box.outcome = None
    production = st.checkbox(tr("This is production traffic, not a test run"), key=f"live-{round_}")
    skip_bad = bool(st.session_state.get(skipping := f"skip-{round_}"))
    uploads, previews = zip(
        *(_preview(view, box, file, production, skip_bad) for file in files), strict=True
    )
    readable = all(preview.read for preview in previews)
    if skip_bad or not readable:
        st.checkbox(tr("Leave out bad records. A test run is then partial."), key=skipping)
    if not readable:
        markup.show(muted(tr("Nothing is stored until every file can be read.")))
        return
    plan = _plan(view, uploads, previews, production, f"{round_} {[f.file_id for f in files]}")
    if st.button(tr("Store"), type="primary", disabled=plan is None) and plan:
        box.finish(round_, partial(_store, view, plan, skip_bad))


def _preview(
    view: View, box: _Box, file: UploadedFile, production: bool, skip_bad: bool
) -> tuple[Upload, UploadPreview]:
    """Show what a file holds, and let the viewer say what a table's columns are."""
    upload = Upload(file.name, file.getvalue(), chosen_columns(file.file_id))
    key = file.file_id, str(upload.columns), production, skip_bad, current_language()
    if key not in box.previews:
        with st.spinner(tr("Reading…")):
            box.previews[key] = view.project.preview_upload(upload, production, skip_bad)
    preview = box.previews[key]
    if read := preview.read:
        notes = [muted(without_options(note)) for note in note_lines(read)]
        markup.show(tag("div.item.flush", [tag("p", line) for line in file_lines(read)], notes))
    else:
        markup.show(notice("bad", without_options(preview.problem)))
    if preview.header:
        match_columns(file.file_id, preview.header, opened=bool(upload.columns or not read))
    return upload, preview


def _plan(
    view: View,
    uploads: Sequence[Upload],
    previews: Sequence[UploadPreview],
    production: bool,
    key: str,
) -> list[tuple[list[Upload], Destination]] | None:
    """Ask where the files go. Return None while a question is open."""
    if production:
        return [(list(uploads), Destination(production=True))]
    if not any(preview.trials for preview in previews):
        advice = tr(
            "These files hold no test results, so alone they would make a run that verifies "
            "nothing. If they are production traffic, tick the box above."
        )
        markup.show(notice("warn", advice))
    several = look_like_several_runs(previews)
    if several:
        markup.show(notice("warn", tr("These files look like different runs of the same tests.")))
    label = tr("Name a run for each file. Files with the same name are stored together.")
    apart = len(uploads) > 1 and st.checkbox(label, several, key=f"apart {key}")
    runs: dict[str, list[Upload]] = {}
    dates: dict[str, str] = {}
    files = list(zip(uploads, previews, strict=True))
    for place, group in enumerate([[file] for file in files] if apart else [files]):
        first = group[0][0].name
        stated = next(filter(None, (preview.run_name for _, preview in group)), "")
        markup.show(tag("b", first) if apart else None)
        suggested = stated or (PurePath(first).stem if apart else "")
        name, date = _name_and_date(suggested, f"{place} {apart} {key}")
        name = name or stated
        runs.setdefault(name, []).extend(upload for upload, _ in group)
        dates[name] = dates.get(name) or date
    places = [_destination(view, name, dates[name], key) for name in runs]
    plan = [(group, to) for group, to in zip(runs.values(), places, strict=True) if to]
    return plan if len(plan) == len(runs) else None


def _name_and_date(suggested: str, key: str) -> tuple[str, str]:
    with st.container(horizontal=True):
        hint = tr("Leave it empty for a new run")
        name = st.text_input(tr("Run name"), suggested, placeholder=hint, key=f"run {key}")
        hint = tr("From the files, or else now")
        date = st.text_input(tr("Date of the run"), placeholder=hint, key=f"date {key}")
    return name.strip(), date.strip()


def _destination(view: View, name: str, date: str, key: str) -> Destination | None:
    """A name that is in use needs the viewer's word, since neither way can be undone."""
    at = view.project.seconds(date or None)
    if all(run.name != name for run in view.runs):
        return Destination(name or None, at=at)
    markup.show(notice("warn", tr("The run {run} exists already.", run=name)))
    ways = {False: tr("Add the files to it"), True: tr("Replace it")}
    replace = st.radio(
        tr("Choose another name, or:"),
        list(ways),
        index=None,
        format_func=ways.__getitem__,
        key=f"clash {name} {key}",
        horizontal=True,
    )
    if replace is None:
        return None
    old = view.run_named(name)
    if replace:  # It keeps its place in the trend.
        return Destination(name, at=at or old.started, labels=old.labels, replace=True)
    return Destination(name, at=at)


def _store(view: View, plan: Sequence[tuple[list[Upload], Destination]], skip_bad: bool) -> Outcome:
    stored: list[Ingested] = []
    refusals: list[Markup] = []
    for uploads, to in plan:
        names = ", ".join(upload.name for upload in uploads)
        try:
            stored.append(view.project.ingest_uploads(uploads, to, skip_bad))
        except SkillcovError as error:
            if not stored:
                raise
            not_stored = tr("Not stored: {files}.", files=names)
            refusals.append(notice("bad", not_stored, "\n", without_options(str(error))))
        else:
            view.record("upload", names)
    return lambda: tag("div", list(map(_stored_notice, stored)), refusals)


def _stored_notice(stored: Ingested) -> Markup:
    lines = [tag("p", without_options(line)) for line in outcome_lines(stored)]
    href = address.to(address.HOME, run=stored.run.name) if stored.run else address.to("demand")
    return notice("good", lines, link(tr("Have a look"), href))


def _map(view: View, box: _Box, round_: int) -> None:
    file = st.file_uploader(tr("Upload a skill map (YAML or a spreadsheet)"), key=f"map-{round_}")
    if file is None:
        markup.show(box.outcome() if box.outcome else None)
        return
    box.outcome = None
    new = view.project.check_map(Upload(file.name, file.getvalue()))
    valid = tr("The map is valid. Active skills: {count}.", count=len(new.map.active))
    markup.show(notice("info", valid, _edits(view, new)))

    def use() -> Outcome:
        if view.visitor.email:
            view.project.require_same_sources(new)
        kept = view.project.replace_map(new)
        view.record("map", view.project.map_path.name)
        wrote = tag("p", tr("Wrote {file}", file=view.project.map_path))
        earlier = tr("The earlier map is kept as {file}.", file=kept) if kept else None
        return partial(notice, "good", wrote, earlier)

    if st.button(tr("Use this map"), type="primary"):
        box.finish(round_, use)


def _edits(view: View, new: NewMap) -> Markup | None:
    try:
        edits = map_edits(view.project.skill_map, new.map)
    except SkillcovError:  # there is no map yet, or a broken one
        return None
    title = tr("Edits that bear on coverage: {count}", count=len(edits))
    return tag("div", title, edit_list(edits, 8))
