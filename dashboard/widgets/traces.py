"""One trial and its trace, in pieces that the drill-down and the comparison both use."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import msgspec
from markupsafe import Markup

from coverage_core.api import Result
from coverage_core.api.display import cause_name, layer_name
from coverage_core.api.results import NumberedCall, Speech, Trace
from coverage_core.language import tr
from dashboard.widgets.markup import muted, notice, tag
from dashboard.widgets.tables import grid

_INLINE, _LONGEST = 160, 20_000  # characters
_OUTCOME_SYMBOLS = {"passed": "✓", "retried": "≈", "failed": "✗", "skipped": "»"}


def outcome_name(standing: str) -> str:
    return {
        "passed": tr("passed"),
        "retried": tr("passed on a retry"),
        "failed": tr("failed"),
        "skipped": tr("skipped"),
    }[standing]


def test_name(test_id: str) -> Markup:
    """In a narrow column: the file in small print, and lines that break between words."""
    file, _, name = test_id.partition("::") if "::" in test_id else ("", "", test_id)
    words = [[word, Markup("<wbr>")] for word in re.split(r"(?<=[_:/\[])", name)]
    return tag("div", tag("b", words), muted(file) if file else None)


def trial_chips(
    trials: Sequence[Result],
    shown: Result,
    pass_score: float,
    href: Callable[[int], str],
    touching: Collection[int] | None = None,
) -> Markup:
    """Link to each trial. Those `touching` the chosen skill or scenario get a dot."""

    def chip(trial: Result) -> Markup:
        standing, touched = trial.standing(pass_score), trial.number in (touching or ())
        look = "" if touching is None else "touched" if touched else "aside"
        return tag(
            f"a.chip.{standing}.{look}.{'chosen' if trial is shown else ''}",
            f"{_OUTCOME_SYMBOLS[standing]} {trial.number}{' ●' * touched}",
            href=href(trial.number),
            title=outcome_name(standing),
        )

    key = None if touching is None else tag("span.muted", tr("● made a call that fits the rule"))
    return tag("p.chips", tag("span.muted", tr("Trials")), list(map(chip, trials)), key)


def trial_summary(trial: Result, pass_score: float) -> list[Markup | None]:
    facts = {
        tr("Outcome"): outcome_name(trial.standing(pass_score)),
        tr("Score"): None if trial.score is None else f"{trial.score:g}",
        tr("Duration"): _duration(trial.duration_ms),
        tr("Cause"): trial.cause and cause_name(trial.cause),
        tr("Layer"): trial.layer and layer_name(trial.layer),
        tr("Tags"): ", ".join(dict.fromkeys([*trial.tags, *trial.trace_tags])),
    }
    grades = [[grade.name, grade.score, grade.weight, grade.reason] for grade in trial.grades]
    lacking = {
        "none": tr("This trial has no trace."),
        "missing": tr("Its trace {trace} never arrived. Ingest that log.", trace=trial.trace_id),
        "ambiguous": tr("No trace is clearly this trial's. Give both a trial number or an id."),
    }.get(trial.link)
    passed = trial.verdict(pass_score) in ("passed", "skipped")
    return [
        _facts(facts),
        notice("info" if passed else "bad", long_text(trial.message, 1200))
        if trial.message
        else None,
        grid([tr("Grader"), tr("Score"), tr("Weight"), tr("Reason")], grades) if grades else None,
        muted(lacking) if lacking and trial.outcome != "skipped" else None,
        None
        if trial.confirm
        else muted(tr("Its mark has confirm=False, so its tags are believed.")),
    ]


def trace_facts(trace: Trace) -> Markup:
    timed = trace.started is not None and trace.ended is not None
    tokens = [
        tr("{count:,} in", count=trace.input_tokens) if trace.input_tokens is not None else "",
        tr("{count:,} out", count=trace.output_tokens) if trace.output_tokens is not None else "",
    ]
    facts = {
        tr("Trace"): trace.trace_id,
        tr("Model"): trace.model,
        tr("Duration"): _duration(
            1000 * ((trace.ended or 0) - (trace.started or 0)) if timed else None
        ),
        tr("Tokens"): ", ".join(filter(None, tokens)),
    }
    return _facts(facts)


def speech(said: Speech) -> Markup:
    who, look = (tr("User"), "user") if said.by_user else (tr("Agent"), "agent")
    return tag(f"div.field.said.{look}", tag("span.muted", who), long_text(said.text, 500))


def call_card(
    numbered: NumberedCall, label: str | None = None, anchor: str | None = None
) -> Markup:
    """Draw a call. A `label` makes it stand out, and a link may lead to its `anchor`."""
    number, call = numbered
    errored = call.status == "error"
    return tag(
        f"div.call.{'errored' if errored else ''}.{'marked' if label else ''}",
        tag(
            "div.line",
            tag("span", tag("span.muted", f"{number}. "), tag("b", call.tool),
                tag("span.flag", label) if label else None),
            tag("span.muted", tag("b.error", f"✗ {tr('error')} ") if errored else None,
                _duration(call.duration_ms)),
        ),
        _labelled(tr("Arguments"), call.args),
        _labelled(tr("Result"), call.result),
        id=anchor,
    )  # fmt: skip


def long_text(text: str, inline: int = _INLINE) -> Markup:
    """Folded if it is long, indented if it is JSON, and cut where a browser would choke on it."""
    if len(text) <= inline:
        return tag("div.text", text)
    whole = text
    with suppress(ValueError, RecursionError):
        whole = msgspec.json.format(text)
    cut = len(whole) - _LONGEST
    rest = (
        muted(tr("{count:,} more characters: see “skillcov sql”.", count=cut)) if cut > 0 else None
    )
    return tag(
        "details.long",
        tag("summary", tag("span.text", f"{text[:inline]}…"), title=tr("Show all")),
        tag("div.text", whole[:_LONGEST]),
        rest,
    )


def _labelled(label: str, text: str | None) -> Markup | None:
    return tag("div.field.code", tag("span.muted", label), long_text(text)) if text else None


def _facts(facts: dict[str, str | None]) -> Markup:
    known = [(name, value) for name, value in facts.items() if value]
    return tag("p.facts", [tag("span", tag("span.muted", f"{n} "), value) for n, value in known])


def _duration(milliseconds: float | None) -> str | None:
    if milliseconds is None:
        return None
    if milliseconds < 1:
        return "<1 ms"
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:,.1f} s"
