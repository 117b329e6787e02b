"""The offer to download the sentence model. Opening a page never starts a download."""

import streamlit as st

from coverage_core.api.display import without_options
from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from dashboard.view import View
from dashboard.widgets.markup import notice, show
from dashboard.widgets.progress import work_progress

_MEGABYTES = {"english": 24, "multilingual": 480}


def offer_model(view: View) -> None:
    """Draw the button, if a model is missing. After a failure, the page goes on without it."""
    if view.read_only or not (model := view.remembered(("model",), view.project.model_to_download)):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button(tr("Use the sentence model"))
        st.caption(
            tr(
                "It sorts requests far better, and is a download of {size} MB.",
                size=_MEGABYTES[model],
            )
        )
    if not pressed:
        return
    try:
        with work_progress() as progress:
            view.project.download_model(model, progress)
    except SkillcovError as error:
        show(notice("warn", without_options(str(error))))
    else:
        st.rerun()
