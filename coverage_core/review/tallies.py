"""Boils a report down to the counts that tell a real change from chance, and pairs up tests."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct, structs

from coverage_core.coverage.figures import Worth
from coverage_core.coverage.report import Report, TestResult
from coverage_core.ingest.testnames import canonical


class TargetTally(Struct, frozen=True):
    """This holds how often each test supported one target."""

    verified: bool
    safety: bool
    supports: dict[str, int]  # Every test that touches the target is here, by its id.
    claimed_by: list[str]
    figures: list[str]  # It counts in these.


class Tally(Struct, frozen=True):
    """A tally is small enough to keep for every run, and any JSON report gives one."""

    name: str | None
    time: datetime
    labels: dict[str, str]
    map_digest: str
    tests: list[TestResult]
    targets: dict[str, TargetTally]

    def only(self, tests: Sequence[TestResult]) -> "Tally":
        """Keep the evidence of these tests alone, for comparison with a part of a run."""
        pairs = TestPairs(self.tests, tests)
        kept = {test.test_id: test for key, test in pairs.old.items() if key in pairs.new}
        targets = {
            tag: structs.replace(t, supports={i: n for i, n in t.supports.items() if i in kept})
            for tag, t in self.targets.items()
        }
        return structs.replace(self, tests=list(kept.values()), targets=targets)

    @classmethod
    def of(cls, report: Report) -> "Tally":
        worth = Worth(report.skills, report.paths).of
        targets = {
            target.tag: TargetTally(
                target.verified,
                target.kind == "safety",
                {test.test_id: test.count("supports") for test in target.tests},
                [test.test_id for test in target.tests if test.claims],
                list(worth[target.tag]),
            )
            for target in report.targets()
        }
        tests = [structs.replace(test, tool_paths=[]) for test in report.test_results]
        run = report.run
        return cls(run.name, run.time, run.labels, report.map.digest, tests, targets)


class TestPairs:
    """This pairs the tests of two runs under one key each, even if they moved to another file."""

    def __init__(self, old: Sequence[TestResult], new: Sequence[TestResult]) -> None:
        before = {canonical(test.test_id): test for test in old}
        self.new = {canonical(test.test_id): test for test in new}
        gone = _by_name(test for key, test in before.items() if key not in self.new)
        come = _by_name(test for key, test in self.new.items() if key not in before)
        # A name that several tests share does not say which went where.
        self._moved_to = {
            canonical(ids[0]): canonical(come[name][0])
            for name, ids in gone.items()
            if len(ids) == len(come[name]) == 1
        }
        self.moved = dict.fromkeys(self._moved_to.values())
        self.old = {self._moved_to.get(key, key): test for key, test in before.items()}

    def key(self, test_id: str) -> str:
        name = canonical(test_id)
        return self._moved_to.get(name, name)


def _by_name(tests: Iterable[TestResult]) -> dict[str, list[str]]:
    """Group test ids by what is left of them without their file and class."""
    ids = defaultdict(list)
    for test in tests:
        path, bracket, parameters = test.test_id.partition("[")
        ids[path.rpartition("::")[2] + bracket + parameters].append(test.test_id)
    return ids
