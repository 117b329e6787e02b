"""The drill-down: skill → test → trial → trace."""

import streamlit as st
from markupsafe import Markup
from msgspec import structs

from coverage_core.api import PRODUCTION, Result
from coverage_core.api.display import gain_text, wording
from coverage_core.api.results import (
    Role,
    SkillReport,
    TargetReport,
    TargetRules,
    TestEvidence,
    Trace,
    pick_trial,
    task_from_trace,
    telling_tests,
    telling_trial,
)
from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls, markup, traces
from dashboard.widgets.assigning import assign_button, assignment_line, save_pending
from dashboard.widgets.audit import audit_note
from dashboard.widgets.conversations import Pointer, conversation, expected_calls, pointer_to
from dashboard.widgets.files import file_name
from dashboard.widgets.markup import badge, colour_of, link, muted, named, section, tag

_BELOW_A_TARGET = ("test", "trial", "trace", "production", "calls")


def show(view: View) -> None:
    if not view.runs:  # Production traffic may be all that is stored.
        controls.heading(tr("Drill-down"), tr("Production"))
        _lone_trace(view, address.get("trace") or "", None)
        return
    targets = {target.tag: target for target in view.report.targets()}
    tag_, test, trace = (address.get(name) for name in ("tag", "test", "trace"))
    if tag_ and tag_ not in targets:
        raise SkillcovError(
            tr("The map has no active skill, scenario or path “{tag}”.", tag=tag_)
            + did_you_mean(tag_, targets)
        )
    options = {"": tr("Choose one")} if not tag_ and (test or trace or not targets) else {}
    default = (
        ""
        if options
        else min(targets.values(), key=lambda t: (t.state != "failing", not t.tests)).tag
    )
    options |= {t.tag: f"{wording.SYMBOLS[t.state]} {_option(t)}" for t in targets.values()}
    with st.container(horizontal=True, vertical_alignment="bottom", key="heading"):
        subtitle = tr("Production") if address.get("production") else view.run_line
        markup.show(tag("h1", tr("Drill-down")), muted(subtitle))
        with st.container(width=420):
            label, pins = tr("Skill, scenario or path"), {"run": view.run.name}
            chosen = controls.choose(
                label, "tag", options, default=default, clears=_BELOW_A_TARGET, pins=pins
            )
    save_pending(view)
    if chosen:
        _target(view, targets[chosen], targets)
    elif test:
        _trial(view, test, None, None)
    elif trace:
        _lone_trace(view, trace, None)


def _option(target: TargetReport) -> str:
    return target.tag if wording.title(target) == target.tag else f"{target.tag} · {target.name}"


def _target(view: View, target: TargetReport, targets: dict[str, TargetReport]) -> None:
    skill = targets[target.tag.partition("/")[0]]
    family = [skill, *skill.scenarios] if isinstance(skill, SkillReport) and skill.scenarios else []
    assignment = view.project.assignments().get(target.tag) if target.is_gap else None
    about = [skill.priority, skill.owner] if isinstance(skill, SkillReport) else []
    strength = [
        wording.rate_and_interval_text(target),
        *wording.rate_notes(target),
        target.proof and wording.proof_name(target.proof),
    ]
    with st.container(horizontal=True, vertical_alignment="center", border=True, wrap=False):
        markup.show(
            tag("p.lead", badge(target.state), " ", tag("b", named(target)), " ",
                tag("span.muted", " · ".join(filter(None, [*strength, *about])))),
            tag("p", "; ".join(wording.proof_notes(target)) or wording.remedy(target)),
            assignment_line(assignment),
            tag("p.chips", [_relative(view, other, target) for other in family]),
        )  # fmt: skip
        if target.is_gap:
            assign_button(view, target.tag, assignment)
    if note := audit_note(target):
        markup.show(note)
    tests = telling_tests(target)
    test_id, trace_id = address.get("test"), address.get("trace")
    if not test_id and not trace_id:
        test_id = tests[0].test_id if tests else None
        trace_id = next(iter(target.sample_traces), None)
    if test_id or trace_id:
        left, right = st.columns([2, 5], gap="medium")
        with left:
            markup.show(_tests(target, tests, test_id), _traces_without_result(target))
        with right:
            shown = next((test for test in tests if test.test_id == test_id), None)
            if test_id:
                _trial(view, test_id, target, shown)
            elif trace_id:
                _lone_trace(view, trace_id, target)
    if not target.verified:
        ranking = view.meeting.next_tests()
        gap = next(gap for gap in ranking.gaps if gap.target.tag == target.tag)
        markup.show(section(tr("A test to start from"), gain_text(gap)))
        st.code(ranking.skeleton(gap), language="python")


def _relative(view: View, other: TargetReport, shown: TargetReport) -> Markup:
    return tag(
        f"a.chip.{'chosen' if other is shown else ''}",
        tag("span.symbol", wording.SYMBOLS[other.state], style=colour_of(other.state)),
        f" {tr('whole skill') if other.kind == 'skill' else other.id}",
        href=view.evidence(tag=other.tag),
        title=wording.state_name(other.state),
    )


def _role_name(role: Role) -> str:
    return {
        "supports": tr("proves it"),
        "retried": tr("passed on a retry"),
        "failed": tr("failed"),
        "contradicted": tr("passed without the expected calls"),
        "absent": tr("passed without touching it"),
        "skipped": tr("skipped"),
    }[role]


def _tests(target: TargetReport, tests: list[TestEvidence], shown: str | None) -> Markup | None:
    if not tests:
        return None
    position = next((index for index, test in enumerate(tests) if test.test_id == shown), 0)
    listed, pager = controls.paged(tests, 8, showing=position)
    cards = []
    for test in listed:
        roles = [
            f"{_role_name(r)} {test.count(r)}/{len(test.trials)}"
            for r in dict.fromkeys(test.trials.values())
        ]
        if test.left_out:
            roles.append(tr("left out: it cannot outvote a tagged test"))
        elif test.outvoted:
            roles.append(tr("outvoted by failing tests"))
        elif not test.claims:
            roles.append(tr("untagged"))
        cards.append(
            tag(
                f"a.item.{'chosen' if test.test_id == shown else ''}",
                traces.test_name(test.test_id),
                muted([tag("b.good", "✓ ") if test.verifies else None, " · ".join(roles)]),
                href=address.here(
                    tag=target.tag, test=test.test_id, trial=None, trace=None, calls=None
                ),
            )
        )
    return tag("div", section(tr("Tests"), len(tests)), cards, pager)


def _traces_without_result(target: TargetReport) -> Markup | None:
    cards = [
        tag(
            "a.item", trace_id, href=address.here(trace=trace_id, test=None, trial=None, calls=None)
        )
        for trace_id in target.sample_traces
    ]
    title = section(tr("Traces without a result"), target.traces_without_result)
    return tag("div", title, cards) if cards else None


def _rules(view: View, target: TargetReport) -> TargetRules:
    return view.remembered(("rules", target.tag), lambda: TargetRules(view.report.map, target.tag))


def _trial(
    view: View, test_id: str, target: TargetReport | None, shown: TestEvidence | None
) -> None:
    run, pass_score = view.run, view.report.pass_score
    trials = view.project.trials(run.run_id, test_id, address.get("trace"))
    if not trials:
        raise SkillcovError(tr("The run {run} has no test {test}.", run=run.name, test=test_id))
    found = view.project.traces(run.run_id, [trace for each in trials for trace in each.traces])
    logged = {trace.trace_id: trace for trace in found}
    wholes = {t.number: [logged[name] for name in t.traces if name in logged] for t in trials}
    number, touching = address.number("trial"), None
    if target and (rules := _rules(view, target)):
        calls = {n: [call for part in parts for call in part.calls] for n, parts in wholes.items()}
        touching = {n for n in calls if not rules.missed_by(calls[n])}
    if target and shown and number is None:
        number = telling_trial(target, shown, touching or ())
    trial = pick_trial(trials, number, pass_score)
    against = address.to("compare", run=run.name, test=test_id, trial=trial.number)
    markup.show(
        section(
            test_id, link(tr("Compare"), against) if len(view.runs) > 1 or trials[1:] else None
        ),
        traces.trial_chips(
            trials,
            trial,
            pass_score,
            lambda n: address.here(test=test_id, trial=n, calls=None),
            touching,
        ),
        traces.trial_summary(trial, pass_score),
    )
    for trace in wholes[trial.number]:
        _trace(view, trace, trial, target)


def _lone_trace(view: View, trace_id: str, target: TargetReport | None) -> None:
    run_id = PRODUCTION if address.get("production") else view.run.run_id
    found = view.project.traces(run_id, [trace_id])
    if not found:
        raise SkillcovError(
            tr("The trace {trace} is not stored. It may have been deleted.", trace=trace_id)
        )
    _trace(view, found[0], None, target)


def _trace(view: View, trace: Trace, trial: Result | None, target: TargetReport | None) -> None:
    skill_map = view.project.skill_map
    pointer = pointer_to(target.tag, _rules(view, target), trace) if target else Pointer()
    markup.show(
        traces.trace_facts(trace),
        pointer.summary,
        expected_calls(trace, skill_map.ignores),
        conversation(trace, pointer),
    )
    if st.button(
        tr("Make a regression test of this trace"),
        key=f"task {trace.trace_id}",
        icon=":material/add_task:",
    ):
        tags = [*([target.tag] if target else ()), *trace.tags, *(trial.tags if trial else ())]
        script = task_from_trace(structs.replace(trace, tags=tags), skill_map)
        name = file_name("regression", "task.yaml", trace.trace_id)
        controls.download(tr("Download the task script"), name, script.encode)
        st.code(script, language="yaml", height=360)
        how = tr(
            "Put it beside your tests, correct its steps and remove “draft: true”. pytest runs it "
            "against the agent that a fixture “agent” in conftest.py returns."
        )
        markup.show(muted(how))
        st.code(f"pytest --skillcov {name}", language=None)
