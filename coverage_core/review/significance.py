"""Tests whether trials did worse in one run than in another, allowing for how many were compared.

Each test is compared only with itself, so easy and hard tests do not blur each other. This is
Fisher's exact test, one-sided and stratified by test.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import lgamma
from typing import NamedTuple

import numpy as np

SIGNIFICANCE = 0.025  # No fall is real if chance gives one as bad more often than this.
MOST_TO_SETTLE = 200  # Nobody would pay for more trials of each test.

# A broken skill has no good trial at all, so such falls are first in line for the risk that a
# whole suite may take. Otherwise a large suite would hide a broken skill that has only one test.
_COLLAPSE_WEIGHT = 100


class Counts(NamedTuple):
    """These are one test's good trials, and all its trials, before and after."""

    good_before: int
    before: int
    good_after: int
    after: int

    @property
    def fell(self) -> bool:
        return self.good_after * self.before < self.good_before * self.after


class _Odds(NamedTuple):
    """These are the odds of each outcome, were the trials dealt to the two runs at random."""

    fewest: int  # The later run cannot get fewer good trials than this.
    at_most: tuple[float, ...]  # This is the chance of at most that many, of one more, and so on.

    def rank(self, good: int) -> float:
        return self.at_most[good - self.fewest] / (1 if good else _COLLAPSE_WEIGHT)

    def chance_of_rank(self, rank: float) -> float:
        """Return the chance of a significant fall that ranks as badly as this, or worse."""
        rank *= 1 + 1e-9  # Equal ranks may differ in their last digits.
        reached = bisect_right(self.at_most, min(rank, SIGNIFICANCE))
        collapse = not self.fewest and self.at_most[0] <= SIGNIFICANCE and self.rank(0) <= rank
        return self.at_most[max(reached - 1, 0)] if reached or collapse else 0


class Comparison:
    """A comparison sets all the tests that bear on one thing against their earlier selves."""

    def __init__(self, tests: Iterable[Counts]) -> None:
        self.tests = [test for test in tests if test.before and test.after]
        good = sum(test.good_after for test in self.tests)
        margins = ((t.good_before + t.good_after, t.before, t.after) for t in self.tests)
        self.odds = _odds(tuple(sorted(margins)))
        self.p_value = self.odds.at_most[good - self.odds.fewest]
        self.rank = self.odds.rank(good)

    @property
    def significant(self) -> bool:
        return self.p_value <= SIGNIFICANCE

    @property
    def collapsed(self) -> bool:
        return not any(test.good_after for test in self.tests)

    def if_collapsed(self) -> "Comparison":
        """Return the comparison as it would be if no later trial had been good."""
        return Comparison(test._replace(good_after=0) for test in self.tests)

    def trials_to_settle(self, p_value: float) -> int | None:
        """Return how many trials of each test, in both runs, would reach a p-value at these rates.

        None means that the rates are too close for any number that is worth running.
        """
        trials = max((min(test.before, test.after) for test in self.tests), default=1)
        while (trials := trials + max(5 - trials % 5, trials // 10 * 5)) <= MOST_TO_SETTLE:
            scaled = (
                Counts(round(a / n * trials), trials, round(b / m * trials), trials)
                for a, n, b, m in self.tests
            )
            if Comparison(scaled).p_value <= p_value:
                return trials
        return None


def beyond_chance(comparisons: Mapping[str, Comparison], risk: float) -> set[str]:
    """Return the falls that are real. If nothing changed, any is returned in about `risk` of runs.

    This is Benjamini and Hochberg's procedure, with the exact odds of each comparison. So steady
    tests, which cannot fall by chance, do not raise the bar, and many falls bear each other out.
    """
    ranked = sorted((c.rank, name) for name, c in comparisons.items() if c.significant)
    alike = Counter(comparison.odds for comparison in comparisons.values())
    for found in range(len(ranked), 0, -1):
        rank = ranked[found - 1][0]
        if sum(times * odds.chance_of_rank(rank) for odds, times in alike.items()) <= risk * found:
            return {name for _, name in ranked[:found]}
    return set()


@lru_cache(maxsize=4096)
def _odds(margins: tuple[tuple[int, int, int], ...]) -> _Odds:
    """Add up hypergeometric distributions, from each test's good, earlier and later trials."""
    fewest, chances = 0, np.ones(1)
    for good, before, after in margins:
        possible = range(max(0, good - before), min(good, after) + 1)
        fewest += possible[0]
        if len(possible) > 1:
            ways = np.array([_log_ways(after, k) + _log_ways(before, good - k) for k in possible])
            chances = np.convolve(chances, np.exp(ways - _log_ways(before + after, good)))
    return _Odds(fewest, tuple(np.cumsum(chances).tolist()))


def _log_ways(among: int, chosen: int) -> float:
    return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)
