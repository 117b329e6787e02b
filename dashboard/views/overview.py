"""Where we are, what changed, and what to test next."""

from functools import partial

import streamlit as st
from markupsafe import Markup

from coverage_core.api.display import figure_text, percent_text, phrases, wording
from coverage_core.api.results import (
    FIGURES,
    Gap,
    GapAssignment,
    NextTests,
    SkillReport,
    gaps_first,
    runs_before,
)
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls, markup, tables
from dashboard.widgets.assigning import (
    assign_button,
    assignment_line,
    assignment_lines,
    save_pending,
)
from dashboard.widgets.changes import change_cards, comparison, passed_over
from dashboard.widgets.figures import figure_card, reliability, state_bar
from dashboard.widgets.files import report_files
from dashboard.widgets.markup import (
    badge,
    bullets,
    folded,
    link,
    muted,
    named,
    notice,
    section,
    short_list,
    tag,
)

_LISTED = 5


def show(view: View) -> None:
    report, diff = view.report, view.meeting.diff
    title, files = report.map.name or tr("Skill coverage"), report_files(view.meeting)
    controls.heading(title, view.run_line, files, partial(_choose_since, view))
    save_pending(view)
    if main := view.meeting.of_main_line:
        way = link(tr("Open the main line"), address.to(address.HOME, run=main.run.name))
        markup.show(notice("warn", phrases.main_line_text(main), " ", way))
    figures = [*FIGURES, "tested", *["guarded"] * (report.coverage.guarded is not None)]
    for column, figure in zip(st.columns(len(figures)), figures, strict=True):
        with column:
            figure_card(
                wording.figure_name(figure),
                figure_text(report.coverage, figure, report.map),
                phrases.verified_count_text(report, figure),
                diff.figures[figure] if diff else None,
            )
    warnings = [tag("p", line) for line in (*wording.warnings(report), *_newer_run(view))]
    markup.show(
        muted(" · ".join(phrases.proof_lines(report))),
        _gate(view),
        notice("warn", warnings) if warnings else None,
    )
    assignments = view.project.assignments()
    left, right = st.columns(2, gap="medium")
    with left:
        _changes(view)
        markup.show(
            section(tr("Test results")),
            muted(phrases.tests_text(report)),
            reliability(report.tests),
            muted(phrases.spending_text(spent)) if (spent := report.tests.spending) else None,
        )
    with right:
        _next_tests(view, assignments)
    rows, pager = controls.paged(gaps_first(report.skills), 20)
    header = [
        tr("Skill"),
        tr("Priority"),
        tr("State"),
        tr("Pass rate"),
        tr("Missing scenarios"),
        tr("Notes"),
    ]
    markup.show(
        section(tr("Skills"), tr("gaps first")),
        state_bar(report.skills),
        tables.grid(header, [_skill_row(view, skill, assignments) for skill in rows], wordy=True),
        pager,
    )


def _choose_since(view: View) -> None:
    """The choice pins the run too, so that a pasted address shows the same changes next week."""
    if earlier := controls.run_names(runs_before(view.runs, view.run)):
        usual = view.remembered(
            ("since", view.run.run_id), partial(view.project.run_to_compare, view.run)
        )
        options = {"": tr("since {run}", run=usual.name) if usual else tr("Compare with")}
        options |= {name: tr("since {run}", run=text) for name, text in earlier.items()}
        if usual and address.get("since") != usual.name:
            del options[usual.name]
        with st.container(width=230):
            pins = {"run": view.run.name}
            controls.choose(tr("Compare with"), "since", options, labelled=False, pins=pins)


def _newer_run(view: View) -> list[str]:
    newest = view.runs[-1]
    if address.get("run") or newest.name == view.run.name:
        return []
    return [
        tr(
            "Using {run}, because the newer run {newer} is partial.",
            run=view.run.name,
            newer=newest.name,
        )
    ]


def _gate(view: View) -> Markup:
    verdict = view.meeting.verdict
    headline = tag("b", phrases.gate_headline(verdict))
    if verdict.passed:
        return notice("good", "✓ ", headline, _against_the_run_before(view))
    if verdict.undecided:
        return notice("warn", headline, bullets(verdict.undecided))
    way = [
        link(gap.target.tag, view.evidence(tag=gap.target.tag))
        for gap in view.meeting.next_tests().way_to_gate()
    ]
    label, beside = tr("A short way to a passing gate:"), len(way) <= _LISTED
    return notice(
        "bad",
        tag(
            "div.line",
            tag("span", "✗ ", headline),
            tag("span.links", label, way) if way and beside else None,
        ),
        short_list(verdict.reasons, 3),
        None
        if beside
        else folded([label, " ", tr("{count} tests", count=len(way))], tag("p.links", way)),
    )


def _against_the_run_before(view: View) -> Markup | None:
    """A gate that passes on thresholds alone may be red in CI, where it has a baseline."""
    if view.meeting.diff is None:
        return None
    before = view.meeting.diff.old.name
    stricter = view.remembered(
        ("gate", view.run.run_id, before), lambda: view.project.gate(view.run, before)
    )
    if not stricter.reasons:
        excused = bullets(stricter.excused)
        return folded(tr("Drops that chance explains"), excused) if excused else None
    warning = tr("With {run} as its baseline, it would fail.", run=before)
    return folded(warning, bullets(stricter.reasons))


def _changes(view: View) -> None:
    diff, maps = view.meeting.diff, "overview" if view.meeting.map_edited else "then"
    last = next(reversed(runs_before(view.main_line, view.run)), None)
    skipped = None if address.get("since") else passed_over(view, last, view.run)
    if diff is None:
        nothing = tr(
            "There is no earlier run to compare with. Changes show from the second run on."
        )
        markup.show(section(tr("What changed")), muted(skipped or nothing))
        return
    on_the_line = any(run.run_id == view.run.run_id for run in view.main_line)
    counts = tr(
        "See all: {lost} lost, {gained} gained; tests: {regressed} regressed, {fixed} fixed; "
        "map edits: {edits}",
        lost=len(diff.lost),
        gained=len(diff.gained),
        regressed=len(diff.regressed),
        fixed=len(diff.fixed),
        edits=len(diff.map_edits),
    )
    markup.show(
        section(tr("What changed"), tr("since {run}", run=diff.old.name)),
        None if on_the_line or not skipped else notice("warn", skipped),
        change_cards(view, diff, _LISTED - 1, maps),
        muted(skipped) if skipped and on_the_line else None,
        muted(tr("Both runs are judged under today's map.")) if view.meeting.looks_back else None,
        tag("p.after", link(counts, comparison(diff, maps))),
    )


def _next_tests(view: View, assignments: dict[str, GapAssignment]) -> None:
    by_demand = bool(view.production_files) and address.get("by") == "demand"
    orders = [
        link(tr("by gain"), address.here(by=None) if by_demand else None),
        link(tr("by demand"), None if by_demand else address.here(by="demand")),
    ]
    if by_demand:
        view.demand()  # The slow work is done here, with a progress bar.
    ranking = view.meeting.next_tests(by_demand)
    most = min(max(address.number("top") or _LISTED, 1), 50)
    gaps = ranking.distinct(most + 1)
    with st.container(gap="xsmall"):
        markup.show(
            section(tr("Next tests"), tag("span.links", orders) if view.production_files else None),
            None if gaps else muted(tr("Everything in the map is verified.")),
        )
        for gap in gaps[:most]:
            assignment = assignments.get(gap.target.tag)
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                markup.show(_gap_card(view, ranking, gap, assignment))
                assign_button(view, gap.target.tag, assignment)
        if len(gaps) > most < 50:
            markup.show(link(tr("Show more"), address.here(top=most + 10)))


def _gap_card(view: View, ranking: NextTests, gap: Gap, assignment: GapAssignment | None) -> Markup:
    freed = ranking.out_of_risk(gap)
    about = [
        gap.target.verified and tr("unguarded"),
        phrases.gain_text(gap),
        gap.demand and tr("{share} of traffic", share=percent_text(gap.demand)),
        gap.skill and gap.skill.owner,
        freed and tr("takes {skills} out of risk", skills=wording.some(freed, 3)),
    ]
    href = view.evidence(tag=gap.target.tag)
    name = named(gap.target, href)
    if gap.skill and gap.skill is not gap.target and gap.target.name == gap.target.id:
        name = tag("span", link(gap.skill.name, href), " ", tag("span.id", gap.target.tag))
    return tag(
        "div.item.flush",
        tag("div.line", tag("b", name), badge(gap.target.state)),
        muted(" · ".join(str(part) for part in about if part)),
        assignment_line(assignment),
    )


def _skill_row(
    view: View, skill: SkillReport, assignments: dict[str, GapAssignment]
) -> list[object]:
    missing = [link(s.id, view.evidence(tag=s.tag)) for s in skill.scenarios if not s.verified]
    rate = wording.pass_rate_text(skill)
    notes = "; ".join(wording.proof_notes(skill)) or wording.remedy(skill)
    return [
        named(skill, view.evidence(tag=skill.tag)),
        skill.priority,
        badge(skill.state),
        rate and tag("span.unbroken", rate, title=wording.interval_text(skill.pass_interval)),
        tag("span.links", missing) if missing else "",
        [notes, assignment_lines(skill, assignments)],
    ]
