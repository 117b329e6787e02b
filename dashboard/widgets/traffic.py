"""What pages say while no production traffic is stored."""

import streamlit as st

from coverage_core.language import tr
from dashboard.widgets.markup import muted, show


def ask_for_traffic() -> None:
    why = tr(
        "Production traces show what users ask for, and which skills the map lacks. They never "
        "count as coverage. Add some:"
    )
    show(muted(why))
    st.code("skillcov ingest FILES --production", language=None)
