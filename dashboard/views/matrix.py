"""Skills × scenarios, for the projector. A click on a cell opens its evidence."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from math import floor
from operator import itemgetter

import streamlit as st
from markupsafe import Markup

from coverage_core.api.display import figure_text, paths_table, verified_count_text, wording
from coverage_core.api.results import (
    AT_RISK,
    GAPS,
    STATES,
    UNGUARDED,
    GapAssignment,
    SkillReport,
    TargetReport,
    filter_skills,
    gaps_first,
    grouped_skills,
    pass_rate,
    scenario_columns,
)
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls, markup, tables
from dashboard.widgets.assigning import assignment_lines
from dashboard.widgets.files import report_files
from dashboard.widgets.markup import colour_of, muted, named, section, square, tag

_ROWS, _COLUMNS = 100, 6
_MANY = 40  # Above so many skills, gaps come first, and each skill has a square at the top.


def show(view: View) -> None:
    report = view.report
    groupings = {"map": tr("Ungrouped"), "owner": tr("By owner"), "priority": tr("By priority")}
    choose = partial(controls.switch, tr("Group"), "group", groupings, labelled=False)
    controls.heading(tr("Matrix"), view.run_line, report_files(view.meeting), choose)
    skills = _filtered(report.skills)
    many = len(skills) > _MANY
    key = [tag("span", square(s, tr("State"), None), wording.state_name(s)) for s in STATES]
    markup.show(
        tag("p.key", key, tag("span", tr("% of trials that support it; * has a caveat"))),
        _mosaic(view, skills) if many else None,
        _matrix(view, gaps_first(skills) if many else skills)
        if skills
        else muted(tr("No skill matches these filters.")),
    )
    if report.paths:
        figure = figure_text(report.coverage, "paths", report.map)
        names = ["name"] * any(path.name != path.id for path in report.paths)
        paths = paths_table(report).only(
            "id", *names, "kind", "state", "pass_rate", "notes", "remedy"
        )
        links = {"id": lambda row: view.evidence(tag=report.paths[row].tag)}
        markup.show(
            section(paths.title, f"{figure} · {verified_count_text(report, 'paths')}"),
            tables.table(paths, links, page="paths"),
        )


def _filtered(skills: Sequence[SkillReport]) -> list[SkillReport]:
    everything = {"": tr("All")}
    owners = sorted({skill.owner for skill in skills if skill.owner})
    states = {GAPS: tr("with a gap"), AT_RISK: tr("at risk")}
    if any(skill.audit for skill in skills):
        states[UNGUARDED] = tr("unguarded")
    states |= {state: wording.state_label(state) for state in STATES}
    columns = st.container(key="filters").columns(4)
    with columns[0]:
        priority = controls.choose(
            tr("Priority"), "priority", everything | {p: p for p in ("P0", "P1", "P2")}
        )
    with columns[1]:
        owner = controls.choose(tr("Owner"), "owner", everything | {o: o for o in owners})
    with columns[2]:
        state = controls.choose(tr("State"), "state", everything | states)
    with columns[3]:
        text = controls.search(tr("Find a skill"), "find")
    return filter_skills(skills, priority, owner, state, text)


def _mosaic(view: View, skills: Sequence[SkillReport]) -> Markup:
    """Every skill at a glance, where the rows do not fit on a screen."""
    squares = [square(s.state, wording.title(s), view.evidence(tag=s.tag)) for s in skills]
    caption = tr(
        "A square for each of {count:,} skills. The rows below put gaps first.", count=len(skills)
    )
    return tag("div", tag("div.mosaic", squares), muted(caption))


def _matrix(view: View, skills: Sequence[SkillReport]) -> Markup:
    columns, assignments = scenario_columns(skills, _COLUMNS), view.project.assignments()
    has_own = any(part.id not in columns for skill in skills for part in skill.scenarios)
    header = [
        tag("th", tr("Skill")),
        tag("th.cell", tr("State")),
        *(tag("th.cell", column) for column in columns),
        *[tag("th", tr("Its own scenarios") if columns else tr("Scenarios"))] * has_own,
    ]
    groups = grouped_skills(skills, address.get("group") or "")
    listed, pager = controls.paged([(n, s) for n, group in groups.items() for s in group], _ROWS)
    rows = []
    for name, members in groupby(listed, itemgetter(0)):
        if any(groups):
            verified, total = sum(skill.verified for skill in groups[name]), len(groups[name])
            count = tr("{verified} of {total} verified", verified=verified, total=total)
            title = [name or tr("No owner"), tag("span.muted", count)]
            rows.append(tag("tr.group", tag("td", title, colspan=len(header))))
        rows += [_row(view, skill, columns, has_own, assignments) for _, skill in members]
    table = tag("table.rows.matrix.wide", tag("thead", tag("tr", header)), tag("tbody", rows))
    return tag("div", tag("div.scroll.pinned", table), pager)


def _row(
    view: View,
    skill: SkillReport,
    columns: Sequence[str],
    has_own: bool,
    assignments: Mapping[str, GapAssignment],
) -> Markup:
    by_id = {scenario.id: scenario for scenario in skill.scenarios}
    own = [_cell(view, part, part.id) for part in skill.scenarios if part.id not in columns]
    strength = [wording.pass_rate_text(skill), *_notes(skill)]
    strength += [tr("guarded")] if skill.guarded else []
    about = " · ".join(filter(None, [skill.priority, skill.owner, *strength]))
    assigned = assignment_lines(skill, assignments)
    return tag(
        "tr",
        tag("td.name", named(skill, view.evidence(tag=skill.tag)), muted(about), assigned),
        tag("td.cell.whole", _cell(view, skill, wording.state_name(skill.state))),
        [tag("td.cell", _cell(view, by_id[c], c) if c in by_id else None) for c in columns],
        tag("td.own", tag("div.chips", own)) if has_own else None,
    )


def _cell(view: View, target: TargetReport, label: str) -> Markup:
    """Show a state and a pass rate, which is rounded down so that 100% means every trial."""
    rate = pass_rate(target)
    percent = "" if rate is None else "<1%" if 0 < rate < 1 else f"{floor(rate)}%"
    hint = f"{_about(target)}: {wording.state_name(target.state)}"
    return tag(
        f"a.square.tile.{target.state}",
        tag("span", wording.SYMBOLS[target.state], tag("i", f" {label}")),
        tag("b", percent, "*" if _notes(target) else None),
        href=view.evidence(tag=target.tag),
        title=hint,
        aria_label=hint,
        style=colour_of(target.state),
    )


def _about(target: TargetReport) -> str:
    notes = "; ".join(filter(None, [wording.rate_and_interval_text(target), *_notes(target)]))
    return f"{wording.title(target)} ({notes})" if notes else wording.title(target)


def _notes(target: TargetReport) -> list[str]:
    return wording.rate_notes(target) + wording.proof_notes(target)
