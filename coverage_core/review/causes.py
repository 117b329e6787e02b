"""Explains which tests made a target change between two runs."""

from typing import Literal

from msgspec import Struct, structs

from coverage_core.coverage.report import Report, TargetReport, TestEvidence
from coverage_core.language import tr
from coverage_core.review.chance import Certainty
from coverage_core.review.tallies import TestPairs
from coverage_core.review.terms import with_reason

Kind = Literal[
    "broke",
    "vanished",
    "skipped",
    "flaky",
    "stopped-calling",
    "untagged",
    "outvoted",
    "new",
    "fixed",
    "map",
]
_OF_TRIALS = ("broke", "flaky", "stopped-calling", "outvoted", "fixed")


class ChangeCause(Struct, frozen=True):
    """One reason why a target was gained or lost."""

    kind: Kind
    test_id: str | None
    text: str
    certainty: Certainty | None = None  # None where chance plays no part


class TestCauses:
    """This names the tests through which a target was gained or lost."""

    def __init__(self, old: Report, new: Report, same_map: bool = True) -> None:
        self._same_map = same_map
        self._tests = TestPairs(old.test_results, new.test_results)

    def between(
        self, before: TargetReport, after: TargetReport, certainty: Certainty | None = None
    ) -> list[ChangeCause]:
        """Return the causes. Those that lie in how trials went take the change's `certainty`."""
        return [
            structs.replace(cause, certainty=certainty) if cause.kind in _OF_TRIALS else cause
            for cause in self._causes(before, after)
        ]

    def _causes(self, before: TargetReport, after: TargetReport) -> list[ChangeCause]:
        lost, key = before.verified, self._tests.key
        good, bad = (before, after) if lost else (after, before)
        others = {key(test.test_id): test for test in bad.tests}
        # Tagged tests that fail or are skipped can decide a state without ever verifying it.
        blockers = [test for test in bad.tests if _blocks(test, bad)]
        blocked = bool(blockers) and any(test.left_out or test.verifies for test in bad.tests)
        deciding = {key(test.test_id): test.test_id for test in blockers if blocked}
        outvoted = [test.test_id for test in bad.tests if test.outvoted]
        for test in bad.tests if outvoted else ():
            fails = test.count("failed") or test.count("retried")
            if fails and not test.left_out and self._outcomes_differ(test.test_id):
                deciding[key(test.test_id)] = test.test_id
        for test in (test for test in good.tests if test.verifies):
            other = others.get(key(test.test_id))
            if not (other and (other.left_out or other.verifies or other.outvoted)):
                deciding[key(test.test_id)] = test.test_id
        was = {key(test.test_id): test for test in before.tests}
        now = {key(test.test_id): test for test in after.tests}
        explain = self._loss if lost else self._gain
        causes = [
            explain(name, paired, was.get(paired), now.get(paired))
            for paired, name in deciding.items()
            if self._same_map or self._outcomes_differ(name)
        ]
        if lost and outvoted and self._same_map and not causes:
            text = tr("{test} still passes, but failing tests outvote it.", test=outvoted[0])
            return [ChangeCause("outvoted", outvoted[0], text)]
        return causes

    def _outcomes_differ(self, test_id: str) -> bool:
        """Tell whether a test ran otherwise than before. If not, it may be innocent."""
        key = self._tests.key(test_id)
        return self._tests.old.get(key) != self._tests.new.get(key)

    def _loss(
        self, test: str, key: str, was: TestEvidence | None, now: TestEvidence | None
    ) -> ChangeCause:
        result = self._tests.new.get(key)
        if result is None:
            return ChangeCause("vanished", test, tr("{test} vanished from the run.", test=test))
        test = result.test_id
        if not result.trials or (now and now.count("skipped") and now.ran == now.count("supports")):
            text = with_reason(tr("{test} was skipped.", test=test), result.skip_reason)
            return ChangeCause("skipped", test, text)
        good = now.count("supports") if now else 0
        if now and (good or now.count("retried")):
            text = tr(
                "{test} turned flaky: {good} of {trials} trials.",
                test=test,
                good=good,
                trials=now.ran,
            )
            return ChangeCause("flaky", test, text)
        if not result.passed and key in self._tests.moved:
            old = self._tests.old[key].test_id
            text = tr("{test} moved and broke. It was {old}.", test=test, old=old)
            return ChangeCause("broke", test, text)
        if not result.passed and key not in self._tests.old:
            return ChangeCause("broke", test, tr("{test} is new, and fails.", test=test))
        if not result.passed:
            return ChangeCause("broke", test, tr("{test} broke.", test=test))
        if was and was.claims and not (now and now.claims):
            return ChangeCause("untagged", test, tr("{test} lost its tag.", test=test))
        text = tr("{test} passes, but stopped calling the tool.", test=test)
        return ChangeCause("stopped-calling", test, text)

    def _gain(
        self, test: str, key: str, was: TestEvidence | None, now: TestEvidence | None
    ) -> ChangeCause:
        earlier = self._tests.old.get(key)
        if earlier is None:
            return ChangeCause("new", test, tr("{test} is new.", test=test))
        if now is None:
            text = tr("{test} stood in the way, and has vanished or lost its tag.", test=test)
            return ChangeCause("vanished", test, text)
        if not earlier.trials:
            return ChangeCause("fixed", test, tr("{test} is no longer skipped.", test=test))
        if now.claims and not (was and was.claims):
            return ChangeCause("new", test, tr("{test} was tagged.", test=test))
        if earlier.passed == earlier.trials:
            return ChangeCause("fixed", test, tr("{test} now calls the tool.", test=test))
        return ChangeCause("fixed", test, tr("{test} was fixed.", test=test))


def _blocks(test: TestEvidence, target: TargetReport) -> bool:
    if target.kind == "safety":
        return test.count("supports") < len(test.trials)
    return test.claims and bool(test.count("failed") or test.count("skipped"))


def certainty_text(certainty: Certainty | None) -> str:
    """Say in a few words whether chance could explain a change."""
    return {
        "real": tr("unlikely to be noise"),
        "noise": tr("could be noise"),
        "too-few": tr("too few trials to tell from noise"),
        None: "",
    }[certainty]
