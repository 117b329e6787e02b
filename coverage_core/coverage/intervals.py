"""Says how far a pass rate can be trusted, given that the trials of one test are alike."""

from collections.abc import Iterable
from math import sqrt

_Z = 1.96  # The interval is to hold the true rate 95 times in 100.
_CAUTION = 2  # Trials count as wholly alike until more tests than this show that they are not.


def pass_interval(tests: Iterable[tuple[int, int]]) -> tuple[float, float] | None:
    """Return the interval, in percent, for the pass rate of tests like these, or None for no data.

    Each test gives its passes and its trials. This is Wilson's interval, for the number of
    independent trials that they are worth: between one for each test and one for each trial.
    """
    counts = [(passed, trials) for passed, trials in tests if trials]
    if not counts:
        return None
    total = sum(trials for _, trials in counts)
    rate = sum(passed for passed, _ in counts) / total
    size = sum(trials**2 for _, trials in counts) / total
    worth = total / (1 + (size - 1) * _likeness(counts, rate))
    middle = rate + _Z**2 / (2 * worth)
    reach = _Z * sqrt(rate * (1 - rate) / worth + _Z**2 / (4 * worth**2))
    scale = 100 / (1 + _Z**2 / worth)
    return abs(round((middle - reach) * scale, 2)), round((middle + reach) * scale, 2)


def _likeness(counts: list[tuple[int, int]], rate: float) -> float:
    """Estimate the correlation between two trials of one test, from 0 to 1."""
    repeated = [(passed, trials) for passed, trials in counts if trials > 1]
    if not repeated or rate in (0, 1):
        return 1
    within = sum(p * (n - p) / n for p, n in repeated) / sum(n - 1 for _, n in repeated)
    seen = max(0.0, 1 - within / (rate * (1 - rate)))
    return (seen * (len(repeated) - 1) + _CAUTION) / (len(repeated) - 1 + _CAUTION)
