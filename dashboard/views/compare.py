"""Any two runs, each under its own map, down to one test's traces side by side."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from markupsafe import Markup

from coverage_core.api import Result, Run
from coverage_core.api.display import (
    figure_changes_table,
    map_edits_table,
    phrases,
    test_changes_table,
    wording,
)
from coverage_core.api.results import (
    FIGURES,
    Call,
    CallPair,
    Diff,
    Difference,
    Speech,
    Trace,
    conversation_of,
    first_difference,
    pair_calls,
    pick_trial,
)
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls, markup, tables, traces
from dashboard.widgets.changes import change_card, choose_maps, comparison, grouped
from dashboard.widgets.conversations import unknown_order
from dashboard.widgets.figures import figure_card
from dashboard.widgets.files import diff_files
from dashboard.widgets.markup import link, muted, notice, section, tag

_TRIALS = ("trial", "old_trial", "calls")


def show(view: View) -> None:
    new = view.run
    old = view.run_named(name) if (name := address.get("old")) else view.meeting.since or new
    explained = {
        "then": tr("Each run is judged under its own map."),
        "today": tr("Both runs are judged under today's map."),
        "overview": tr("The runs are judged as on Overview."),
    }
    maps = controls.chosen("map", explained)
    diff = view.diff(old, new, maps)
    choose = partial(choose_maps, labelled=False, as_on_overview=maps == "overview")
    controls.heading(tr("Compare"), explained[maps], diff_files(diff), choose)
    names = controls.run_names(view.runs)
    tests = [test.test_id for test in view.project.report(new, as_measured=True).test_results]
    tests = [*filter(None, [address.get("test")]), *tests, *diff.removed_tests]
    columns = st.columns([1, 1, 2])
    with columns[0]:
        controls.choose(tr("From"), "old", names, default=old.name, clears=_TRIALS)
    with columns[1]:
        controls.choose(
            tr("To"), "run", names, default=new.name, clears=(*_TRIALS, "since"), place="page"
        )
    with columns[2]:
        options = {"": tr("The whole run")} | {test: test for test in tests}
        test = controls.choose(tr("Test"), "test", options, clears=_TRIALS)
    if test:
        _side_by_side(view, old, new, test)
    elif old.run_id == new.run_id:
        markup.show(muted(tr("Choose two different runs, or a test to compare two of its trials.")))
    else:
        _runs(view, diff, maps)


def _runs(view: View, diff: Diff, maps: str) -> None:
    for column, figure in zip(st.columns(len(FIGURES)), FIGURES, strict=True):
        was, now = phrases.old_and_new_text(diff, figure)
        with column:
            figure_card(
                wording.figure_name(figure), now, tr("was {value}", value=was), diff.figures[figure]
            )
    for heading in (diff.old, diff.new):
        if heading.why_partial:
            name = tr("{run} (partial)", run=heading.name)
            markup.show(notice("warn", " ".join([f"{name}:", *heading.why_partial])))
    sides = (tr("Lost"), diff.lost, "lost"), (tr("Gained"), diff.gained, "gained")
    for column, (title, changes, name) in zip(st.columns(2, gap="medium"), sides, strict=True):
        listed, pager = controls.paged(grouped(changes), 8, name)
        cards = [change_card(view, diff, group, maps) for group in listed]
        with column:
            markup.show(section(title, len(changes)), cards or muted(tr("Nothing.")), pager)
    tests = test_changes_table(diff)
    if tests.rows:
        links = {"test_id": lambda row: comparison(diff, maps, test=tests.rows[row][0])}
        markup.show(section(tests.title, len(tests.rows)), tables.table(tests, links, page="tests"))
    if diff.map_edits:
        edits = map_edits_table(diff)
        markup.show(
            section(edits.title, len(edits.rows)),
            tables.table(edits, page="edits"),
            section(tr("From tests, and from the map")),
            tables.table(figure_changes_table(diff)),
        )


def _side_by_side(view: View, old: Run, new: Run, test: str) -> None:
    scores = [view.project.report(run, as_measured=True).pass_score for run in (old, new)]
    before, after = (view.project.trials(run.run_id, test) for run in (old, new))
    if after and not before:
        moves = view.project.diff(old, new).moved_tests.items()
        before = view.project.trials(
            old.run_id, next((was for was, to in moves if to == test), test)
        )
    now = pick_trial(after, address.number("trial"), scores[1]) if after else None
    # Of the old trials, one that ended the other way explains the most.
    passing = not now or now.standing(scores[1]) != "passed"
    number = address.number("old_trial")
    others = [t for t in before if number is not None or t != now] or before  # within one run
    then = pick_trial(others, number, scores[0], passing) if before else None
    old_head, old_traces = _side(view, old, before, then, "old_trial")
    new_head, new_traces = _side(view, new, after, now, "trial")
    sides = old_traces, new_traces
    markup.show(
        _row(old_head, new_head),
        _row(*([[traces.trace_facts(t), unknown_order(t)] for t in found] for found in sides)),
        _conversations(view, *sides),
    )


def _side(
    view: View, run: Run, trials: Sequence[Result], trial: Result | None, choice: str
) -> tuple[list[object], list[Trace]]:
    """One run's heading and traces. `choice` is its trial's name in the address."""
    if trial is None:
        return [section(run.name), muted(tr("This run does not have the test."))], []
    pass_score = view.project.report(run, as_measured=True).pass_score
    opened = view.evidence(run=run.name, test=trial.test_id, trial=trial.number)
    head: list[object] = [
        section(run.name, link(tr("Open this trial"), opened)),
        traces.trial_chips(trials, trial, pass_score, lambda n: address.here(**{choice: n})),
        traces.trial_summary(trial, pass_score),
    ]
    return head, view.project.traces(run.run_id, trial.traces)


def _lined_up(
    side: Sequence[Trace], calls: Sequence[Call | None]
) -> tuple[list[list[Markup]], list[Markup]]:
    """Give each row the talk that led to it, and its call. One more row holds the last words."""
    talk: list[list[Markup]] = [[] for _ in range(len(calls) + 1)]
    cards = [tag("div.call.none", tr("no call"))] * len(calls)
    rows, row = (index for index, call in enumerate(calls) if call), 0
    for event in (event for trace in side for event in conversation_of(trace)):
        if isinstance(event, Speech):
            talk[row].append(traces.speech(event))
        else:
            row = next(rows)
            cards[row] = traces.call_card(event)
            row += 1
    if row < len(calls):
        # This side stopped early. What it said instead of the next call is no mere preamble.
        request = 0 if row else 1
        talk[row], talk[row + 1] = talk[row][:request], talk[row][request:]
    return talk, cards


def _conversations(view: View, old: Sequence[Trace], new: Sequence[Trace]) -> list[Markup | None]:
    """Line two conversations up by their calls. What precedes the first difference is folded."""
    pairs = pair_calls(*([call for trace in side for call in trace.calls] for side in (old, new)))
    first = first_difference(pairs, view.project.skill_map.ignores)
    old_talk, old_cards = _lined_up(old, [pair.old for pair in pairs])
    new_talk, new_cards = _lined_up(new, [pair.new for pair in pairs])
    request = _row(old_talk[0][:1], new_talk[0][:1])
    del old_talk[0][:1], new_talk[0][:1]
    listed, pager = controls.paged(list(enumerate(pairs)), 50, "calls", showing=first or 0)
    same: list[Markup] = []
    rows: list[Markup] = []
    for index, pair in listed:
        talk, row = _row(old_talk[index], new_talk[index]), _row(old_cards[index], new_cards[index])
        if index == first and pair.difference:
            if said := len(old_talk[index]) + len(new_talk[index]):
                rows.append(markup.folded(tr("What was said before it"), talk, opened=said <= 4))
            rows.append(tag("div.first", tag("b", _difference_text(pair.difference)), row))
        elif first is not None and index < first:
            same.append(tag("div", talk, row))
        else:
            rows += [talk, row]
    earlier = markup.folded(tr("Earlier calls: {count}", count=len(same)), same)
    alike = notice("info", _likeness(pairs)) if old and new and first is None else None
    ending = _row(old_talk[-1], new_talk[-1])
    return [alike, request, earlier if same else None, *rows, pager, ending]


def _likeness(pairs: Sequence[CallPair]) -> str:
    calls = (call for pair in pairs if pair.difference for call in (pair.old, pair.new) if call)
    if tools := dict.fromkeys(call.tool for call in calls):
        return tr(
            "They differ only in tools that the map ignores: {tools}.", tools=", ".join(tools)
        )
    return tr("Both made the same calls, with the same results.")


def _row(*sides: object) -> Markup:
    return tag("div.pair", [tag("div", side) for side in sides])


def _difference_text(difference: Difference) -> str:
    return {
        "tool": tr("First difference: which tool was called"),
        "arguments": tr("First difference: the arguments"),
        "status": tr("First difference: one call errored"),
        "result": tr("First difference: the result"),
    }[difference]
