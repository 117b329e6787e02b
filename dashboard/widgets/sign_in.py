"""The page for those who may not come in, and the line that says who did."""

import streamlit as st

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from dashboard.access import Visitor, providers
from dashboard.widgets.markup import muted, show, tag


def sign_in_page(visitor: Visitor) -> None:
    """Say why there is no page, and offer each provider. It shows nothing of the project."""
    try:
        names = providers()
    except SkillcovError:  # the refusal says so
        names = []
    with st.container(horizontal_alignment="center"), st.container(width=440):
        st.space("large")
        show(tag("h1", "skillcov"), tag("p", visitor.refusal, role="status"))
        for name in names:
            label = tr("Sign in with {provider}", provider=name) if name else tr("Sign in")
            st.button(label, type="primary", on_click=st.login, args=(name,))
        if visitor.email:
            st.button(tr("Sign out"), on_click=st.logout)


def signed_in_line(visitor: Visitor) -> None:
    """Show in the sidebar who is signed in, if anyone is."""
    if visitor.email:
        show(muted(visitor.email))
        st.button(tr("Sign out"), type="tertiary", icon=":material/logout:", on_click=st.logout)
