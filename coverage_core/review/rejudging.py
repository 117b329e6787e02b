"""Brings a run's summary up to date with an edited map, judging only what the edit touches.

Anything that is not listed here as harmless counts as a change, so a key that is added to the map
later can cost time but cannot leave a stale state.
"""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from msgspec import structs

from coverage_core.coverage.evaluation import evaluate, judge_states
from coverage_core.coverage.figures import Worth
from coverage_core.coverage.report import RunHeading
from coverage_core.coverage.targets import Targets
from coverage_core.review.history import Summary
from coverage_core.skillmap.model import Skill, SkillMap
from coverage_core.store.facts import Facts

# No state and no metric depends on these keys. Skills and paths are compared one by one.
_HARMLESS_IN_MAP = {"name", "description", "draft", "timezone", "gate", "skills", "paths"}
_WORDS = {"name", "description", "examples"}
_HARMLESS_IN_SKILL: dict[str, Any] = {
    **dict.fromkeys([*_WORDS, "priority", "weight", "owner", "depends_on"], True),
    "scenarios": {"__all__": _WORDS},
}


def touches_everything(old: SkillMap, new: SkillMap) -> bool:
    """Tell whether an edit changed a setting, such as `stability`, that all skills depend on."""
    before, after = (
        (m.model_dump_json(exclude=_HARMLESS_IN_MAP), m.stated_pass_score) for m in (old, new)
    )
    return before != after


class Rejudging:
    """Turns summaries under an old map into summaries under a new one with the same settings."""

    def __init__(self, old: SkillMap, new: SkillMap) -> None:
        targets = Targets(new)
        before, after = _definitions(Targets(old)), _definitions(targets)
        self._touched = {key for key in after if after[key] != before.get(key)}
        self._part = Targets(_part_of(new, self._touched))
        blank = evaluate(Facts([], {}, []), targets, RunHeading(None, datetime.now(UTC), {}, []))
        self._blank, self._worth = Summary.of(blank), Worth(blank.skills, blank.paths)

    def summary(self, old: Summary, read: Callable[[SkillMap], Facts]) -> Summary:
        """Update a summary. `read` gives the facts of its run that bear on a part of the map."""
        states = old.states | old.other_states
        if self._touched:
            judged = judge_states(read(self._part.map), self._part)
            states |= {t: s for t, s in judged.items() if t.partition("/")[0] in self._touched}
        return structs.replace(
            old,
            coverage=self._worth.coverage(states),
            states={tag: states[tag] for tag in self._blank.states},
            other_states={tag: states[tag] for tag in self._blank.other_states},
            thresholds=self._blank.thresholds,
        )


def _definitions(targets: Targets) -> dict[str, object]:
    """Return all that the state of each active skill and path depends on, by its id."""
    found: dict[str, object] = {
        skill.id: (
            skill.model_dump_json(exclude=_HARMLESS_IN_SKILL),
            _rules([skill]) & targets.shared,
        )
        for skill in targets.map.active
    }
    for path in targets.paths:
        steps = [found[step.tag.partition("/")[0]] for step in path.steps]
        found[path.tag] = path.item.model_dump_json(exclude=_WORDS), steps
    return found


def _part_of(skill_map: SkillMap, ids: set[str]) -> SkillMap:
    """Cut a map down to some skills and paths, their steps, and the skills that share a rule."""
    paths = tuple(path for path in skill_map.paths if path.id in ids)
    ids = ids | {step.partition("/")[0] for path in paths for step in path.steps}
    rules = _rules(skill for skill in skill_map.active if skill.id in ids)
    skills = tuple(s for s in skill_map.active if s.id in ids or _rules([s]) & rules)
    settings = {key: getattr(skill_map, key) for key in skill_map.model_fields_set}
    settings.update(skills=skills, paths=paths)
    return SkillMap.model_construct(**settings)


def _rules(skills: Iterable[Skill]) -> set[str]:
    return {rule.identity for skill in skills for rule in skill.all_rules()}
