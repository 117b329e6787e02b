"""Breaches of the map's JSON Schemas, by tool and field."""

from functools import partial

import streamlit as st

from coverage_core.api import PRODUCTION
from coverage_core.language import tr
from dashboard.view import View
from dashboard.widgets import controls, markup, tables
from dashboard.widgets.markup import muted, notice


def show_breaches(view: View) -> None:
    skill_map = view.project.skill_map
    if not skill_map.contracts and not any(skill.reply_schema for skill in skill_map.skills):
        advice = tr(
            "Nothing here has a contract to be checked against. Add “contracts”, "
            "“contract_files” or a skill's “reply_schema” to the map."
        )
        markup.show(muted(advice))
        return
    places = {"run": tr("This run"), "production": tr("Production")}
    production = not view.runs or (
        bool(view.production_files) and controls.switch(tr("Look in"), "in", places) == "production"
    )
    run_id = PRODUCTION if production else view.run.run_id
    with st.spinner(tr("Reading…")):
        find = partial(view.project.breaches, run_id)
        table, checked = view.remembered(("breaches", run_id), find)
    if not table.rows:
        none = tr("No breach. Calls and replies checked: {count:,}.", count=checked)
        markup.show(notice("good" if checked else "info", none))
        return
    examples = table.only("trace_id").rows

    def example(row: int) -> str:
        return view.evidence(trace=examples[row][0], production=1 if production else None)

    markup.show(tables.table(table, {"trace_id": example}))
