"""Compiles a map into what each skill, scenario and path asks of a trial."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from coverage_core.skillmap.matcher import Matcher
from coverage_core.skillmap.model import Claimable, InteractionPath, Scenario, Skill, SkillMap
from coverage_core.skillmap.rules import Rule


@dataclass(eq=False)
class Target:
    """A target is a skill, a scenario or a path. Its rules are indexes into `Targets.matcher`."""

    tag: str
    item: Claimable
    kind: str
    confirm: bool
    rules: frozenset[int] = frozenset()  # those that confirm a tag: shared and borrowed ones too
    own: frozenset[int] = frozenset()  # those that show it with no tag
    trying_confirms: bool = False
    speaks_for: "Target | None" = None
    steps: list["Target"] = field(default_factory=list)


class Targets:
    """These are all the targets of a map, with one matcher for their rules."""

    def __init__(self, skill_map: SkillMap) -> None:
        self.map = skill_map
        self.shared = shared_rules(skill_map)
        self.by_tag: dict[str, Target] = {}
        self.paths: list[Target] = []
        self._rules: list[Rule] = []
        for skill in skill_map.active:
            self._add_skill(skill)
        for path in skill_map.paths:
            if all(step in self.by_tag for step in path.steps):  # else a step is not active
                self._add_path(path)
        self.matcher = Matcher(self._rules)
        self.owner_of = {rule: target for target in self.by_tag.values() for rule in target.own}
        self.paths_through: dict[Target, list[Target]] = defaultdict(list)
        for target in self.paths:
            self.paths_through[target.steps[0]].append(target)

    def _add_skill(self, skill: Skill) -> None:
        target = Target(skill.id, skill, "skill", _nearest(skill.confirm, self.map.confirm))
        target.rules, target.own = self._number(skill.tools)
        self.by_tag[target.tag] = target
        guardrail = is_guardrail(skill)
        for scenario in skill.scenarios:
            confirm = _nearest(scenario.confirm, target.confirm)
            part = Target(f"{skill.id}/{scenario.id}", scenario, scenario.kind, confirm)
            part.rules, part.own = self._number(scenario.tools)
            if not scenario.tools and scenario.kind != "safety":  # a right refusal calls no tool
                part.rules = target.rules
            part.trying_confirms = scenario.kind != "normal"
            part.speaks_for = target if guardrail or _about_normal_work(scenario) else None
            self.by_tag[part.tag] = part

    def _add_path(self, path: InteractionPath) -> None:
        target = Target(path.id, path, path.kind, _nearest(path.confirm, self.map.confirm))
        target.steps = [self.by_tag[step] for step in path.steps]
        self.by_tag[target.tag] = target
        self.paths.append(target)

    def _number(self, rules: Iterable[Rule]) -> tuple[frozenset[int], frozenset[int]]:
        first = len(self._rules)
        self._rules += rules
        numbers = frozenset(range(first, len(self._rules)))
        return numbers, frozenset(n for n in numbers if self._rules[n].identity not in self.shared)


def shared_rules(skill_map: SkillMap) -> set[str]:
    """Return the identities of the rules that more than one active skill lists."""
    listed = Counter(
        identity
        for skill in skill_map.active
        for identity in {rule.identity for rule in skill.all_rules()}
    )
    return {identity for identity, skills in listed.items() if skills > 1}


def is_guardrail(skill: Skill) -> bool:
    """Tell whether a skill has no rules, and only safety and tool-error scenarios."""
    return bool(skill.scenarios) and not (
        skill.tools or any(map(_about_normal_work, skill.scenarios))
    )


def _about_normal_work(scenario: Scenario) -> bool:
    return scenario.kind not in ("tool-error", "safety")


def _nearest(own: bool | None, above: bool) -> bool:
    return above if own is None else own
