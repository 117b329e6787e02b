"""Prerequisites, coloured by state, with what is at risk and why."""

import html
from collections.abc import Iterator, Sequence

import streamlit as st
from markupsafe import Markup
from rich.console import Console
from rich.text import Text

from coverage_core.api.display import wording
from coverage_core.api.results import (
    RiskCause,
    Skill,
    SkillReport,
    linked_skills,
    neighbourhood,
    risk_causes,
)
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls, markup, tables
from dashboard.widgets.markup import badge, link, muted, section, tag

_MOST_NODES = 30
_LABEL_WIDTH = 24  # in the widths of Latin letters
_MEASURE = Console()
_GREY, _RISK = "#8a93a0", "#f0a020"


def show(view: View) -> None:
    controls.heading(tr("Skill graph"), view.run_line)
    skill_map = view.report.map
    linked, causes = linked_skills(skill_map), risk_causes(view.report)
    if not linked:
        markup.show(
            muted(tr("No skill has prerequisites. Give some with “depends_on” in the map."))
        )
        return
    skills = {skill.id: skill for skill in skill_map.skills}
    whole = {"": tr("The whole map")} if len(linked) <= _MOST_NODES else {}
    options = whole | {skill_id: _title(skills[skill_id]) for skill_id in linked}
    if not whole:  # too large to draw at once, so the list leads into it
        _risks(view, skills, causes)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=320):
            default = "" if whole else causes[0].skill if causes else linked[0]
            focus = controls.choose(tr("Around"), "around", options, default=default)
        key = tr("An arrow leads to the skill that needs it. Dashed: one of several will do.")
        markup.show(muted(key), muted(tr("An orange frame marks a skill at risk.")))
    around = neighbourhood(skill_map, focus) if focus else linked
    shown = [skills[skill_id] for skill_id in around[:_MOST_NODES]]
    with st.container(horizontal_alignment="center"):
        st.graphviz_chart("\n".join(_dot(view, shown)))
    cut = tr("The nearest {shown} of {total} are drawn.", shown=len(shown), total=len(around))
    alone = [_title(s) for s in skill_map.active if s.id not in set(linked)] if whole else []
    markup.show(
        muted(cut) if len(around) > len(shown) else None,
        muted(tr("Linked to no other: {skills}.", skills=wording.some(alone, 6)))
        if alone
        else None,
    )
    if whole:
        _risks(view, skills, causes)
    drawn = {skill.id for skill in shown}
    caveats = [
        [
            link(_title(skills[skill.id]), view.evidence(tag=skill.id)),
            "; ".join(wording.caveats(skill)),
        ]
        for skill in view.report.skills
        if skill.id in drawn and wording.caveats(skill)
    ]
    if caveats:
        title = section(tr("Verified, with a caveat (*)"))
        markup.show(title, tables.grid([tr("Skill"), tr("Notes")], caveats))


def _risks(view: View, skills: dict[str, Skill], causes: list[RiskCause]) -> None:
    reports = {skill.id: skill for skill in view.report.skills}

    def links(names: Sequence[str]) -> Markup:
        shown = [
            link(_title(skills[name]), view.evidence(tag=name) if name in reports else None)
            for name in names[:8]
        ]
        more = tr("and {count} more", count=len(names) - 8) if len(names) > 8 else None
        return tag("span.links", shown, more)

    listed, pager = controls.paged(causes, 8)
    rows = []
    for root, at_risk, others in listed:
        found = reports.get(root)
        inactive = tr("Make it active and test it, or take it out of “depends_on”.")
        fix = link(wording.remedy(found), view.evidence(tag=root)) if found else inactive
        also = tag("b.warned", tr("Not enough alone. Also verify:"))
        rows.append(
            [
                link(_title(skills[root]), address.here(around=root)),
                badge(found.state) if found else _status(skills[root]),
                links(at_risk),
                [fix, tag("p", also, " ", links(others)) if others else None],
            ]
        )
    header = [tr("Prerequisite"), tr("State"), tr("Puts at risk"), tr("What would fix it")]
    markup.show(
        section(tr("What is at risk, and why")),
        tables.grid(header, rows, wordy=True)
        if rows
        else muted(tr("No verified skill is at risk.")),
        pager,
    )


def _dot(view: View, skills: Sequence[Skill]) -> Iterator[str]:
    """Nodes are numbered, so users' text stands only in quoted labels."""
    reports = {skill.id: skill for skill in view.report.skills}
    numbers = {skill.id: number for number, skill in enumerate(skills)}
    yield 'digraph { rankdir=LR; bgcolor=transparent; nodesep=0.12; ranksep=0.6; tooltip=" "'
    yield 'node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=12'
    yield '  fontcolor=white, width=1.8, height=0.4, margin="0.06,0.05", penwidth=0]'
    yield f'edge [color="{_GREY}", arrowsize=0.7, tailport=e, headport=w, tooltip=" "]'
    for skill in skills:
        found = reports.get(skill.id)
        attributes = _node(view, skill, found).items()
        written = ", ".join(f"{name}={_quoted(value)}" for name, value in attributes)
        yield f"{numbers[skill.id]} [{written}]"
        for group in skill.depends_on:
            broken = found and found.at_risk and list(group) in found.unmet
            style = "style=dashed " * (len(group) > 1) + f'color="{_RISK}" penwidth=2' * bool(
                broken
            )
            for needed in (needed for needed in group if needed in numbers):
                yield f"{numbers[needed]} -> {numbers[skill.id]} [{style}]"
    yield "}"


def _node(view: View, skill: Skill, found: SkillReport | None) -> dict[str, str]:
    # rich knows that a Chinese character is two letters wide.
    lines = Text(" ".join(_title(skill).split())).wrap(_MEASURE, _LABEL_WIDTH)
    name = "\n".join(line.plain.strip() for line in lines[:3])
    if len(lines) > 3:  # Long names may begin alike, so the id stays.
        name += f"…\n({skill.id})" if skill.title != skill.id else "…"
    if found is None:
        look = {"style": "rounded,dashed", "penwidth": "1", "color": _GREY, "fontcolor": _GREY}
        return {"label": f"{name}\n{_status(skill)}", "tooltip": _title(skill), **look}
    risk = f" · {tr('at risk')}" if found.at_risk else ""
    caveats = wording.caveats(found)
    return {
        "label": f"{name}\n{wording.state_label(found.state)}{'*' * bool(caveats)}{risk}",
        "tooltip": "; ".join([_title(skill), *caveats]),
        "href": view.evidence(tag=skill.id),
        "fillcolor": wording.COLOURS[found.state],
        **({"color": _RISK, "penwidth": "3.5"} if found.at_risk else {}),
    }


def _quoted(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities in a string."""
    lines = ("".join(filter(str.isprintable, line)) for line in text.split("\n"))
    return '"' + r"\n".join(html.escape(line).replace("\\", "\\\\") for line in lines) + '"'


def _title(skill: Skill) -> str:
    return skill.id if skill.title == skill.id else f"{skill.title} ({skill.id})"


def _status(skill: Skill) -> str:
    return tr("planned") if skill.status == "planned" else tr("retired")
