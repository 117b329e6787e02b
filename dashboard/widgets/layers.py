"""Coverage layer by layer, so that a skill proved only under mocks stands out."""

import streamlit as st

from coverage_core.api.display import Percent, figure_text, wording
from coverage_core.api.results import FIGURES
from coverage_core.language import tr
from dashboard.view import View
from dashboard.widgets import controls, markup, tables
from dashboard.widgets.markup import muted, named, section, square, tag


def show_layers(view: View) -> None:
    report, by_layer = view.report, view.project.layer_coverage(view.run)
    if not by_layer:
        markup.show(muted(tr("No test of this run states its layer: unit, integration or e2e.")))
        st.code('@pytest.mark.skill("S2", layer="unit")', language="python")
        return
    by_name = {wording.layer_name(layer): coverage for layer, coverage in by_layer.items()}
    figures = [
        [
            name,
            *(Percent(getattr(coverage, f), figure_text(coverage, f, report.map)) for f in FIGURES),
        ]
        for name, coverage in (by_name | {tr("all tests"): report.coverage}).items()
    ]
    verified = [skill for skill in report.skills if skill.verified]
    layers = [*by_layer, *{"unstated"}.intersection(n for skill in verified for n in skill.layers)]
    skills, pager = controls.paged(sorted(verified, key=lambda s: s.layers != ["unit"]), 25)
    rows = [
        [
            named(skill, view.evidence(tag=skill.tag)),
            *(
                square("verified", wording.layer_name(layer), None) if layer in skill.layers else ""
                for layer in layers
            ),
            tag(
                "b.warned" if skill.layers == ["unit"] else "span",
                "; ".join(wording.caveats(skill)),
            ),
        ]
        for skill in skills
    ]
    markup.show(
        section(tr("What each layer proves by itself")),
        tables.grid([tr("Layer"), *map(wording.figure_name, FIGURES)], figures),
        section(tr("Verified skills, and the layers that prove them")),
        tables.grid([tr("Skill"), *map(wording.layer_name, layers), tr("Notes")], rows),
        pager,
    )
