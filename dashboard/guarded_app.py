"""The dashboard's server when people sign in.

Streamlit serves downloads and takes uploads outside the pages, and asks nobody who they are. So
each such request is judged here, by the cookie that Streamlit's sign-in has set.
"""

import json
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.auth_util import get_cookie_with_chunks, get_origin_from_redirect_uri
from streamlit.web.server.server_util import get_cookie_secret
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from coverage_core.language import tr
from dashboard.access import visitor_with

_GUARDED = ("media", "_stcore", "component", "app")  # the rest is Streamlit's own empty page
_OPEN = (["_stcore", "health"], ["_stcore", "host-config"])  # which that page needs to start


class DownloadGuard:
    """Lets only viewers download, and only editors upload. The pages guard their WebSocket."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _is_guarded(scope["path"]):
            return await self._app(scope, receive, send)

        async def send_uncached(message: Message) -> None:
            """A proxy must not hand one person's download to the next."""
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "private, no-store"
            await send(message)

        visitor = visitor_with(_claims(HTTPConnection(scope).cookies))
        refusal = visitor.refusal
        if not (refusal or visitor.may_edit or scope["method"] in ("GET", "HEAD")):
            refusal = tr("Read-only: nothing can be changed here.")
        answer = PlainTextResponse(refusal, 403) if refusal else self._app
        return await answer(scope, receive, send_uncached)


def _is_guarded(path: str) -> bool:
    base = list(filter(None, st.get_option("server.baseUrlPath").split("/")))
    parts = list(filter(None, path.split("/")))
    parts = parts[len(base) :] if parts[: len(base)] == base else parts
    return len(parts) > 1 and parts[0] in _GUARDED and parts not in _OPEN


def _claims(cookies: dict[str, str]) -> dict[str, Any]:
    """Return what the provider said about this browser's user, if our signature is on it."""

    def signed(name: str) -> bytes | None:
        value = cookies.get(name)
        return decode_signed_value(get_cookie_secret(), name, value.encode()) if value else None

    claims = json.loads(get_cookie_with_chunks(signed, USER_COOKIE_NAME) or b"{}")
    return claims if claims.get("origin") == get_origin_from_redirect_uri() else {}


app = st.App(Path(__file__).with_name("app.py"), middleware=[Middleware(DownloadGuard)])
