"""Every output and the dashboard take their words for states, figures and remedies from here."""

from math import ceil, floor
from typing import Protocol

from coverage_core.coverage.report import Mismatch, Report, SkillReport, State, TargetReport
from coverage_core.language import tr
from coverage_core.outputs.audit import audit_text as audit_text
from coverage_core.review.terms import figure_name as figure_name
from coverage_core.review.terms import pass_rate_text as pass_rate_text
from coverage_core.review.terms import pass_score_note as pass_score_note
from coverage_core.review.terms import prerequisites_text as prerequisites_text
from coverage_core.review.terms import proof_name as proof_name
from coverage_core.review.terms import shift_text as shift_text
from coverage_core.review.terms import some as some
from coverage_core.review.terms import state_name as state_name
from coverage_core.review.terms import with_reason as with_reason
from coverage_core.skillmap.model import SkillMap

SYMBOLS: dict[State, str] = {
    "verified": "✓",
    "flaky": "≈",
    "failing": "✗",
    "unconfirmed": "?",
    "exercised": "◐",
    "skipped": "»",
    "untested": "○",
}
# Each is dark enough for white text, on a light page or a dark one.
COLOURS: dict[State, str] = {
    "verified": "#1a7f4b",
    "flaky": "#b26a00",
    "failing": "#c62839",
    "unconfirmed": "#7b4fc4",
    "exercised": "#2272b5",
    "skipped": "#7d6b57",
    "untested": "#6b7480",
}


def state_label(state: State) -> str:
    """Name a state, with its symbol in front."""
    return f"{SYMBOLS[state]} {state_name(state)}"


def metric_name(metric: str) -> str:
    """Name one of the weekly metrics."""
    return {
        "task_success": tr("Task success"),
        "call_validity": tr("Tool-call validity"),
        "path_reproducibility": tr("Path reproducibility"),
        "fallback_rate": tr("Fallback rate"),
        "errors": tr("Error distribution"),
    }[metric]


def denominator_text(metric: str, count: int) -> str:
    """Say what a metric was counted over, such as “of 40 trials”."""
    return {
        "task_success": tr("of {count:,} trials", count=count),
        "call_validity": tr("of {count:,} calls", count=count),
        "path_reproducibility": tr("over {count:,} repeated tests", count=count),
        "fallback_rate": tr("of {count:,} traces", count=count),
        "errors": tr("of {count:,} failed trials", count=count),
    }[metric]


def cause_name(cause: str) -> str:
    """Name the cause of a failed trial."""
    return {
        "missing-step": tr("missing step"),
        "wrong-arguments": tr("wrong arguments"),
        "wrong-order": tr("wrong order"),
        "forbidden-call": tr("forbidden call"),
        "tool-error": tr("tool error"),
        "reply": tr("reply"),
        "safety": tr("safety"),
        "unexplained": tr("unexplained"),
    }[cause]


def layer_name(layer: str) -> str:
    """Name a layer of tests."""
    return {
        "unit": tr("unit"),
        "integration": tr("integration"),
        "e2e": tr("end to end"),
        "unstated": tr("unstated"),
    }[layer]


class Named(Protocol):
    """Anything that has a tag and a name, such as a skill or a change to one."""

    @property
    def tag(self) -> str: ...
    @property
    def name(self) -> str: ...


def title(target: Named) -> str:
    """Give a target's tag, and its name too if that says more."""
    unnamed = target.name == target.tag.rpartition("/")[2]
    return target.tag if unnamed else f"{target.tag} {target.name}"


def interval_text(interval: tuple[float, float] | None) -> str:
    """Give the range in which a pass rate probably lies, rounded outwards."""
    if interval is None:
        return ""
    return tr("likely {low}–{high}%", low=floor(interval[0]), high=ceil(interval[1]))


def rate_and_interval_text(target: TargetReport) -> str:
    """Give a target's pass rate, and how far it can be trusted."""
    return ", ".join(filter(None, [pass_rate_text(target), interval_text(target.pass_interval)]))


def strength_text(target: TargetReport) -> str:
    """Give a target's state, its pass rate and its notes in one phrase."""
    parts = [state_name(target.state), rate_and_interval_text(target), *proof_notes(target)]
    return "; ".join(filter(None, parts))


def caveats(target: TargetReport) -> list[str]:
    """Return what must be said beside a verified target, where its pass rate is not shown."""
    imperfect = target.verified and target.passed_trials < target.trials
    return [pass_rate_text(target)] * imperfect + proof_notes(target)


def proof_notes(target: TargetReport) -> list[str]:
    """Return what weakens the proof of a verified target, apart from its pass rate."""
    if not target.verified:
        return []
    notes = []
    if target.tags_only:
        notes.append(tr("rests on tags alone"))
    if target.layers == ["unit"]:
        notes.append(tr("proved by unit tests only"))
    if isinstance(target, SkillReport) and target.guarded is False:
        notes.append(tr("unguarded"))
    if isinstance(target, SkillReport) and target.at_risk:
        notes.append(tr("at risk: needs {skills}", skills=prerequisites_text(target.unmet)))
    return notes


def rate_notes(target: TargetReport) -> list[str]:
    """Explain a flaky target whose pass rate is perfect, since the two seem to disagree."""
    perfect = target.state == "flaky" and target.passed_trials == target.trials
    return [tr("other trials of its tests never touched it")] * perfect


def remedy(target: TargetReport) -> str:
    """Say why a target is not verified or is unguarded, and what would close the gap."""
    counted = [test for test in target.tests if not test.left_out]

    def tests_with(*roles: str) -> str:
        found = [test for test in counted if set(roles) & set(test.trials.values())]
        return some([test.test_id for test in found], 2)

    match target.state:
        case "verified":
            if isinstance(target, SkillReport) and target.guarded is False:
                return audit_text(target)
            return ""
        case "flaky" if outvoted := [test.test_id for test in counted if test.outvoted]:
            return tr(
                "{passing} passed, but similar tests fail more often than they pass. Fix {tests}.",
                passing=some(outvoted, 1),
                tests=tests_with("failed", "retried"),
            )
        case "flaky":
            best = max(
                counted, key=lambda t: (t.count("supports") / (t.ran or 1), t.count("retried"))
            )
            advice = tr(
                "Steady {test}: it proves this in {good} of {trials} trials.",
                test=best.test_id,
                good=best.count("supports"),
                trials=best.ran,
            )
            peers = [test for test in counted if test is not best and test.claims == best.claims]
            if sum(test.count("failed") - test.count("supports") for test in peers) > best.ran:
                failing = some([test.test_id for test in peers if test.count("failed")], 2)
                return f"{advice} {tr('Also fix {tests}.', tests=failing)}"
            return advice
        case "unconfirmed" | "failing" if target.mismatch and not tests_with("failed"):
            return mismatch_text(target.mismatch)
        case "unconfirmed" | "failing":
            return tr(
                "Fix {tests}.", tests=tests_with("failed") or tests_with("retried", "contradicted")
            )
        case "exercised":
            return tr("It shows only in traces without a result: ingest the test results too.")
        case "skipped":
            reason = next((test.skip_reason for test in counted if test.skip_reason), None)
            return with_reason(tr("Stop skipping {tests}.", tests=tests_with("skipped")), reason)
        case "untested":
            return tr("Write a test tagged {tag}.", tag=target.tag)


def mismatch_text(mismatch: Mismatch) -> str:
    """Say which calls were expected, which were seen, and the likeliest cause."""
    happened = tr(
        "{test} passed without the expected calls. Expected: {expected}. Seen: {seen}.",
        test=mismatch.test_id,
        expected=some(mismatch.expected, 4),
        seen=some(mismatch.seen, 6) or tr("no calls"),
    )
    return f"{happened} {_likeliest_cause(mismatch)}"


def _likeliest_cause(mismatch: Mismatch) -> str:
    tool, detail = mismatch.tool, mismatch.detail
    return {
        "spelling": tr(
            "The log may spell the test differently: it has “{logged}”, and the results have "
            "“{test}”. Use one id in both.",
            logged=detail,
            test=mismatch.test_id,
        ),
        "trace-missing": tr("Its trace {trace} never arrived. Ingest that log.", trace=detail),
        "trace-unclear": tr("No trace is clearly this trial's. Give both a trial number or an id."),
        "no-trace": tr(
            "It has no trace, though the run has some. Ingest its log, or set “confirm: false” if "
            "its calls cannot be recorded."
        ),
        "errored": tr("The call of {tool} errored or was never answered.", tool=tool),
        "no-error": tr("The call of {tool} succeeded, but the rule asks for an error.", tool=tool),
        "not-recorded": tr("The arguments of {tool} were not recorded.", tool=tool)
        if detail == "args"
        else tr("The result of {tool} was not recorded.", tool=tool),
        "masked": tr(
            "The call of {tool} has {value}, which was masked before the rule saw it.",
            tool=tool,
            value=detail,
        ),
        "other-value": tr("The call of {tool} has {value}.", tool=tool, value=detail),
        "no-value": tr("The call of {tool} has no {path}.", tool=tool, path=detail),
        "too-few": tr("{tool} was not called often enough.", tool=tool),
        "order": tr("The steps were called in another order."),
        "similar-tool": tr("If {tool} is the same tool, add that name to the map.", tool=tool),
        "not-called": tr("The agent did not make the call, or the tag is wrong."),
    }[mismatch.cause]


def warnings(report: Report) -> list[str]:
    """Return what a reader must know before believing the figures."""
    notes = []
    if report.draft:
        notes.append(
            tr("The map is a draft, and covers itself. Review it, then remove “draft: true”.")
        )
    if report.partial:
        notes.append(" ".join([tr("This run is partial."), *report.run.why_partial]))
    if report.tests.needs_pass_score:
        notes.append(pass_score_note())
    notes += joining_notes(report)
    if report.unknown_tags:
        notes.append(
            tr("Tags that name nothing in the map: {tags}.", tags=some(report.unknown_tags, 20))
        )
    if report.unmapped_tools:
        notes.append(
            tr("Tools that no skill maps: {tools}.", tools=some(report.unmapped_tools, 20))
        )
    return notes + uncalled_notes(report.uncalled_tools, report.map)


def uncalled_notes(tools: list[str], skill_map: SkillMap) -> list[str]:
    """Name the tools that the model was offered and never called, and those without a skill."""
    if not tools:
        return []
    sentences = [tr("Tools that nothing called: {tools}.", tools=some(tools, 20))]
    if unmapped := skill_map.unmapped(tools):
        sentences.append(tr("Of these, no skill maps {tools}.", tools=some(unmapped, 20)))
    return [" ".join(sentences)]


def joining_notes(report: Report) -> list[str]:
    """Warn of traces and results that could not be paired."""
    joining, notes = report.joining, []
    if not report.tests.tests:
        notes.append(
            tr(
                "This run has logs but no test results, so nothing can be verified. Add JUnit XML "
                "or a table of outcomes to it (skillcov ingest FILES --run NAME), or use "
                "“pytest --skillcov”."
            )
        )
    elif joining.traces_without_result:
        notes.append(
            tr("Traces that joined no result: {count}.", count=joining.traces_without_result)
        )
    if joining.missing_traces:
        notes.append(
            tr("Results name traces that never arrived: {ids}.", ids=some(joining.missing_traces))
        )
    if joining.results_without_trace:
        notes.append(
            tr(
                "Results that could not be paired with a trace of their test: {count}. Give both "
                "a trial number or a trace id.",
                count=joining.results_without_trace,
            )
        )
    return notes
