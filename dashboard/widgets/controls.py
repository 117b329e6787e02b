"""Widgets whose value lives in the address. Their labels are Markdown: never users' text."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from typing import Any, TypeVar

import streamlit as st
from markupsafe import Markup

from coverage_core.api import Run
from coverage_core.language import current_language, tr
from dashboard import address
from dashboard.widgets.markup import link, show, tag

Row = TypeVar("Row")
Files = Mapping[str, tuple[str, Callable[[], bytes]]]  # by label: a file's name, and its content


def heading(
    title: str,
    subtitle: str = "",
    files: Files | None = None,
    beside: Callable[[], object] | None = None,
) -> None:
    """Draw a page's title, what `beside` draws, and its downloads."""
    with st.container(horizontal=True, vertical_alignment="center", key="heading"):
        show(tag("h1", title), tag("p.muted", subtitle))
        if beside:
            beside()
        if files:
            with st.popover(tr("Download"), icon=":material/download:"):
                for label, (name, render) in files.items():
                    download(label, name, render)


def download(label: str, file_name: str, render: Callable[[], bytes]) -> None:
    """The file is made on the click, in another thread, which has to be told the language."""
    context = copy_context()
    st.download_button(
        label, lambda: context.copy().run(render), file_name, on_click="ignore", width="stretch"
    )


def choose(
    label: str,
    name: str,
    options: Mapping[str, str],
    *,
    default: str | None = None,
    clears: Sequence[str] = (),
    place: str = "",
    labelled: bool = True,
    pins: Mapping[str, str] = {},
) -> str:
    """A select box. Its options are shown literally, so they may be users' text.

    `place` tells apart two boxes for the same choice. A choice also sets the `pins`.
    """
    value = chosen(name, options, default)
    binding = _binding(name, value, clears, labelled, place, pins)
    st.selectbox(label, list(options), format_func=options.__getitem__, **binding)
    return value


def switch(
    label: str,
    name: str,
    options: Mapping[str, str],
    *,
    default: str | None = None,
    clears: Sequence[str] = (),
    labelled: bool = True,
) -> str:
    """A row of buttons, for a few options in our own words."""
    value = chosen(name, options, default)
    binding = _binding(name, value, clears, labelled)
    st.segmented_control(
        label,
        list(options),
        format_func=options.__getitem__,
        required=True,
        **binding,
    )
    return value


def search(label: str, name: str) -> str:
    value = address.get(name) or ""
    st.text_input(label, icon=":material/search:", **_binding(name, value, ()))
    return value


def chosen(name: str, options: Mapping[str, str], default: str | None = None) -> str:
    """Return the address's choice if it is an option, or else the default or the first."""
    value = address.get(name)
    if value and value in options:
        return value
    return next(iter(options)) if default is None else default


def _binding(
    name: str,
    value: str,
    clears: Sequence[str],
    labelled: bool = True,
    place: str = "",
    pins: Mapping[str, str] = {},
) -> dict[str, Any]:
    key = f"{place}{name}-{current_language()}"

    def remember() -> None:
        dropped = dict.fromkeys(clears if name == "lang" else (*clears, "page"))
        address.change(**{**dropped, **pins, name: st.session_state[key]})

    st.session_state[key] = value
    visibility = "visible" if labelled else "collapsed"
    return {"key": key, "on_change": remember, "label_visibility": visibility}


def run_names(runs: Sequence[Run]) -> dict[str, str]:
    """The newest first."""
    return {
        run.name: tr("{run} (partial)", run=run.name) if run.partial else run.name
        for run in reversed(runs)
    }


def paged(
    rows: Sequence[Row], size: int, name: str = "page", showing: int = 0
) -> tuple[Sequence[Row], Markup | None]:
    """One page of rows, by default that with row `showing`, and links to its neighbours."""
    if len(rows) <= size:
        return rows, None
    last = (len(rows) - 1) // size + 1
    page = min(max(address.number(name) or showing // size + 1, 1), last)
    start, end = (page - 1) * size, min(page * size, len(rows))
    place = tr("{first:,}–{last:,} of {total:,}", first=start + 1, last=end, total=len(rows))
    return rows[start:end], tag(
        "p.links.pager",
        link(f"‹ {tr('Previous')}", address.here(**{name: page - 1}) if page > 1 else None),
        tag("b", place),
        link(f"{tr('Next')} ›", address.here(**{name: page + 1}) if page < last else None),
    )
