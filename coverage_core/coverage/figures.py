"""Computes every figure exactly, and holds the one way to display it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import comb

from msgspec import structs

from coverage_core.coverage.report import (
    TESTED,
    Coverage,
    SkillReport,
    State,
    TargetReport,
    TestResult,
    TestTotals,
)
from coverage_core.language import tr
from coverage_core.skillmap.model import SkillMap, exact

FIGURES = ("basic", "weighted", "depth")


class Worth:
    """This holds the percentage points that each target adds to a figure once it is verified."""

    def __init__(self, skills: Sequence[SkillReport], paths: Sequence[TargetReport]) -> None:
        self.of: dict[str, dict[str, Fraction]] = {}
        weights = sum(skill.weight for skill in skills)
        critical = sum(skill.priority == "P0" for skill in skills)
        has_scenarios = any(skill.scenarios for skill in skills)
        for skill in skills:
            weighted = 100 * skill.weight / weights
            self.of[skill.tag] = {"basic": Fraction(100, len(skills)), "weighted": weighted}
            if skill.priority == "P0":
                self.of[skill.tag]["p0"] = Fraction(100, critical)
            if has_scenarios:
                parts: Sequence[TargetReport] = skill.scenarios or [skill]
                for part in parts:
                    self.of.setdefault(part.tag, {})["depth"] = weighted / len(parts)
        for path in paths:
            self.of[path.tag] = {"paths": Fraction(100, len(paths))}

    def coverage(self, states: Mapping[str, State]) -> Coverage:
        """Add up the figures, given the state of each target by its tag."""
        totals: dict[str, Fraction] = {}
        for tag, worth in self.of.items():
            for figure, points in worth.items():
                total = totals.setdefault(figure, Fraction(0))
                if states[tag] == "verified":
                    totals[figure] = total + points
        earned = {figure: totals.get(figure) for figure in (*FIGURES, "p0", "paths")}
        tested = [states[tag] in TESTED for tag, worth in self.of.items() if "basic" in worth]
        return Coverage(**earned, tested=share(sum(tested), len(tested)))


def coverage_of(skills: Sequence[SkillReport], paths: Sequence[TargetReport]) -> Coverage:
    """Compute the figures of judged skills and paths."""
    targets = (*skills, *(scenario for skill in skills for scenario in skill.scenarios), *paths)
    coverage = Worth(skills, paths).coverage({target.tag: target.state for target in targets})
    if not any(skill.audit for skill in skills):
        return coverage
    guarded = sum(bool(skill.guarded) for skill in skills)
    return structs.replace(coverage, guarded=share(guarded, len(skills)))


def tested_share(skills: Sequence[SkillReport]) -> Fraction | None:
    """Return the share of skills that some test really ran, whether or not it passed."""
    return share(sum(skill.tested for skill in skills), len(skills))


def pass_rate(target: TargetReport) -> Fraction | None:
    """Return the share of the trials that bear on a target which support it."""
    return share(target.passed_trials, target.trials)


def pass_rates(
    tests: Sequence[TestResult], every_test: bool = False
) -> tuple[dict[int, Fraction], dict[int, Fraction]]:
    """Return pass@k and pass^k for each k, averaged over the tests that have at least k trials.

    With `every_test`, k goes only as far as all tests do, so that a few cannot speak for the rest.
    """
    alike = Counter((test.trials, test.passed) for test in tests)
    any_passes, all_pass = {}, {}
    for k in range(1, (min if every_test else max)((n for n, _ in alike if n), default=0) + 1):
        enough = [(n, c, times) for (n, c), times in alike.items() if n >= k]
        scale = Fraction(100, sum(times for _, _, times in enough))
        any_passes[k] = scale * sum(t * (1 - _all_among(n - c, n, k)) for n, c, t in enough)
        all_pass[k] = scale * sum(t * _all_among(c, n, k) for n, c, t in enough)
    return any_passes, all_pass


def shown_ks(tests: TestTotals) -> list[int]:
    """Return as many as fit on a line: the first few, and the largest."""
    ks = list(tests.pass_at_k)
    return ks[:4] + ks[4:][-1:]


def _all_among(some: int, total: int, drawn: int) -> Fraction:
    return Fraction(comb(some, drawn), comb(total, drawn)) if some >= drawn else Fraction(0)


def share(part: int, whole: int) -> Fraction | None:
    return Fraction(100 * part, whole) if whole else None


def threshold_of(skill_map: SkillMap, figure: str) -> Fraction | None:
    threshold = getattr(skill_map.gate, figure, None)
    return None if threshold is None else exact(threshold)


def percent_text(value: Fraction | None, threshold: Fraction | None = None) -> str:
    """Show one decimal, or enough to stay on the right side of 0, 100 and a threshold."""
    if value is None:
        return tr("no data")

    def sides(number: Fraction) -> tuple[bool, ...]:
        return number > 0, number < 100, threshold is not None and number < threshold

    decimals = next(d for d in range(1, 400) if sides(round(value, d)) == sides(value))
    return f"{float(round(value, decimals)):.{decimals}f}%"


def figure_text(coverage: Coverage, figure: str, skill_map: SkillMap) -> str:
    return percent_text(getattr(coverage, figure), threshold_of(skill_map, figure))


def points_text(change: Fraction | None) -> str:
    """Show a change in percentage points, with its sign."""
    if not change:
        return "–" if change is None else "±0"
    return ("+" if change > 0 else "-") + percent_text(abs(change)).removesuffix("%")
