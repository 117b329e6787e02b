"""Says what a push or a pull did."""

from collections.abc import Iterator

from coverage_core.language import tr
from coverage_core.outputs.ingests import note_lines
from coverage_core.outputs.wording import some
from coverage_core.sharing.history import Pushed
from coverage_core.sharing.pulling import Pulled


def push_lines(pushed: Pushed) -> Iterator[str]:
    """Say where the run went, and warn of one that can be no baseline."""
    run = pushed.run
    if pushed.new:
        yield tr("Pushed run {run} to {place}.", run=run.name, place=pushed.place)
    else:
        yield tr("Nothing new: {place} already holds run {run}.", run=run.name, place=pushed.place)
    if run.partial:
        yield " ".join([tr("This run is partial, so it will be no baseline."), *run.why_partial()])


def pull_line(pulled: Pulled) -> str:
    """Say what one history or source added."""
    if pulled.runs:
        return tr(
            "Runs pulled from {place}: {count:,} ({runs}).",
            place=pulled.name,
            count=len(pulled.runs),
            runs=some([run.name for run in reversed(pulled.runs)]),
        )
    if pulled.has_news:
        added = tr(
            "Added to production from {place}: {traces:,} traces, {calls:,} tool calls.",
            place=pulled.name,
            traces=sum(ingest.added.traces for ingest in pulled.ingests),
            calls=sum(ingest.added.calls for ingest in pulled.ingests),
        )
        if pulled.share == 1:
            return added
        share = f"{100 * pulled.share:g}%"
        return f"{added} " + tr("They are a {share} sample; counts will be scaled.", share=share)
    return tr("Nothing new in {place}.", place=pulled.name)


def pull_warnings(pulled: Pulled) -> Iterator[str]:
    """Yield the readers' notes, and then why the pull stopped, if it did."""
    yield from pulled.notes
    for ingest in pulled.ingests:
        yield from note_lines(ingest)
    if pulled.problem:
        yield pulled.problem
