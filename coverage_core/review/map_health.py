"""Finds where a valid map may still mislead, on its own and beside what the runs did."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from coverage_core.coverage.targets import Targets
from coverage_core.errors import did_you_mean
from coverage_core.ingest.testnames import TestNames
from coverage_core.language import tr
from coverage_core.review.terms import some
from coverage_core.skillmap.matcher import Matcher
from coverage_core.skillmap.model import SkillMap
from coverage_core.skillmap.rules import Rule
from coverage_core.store.database import Connection
from coverage_core.store.usage import matched_rules, tags_used, test_ids, tools_used


def rule_notes(skill_map: SkillMap) -> Iterator[str]:
    """Point out rules that cannot tell skills apart, or cannot see what they look for."""
    listers: dict[str, dict[str, Rule]] = defaultdict(dict)
    for skill in skill_map.active:
        for rule in skill.all_rules():
            listers[rule.identity].setdefault(skill.id, rule)
            tests = (t for t in (*rule.args.values(), *rule.result.values()) if isinstance(t, dict))
            if any("@" in str(test.get("matches", "")) for test in tests):
                yield tr(
                    "{tag}: {rule} cannot match an e-mail address, which is masked first. Match "
                    "the whole address, or “<email”.",
                    tag=skill.id,
                    rule=rule,
                )
    own = []
    for by_skill in listers.values():
        skill_id, rule = next(iter(by_skill.items()))
        if len(by_skill) > 1:
            yield tr(
                "The rule {rule} is shared by {skills}, so it only ever confirms a tag.",
                rule=rule,
                skills=some(list(by_skill)),
            )
        else:
            own.append((skill_id, rule))
    matcher = Matcher(rule for _, rule in own)
    groups = (matcher.naming(name) for name in dict.fromkeys(rule.name for _, rule in own))
    for first, second in sorted({pair for g in groups for pair in combinations(sorted(g), 2)}):
        (skill_a, rule_a), (skill_b, rule_b) = own[first], own[second]
        if skill_a != skill_b and (rule_a.implies(rule_b) or rule_b.implies(rule_a)):
            yield tr(
                "The rules {rule} of {skill} and {other_rule} of {other} overlap: one call can "
                "show both.",
                rule=rule_a,
                skill=skill_a,
                other_rule=rule_b,
                other=skill_b,
            )


def usage_notes(skill_map: SkillMap, db: Connection) -> Iterator[str]:
    """Point out where the map and the stored runs have drifted apart."""
    targets, tools = Targets(skill_map), tools_used(db)
    if unmapped := skill_map.unmapped(tools):
        yield tr("Tools that no skill maps: {tools}.", tools=", ".join(unmapped))
    matched, tests = matched_rules(db, targets.matcher, skill_map), TestNames(test_ids(db))
    for tag, target in targets.by_tag.items():
        for index in sorted(target.rules - matched) if getattr(target.item, "tools", ()) else ():
            rule = targets.matcher.rules[index]
            hint = "" if any(map(rule.names, tools)) else did_you_mean(rule.name, tools)
            yield tr("{tag}: the rule {rule} never matched.", tag=tag, rule=rule) + hint
        for glob in target.item.tests:
            if not tests.matching(glob):
                yield tr("{tag}: the test glob {glob} never matched.", tag=tag, glob=glob)
    for rule in skill_map.error_when:
        if tools and not any(map(rule.names, tools)):
            sentence = tr("{tag}: the rule {rule} never matched.", tag="error_when", rule=rule)
            yield sentence + did_you_mean(rule.name, tools)
    for tag in sorted(tags_used(db) - skill_map.tags):
        sentence = tr("The tag “{tag}” names nothing in the map.", tag=tag)
        yield sentence + did_you_mean(tag, skill_map.tags)
    if bare := [skill.id for skill in skill_map.active if not skill.scenarios]:
        yield tr("Skills without scenarios: {skills}.", skills=", ".join(bare))
