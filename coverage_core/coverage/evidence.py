"""Finds what one trial, or one trace without a result, shows about each target."""

from collections.abc import Collection
from typing import NamedTuple

from coverage_core.coverage.targets import Target, Targets
from coverage_core.skillmap.matcher import Match


class Bearing(NamedTuple):
    """A bearing is what one trial shows about one target."""

    claims: frozenset[str] = frozenset()  # The trial claims the target through these tags.
    shown: bool = False
    tried: bool = False  # It called one of the target's own rules, even if the call errored.
    confirmed: bool = False  # A call backs it, so it does not rest on a tag alone.


UNTOUCHED = Bearing()


def bearings(
    targets: Targets, named: Collection[Target], match: Match, believed: bool
) -> dict[Target, Bearing]:
    """Return what one trial shows about each skill, scenario and path that it touches.

    Its tags and globs name the targets in `named`. No call can contradict a `believed` trial.
    """
    touched = {target for target in named if not target.steps}
    touched.update(targets.owner_of[rule] for rule in match.tried if rule in targets.owner_of)
    found = {
        target: _bearing(target, _voucher(target, named), match, believed) for target in touched
    }
    for scenario, said in list(found.items()):
        if skill := scenario.speaks_for:
            now = _bearing(skill, said, match, believed)
            if before := found.get(skill):
                now = Bearing(before.claims | now.claims, *map(max, before[1:], now[1:]))
            found[skill] = now
    paths = {target for target in named if target.steps}
    paths.update(path for step in found for path in targets.paths_through.get(step, ()))
    for path in paths:
        found[path] = _path_bearing(path, _voucher(path, named).claims, found, match, believed)
    return {target: said for target, said in found.items() if said != UNTOUCHED}


def _voucher(target: Target, named: Collection[Target]) -> Bearing:
    """Return what a trial's tags say about a target, before its calls are looked at."""
    return Bearing(frozenset([target.tag]), shown=True) if target in named else UNTOUCHED


def _bearing(target: Target, voucher: Bearing, match: Match, believed: bool) -> Bearing:
    """Check against the calls what a tag, or a scenario that speaks for the target, vouches."""
    seen = not target.own.isdisjoint(match.matched.keys())
    calls = match.tried if target.trying_confirms else match.matched
    confirmed = not target.rules.isdisjoint(calls)
    contradicted = target.confirm and not believed and bool(target.rules) and not confirmed
    shown = seen or (voucher.shown and not contradicted)
    tried = not target.own.isdisjoint(match.tried.keys())
    return Bearing(voucher.claims, shown, tried, shown and (confirmed or voucher.confirmed))


def _path_bearing(
    path: Target, claims: frozenset[str], found: dict[Target, Bearing], match: Match, believed: bool
) -> Bearing:
    """Without a tag, a path needs every step shown; a conflict always needs its tag."""
    checkable = [step for step in path.steps if step.rules and step.confirm]
    calls = [confirming_calls(step, match) for step in checkable]
    every_step = all(step in found and found[step].shown for step in path.steps)
    if path.kind == "sequence":
        holds = _in_order(calls)
        seen = holds and every_step and len(checkable) == len(path.steps)
    elif path.kind == "branch":
        holds = all(calls)
        seen = holds and every_step and len(checkable) == len(path.steps)
    else:  # in a conflict, one of the skills may rightly give way
        holds = any(calls) or len(checkable) < len(path.steps)
        seen = False
    shown = seen or (bool(claims) and (holds or believed or not path.confirm))
    return Bearing(claims, shown, False, shown and holds and any(calls))


def confirming_calls(target: Target, match: Match) -> list[int]:
    """Return where in the trace the calls are that confirm a target."""
    calls = match.tried if target.trying_confirms else match.matched
    return [position for rule in target.rules for position in calls.get(rule, ())]


def _in_order(steps: list[list[int]]) -> bool:
    """Each step needs a call of its own, after that of the step before."""
    last = -1
    for positions in steps:
        last = min((position for position in positions if position > last), default=-1)
        if last < 0:
            return False
    return True
