"""Progress bars for slow work that is done once and then kept."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from coverage_core.api import Progress
from coverage_core.language import tr

_PATIENCE_SECONDS = 0.5


@contextmanager
def history_progress() -> Iterator[Progress]:
    place, started = st.empty(), time.monotonic()

    def advance(run: str, done: int, total: int) -> None:
        if time.monotonic() - started > _PATIENCE_SECONDS:
            text = tr("Reading {done} of {total} runs, once only…", done=done + 1, total=total)
            place.progress(done / total, text)

    yield advance
    place.empty()


@contextmanager
def work_progress() -> Iterator[Progress]:
    """Show each step under its own label, which must be in our own words."""
    place = st.empty()

    def advance(what: str, done: int, total: int) -> None:
        place.progress(min(done / max(total, 1), 1.0), f"{what}…")

    try:
        yield advance
    finally:
        place.empty()
