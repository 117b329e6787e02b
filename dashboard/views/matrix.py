"""Skills × scenarios. A click on a cell opens its evidence."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from coverage_core.api.display import figure_text, paths_table, verified_count_text, wording
from coverage_core.api.results import (
    AT_RISK,
    GAPS,
    STATES,
    SkillReport,
    TargetReport,
    filter_skills,
    gaps_first,
    scenario_columns,
)
from coverage_core.language import tr
from dashboard.view import View
from dashboard.widgets import controls, markup, tables
from dashboard.widgets.files import report_files
from dashboard.widgets.markup import badge, colour_of, link, muted, named, section, square, tag

_ROWS, _COLUMNS = 40, 12


def show(view: View) -> None:
    report = view.report
    controls.heading(tr("Matrix"), view.run_line, report_files(view.meeting))
    skills = _filtered(report.skills)
    rows, pager = controls.paged(gaps_first(skills) if len(skills) > _ROWS else skills, _ROWS)
    key = [tag("span", square(s, tr("State"), None), wording.state_name(s)) for s in STATES]
    markup.show(
        tag("p.key", key, tag("span", tr("* has a caveat, shown on hover"))),
        _mosaic(view, skills) if pager else None,
        _matrix(view, rows) if rows else muted(tr("No skill matches these filters.")),
        pager,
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
    states |= {state: wording.state_label(state) for state in STATES}
    columns = st.columns(4)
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
    """Every skill at a glance, where the rows take several pages."""
    squares = [square(s.state, wording.title(s), view.evidence(tag=s.tag)) for s in skills]
    caption = tr(
        "A square for each of {count:,} skills. The rows below put gaps first.", count=len(skills)
    )
    return tag("div", tag("div.mosaic", squares), muted(caption))


def _matrix(view: View, skills: Sequence[SkillReport]) -> Markup:
    columns = scenario_columns(skills, _COLUMNS)
    others = [[s for s in skill.scenarios if s.id not in columns] for skill in skills]
    header = [
        tag("th", tr("Skill")),
        tag("th", tr("State")),
        [tag("th.cell", column) for column in columns],
        tag("th", tr("Other scenarios")) if any(others) else None,
    ]
    rows = []
    for skill, own in zip(skills, others, strict=True):
        href, by_id = view.evidence(tag=skill.tag), {s.id: s for s in skill.scenarios}
        about = " · ".join(filter(None, [skill.priority, skill.owner, *_strength(skill)]))
        cells = [
            tag("td.name", named(skill, href), muted(about)),
            tag("td.narrow", link(badge(skill.state), href)),
            [tag("td.cell", _cell(view, by_id.get(column))) for column in columns],
            tag("td", tag("div.chips", [_chip(view, s) for s in own])) if any(others) else None,
        ]
        rows.append(tag("tr", cells))
    table = tag("table.rows.matrix", tag("thead", tag("tr", header)), tag("tbody", rows))
    return tag("div.scroll", table)


def _cell(view: View, scenario: TargetReport | None) -> Markup:
    if scenario is None:
        return tag("span.absent", tr("n/a"))
    return square(
        scenario.state, _about(scenario), view.evidence(tag=scenario.tag), _mark(scenario)
    )


def _chip(view: View, scenario: TargetReport) -> Markup:
    return tag(
        f"a.badge.{scenario.state}",
        f"{wording.SYMBOLS[scenario.state]}{_mark(scenario)} {scenario.id}",
        href=view.evidence(tag=scenario.tag),
        title=f"{_about(scenario)}: {wording.state_name(scenario.state)}",
        style=colour_of(scenario.state),
    )


def _about(scenario: TargetReport) -> str:
    notes = "; ".join(filter(None, _strength(scenario)))
    return f"{wording.title(scenario)} ({notes})" if notes else wording.title(scenario)


def _strength(target: TargetReport) -> list[str]:
    return [wording.pass_rate_text(target), *wording.proof_notes(target)]


def _mark(scenario: TargetReport) -> str:
    return "*" if wording.caveats(scenario) else ""
