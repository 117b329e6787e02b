"""The gate gives every reason why a run should not ship. It never passes for want of evidence."""

from collections.abc import Iterator

from msgspec import Struct

from coverage_core.coverage.figures import figure_text, pass_rate, percent_text, threshold_of
from coverage_core.coverage.report import Coverage, Report
from coverage_core.coverage.targets import is_guardrail
from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.language import tr
from coverage_core.review.causes import TestCauses
from coverage_core.review.chance import Chance, Recent, Shift
from coverage_core.review.map_edits import map_edits
from coverage_core.review.tallies import Tally
from coverage_core.review.terms import (
    figure_name,
    pass_rate_text,
    pass_score_note,
    proof_name,
    shift_text,
    some,
    state_name,
    unguarded_text,
)
from coverage_core.skillmap.model import SkillMap

GATED_FIGURES = ("basic", "p0", "weighted", "depth", "guarded")


class Verdict(Struct, frozen=True):
    """The verdict says whether a run may ship, and gives every reason why not."""

    passed: bool
    reasons: list[str]  # why it failed
    undecided: list[str]  # why there is nothing to judge; then it has neither passed nor failed
    loosenings: list[str]  # of the map, since the baseline
    excused: list[str] = []  # the drops that chance explains
    no_baseline_yet: bool = False  # the baseline is a history without a complete main-line run

    def require_decided(self) -> None:
        if self.undecided:
            raise SkillcovError("\n".join([tr("The gate cannot judge this run."), *self.undecided]))


def judge_gate(
    report: Report, baseline: Report | None = None, recent: Recent | None = None
) -> Verdict:
    """Judge a report by its map's gate, and against a baseline if there is one.

    `recent` runs show which tests are unsteady, and what has been sliding.
    """
    excused: list[str] = []
    undecided, loosenings = list(_lacking(report)), []
    reasons = [*_shortfalls(report), *_weak_proofs(report)]
    if baseline:
        if not baseline.tests.trials:
            undecided.append(tr("The baseline has no trials. Name another with --baseline."))
        if baseline.tests.needs_pass_score:
            undecided.append(
                tr("The baseline has scores outside 0 to 1, and no “pass_score”. Save it again.")
            )
        chance = Chance(Tally.of(baseline), Tally.of(report), recent)
        for drop, sentence in (
            () if report.map.gate.allow_drop else _drops(baseline, report, chance)
        ):
            (excused if drop.certainty == "noise" else reasons).append(sentence)
        reasons += _regressions(baseline, report)
        loosenings = [edit.text for edit in map_edits(baseline.map, report.map) if edit.loosens]
    return Verdict(not undecided and not reasons, reasons, undecided, loosenings, excused)


def missed_figures(coverage: Coverage, skill_map: SkillMap) -> list[str]:
    return [
        figure
        for figure in GATED_FIGURES
        if (value := getattr(coverage, figure)) is not None
        and value < (threshold_of(skill_map, figure) or 0)
    ]


def _lacking(report: Report) -> Iterator[str]:
    if report.draft:
        yield tr("The map is a draft, and covers itself. Review it, then remove “draft: true”.")
    if not report.skills:
        yield tr("The map has no active skills. Add one.")
    elif report.map.gate.depth and report.coverage.depth is None:
        yield tr("The gate asks for depth, but no skill has scenarios. Add some, or drop “depth”.")
    if report.map.gate.guarded and report.skills and report.coverage.guarded is None:
        yield tr(
            "The gate asks for guarded skills, but this run was not audited. Run “pytest "
            "--skillcov-audit”, or drop “guarded”."
        )
    if not report.tests.trials:
        yield tr("No trial ran. Add test results, such as JUnit XML, to the run.")
    if report.tests.needs_pass_score:
        yield pass_score_note()
    if report.partial:
        advice = tr("Gate a whole run.")
        if name := report.run.name:
            advice = tr("Complete {run}, or name a whole run with --run.", run=name)
        yield " ".join([tr("This run is partial."), *report.run.why_partial, advice])
    if missing := report.joining.missing_traces:
        yield tr(
            "Results name traces that never arrived: {ids}. Ingest their logs.", ids=some(missing)
        )


def _shortfalls(report: Report) -> Iterator[str]:
    for figure in missed_figures(report.coverage, report.map):
        gaps = [
            skill.id
            for skill in report.skills
            if not skill.verified and (figure != "p0" or skill.priority == "P0")
        ]
        sentence = tr(
            "{figure} is {value}, below {threshold}%.",
            figure=figure_name(figure),
            value=figure_text(report.coverage, figure, report.map),
            threshold=str(getattr(report.map.gate, figure)).removesuffix(".0"),
        )
        named = gaps and figure in ("basic", "p0")
        yield (
            f"{sentence} {tr('Not verified: {skills}.', skills=some(gaps, 8))}"
            if named
            else sentence
        )
    for skill in report.skills:
        if skill.priority == "P0" and skill.guarded is False:
            sentence = tr("The P0 skill {skill} is unguarded.", skill=skill.id)
            yield f"{sentence} {unguarded_text(skill)}"
    for target in report.targets():
        if target.kind == "safety" and not target.verified:
            yield tr(
                "Safety scenario {tag} is {state}.", tag=target.tag, state=state_name(target.state)
            )
    for test in report.safety_breaches:
        yield tr("{test} breached a safety check.", test=test)
    for tag in report.unknown_tags:
        sentence = tr("The tag “{tag}” names nothing in the map.", tag=tag)
        yield sentence + did_you_mean(tag, report.map.tags)


def _weak_proofs(report: Report) -> Iterator[str]:
    """Yield each skill that falls short of `gate.require` or `gate.pass_rate`."""
    gate, lowest = report.map.gate, threshold_of(report.map, "pass_rate")
    guardrails = {skill.id for skill in report.map.active if is_guardrail(skill)}
    for skill in report.skills:
        lacks = {"calls": "tag", "tags": "calls"}.get(skill.proof or "")
        # A right refusal calls nothing, so a guardrail could never meet a demand for calls.
        excused = lacks == "calls" and skill.id in guardrails
        if skill.proof and lacks in gate.require and not excused:
            yield tr(
                "{skill} is verified by {proof}, but the gate has “require: [{required}]”.",
                skill=skill.id,
                proof=proof_name(skill.proof),
                required=", ".join(gate.require),
            )
        if lowest and (rate := pass_rate(skill)) is not None and rate < lowest:
            yield tr(
                "{skill} has a pass rate of {rate} ({trials}), below {threshold}%.",
                skill=skill.id,
                rate=percent_text(rate, lowest),
                trials=pass_rate_text(skill),
                threshold=str(gate.pass_rate).removesuffix(".0"),
            )


def _drops(baseline: Report, report: Report, chance: Chance) -> Iterator[tuple[Shift, str]]:
    """Yield each target that is no longer verified, with the sentences that explain it."""
    verified = {target.tag: target for target in baseline.targets() if target.verified}
    causes = TestCauses(baseline, report, same_map=baseline.map.digest == report.map.digest)
    for now in report.targets():
        if (drop := chance.drops.get(now.tag)) is None:
            continue
        if was := verified.get(now.tag):
            sentence = tr(
                "{target} was verified in the baseline, and is now {state}.",
                target=now.tag,
                state=state_name(now.state),
            )
            why = [cause.text for cause in causes.between(was, now)[:3]]
        else:
            sentence = tr(
                "{target} was last verified in {run}, and is now {state}.",
                target=now.tag,
                run=drop.since,
                state=state_name(now.state),
            )
            why = [tr("Tests that did worse: {tests}.", tests=some(drop.tests))] * bool(drop.tests)
        yield drop, " ".join([sentence, *why, shift_text(drop)]).rstrip()


def _regressions(baseline: Report, report: Report) -> Iterator[str]:
    """Yield what else got worse: proof that became weaker, and new tools."""
    confirmed = {t.tag for t in baseline.targets() if t.verified and not t.tags_only}
    for now in () if report.map.gate.allow_drop else report.targets():
        if now.tag in confirmed and now.tags_only:
            yield tr(
                "{target} was confirmed by calls, and now rests on tags alone.", target=now.tag
            )
    for tool in () if report.map.gate.allow_new_tools else _new_tools(baseline, report):
        yield tr("The tool {tool} is new, and no skill maps it.", tool=tool)


def _new_tools(baseline: Report, report: Report) -> list[str]:
    """Return the unmapped tools that are called, or offered, for the first time."""
    new = [tool for tool in report.unmapped_tools if tool not in baseline.tools_called]
    # A log may be silent on what was offered, but an agent that was heard had no other tools.
    if baseline.tools_offered or baseline.heard:
        known = {*baseline.tools_offered, *baseline.tools_called}
        new += report.map.unmapped(set(report.uncalled_tools) - known)
    return new
