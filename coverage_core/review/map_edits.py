"""Finds what was edited between two maps, and whether it makes coverage easier to reach."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from coverage_core.coverage.targets import shared_rules
from coverage_core.language import tr
from coverage_core.review.terms import prerequisites_text
from coverage_core.skillmap.model import Claimable, SkillMap
from coverage_core.skillmap.rules import Rule


class MapEdit(Struct, frozen=True):
    """One difference between two maps, in words."""

    tag: str | None  # None for a setting of the whole map
    text: str
    loosens: bool


def _lowered(old: Any, new: Any) -> bool:
    return old is not None and (new is None or new < old)


def _turned_on(old: Any, new: Any) -> bool:
    return bool(new)


def _gained(old: Any, new: Any) -> bool:
    return bool(set(new) - set(old))


def _lost(old: Any, new: Any) -> bool:
    return bool(set(old) - set(new))


def _always(old: Any, new: Any) -> bool:
    return True


def _rules_widened(old: Sequence[Rule], new: Sequence[Rule]) -> bool:
    """Tell whether rules got easier to meet: a rule was added, or none is left to check a tag."""
    return not new or not all(any(rule.implies(known) for known in old) for rule in new)


def _errors_narrowed(old: Sequence[Rule], new: Sequence[Rule]) -> bool:
    """Tell whether some call that used to count as failed may now count as a success."""
    return not all(any(known.implies(rule) for rule in new) for known in old)


# For each key that bears on a verdict: does this change loosen it?
_LOOSENS: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(("stability", "pass_score", "pass_rate"), _lowered),
    **dict.fromkeys(("basic", "p0", "weighted", "depth", "guarded"), _lowered),
    **dict.fromkeys(("allow_drop", "allow_new_tools"), _turned_on),
    **dict.fromkeys(("ignore_tools", "tests"), _gained),
    **dict.fromkeys(("weight", "priority", "kind", "steps"), _always),  # these cut both ways
    **dict.fromkeys(("depends_on", "require"), _lost),
    "error_when": _errors_narrowed,
    "confirm": lambda old, new: new is False or (old is True and new is None),
    "status": lambda old, new: old == "active",
    "tools": _rules_widened,
}


def map_edits(old: SkillMap, new: SkillMap) -> list[MapEdit]:
    """List the edits between two maps that bear on coverage."""
    if old.digest == new.digest:
        return []
    edits = [*_changed_keys(None, old, new), *_changed_keys(None, old.gate, new.gate)]
    before, after = _items(old), _items(new)
    for tag in before | after:
        skill = tag.partition("/")[0]
        if tag in before and tag in after:
            edits += _changed_keys(tag, before[tag], after[tag])
        elif tag == skill or (skill in before and skill in after):
            text = (
                tr("{tag} was added.", tag=tag)
                if tag in after
                else tr("{tag} was removed.", tag=tag)
            )
            edits.append(MapEdit(tag, text, loosens=tag in before))
    return edits + list(_no_longer_shared(old, new))


def _items(skill_map: SkillMap) -> dict[str, Claimable]:
    items: dict[str, Claimable] = {}
    for skill in skill_map.skills:
        items[skill.id] = skill
        items |= {f"{skill.id}/{scenario.id}": scenario for scenario in skill.scenarios}
    return items | {path.id: path for path in skill_map.paths}


def _changed_keys(tag: str | None, old: Any, new: Any) -> Iterator[MapEdit]:
    for key in (key for key in _LOOSENS if key in vars(old) and key in vars(new)):
        before, after = getattr(old, key), getattr(new, key)
        if _comparable(key, before) != _comparable(key, after):
            change = f"{key} {_shown(key, before)} → {_shown(key, after)}"
            yield MapEdit(tag, f"{tag}: {change}" if tag else change, _LOOSENS[key](before, after))


def _no_longer_shared(old: SkillMap, new: SkillMap) -> Iterator[MapEdit]:
    freed = shared_rules(old) - shared_rules(new)
    for skill in new.active:
        for rule in dict.fromkeys(
            str(rule) for rule in skill.all_rules() if rule.identity in freed
        ):
            text = tr(
                "{tag}: {rule} is no longer shared, so it counts without a tag.",
                tag=skill.id,
                rule=rule,
            )
            yield MapEdit(skill.id, text, loosens=True)


def _comparable(key: str, value: Any) -> Any:
    if key in ("tools", "error_when"):
        return {rule.identity for rule in value}
    return set(value) if isinstance(value, tuple) and key != "steps" else value


def _shown(key: str, value: Any) -> str:
    if isinstance(value, tuple):
        return (
            f"[{prerequisites_text(value) if key == 'depends_on' else ', '.join(map(str, value))}]"
        )
    if value is None:
        return tr("not set")
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
