"""Ranks the tests to write next: every gap, with the exact gain of closing it."""

import json
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction

from msgspec import Struct, structs

from coverage_core.coverage.figures import FIGURES, Worth
from coverage_core.coverage.prerequisites import Prerequisites
from coverage_core.coverage.report import Report, SkillReport, TargetReport
from coverage_core.coverage.targets import Targets
from coverage_core.review.gate import missed_figures


class Gap(Struct, frozen=True):
    """A skill, scenario or path that is not verified, and what verifying it would gain."""

    target: TargetReport
    skill: SkillReport | None  # None for a path
    closes: list[str]  # its tag, and its skill's if one test proves both
    gain: dict[str, Fraction]  # percentage points, by figure
    demand: Fraction | None  # its skill's share of production requests


class NextTests:
    """The gaps of a report, the most valuable first."""

    def __init__(self, report: Report, demand: Mapping[str, Fraction] | None = None) -> None:
        """Rank by gain. Given each skill's share of traffic, rank by that first."""
        self._report = report
        self._targets = Targets(report.map)
        self._worth = Worth(report.skills, report.paths).of
        self._prerequisites = Prerequisites(report.map)
        gaps = [
            self._gap(target, skill, (demand and demand.get(skill.id, Fraction(0))) or None)
            for skill in report.skills
            for target in (skill, *skill.scenarios)
            if not target.verified
        ] + [self._gap(path, None, None) for path in report.paths if not path.verified]
        # A verified skill is a gap too if no test would notice that its tools are broken.
        guarding = {"guarded": Fraction(100, len(report.skills) or 1)}
        gaps += [
            Gap(skill, skill, [skill.tag], guarding, (demand and demand.get(skill.id)) or None)
            for skill in report.skills
            if skill.guarded is False
        ]
        self.gaps = sorted(gaps, key=lambda gap: (-(gap.demand or 0), -_total(gap.gain)))

    def distinct(self, most: int) -> list[Gap]:
        """Return the top gaps, without those whose gain an earlier one has taken."""
        chosen: list[Gap] = []
        closed: set[str] = set()
        for gap in self.gaps:
            if len(chosen) < most and closed.isdisjoint(gap.closes):
                chosen.append(gap)
                closed.update(gap.closes)
        return chosen

    def out_of_risk(self, gap: Gap) -> list[str]:
        """List the skills that are at risk now, and would not be with this gap closed."""
        at_risk = [skill.id for skill in self._report.skills if skill.at_risk]
        if not at_risk or not gap.skill or gap.skill.id not in gap.closes:
            return []
        verified = {skill.id for skill in self._report.skills if skill.verified}
        unmet = self._prerequisites.unmet(verified | {gap.skill.id})
        return [skill for skill in at_risk if not unmet[skill]]

    def way_to_gate(self) -> list[Gap]:
        """List gaps which, closed together, meet every threshold and safety scenario."""
        coverage, closed, way = self._report.coverage, set[str](), []

        def take(gap: Gap) -> None:
            nonlocal coverage
            newly = (tag for tag in gap.closes if tag not in closed)
            gain = gap.gain if gap.target.verified else self._gain(newly)
            raised = {figure: getattr(coverage, figure) + points for figure, points in gain.items()}
            coverage = structs.replace(coverage, **raised)
            closed.update(gap.closes)
            way.append(gap)

        for gap in self.gaps:
            unguarded_p0 = gap.target.verified and gap.skill and gap.skill.priority == "P0"
            if gap.target.kind == "safety" or unguarded_p0:
                take(gap)
        for figure in ("p0", "weighted", "basic", "depth", "guarded"):
            if figure not in missed_figures(coverage, self._report.map):
                continue
            helpful = [gap for gap in self.gaps if figure in gap.gain]
            for gap in sorted(helpful, key=lambda gap: -gap.gain[figure]):
                left = [tag for tag in gap.closes if tag not in closed]
                adds = any(figure in (*self._worth[tag], "guarded") for tag in left)
                if adds and figure in missed_figures(coverage, self._report.map):
                    take(gap)
        return way

    def skeleton(self, gap: Gap) -> str:
        """Write a pytest test to copy. It fails until someone has written its assertion."""
        target = self._targets.by_tag[gap.target.tag]
        rules = self._targets.matcher.rules
        examples = getattr(target.item, "examples", ()) or (
            getattr(self._targets.by_tag[gap.skill.id].item, "examples", ()) if gap.skill else ()
        )
        name = "_".join(re.findall(r"[^\W_]+", gap.target.tag.lower()))
        lines = [
            f"@pytest.mark.skill({_quoted(gap.target.tag)})",
            f"def test_{name if f'_{name}'.isidentifier() else 'gap'}(skill_trace):",
            f"    reply = run_agent({_quoted(examples[0] if examples else '...')})",
        ]
        for step in target.steps or [target]:
            if step.confirm and step.rules:
                calls = " or ".join(str(rules[index]) for index in sorted(step.rules))
                lines.append(f"    # The agent must call {' '.join(calls.split())}")
        return "\n".join([*lines, '    pytest.fail(f"Say what a right reply holds: {reply}")'])

    def _gap(self, target: TargetReport, skill: SkillReport | None, demand: Fraction | None) -> Gap:
        closes = [target.tag]
        if skill and target is not skill and not skill.verified and self._proves_skill(target.tag):
            closes.append(skill.tag)
        return Gap(target, skill, closes, self._gain(closes), demand)

    def _proves_skill(self, tag: str) -> bool:
        """Tell whether a test that verifies this scenario is sure to verify its skill."""
        scenario = self._targets.by_tag[tag]
        skill, rules = scenario.speaks_for, self._targets.matcher.rules
        if skill is None or not (skill.rules and skill.confirm):
            return skill is not None
        return scenario.confirm and all(
            any(rules[own].implies(rules[above]) for above in skill.rules) for own in scenario.rules
        )

    def _gain(self, tags: Iterable[str]) -> dict[str, Fraction]:
        return {figure: points for tag in tags for figure, points in self._worth[tag].items()}


def _total(gain: Mapping[str, Fraction]) -> float:
    return sum(float(gain.get(figure, 0)) for figure in (*FIGURES, "guarded"))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
