"""Decides whether a change between runs is real or chance, for the gate, the diff and the trend."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from coverage_core.coverage.report import TestResult
from coverage_core.review.significance import SIGNIFICANCE, Comparison, Counts, beyond_chance
from coverage_core.review.tallies import Tally, TestPairs
from coverage_core.settings import UNCOMMITTED

# Only "noise" excuses a drop. "too-few" means that the trials prove nothing, but that a test behind
# the change has never been seen to waver, so it is taken at its word.
Certainty = Literal["real", "noise", "too-few"]
_SUREST_FIRST = ("real", "too-few", "noise")

# These are the shares of unchanged runs that may raise a false alarm, in each of three ways.
_RISK_OF_A_DROP = 0.035
_RISK_OF_A_SLIDE = 0.01
_RISK_OF_A_WHOLE_SUITE = 0.0025
# Where the two aims conflict, catching this share of broken skills comes before false alarms.
_MUST_CATCH = 0.96


class Recent(NamedTuple):
    """These are the other runs that bear on a comparison."""

    main_line: Sequence[Tally] = ()  # They came before the run, and the oldest is first.
    same_commits: Sequence[Tally] = ()  # Each shares its commit with another run at hand.


class Shift(Struct, frozen=True):
    """A shift is the gain or loss of a target's verification, and how sure it is."""

    tag: str
    certainty: Certainty | None  # It is None where chance plays no part, as for a vanished test.
    tests: list[str]  # These tests are behind it.
    before: tuple[int, int]  # Of all the trials compared, so many supported the target.
    after: tuple[int, int]
    trials_to_settle: int | None = None  # Noise needs so many of each test, in both runs.
    since: str | None = None  # For a slide, this names the last run that verified the target.
    p_value: float = 1  # Chance alone changes these trials as much, or more, this often.


class _Run:
    """This is a tally with its tests keyed as in the run that is being judged."""

    def __init__(self, tally: Tally, judged: Tally) -> None:
        self.tally, self._judged = tally, judged

    @cached_property
    def tests(self) -> dict[str, TestResult]:
        return TestPairs(self.tally.tests, self._judged.tests).old

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {test.test_id: key for key, test in self.tests.items()}

    def verifies(self, tag: str) -> bool:
        return tag in self.tally.targets and self.tally.targets[tag].verified

    def supports(self, tag: str) -> dict[str, int]:
        counts = self.tally.targets[tag].supports if tag in self.tally.targets else {}
        return {self._keys.get(test, test): good for test, good in counts.items()}

    def claimants(self, tag: str) -> set[str]:
        return {self._keys.get(test, test) for test in self.tally.targets[tag].claimed_by}

    def ran(self, key: str) -> int:
        return self.tests[key].ran if key in self.tests else 0


class Chance:
    """This judges what was lost and gained between a baseline and a run."""

    def __init__(self, baseline: Tally, run: Tally, recent: Recent | None = None) -> None:
        self._recent = recent or Recent()
        self._baseline, self._run = _Run(baseline, run), _Run(run, run)

    @cached_property
    def drops(self) -> dict[str, Shift]:
        """Return the targets lost since the baseline, and those that slid away before it."""
        drops = self._step(self._baseline, self._run)
        for tag, slide in self._slides(drops).items():
            if tag not in drops or drops[tag].certainty in ("noise", "too-few"):
                drops[tag] = slide
        return drops

    @cached_property
    def gains(self) -> dict[str, Shift]:
        """Return the targets gained. A gain is as sure as the drop would be in reverse."""
        return {
            tag: structs.replace(back, before=back.after, after=back.before)
            for tag, back in self._step(self._run, self._baseline).items()
        }

    def of_figures(self) -> dict[str, Certainty]:
        """Judge each figure that gained or lost targets. It is noise only if they all are."""
        old, new = self._baseline, self._run
        shifts = self.gains | self.drops
        found: dict[str, set[Certainty]] = defaultdict(set)
        for tag, target in (old.tally.targets | new.tally.targets).items():
            in_both = tag in old.tally.targets and tag in new.tally.targets
            if tag in shifts or not in_both:
                for figure in target.figures:
                    found[figure].add((shifts[tag].certainty if in_both else None) or "real")
        return {figure: min(kinds, key=_SUREST_FIRST.index) for figure, kinds in found.items()}

    def of_tests(self) -> dict[str, Certainty]:
        """Judge each test whose pass rate fell or rose, by its key in `TestPairs`."""
        old, new = self._baseline, self._run
        return self._tests_that_fell(old, new) | self._tests_that_fell(new, old)

    def _tests_that_fell(self, old: _Run, new: _Run) -> dict[str, Certainty]:
        counts = _pass_counts(old, new)
        real = beyond_chance({key: Comparison([c]) for key, c in counts.items()}, _RISK_OF_A_DROP)

        def passes(run: _Run) -> dict[str, tuple[int, int]]:
            return {key: (test.passed, test.trials) for key, test in run.tests.items()}

        unsteady = self._unsteady(old, new, passes)
        return {
            key: "real" if key in real else "noise" if key in unsteady else "too-few"
            for key, count in counts.items()
            if count.fell
        }

    def _step(self, old: _Run, new: _Run) -> dict[str, Shift]:
        """Judge the targets that one run verified and another does not."""
        tags = [tag for tag in new.tally.targets if tag in old.tally.targets]
        verified = [tag for tag in tags if old.verifies(tag)]
        lost = [tag for tag in verified if not new.verifies(tag)]
        counts = {tag: _counts(tag, [old], [new]) for tag in lost}
        real = _real(lost, tags, lambda tag: _counts(tag, [old], [new]), _RISK_OF_A_DROP, verified)
        if set(lost) - real and _all_fell(old, new, (key for tag in real for key in counts[tag])):
            real = set(lost)
        wavering = sum(0 < test.passed < test.trials for test in new.tests.values())
        shifts = {}
        for tag in lost:
            certainty = self._certainty(tag, old, new, counts[tag], tag in real)
            settle = None
            if certainty == "noise" and {old, new} == {self._baseline, self._run}:
                # The more tests waver, the clearer a fall must be to stand out among them.
                bar = min(SIGNIFICANCE, _RISK_OF_A_DROP / max(wavering, 1))
                settle = Comparison(counts[tag].values()).trials_to_settle(bar)
            shifts[tag] = _shift(tag, certainty, counts[tag], new, settle)
        return shifts

    def _certainty(
        self, tag: str, old: _Run, new: _Run, counts: Mapping[str, Counts], real: bool
    ) -> Certainty | None:
        behind = {key for key, count in counts.items() if count.fell}
        if not behind or _beyond_trials(tag, old, new):
            return None
        if real:
            return "real"

        def supports(run: _Run) -> dict[str, tuple[int, int]]:
            good = run.supports(tag)
            return {key: (good.get(key, 0), run.ran(key)) for key in behind}

        return "noise" if behind <= self._unsteady(old, new, supports) else "too-few"

    def _unsteady(
        self, old: _Run, new: _Run, count: Callable[[_Run], Mapping[str, tuple[int, int]]]
    ) -> set[str]:
        """Return the tests with both good and bad trials in one of two runs, or in one commit."""
        unsteady = set()
        for runs in ([old], [new], *self._commits):
            good: Counter[str] = Counter()
            trials: Counter[str] = Counter()
            for run in runs:
                for key, (passed, ran) in count(run).items():
                    good[key] += passed
                    trials[key] += ran
            unsteady |= {key for key in trials if 0 < good[key] < trials[key]}
        return unsteady

    @cached_property
    def _commits(self) -> list[list[_Run]]:
        """Group the runs of one commit. Another map, model or other label makes another group."""
        groups = defaultdict(list)
        others = (_Run(tally, self._run.tally) for tally in self._recent.same_commits)
        for run in (self._baseline, self._run, *others):
            labels = run.tally.labels
            if "commit" in labels and UNCOMMITTED not in labels:
                alike = frozenset((labels | {"branch": ""}).items())
                groups[run.tally.map_digest, alike].append(run)
        return [runs for runs in groups.values() if len(runs) > 1]

    def _slides(self, drops: Mapping[str, Shift]) -> dict[str, Shift]:
        """Return the losses that chance excused step by step, but not over the whole main line.

        A loss that already failed an earlier run is not held against this one.
        """
        if not self._recent.main_line:
            return {}
        earlier = [_Run(tally, self._run.tally) for tally in self._recent.main_line]
        line = [*sorted([*earlier, self._baseline], key=lambda run: run.tally.time), self._run]
        # Only a loss that has lasted until this run can be part of a slide.
        lost_at: dict[int, list[str]] = defaultdict(list)
        for tag in filterfalse(self._run.verifies, self._run.tally.targets):
            last = max((place for place, run in enumerate(line) if run.verifies(tag)), default=-1)
            lost_at[last + 1].append(tag)
        excused: set[str] = set()
        for end in range(1, len(line) - 1):
            step = self._step(line[end - 1], line[end]) if lost_at[end] else {}
            excused |= {tag for tag in step.keys() & lost_at[end] if step[tag].certainty == "noise"}
            excused -= _slid(excused, line[: end + 1]).keys()
        return _slid({tag for tag in (*excused, *drops) if not self._run.verifies(tag)}, line)


def _slid(suspects: set[str], line: Sequence[_Run]) -> dict[str, Shift]:
    """Compare the stretch of runs in which each target was verified with all the runs since."""
    *earlier, last = line

    def stretch(tag: str) -> tuple[int, int]:
        places = [place for place, run in enumerate(earlier) if run.verifies(tag)]
        return min(places, default=0), max(places, default=len(earlier) - 1) + 1

    def counts(tag: str) -> dict[str, Counts]:
        start, end = stretch(tag)
        return _counts(tag, line[start:end], line[end:])

    lost = [
        tag
        for tag in last.tally.targets
        if tag in suspects and any(run.verifies(tag) for run in earlier)
    ]
    real = _real(lost, last.tally.targets, counts, _RISK_OF_A_SLIDE)
    slides = {}
    for tag in lost:
        then = line[stretch(tag)[1] - 1]
        if tag in real or _beyond_trials(tag, then, last):
            since = then.tally.name or f"{then.tally.time:%Y-%m-%d}"
            certainty: Certainty | None = "real" if tag in real else None
            slides[tag] = _shift(tag, certainty, counts(tag), last, since=since)
    return slides


def _real(
    lost: Sequence[str],
    tags: Iterable[str],
    counts: Callable[[str], Mapping[str, Counts]],
    risk: float,
    verified: Iterable[str] = (),
) -> set[str]:
    """Return the lost targets that fell further than any of the targets would by chance.

    However noisy the suite, the bar stays low enough to catch nearly any `verified` one breaking.
    """
    if not any(Comparison(counts(tag).values()).significant for tag in lost):
        return set()
    compared = {tag: Comparison(counts(tag).values()) for tag in tags}
    real = beyond_chance(compared, risk)
    if collapsed := [tag for tag in lost if compared[tag].collapsed and tag not in real]:
        ifs = sorted(compared[tag].if_collapsed().p_value for tag in verified)
        bar = min(ifs[int(len(ifs) * _MUST_CATCH)], SIGNIFICANCE) if ifs else 0
        real |= {tag for tag in collapsed if compared[tag].p_value <= bar * (1 + 1e-9)}
    return real & set(lost)


def _counts(tag: str, before: Sequence[_Run], after: Sequence[_Run]) -> dict[str, Counts]:
    """Count the trials of each test that touches a target, in the runs whose map has it."""
    sides = [
        [(run, run.supports(tag)) for run in runs if tag in run.tally.targets]
        for runs in (before, after)
    ]

    def total(key: str, side: list[tuple[_Run, dict[str, int]]]) -> tuple[int, int]:
        return sum(good.get(key, 0) for _, good in side), sum(run.ran(key) for run, _ in side)

    keys = dict.fromkeys(key for side in sides for _, good in side for key in good)
    return {key: Counts(*total(key, sides[0]), *total(key, sides[1])) for key in keys}


def _pass_counts(old: _Run, new: _Run) -> dict[str, Counts]:
    return {
        key: Counts(was.passed, was.trials, now.passed, now.trials)
        for key, now in new.tests.items()
        if (was := old.tests.get(key))
    }


def _all_fell(old: _Run, new: _Run, apart_from: Iterable[str]) -> bool:
    """Tell whether the suite as a whole did worse. Then its many small drops are no accident."""
    counts, known = _pass_counts(old, new), set(apart_from)
    rest = Comparison(count for key, count in counts.items() if key not in known)
    return rest.p_value <= _RISK_OF_A_WHOLE_SUITE


def _beyond_trials(tag: str, old: _Run, new: _Run) -> bool:
    """Tell whether a loss is about safety, or about which tests run and what they claim."""
    if old.tally.targets[tag].safety or new.tally.targets[tag].safety:
        return True
    was, now = old.supports(tag), new.supports(tag)
    claimed, claims = old.claimants(tag), new.claimants(tag)
    for key in was.keys() | now.keys():
        before, after = old.tests.get(key), new.tests.get(key)
        if after is None or (key in claimed and key not in claims):
            changed = bool(was.get(key))  # It vanished, or lost its tag.
        elif after.skipped > (before.skipped if before else 0):
            changed = True
        else:  # It is new, or newly tagged, and fails.
            come = not old.ran(key) or (key in claims and key not in claimed)
            changed = come and now.get(key, 0) < after.ran
        if changed:
            return True
    return False


def _shift(
    tag: str,
    certainty: Certainty | None,
    counts: Mapping[str, Counts],
    new: _Run,
    settle: int | None = None,
    since: str | None = None,
) -> Shift:
    compared = [count for count in counts.values() if count.before and count.after]
    total = Counts(*(sum(count[part] for count in compared) for part in range(4)))
    behind = [new.tests[key].test_id for key, c in counts.items() if c.fell and key in new.tests]
    return Shift(
        tag, certainty, behind, total[:2], total[2:], settle, since, Comparison(compared).p_value
    )
