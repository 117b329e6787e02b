"""Who may view the dashboard and who may edit, from `[skillcov]` in Streamlit's secrets.

The list is not in the map, which an editor can replace from the dashboard.
"""

import os
import re
import time
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

import msgspec
import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

GUARDED = "SKILLCOV_SIGN_IN"  # the launcher sets it for a server whose downloads are guarded
_PROVIDER_KEYS = ("client_id", "client_secret", "server_metadata_url")
_ENTRY = re.compile(r"(?:\*?@|[^@\s*,;<>]+@)?[\w-]+(?:\.[\w-]+)+")


class Visitor(NamedTuple):
    """Someone at the dashboard. With a `refusal`, they get nothing but that sentence."""

    email: str = ""  # empty where there is no sign-in
    may_edit: bool = False
    refusal: str | None = None


class AccessList(msgspec.Struct, forbid_unknown_fields=True):
    """Each entry is an address, or a domain for all addresses at exactly that domain."""

    viewers: list[str] | str = []
    editors: list[str] | str = []
    # For a provider that checks every address but does not say so.
    assume_verified_emails: bool = False

    def __post_init__(self) -> None:
        self.viewers, self.editors = _entries(self.viewers), _entries(self.editors)
        if not (self.viewers or self.editors):
            raise ValueError(tr("it names no viewers and no editors"))

    def judge(self, claims: Mapping[str, Any]) -> Visitor:
        """Decide on what the provider said about someone. Anything missing keeps them out."""
        if claims.get("is_logged_in") is not True:
            return Visitor(refusal=tr("Sign in to see this dashboard."))
        email, expiry = claims.get("email"), claims.get("exp")
        if not isinstance(expiry, int | float) or not expiry > time.time():
            return Visitor(refusal=tr("Your sign-in has expired. Sign in again."))
        if not isinstance(email, str) or email.count("@") != 1:
            return Visitor(refusal=tr("Your sign-in gave no e-mail address."))
        # Microsoft has a claim of its own, and some providers spell `true` as text.
        verified = claims.get("email_verified", claims.get("xms_edov", self.assume_verified_emails))
        if str(verified).lower() not in ("true", "1"):
            problem = tr("Your sign-in does not say that {email} is verified.", email=email)
            return Visitor(email, refusal=problem)
        names = {_lowered(email), _lowered(email.partition("@")[2])}
        if names.isdisjoint([*self.viewers, *self.editors]):
            problem = tr("{email} is not on this dashboard's list. Ask its owner.", email=email)
            return Visitor(email, refusal=problem)
        return Visitor(email, may_edit=not names.isdisjoint(self.editors))


def _entries(listed: list[str] | str) -> list[str]:
    entries = [entry.strip() for entry in ([listed] if isinstance(listed, str) else listed)]
    for entry in entries:
        if not _ENTRY.fullmatch(entry):
            raise ValueError(tr("“{entry}” is neither an address nor a domain", entry=entry))
    return [_lowered(entry.removeprefix("*").removeprefix("@")) for entry in entries]


def _lowered(text: str) -> str:
    """Only ASCII is changed, as `str.lower` would turn the Kelvin sign into a colleague's k."""
    return text.encode(errors="replace").lower().decode()


def secrets() -> Mapping[str, Any]:
    """Return Streamlit's secrets. A broken file must not pass for one that asks for no sign-in."""
    try:
        return st.secrets.to_dict()
    except StreamlitSecretNotFoundError as error:
        if error.error_id == "no-secrets-found":
            return {}
        raise SkillcovError(str(error)) from None


def providers() -> list[str | None]:
    """Name the providers that are set up in full. None is the one without a name."""
    auth = secrets().get("auth", {})
    named = {name: keys for name, keys in auth.items() if isinstance(keys, Mapping)}
    sections: dict[str | None, Mapping[str, Any]] = {None: auth, **named}
    return [name for name, keys in sections.items() if all(map(keys.get, _PROVIDER_KEYS))]


def access_list() -> AccessList | None:
    """Return the list, or None where nobody has to sign in. Half a set-up is an error."""
    settings = secrets()
    if "skillcov" not in settings and not os.environ.get(GUARDED):
        return None
    try:
        listed = msgspec.convert(settings.get("skillcov", {}), AccessList)
    except msgspec.ValidationError as error:
        raise SkillcovError(
            tr("[skillcov] in .streamlit/secrets.toml: {problem}.", problem=error)
        ) from None
    auth = settings.get("auth")
    if not (
        isinstance(auth, Mapping)
        and str(auth.get("redirect_uri")).endswith("/oauth2callback")
        and auth.get("cookie_secret")
        and providers()
    ):
        raise SkillcovError(
            tr(
                "Sign-in needs [auth] in .streamlit/secrets.toml, with cookie_secret, client_id, "
                "client_secret, server_metadata_url, and a redirect_uri that ends in "
                "/oauth2callback. See docs/how-to/sign-in.md."
            )
        )
    if not find_spec("authlib"):
        raise SkillcovError(tr("Sign-in needs a further package: pip install 'streamlit[auth]'."))
    return listed


def visitor_with(claims: Mapping[str, Any]) -> Visitor:
    """Judge someone by the list as it is now, so that a change to it holds from the next click."""
    try:
        listed = access_list()
    except SkillcovError:  # strangers are not told what the file holds
        listed = None
    else:
        if listed is None:
            return Visitor(may_edit=True)
    if listed and os.environ.get(GUARDED):
        return listed.judge(claims)
    return Visitor(
        refusal=tr(
            "Sign-in is not ready. Start the dashboard again with “skillcov dashboard”, which "
            "says what is wrong."
        )
    )
