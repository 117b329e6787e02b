"""The few words that the gate and the diff need for their reasons. The rest are in `outputs`."""

from collections.abc import Sequence

from coverage_core.coverage.report import Proof, SkillReport, State, TargetReport
from coverage_core.language import tr
from coverage_core.review.chance import Shift

_LONGEST_REASON = 200


def state_name(state: State) -> str:
    """Name a state in the user's language."""
    return {
        "verified": tr("verified"),
        "flaky": tr("flaky"),
        "failing": tr("failing"),
        "unconfirmed": tr("unconfirmed"),
        "exercised": tr("exercised"),
        "skipped": tr("skipped"),
        "untested": tr("untested"),
    }[state]


def figure_name(figure: str) -> str:
    """Name a coverage figure."""
    return {
        "basic": tr("Basic coverage"),
        "weighted": tr("Weighted coverage"),
        "depth": tr("Scenario depth"),
        "p0": tr("P0 coverage"),
        "paths": tr("Path coverage"),
        "tested": tr("Skills tested"),
        "guarded": tr("Guarded coverage"),
    }[figure]


def some(names: Sequence[str], most: int = 5) -> str:
    """List some names, and say how many more there are."""
    if len(names) <= most:
        return ", ".join(names)
    return tr("{names} and {count} more", names=", ".join(names[:most]), count=len(names) - most)


def prerequisites_text(groups: Sequence[Sequence[str]]) -> str:
    """Write prerequisites as people would: “S1, (S2 or S3)”."""
    either = f" {tr('or')} "
    return ", ".join(
        f"({either.join(group)})" if len(group) > 1 < len(groups) else either.join(group)
        for group in groups
    )


def proof_name(proof: Proof) -> str:
    """Name a kind of proof."""
    return {
        "tag-and-calls": tr("tag and calls"),
        "calls": tr("calls alone"),
        "tags": tr("tags alone"),
    }[proof]


def pass_rate_text(target: TargetReport) -> str:
    """Say how many of the trials that bear on a target support it, if any do bear on it."""
    if not target.trials:
        return ""
    return tr("{passed} of {trials} trials", passed=target.passed_trials, trials=target.trials)


def shift_text(shift: Shift) -> str:
    """Give the trials behind a gain or a loss, and say whether chance explains them."""
    if shift.certainty is None:
        return ""
    then, now = ("{}/{}".format(*side) for side in (shift.before, shift.after))
    if shift.since:
        return tr(
            "Supporting trials on the main line went from {then} up to {run} to {now} since, "
            "which chance does not explain.",
            then=then,
            run=shift.since,
            now=now,
        )
    counts = tr("Supporting trials went from {then} to {now}.", then=then, now=now)
    if shift.certainty == "real":
        return f"{counts} {tr('Chance does not explain that.')}"
    if shift.certainty == "too-few":
        return f"{counts} {tr('A test behind this is not known to be unsteady, so it counts.')}"
    if shift.trials_to_settle is None:
        return f"{counts} {tr('That is too close for more trials to settle.')}"
    return f"{counts} " + tr(
        "About {count} trials of each test, in both runs, would settle it.",
        count=shift.trials_to_settle,
    )


def with_reason(sentence: str, skip_reason: str | None) -> str:
    """Add to a sentence about a skipped test the reason that the test gave."""
    if not skip_reason:
        return sentence
    reason = (
        skip_reason if len(skip_reason) <= _LONGEST_REASON else skip_reason[:_LONGEST_REASON] + "…"
    )
    return f"{sentence} {tr('Reason given: “{reason}”', reason=reason)}"


def pass_score_note() -> str:
    """Explain why no score counts as a pass, and what to do about it."""
    return tr(
        "Some scores lie outside 0 to 1, so no score counts as a pass. Set “pass_score” in the "
        "map to the lowest score that passes."
    )


def unguarded_text(skill: SkillReport) -> str:
    """Say how many tests did not notice that a skill's tools were broken."""
    assert skill.audit and skill.audit.trial
    count, tools = sum(test.finding == "passed" for test in skill.audit.tests), skill.audit.tools
    tests = tr("1 test still passes") if count == 1 else tr("{count} tests still pass", count=count)
    if any(call.handling == "relayed" for call in skill.audit.trial.calls):
        return tr(
            "{tests} when the model gets a wrong result from {tools}.",
            tests=tests,
            tools=some(tools),
        )
    if len(tools) == 1:
        return tr("{tests} when {tool} does nothing.", tests=tests, tool=tools[0])
    return tr("{tests} when {tools} do nothing.", tests=tests, tools=some(tools))
