"""Short phrases that the text, the exports and the dashboard all use."""

from coverage_core.coverage.figures import figure_text, percent_text, points_text, threshold_of
from coverage_core.coverage.report import PROOFS, Report, Spending, State
from coverage_core.language import tr
from coverage_core.outputs.wording import interval_text, proof_name, state_name, title
from coverage_core.review.causes import ChangeCause, certainty_text
from coverage_core.review.chance import Certainty
from coverage_core.review.demand import Demand, Period
from coverage_core.review.diff import Diff, TargetChange, TestChange
from coverage_core.review.gate import Verdict
from coverage_core.review.meeting import Meeting
from coverage_core.review.next_tests import Gap


def heading_text(report: Report) -> str:
    """Name the map, the run, its time and its labels in one line."""
    return " · ".join(heading_parts(report))


def heading_parts(report: Report) -> list[str]:
    """List the map's name, the run's name and time, and its labels."""
    parts = [report.map.name or tr("Skill coverage")]
    if report.run.name:
        parts += [report.run.name, f"{report.run.time:%Y-%m-%d %H:%M}"]
    return parts + [f"{key}={value}" for key, value in report.run.labels.items()]


def headline(report: Report) -> list[str]:
    """Say how much is tested and verified, and how strong the proof is."""
    return [verified_count_text(report, "tested"), *proof_lines(report)]


def proof_lines(report: Report) -> list[str]:
    """Split the verified skills by their proof, and own up to a run without traces."""
    proofs = [skill.proof for skill in report.skills if skill.proof]
    split = ", ".join(f"{proof_name(proof)} {proofs.count(proof)}" for proof in PROOFS)
    lines = [tr("Verified by: {split}", split=split)] if proofs else []
    if report.tests.trials and not report.joining.traces:
        lines.append(tr("This run has no traces, so it is taken on its tags."))
    return lines


def verified_count_text(report: Report, figure: str) -> str:
    """Give the counts behind a figure."""
    if figure == "tested":
        return tr(
            "{tested} of {total} tested, {verified} verified",
            tested=sum(skill.tested for skill in report.skills),
            total=len(report.skills),
            verified=sum(skill.verified for skill in report.skills),
        )
    if figure == "depth":
        scenarios = [scenario for skill in report.skills for scenario in skill.scenarios]
        if not scenarios:
            return tr("no skill has scenarios")
        done = sum(scenario.verified for scenario in scenarios)
        if bare := [skill.verified for skill in report.skills if not skill.scenarios]:
            return tr(
                "{done} of {total} scenarios, {verified} of {bare} other skills",
                done=done,
                total=len(scenarios),
                verified=sum(bare),
                bare=len(bare),
            )
        return tr("{done} of {total} scenarios verified", done=done, total=len(scenarios))
    if figure == "guarded":
        done = sum(bool(skill.guarded) for skill in report.skills)
        return tr("{done} of {total} skills guarded", done=done, total=len(report.skills))
    if figure == "paths":
        done = sum(path.verified for path in report.paths)
        return tr("{done} of {total} paths verified", done=done, total=len(report.paths))
    if figure == "weighted":
        earned = sum(skill.weight for skill in report.skills if skill.verified)
        whole = sum(skill.weight for skill in report.skills)
        return tr("weight {done:g} of {total:g} verified", done=float(earned), total=float(whole))
    skills = [skill for skill in report.skills if figure == "basic" or skill.priority == "P0"]
    done = sum(skill.verified for skill in skills)
    if figure == "basic":
        return tr("{done} of {total} skills verified", done=done, total=len(skills))
    return tr("{done} of {total} P0 skills verified", done=done, total=len(skills))


def tests_text(report: Report) -> str:
    """Say how many tests, trials and tool calls a run has, and how the trials went."""
    tests = report.tests
    parts = [
        tr("Tests: {count}", count=tests.tests),
        tr("{passed} of {trials} trials passed", passed=tests.passed, trials=tests.trials),
    ]
    if tests.pass_interval:
        parts[-1] += f" ({interval_text(tests.pass_interval)})"
    if tests.retried:
        parts.append(tr("{count} more on a retry", count=tests.retried))
    if tests.skipped:
        parts.append(tr("{count} skipped", count=tests.skipped))
    if tests.mean_score is not None:
        parts.append(tr("mean score {score:.3f}", score=tests.mean_score))
    return " · ".join([*parts, tr("tool calls: {count:,}", count=report.joining.calls)])


def spending_text(spending: Spending) -> str:
    """Say what stopping early cost and saved, and why the pass rates count fewer trials."""
    parts = [
        tr(
            "Trials: {spent:,} spent, {saved:,} saved.",
            spent=spending.trials,
            saved=max(spending.trials_saved, 0),
        )
    ]
    if spending.tokens:
        parts.append(
            tr(
                "Tokens: {spent:,} spent, about {saved:,} saved.",
                spent=spending.tokens,
                saved=max(spending.tokens_saved or 0, 0),
            )
        )
    return " ".join([*parts, tr("Rates leave out the repeats that earlier outcomes called for.")])


def gate_headline(verdict: Verdict) -> str:
    """Say in a few words whether the gate passed, failed or could not judge."""
    if verdict.undecided:
        return tr("The gate cannot judge this run.")
    headline = tr("Gate passed") if verdict.passed else tr("Gate failed")
    if verdict.no_baseline_yet:
        return tr("{verdict} (no baseline yet: only thresholds apply)", verdict=headline)
    return headline


def gain_text(gap: Gap) -> str:
    """Say how many points closing a gap adds to each figure."""
    names = {
        "basic": tr("basic"),
        "weighted": tr("weighted"),
        "depth": tr("depth"),
        "paths": tr("paths"),
        "guarded": tr("guarded"),
    }
    return ", ".join(f"{names[f]} {points_text(gap.gain[f])}" for f in names if f in gap.gain)


def old_and_new_text(diff: Diff, figure: str) -> tuple[str, str]:
    """Show a figure before and after, each rounded with its own threshold in mind."""
    change = diff.figures[figure]
    return (
        percent_text(change.old, threshold_of(diff.old_map, figure)),
        percent_text(change.new, threshold_of(diff.new_map, figure)),
    )


def demand_text(demand: Demand) -> str:
    """Give demand's headline figures, and say how far they can be trusted."""
    headline = tr(
        "Traffic-weighted coverage is {covered} of {requests:,} requests; "
        "{unmatched} match no skill.",
        covered=percent_text(demand.covered),
        requests=demand.requests,
        unmatched=percent_text(demand.unmatched),
    )
    return " ".join([headline, *demand_caveats(demand, demand)])


def estimate_text() -> str:
    """Return the label for counts that come from `pull --sample`."""
    return tr("The counts are estimates, scaled up from a sample of the traces.")


def demand_caveats(demand: Demand, period: Period) -> list[str]:
    """Say how far a period's demand can be trusted."""
    return [estimate_text()] * period.estimated + _wording_caveats(demand, period)


def _wording_caveats(demand: Demand, period: Period) -> list[str]:
    """Say how much of a period's demand rests on wording, or that wording was left out."""
    if demand.wording_left_out:
        return [
            tr(
                "Requests were matched by their tool calls alone, because skillcov-core cannot "
                "compare their wording."
            )
        ]
    if not period.by_wording:
        return []
    share = tr(
        "{share} of the requests got a skill by their wording, which can be wrong. By tool calls "
        "alone, the coverage is {covered}.",
        share=percent_text(period.by_wording),
        covered=percent_text(period.covered_by_calls),
    )
    offline = tr("No sentence model was used, so many of those may be misplaced.")
    return [share, offline] if demand.model == "offline" else [share]


def noise_text(certainty: Certainty | None) -> str:
    """Return the note for a change in a figure that chance explains, and nothing for any other."""
    return certainty_text(certainty) if certainty == "noise" else ""


def figure_change_text(diff: Diff, figure: str) -> str:
    """Give a figure's old and new value, where the change came from, and whether it is noise."""
    note = noise_text(diff.figures[figure].certainty if diff.figures[figure].change else None)
    return ", ".join(filter(None, [_moved_text(diff, figure), note]))


def main_line_text(main: Meeting) -> str:
    """Say how the main line stands, so that a branch's run does not pass for the week's news."""
    basic = figure_text(main.report.coverage, "basic", main.report.map)
    if main.diff:
        change = figure_change_text(main.diff, "basic")
        basic = tr("{change} since {run}", change=change, run=main.diff.old.name)
    return tr(
        "This run is of another branch. The main line's basic coverage in {run}: {basic}.",
        run=main.run.name,
        basic=basic,
    )


def _moved_text(diff: Diff, figure: str) -> str:
    change = diff.figures[figure]
    old, new = old_and_new_text(diff, figure)
    if change.change is None:
        return f"{old} → {new}"
    if not change.from_map:
        return f"{old} → {new} ({points_text(change.change)})"
    return f"{old} → {new} " + tr(
        "({change}: {tests} from tests, {map} from the map)",
        change=points_text(change.change),
        tests=points_text(change.from_tests),
        map=points_text(change.from_map),
    )


def state_or_absent(state: State | None) -> str:
    """Name a state, or say that the map does not have the target."""
    return state_name(state) if state else tr("not in the map")


def state_change_text(change: TargetChange) -> str:
    """Name a target with its old and its new state."""
    return f"{title(change)}: {state_or_absent(change.old)} → {state_or_absent(change.new)}"


def cause_text(cause: ChangeCause) -> str:
    """Give the cause of a change, and how sure it is."""
    return f"{cause.text} ({certainty_text(cause.certainty)})" if cause.certainty else cause.text


def test_change_text(test: TestChange) -> str:
    """Say how a test's pass rate, or its path through the tools, changed."""
    if test.change == "changed-path":
        old, new = (
            " › ".join(side.tool_paths[0]) or tr("no calls") for side in (test.old, test.new)
        )
        return tr("was {old}; now {new}", old=old, new=new)
    return tr(
        "passed {old} → {new} ({certainty})",
        old=f"{test.old.passed}/{test.old.trials}",
        new=f"{test.new.passed}/{test.new.trials}",
        certainty=certainty_text(test.certainty),
    )
