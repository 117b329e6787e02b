"""What was lost and gained between two runs, each with a link to its cause."""

from collections import defaultdict
from collections.abc import Sequence

from markupsafe import Markup

from coverage_core.api.display import certainty_text, state_or_absent
from coverage_core.api.results import ChangeCause, Diff, MapEdit, TargetChange
from coverage_core.language import tr
from dashboard import address
from dashboard.view import View
from dashboard.widgets.markup import badge, bullets, folded, link, muted, named, tag

_CAUSES = 3


def comparison(diff: Diff, **choices: object) -> str:
    return address.to("compare", old=diff.old.name, run=diff.new.name, **choices)


def grouped(changes: Sequence[TargetChange]) -> list[list[TargetChange]]:
    """A skill that changed, with its scenarios that did too. Skills come first."""
    skills = {change.tag for change in changes if change.kind == "skill"}
    groups = defaultdict(list)
    for change in sorted(changes, key=lambda change: change.kind != "skill"):
        skill = change.tag.partition("/")[0]
        groups[skill if skill in skills else change.tag].append(change)
    return list(groups.values())


def change_cards(view: View, diff: Diff, most: int) -> list[Markup]:
    """Losses first, but never so many that no gain is shown."""
    lost, gained = grouped(diff.lost), grouped(diff.gained)
    groups = (lost[: most - bool(gained)] + gained)[:most]
    cards = [change_card(view, diff, group) for group in groups]
    cards = cards or [muted(tr("No skill or scenario was gained or lost."))]
    if diff.map_edits:
        edits = sorted(diff.map_edits, key=lambda edit: not edit.loosens)
        cards.append(tag("div.item", tag("b", tr("Map edits")), edit_list(edits, _CAUSES)))
    return cards


def edit_list(edits: Sequence[MapEdit], most: int) -> Markup:
    def lines(some: Sequence[MapEdit]) -> Markup | None:
        return bullets(
            [edit.text, tag("b.warned", f" {tr('Loosens')}") if edit.loosens else None]
            for edit in some
        )

    rest = edits[most:]
    more = folded(tr("and {count} more", count=len(rest)), lines(rest)) if rest else None
    return tag("div", lines(edits[:most]), more)


def change_card(view: View, diff: Diff, group: Sequence[TargetChange]) -> Markup:
    change, *scenarios = group

    def href(of: TargetChange) -> str | None:
        return view.evidence(tag=of.tag, run=diff.new.name) if of.new else None

    old, new = (badge(s) if s else state_or_absent(s) for s in (change.old, change.new))
    causes = list({cause.text: cause for each in group for cause in each.causes}.values())
    also = [link(scenario.tag.partition("/")[2], href(scenario)) for scenario in scenarios]
    more = len(causes) - _CAUSES
    return tag(
        "div.item",
        tag("div.line", tag("b", named(change, href(change))), tag("span.states", old, " → ", new)),
        [_cause(diff, cause) for cause in causes[:_CAUSES]],
        muted(tr("and {count} more", count=more)) if more > 0 else None,
        tag("p.links.muted", tr("With its scenarios:"), also) if also else None,
    )


def _cause(diff: Diff, cause: ChangeCause) -> Markup:
    href = comparison(diff, test=cause.test_id) if cause.test_id else None
    certainty = tag("span.note", certainty_text(cause.certainty)) if cause.certainty else None
    return tag("p.cause", link(cause.text, href), " ", certainty)
