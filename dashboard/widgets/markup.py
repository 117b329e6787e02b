"""HTML in which every string is escaped.

Streamlit reads labels, captions and messages as Markdown, and fetches the images in them. So text
from logs and maps reaches a page only through this module, `st.code` or a select box's options.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

import streamlit as st
from markupsafe import Markup, escape

from coverage_core.api.display import COLOURS, SYMBOLS, Named, state_label, state_name, title
from coverage_core.api.results import State
from coverage_core.language import tr

Tone = Literal["good", "bad", "warn", "info"]


def tag(selector: str, /, *children: object, **attributes: object) -> Markup:
    """`selector` is as in CSS: `td.number`. A child is text, markup, None or a list of these."""
    name, *classes = selector.split(".")
    given = {"class": " ".join(filter(None, classes)) or None, **attributes}
    written = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"'
        for key, value in given.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>{_joined(children)}</{name}>")


def _joined(children: Iterable[object]) -> str:
    return "".join(
        _joined(child) if isinstance(child, list | tuple) else escape(child)
        for child in children
        if child is not None and child is not False
    )


def show(*children: object) -> None:
    st.html(tag("div.sc", *children))


def link(text: object, href: str | None) -> Markup:
    return tag("a", text, href=href) if href else tag("span", text)


def named(target: Named, href: str | None = None) -> Markup:
    """Its name, and its tag in small print."""
    if title(target) == target.tag:
        return link(target.tag, href)
    return tag("span", link(target.name, href), " ", tag("span.id", target.tag))


def section(heading: object, aside: object = None) -> Markup:
    return tag("div.section", tag("h2", heading), tag("span.muted", aside))


def muted(text: object) -> Markup:
    return tag("p.muted", text)


def bullets(lines: Iterable[object]) -> Markup | None:
    items = [tag("li", line) for line in lines]
    return tag("ul", items) if items else None


def short_list(lines: Sequence[object], most: int) -> Markup:
    """List the first lines, and fold the rest away."""
    rest = lines[most:]
    more = folded(tr("and {count} more", count=len(rest)), bullets(rest)) if rest else None
    return tag("div", bullets(lines[:most]), more)


def notice(tone: Tone, *children: object) -> Markup:
    return tag(f"div.notice.{tone}", *children, role="alert" if tone == "bad" else None)


def folded(summary: object, *children: object, opened: bool = False) -> Markup:
    return tag("details", tag("summary", summary), *children, open="" if opened else None)


def colour_of(state: State) -> str:
    return f"--state:{COLOURS[state]}"


def badge(state: State) -> Markup:
    return tag(f"span.badge.{state}", state_label(state), style=colour_of(state))


def square(state: State, about: str, href: str | None) -> Markup:
    """A state as a symbol on its colour."""
    hint = f"{about}: {state_name(state)}"
    return tag(
        f"{'a' if href else 'span'}.square.{state}",
        SYMBOLS[state],
        href=href,
        title=hint,
        aria_label=hint,
        style=colour_of(state),
    )
