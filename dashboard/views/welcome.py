"""What every page shows while no run is stored."""

import streamlit as st

from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls, markup
from dashboard.widgets.markup import link, muted, notice, section


def show(view: View) -> None:
    where = tr("The database is {file}.", file=view.project.db_path)
    controls.heading(tr("No run is stored yet"), where)
    if view.production_files:
        stored = tr("Production traffic is stored. See what users ask for.")
        markup.show(notice("info", link(stored, address.to("demand"))))
    if view.project.optional_map is None:
        markup.show(
            section(tr("Say what the agent should be able to do")),
            muted(tr("Draft a skill map from logs, a spreadsheet or SKILL.md folders.")),
        )
        st.code("skillcov init FILES", language=None)
    markup.show(
        section(tr("Store a run")),
        muted(tr("Run your tagged tests, or ingest the logs and results that you have.")),
    )
    st.code("pytest --skillcov\nskillcov ingest FILES", language=None)
    if not view.read_only:
        markup.show(link(tr("Or upload them on the Data page."), address.to("data")))
    markup.show(section(tr("Look at an example first")))
    st.code("skillcov demo", language=None)
