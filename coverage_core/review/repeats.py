"""Chooses the tests that are worth another trial, for `pytest --skillcov-trials auto`."""

from collections.abc import Iterator
from math import ceil, sqrt

from coverage_core.coverage.report import Report, TargetReport, TestEvidence
from coverage_core.review.chance import Chance, Recent
from coverage_core.review.significance import SIGNIFICANCE
from coverage_core.review.tallies import Tally
from coverage_core.skillmap.model import exact

FULL_COUNT = 5
# A drop is looked at only after so many trials. Looking after each would favour a lucky streak.
_LOOKS = (FULL_COUNT, 10, 20)
MOST_TRIALS = _LOOKS[-1]
_CLEAR = 0.005  # Each look is one more chance of a false alarm, so only a clear fall stops early.
_WITHIN_REACH = 2  # A vote that is lost by no more tests than this may still be won.


def next_trials(
    report: Report, baseline: Report | None = None, recent: Recent | None = None, whole: bool = True
) -> dict[str, int]:
    """Return how many more trials each test gets before the next look. Nothing means: stop.

    A report that is not `whole`, such as a shard's, lacks some peers, so its votes settle nothing.
    """
    needed = ceil(exact(report.map.stability) * FULL_COUNT)
    # A test that skipped a trial would be asked for ever.
    ran = {test.test_id: test.ran for test in report.test_results if not test.skipped}
    unfinished = {test for test, trials in ran.items() if trials < FULL_COUNT}
    wanted: dict[str, int] = {}
    for target in sorted(report.targets(), key=lambda target: len(target.tests)):
        tests = [test for test in target.tests if test.test_id in unfinished and not test.left_out]
        if target.kind == "safety":
            wanted |= {test.test_id: FULL_COUNT - test.ran for test in tests}
        for test in _deciding(target, tests, needed, wanted, whole):
            wanted.setdefault(test.test_id, 1)
    if baseline and not wanted and not report.map.gate.allow_drop:
        then, now = Tally.of(baseline), Tally.of(report)
        # To a shard, the tests of the other shards would seem to have vanished.
        chance = Chance(then, now, recent) if whole else Chance(then.only(now.tests), now)
        for drop in chance.drops.values():
            narrowly = drop.certainty == "real" and _CLEAR < drop.p_value <= SIGNIFICANCE
            if narrowly or drop.certainty in ("noise", "too-few"):
                wanted |= {
                    test: next(look for look in _LOOKS if look > ran[test]) - ran[test]
                    for test in drop.tests
                    if ran.get(test, MOST_TRIALS) < MOST_TRIALS
                }
    return wanted


def _deciding(
    target: TargetReport,
    tests: list[TestEvidence],
    needed: int,
    wanted: dict[str, int],
    whole: bool,
) -> Iterator[TestEvidence]:
    """Yield the tests, among those short of the full count, on which a target's state hangs."""
    hopeful = [
        test
        for test in tests
        if test.ran - test.count("supports") <= FULL_COUNT - needed
        and test.count("supports") < needed
        and (test.lead >= -_WITHIN_REACH or not whole)
    ]
    stable = [test for test in target.tests if test.verifies or test.outvoted]
    # A tagged test is the stronger proof, and the only kind that counts once a tagged one fails.
    if any(test.claims for test in stable) or not any(test.claims for test in hopeful):
        if target.verified or (stable and not whole):
            hopeful = []
        elif stable:
            hopeful = [test for test in hopeful if test.lead > max(s.lead for s in stable)]
    if hopeful:
        yield max(
            hopeful,
            key=lambda t: (t.claims, 2 * t.count("supports") - t.ran, t.lead, t.test_id in wanted),
        )
    elif stable and whole:
        lead = max(test.lead for test in stable)
        # Each test's vote may still move, by less the more trials it has had.
        doubt = sqrt(sum(1 / test.ran - 1 / FULL_COUNT for test in tests)) / 2
        # A narrow win is always checked. A narrow loss is checked only if one test can undo it.
        if -min(doubt, 1) <= lead < doubt:
            yield from sorted(tests, key=lambda test: test.ran)[:2]
