"""Finds what changed between two runs, and how much of that came from tests or from the map."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Literal

from msgspec import Struct

from coverage_core.coverage.report import Report, RunHeading, State, TargetReport, TestResult
from coverage_core.language import tr
from coverage_core.review.causes import ChangeCause, TestCauses
from coverage_core.review.chance import Certainty, Chance, Recent, Shift
from coverage_core.review.map_edits import MapEdit, map_edits
from coverage_core.review.tallies import Tally, TestPairs
from coverage_core.skillmap.model import SkillMap


class FigureChange(Struct, frozen=True):
    """How a figure moved. `from_tests` and `from_map` sum exactly to `change`."""

    old: Fraction | None
    new: Fraction | None
    change: Fraction | None
    from_tests: Fraction | None
    from_map: Fraction | None
    certainty: Certainty | None = None  # It is noise only if every gain and loss in it is.


class TargetChange(Struct, frozen=True):
    """A skill, scenario or path whose state changed, with the causes."""

    tag: str
    name: str
    kind: str
    old: State | None  # None: not in that map
    new: State | None
    causes: list[ChangeCause]
    shift: Shift | None = None  # This says how sure it is, for a target that both maps have.


class TestChange(Struct, frozen=True):
    """A test that passes more often, passes less often, or calls other tools."""

    test_id: str
    change: Literal["regressed", "fixed", "changed-path"]
    old: TestResult
    new: TestResult
    certainty: Certainty | None


class Diff(Struct, frozen=True):
    """All that changed between two runs."""

    old: RunHeading
    new: RunHeading
    figures: dict[str, FigureChange]
    gained: list[TargetChange]
    lost: list[TargetChange]
    map_edits: list[MapEdit]
    regressed: list[TestChange]
    fixed: list[TestChange]
    changed_path: list[TestChange]
    added_tests: list[str]
    removed_tests: list[str]
    moved_tests: dict[str, str]  # Each old id gives the new one.
    old_map: SkillMap
    new_map: SkillMap
    slides: list[Shift] = []  # These were lost before the old run, and only now prove to be real.


def diff_reports(
    old: Report, remapped: Report | None, new: Report, recent: Recent | None = None
) -> Diff:
    """Compare two reports. `remapped`, the old run under the new map, shows what the map did.

    A JSON report cannot be judged again, so it may have none; changes are then left unsplit.
    """
    edits = map_edits(old.map, new.map)
    chance = Chance(Tally.of(old), Tally.of(new), recent)
    changes = list(_target_changes(old, remapped, new, edits, chance.gains | chance.drops))
    changed, certainties = {change.tag for change in changes}, chance.of_tests()
    noise = chance.of_figures()
    pairs = TestPairs((remapped or old).test_results, new.test_results)
    before, after = pairs.old, pairs.new
    tests = [
        c
        for key in after
        if key in before
        for c in _test_changes(before[key], after[key], certainties.get(key))
    ]
    return Diff(
        old=old.run,
        new=new.run,
        figures={
            figure: _figure_change(figure, old, remapped, new, noise.get(figure))
            for figure in old.coverage.__struct_fields__
        },
        gained=[change for change in changes if change.new == "verified"],
        lost=[change for change in changes if change.old == "verified"],
        map_edits=edits,
        regressed=[test for test in tests if test.change == "regressed"],
        fixed=[test for test in tests if test.change == "fixed"],
        changed_path=[test for test in tests if test.change == "changed-path"],
        added_tests=[test.test_id for key, test in after.items() if key not in before],
        removed_tests=[test.test_id for key, test in before.items() if key not in after],
        moved_tests={before[key].test_id: after[key].test_id for key in pairs.moved},
        old_map=old.map,
        new_map=new.map,
        slides=[slide for tag, slide in chance.drops.items() if tag not in changed],
    )


def _figure_change(
    figure: str, then: Report, between: Report | None, now: Report, certainty: Certainty | None
) -> FigureChange:
    old, new = getattr(then.coverage, figure), getattr(now.coverage, figure)
    remapped = getattr(between.coverage, figure) if between else None
    if old is None or new is None:
        return FigureChange(old, new, None, None, None)
    if remapped is None:
        return FigureChange(old, new, new - old, None, None, certainty)
    return FigureChange(old, new, new - old, new - remapped, remapped - old, certainty)


def _target_changes(
    old: Report,
    remapped: Report | None,
    new: Report,
    edits: list[MapEdit],
    shifts: Mapping[str, Shift],
) -> Iterator[TargetChange]:
    before, middle, after = ({t.tag: t for t in r.targets()} for r in (old, remapped or old, new))
    test_causes = TestCauses(remapped or old, new, same_map=remapped is not None)
    for tag, target in (before | after).items():
        was, now = before.get(tag), after.get(tag)
        if _verified(was) == _verified(now):
            continue
        causes, shift = [], shifts.get(tag)
        if now and tag in middle and middle[tag].verified != now.verified:
            causes = test_causes.between(middle[tag], now, shift.certainty if shift else None)
        causes = causes or _map_causes(tag, edits)
        yield TargetChange(tag, target.name, target.kind, _state(was), _state(now), causes, shift)


def _map_causes(tag: str, edits: list[MapEdit]) -> list[ChangeCause]:
    """Blame the edits within a target's skill, or else those to the settings, or else any."""
    skill = tag.partition("/")[0]
    near = [edit for edit in edits if edit.tag and edit.tag.partition("/")[0] == skill]
    blamed = near or [edit for edit in edits if not edit.tag] or edits
    return [ChangeCause("map", None, tr("Map edit: {edit}", edit=edit.text)) for edit in blamed]


def _test_changes(
    old: TestResult, new: TestResult, certainty: Certainty | None
) -> Iterator[TestChange]:
    if old.trials and new.trials and (shift := new.passed * old.trials - old.passed * new.trials):
        yield TestChange(new.test_id, "fixed" if shift > 0 else "regressed", old, new, certainty)
    if old.tool_paths and new.tool_paths and old.tool_paths[0] != new.tool_paths[0]:
        yield TestChange(new.test_id, "changed-path", old, new, None)


def _verified(target: TargetReport | None) -> bool:
    return target is not None and target.verified


def _state(target: TargetReport | None) -> State | None:
    return target.state if target else None
