"""Says what an ingest read and what it stored."""

import re
from collections.abc import Iterator

from coverage_core.language import tr
from coverage_core.outputs.wording import some
from coverage_core.store.ingesting import Ingested

_OPTION = re.compile(r"--(column|skip-bad|trial|run|model)\b")
_OTHER_WAY = re.compile(r"(.*?)(, or |，或)")  # The advice before it still holds.


def file_lines(ingested: Ingested) -> Iterator[str]:
    """Say what was read from each file."""
    for source in (file.source for file in ingested.files if file.source.format):
        yield f"{source.name} ({source.format}): " + _counts(
            source.traces, source.calls, source.trials
        )


def outcome_lines(ingested: Ingested) -> Iterator[str]:
    """Say what was stored, and where."""
    added, run = ingested.added, ingested.run
    counts = _counts(added.traces, added.calls, added.trials)
    if run is None and added.anything:
        yield tr("Added to production: {counts}.", counts=counts)
    elif run is None:
        yield tr("Nothing new: production already holds all of this.")
    elif added.anything:
        yield tr("Added to run {run}: {counts}.", run=run.name, counts=counts)
    else:
        yield tr(
            "Nothing new: run {run} already holds all of this. For a real repeat, add --trial N.",
            run=run.name,
        )
    if added.traces_without_result:
        yield tr("Traces that joined no result: {count}.", count=added.traces_without_result)
    if added.results_without_trace:
        yield tr("Results whose trace has not arrived: {count}.", count=added.results_without_trace)
    if run and run.partial:
        yield " ".join([tr("This run is partial."), *run.why_partial()])


def note_lines(ingested: Ingested) -> Iterator[str]:
    """Give the warnings about what was read."""
    for file in ingested.files:
        for note in file.notes:
            yield note if file.source.name in note else f"{file.source.name}: {note}"
    if others := [file.source.name for file in ingested.files if not file.source.format]:
        yield tr("Passed over, as neither logs nor results: {files}.", files=some(others, 30))
    if ingested.run is None and any(file.results for file in ingested.files):
        yield tr("Production keeps traces only; the test results in these files were left out.")


def without_options(message: str) -> str:
    """Drop a message's advice about the command's options, which a page does not have."""
    first, *rest = re.split(r"(?<=[.?] )|(?<=[。？])", message)
    for place, sentence in enumerate(rest):
        if option := _OPTION.search(sentence):
            rest[place] = ""
            if other_way := _OTHER_WAY.match(sentence[: option.start()]):
                rest[place] = other_way[1] + ("。" if "，" in other_way[0] else ". ")
    return "".join([first, *rest]).strip()


def _counts(traces: int, calls: int, trials: int) -> str:
    return tr(
        "{traces:,} traces, {calls:,} tool calls, {trials:,} trials",
        traces=traces,
        calls=calls,
        trials=trials,
    )
