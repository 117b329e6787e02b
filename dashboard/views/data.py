"""What is stored, what could not be joined, and uploads."""

from collections.abc import Sequence
from datetime import datetime

import streamlit as st
from markupsafe import Markup

from coverage_core.api import SourceFile
from coverage_core.api.display import Table, runs_table, wording
from coverage_core.api.results import rule_notes
from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls, markup, tables, uploading
from dashboard.widgets.decision_log import show_decisions
from dashboard.widgets.freshness import show_freshness
from dashboard.widgets.markup import bullets, folded, muted, notice, section, tag
from dashboard.widgets.run_keeping import show_run_keeping


def show(view: View) -> None:
    project = view.project
    where = tr("Map {map} · database {db}", map=project.map_path, db=project.db_path)
    controls.heading(tr("Data"), where)
    if not view.read_only:
        uploading.show_uploads(view)
    try:
        show_freshness(view)
        _stored(view)
        show_decisions(view)
    except SkillcovError as error:  # a new map or a further shard, uploaded above, may mend it
        markup.show(notice("bad", str(error)))


def _stored(view: View) -> None:
    if view.project.optional_map is None and not view.runs:
        markup.show(muted(tr("No run is stored yet")))
    if view.runs:
        sizes = view.remembered(("run sizes",), view.project.run_sizes)
        runs = runs_table(view.runs, sizes, view.project.zone)
        newest_first = Table(runs.title, runs.keys, runs.rows[::-1])
        links = {"run": lambda row: address.here(run=newest_first.rows[row][0])}
        markup.show(section(runs.title, len(runs.rows)), tables.table(newest_first, links, size=6))
        if not view.read_only:
            show_run_keeping(view)
    if files := view.production_files:
        markup.show(section(tr("Read into production")), _files(view, files, "production"))
    if view.runs:
        title = section(tr("Read into {run}", run=view.run.name))
        markup.show(title, _files(view, view.run.sources, "files"))
        _loose_ends(view)


def _files(view: View, files: Sequence[SourceFile], page: str) -> Markup:
    listed, pager = controls.paged(files[::-1], 6, page)
    header = [tr("File"), tr("Format"), tr("Ingested"), tr("Traces"), tr("Tool calls")]
    rows = [
        [
            *(file.name, file.format),
            f"{datetime.fromtimestamp(file.ingested, view.project.zone):%Y-%m-%d %H:%M}",
            *(file.traces, file.calls, file.trials, file.skipped),
        ]
        for file in listed
    ]
    header += [tr("Trials"), tr("Bad records")]
    return tag("div", tables.grid(header, rows, wordy=True), pager)


def _loose_ends(view: View) -> None:
    report = view.report
    joining = report.joining
    unjoined = [
        [tr("Traces without a result"), joining.traces_without_result],
        [tr("Results without a clear trace"), joining.results_without_trace],
        [tr("Traces that never arrived"), len(joining.missing_traces)],
    ]
    tools, tool_pager = controls.paged(report.unmapped_tools, 10, "tools")
    tags, tag_pager = controls.paged(report.unknown_tags, 10, "tags")
    left, middle, right = st.columns(3, gap="medium")
    with left:
        markup.show(
            section(tr("Could not be joined")),
            tables.grid(["", tr("Count")], unjoined),
            muted(wording.some(joining.missing_traces)),
        )
    with middle:
        calls = [[tool, report.tools_called[tool]] for tool in tools]
        markup.show(
            section(tr("Unmapped tools")),
            tables.grid([tr("Tool"), tr("Tool calls")], calls) if calls else muted(tr("Nothing.")),
            tool_pager,
        )
        if report.uncalled_tools:
            idle, idle_pager = controls.paged(report.uncalled_tools, 10, "uncalled")
            rows = [[t, tr("no skill") if report.map.is_unmapped(t) else ""] for t in idle]
            markup.show(
                section(tr("Tools that nothing called")),
                tables.grid([tr("Tool"), ""], rows),
                idle_pager,
            )
    with right:
        hints = bullets(
            [name, tag("span.muted", did_you_mean(name, report.map.tags))] for name in tags
        )
        markup.show(section(tr("Unknown tags")), hints or muted(tr("Nothing.")), tag_pager)
    if notes := view.remembered(("rule notes",), lambda: list(rule_notes(report.map))):
        markup.show(
            folded(tr("Notes on the map's rules: {count}", count=len(notes)), bullets(notes))
        )
