"""The address holds the whole view: pages read their choices from it, and links set them."""

import os
from urllib.parse import urlencode

import streamlit as st

from coverage_core.language import LANGUAGES

HOME = "overview"
_CARRIED = ("run", "since", "lang")


def get(name: str) -> str | None:
    return st.query_params.get(name) or None


def number(name: str) -> int | None:
    try:
        return int(get(name) or "")
    except ValueError:
        return None


def default_language() -> str:
    code = os.environ.get("SKILLCOV_LANG", "")[:2].lower()
    return code if code in LANGUAGES else "en"


def language() -> str:
    code = get("lang")
    return code if code and code in LANGUAGES else default_language()


def carried() -> dict[str, str]:
    """What stays the same from page to page."""
    return {name: value for name in _CARRIED if (value := get(name))}


def to(page: str, **choices: object) -> str:
    """A link to a page. None leaves a choice out."""
    if get("since") and choices.get("run", get("run")) != get("run"):
        choices = {"since": None} | choices  # It was chosen for this run, and not for another.
    return f"./{'' if page == HOME else page}?{urlencode(_with(carried(), choices))}"


def here(**changes: object) -> str:
    """A link to this view with some choices changed."""
    return f"?{urlencode(_with(st.query_params.to_dict(), changes))}"


def change(**changes: object) -> None:
    st.query_params.from_dict(_with(st.query_params.to_dict(), changes))


def _with(choices: dict[str, str], changes: dict[str, object]) -> dict[str, str]:
    merged = {**choices, **changes}
    return {name: str(value) for name, value in merged.items() if value not in (None, "")}
