"""What was lost and gained between two runs, each with a link to its cause."""

from collections import defaultdict
from collections.abc import Sequence

from markupsafe import Markup

from coverage_core.api import Run
from coverage_core.api.display import certainty_text, state_or_absent, wording
from coverage_core.api.results import (
    ChangeCause,
    Diff,
    MapEdit,
    TargetChange,
    branch_of,
    runs_before,
)
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets import controls
from dashboard.widgets.markup import badge, link, muted, named, short_list, tag

_CAUSES = 3


def choose_maps(labelled: bool = True, as_on_overview: bool = False) -> str:
    """Ask under which maps runs are judged. The answer is the `maps` of `View.diff`."""
    options = {"then": tr("as measured then"), "today": tr("under today's map")}
    if as_on_overview:
        options["overview"] = tr("as on Overview")
    return controls.switch(tr("Map"), "map", options, labelled=labelled)


def comparison(diff: Diff, maps: str, **choices: object) -> str:
    """Link to the Compare page, where the runs are judged under the same `maps` as here."""
    under = None if maps == "then" else maps
    return address.to("compare", old=diff.old.name, run=diff.new.name, map=under, **choices)


def grouped(changes: Sequence[TargetChange]) -> list[list[TargetChange]]:
    """Put each changed skill with its scenarios. Skills lead, and what could be noise is last."""
    skills = {change.tag for change in changes if change.kind == "skill"}
    groups = defaultdict(list)
    for change in sorted(changes, key=lambda change: change.kind != "skill"):
        skill = change.tag.partition("/")[0]
        groups[skill if skill in skills else change.tag].append(change)
    return sorted(groups.values(), key=lambda group: all(map(_could_be_noise, group)))


def _could_be_noise(change: TargetChange) -> bool:
    return change.shift is not None and change.shift.certainty == "noise"


def change_cards(view: View, diff: Diff, most: int, maps: str) -> list[Markup]:
    """Losses first, but never so many that no gain is shown. A line counts what is left out."""
    lost, gained = grouped(diff.lost), grouped(diff.gained)
    shown = lost[: most - bool(gained)]
    groups = (shown + gained)[:most]
    cards = [change_card(view, diff, group, maps) for group in groups]
    cards = cards or [muted(tr("No skill or scenario was gained or lost."))]
    hidden = lost[len(shown) :], gained[len(groups) - len(shown) :]
    if any(hidden):
        more_lost, more_gained = (sum(map(len, side)) for side in hidden)
        rest = tr(
            "Not shown: {lost} more lost, {gained} more gained", lost=more_lost, gained=more_gained
        )
        cards.append(tag("a.item.rest", rest, href=comparison(diff, maps)))
    slides = [slide for slide in diff.slides if slide.certainty]
    cards += [tag("div.item", tag("b", s.tag), muted(wording.shift_text(s))) for s in slides]
    if diff.map_edits:
        edits = sorted(diff.map_edits, key=lambda edit: not edit.loosens)
        cards.append(tag("div.item", tag("b", tr("Map edits")), edit_list(edits, _CAUSES)))
    return cards


def passed_over(view: View, after: Run | None, before: Run | None = None) -> str | None:
    """Say which runs between two others do not count, and why."""
    line = {run.run_id for run in view.main_line}
    runs = runs_before(view.runs, before) if before else view.runs
    newer = runs[len(runs_before(runs, after)) + 1 :] if after else runs
    others = [run for run in newer if run.run_id not in line]
    if not others:
        return None
    names = [f"{r.name} ({tr('partial run') if r.partial else branch_of(r)})" for r in others[::-1]]
    main = next(filter(None, map(branch_of, reversed(view.main_line))), None)
    return tr(
        "Newer runs that are not on the main line ({branch}) are passed over: {runs}.",
        branch=view.project.skill_map.main_branch or main or tr("no branch"),
        runs=wording.some(names, 3),
    )


def edit_list(edits: Sequence[MapEdit], most: int) -> Markup:
    loosens = tag("b.warned", f" {tr('Loosens')}")
    return short_list([[edit.text, loosens if edit.loosens else None] for edit in edits], most)


def change_card(view: View, diff: Diff, group: Sequence[TargetChange], maps: str) -> Markup:
    change, *scenarios = group

    def href(of: TargetChange) -> str | None:
        return view.evidence(tag=of.tag, run=diff.new.name) if of.new else None

    old, new = (badge(s) if s else state_or_absent(s) for s in (change.old, change.new))
    causes: dict[str, ChangeCause] = {}
    for cause in (cause for each in group for cause in each.causes):
        causes.setdefault(cause.text, cause)  # The card is the skill's, and so is the certainty.
    also = [link(scenario.tag.partition("/")[2], href(scenario)) for scenario in scenarios]
    more = len(causes) - _CAUSES
    return tag(
        "div.item",
        tag("div.line", tag("b", named(change, href(change))), tag("span.states", old, " → ", new)),
        [_cause(diff, cause, maps) for cause in list(causes.values())[:_CAUSES]],
        muted(tr("and {count} more", count=more)) if more > 0 else None,
        muted(wording.shift_text(change.shift))
        if change.shift and change.shift.certainty
        else None,
        tag("p.links.muted", tr("With its scenarios:"), also) if also else None,
    )


def _cause(diff: Diff, cause: ChangeCause, maps: str) -> Markup:
    href = comparison(diff, maps, test=cause.test_id) if cause.test_id else None
    certainty = tag("span.note", certainty_text(cause.certainty)) if cause.certainty else None
    return tag("p.cause", link(cause.text, href), " ", certainty)
