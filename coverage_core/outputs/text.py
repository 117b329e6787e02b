"""Reports, verdicts and diffs as plain text, for terminals and CI logs."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from coverage_core.coverage.figures import FIGURES, figure_text, percent_text, shown_ks
from coverage_core.coverage.report import Report, SkillReport, TargetReport
from coverage_core.language import tr
from coverage_core.outputs.audit import audit_summary, audit_text, trace_lines
from coverage_core.outputs.escaping import one_line, terminal_text
from coverage_core.outputs.phrases import (
    cause_text,
    figure_change_text,
    gain_text,
    gate_headline,
    heading_text,
    headline,
    spending_text,
    state_change_text,
    test_change_text,
    tests_text,
    verified_count_text,
)
from coverage_core.outputs.table import Table
from coverage_core.outputs.wording import (
    SYMBOLS,
    caveats,
    figure_name,
    joining_notes,
    remedy,
    shift_text,
    some,
    strength_text,
    title,
    uncalled_notes,
    warnings,
)
from coverage_core.review.diff import Diff
from coverage_core.review.gate import Verdict
from coverage_core.review.meeting import Meeting
from coverage_core.review.next_tests import NextTests

_NEXT_TESTS = 5


def report_text(report: Report) -> str:
    """Write a whole report."""
    lines = [
        heading_text(report),
        *headline(report),
        "",
        *figure_lines(report),
        "",
        *_test_lines(report),
        "",
    ]
    for skill in report.skills:
        lines += _skill_lines(skill)
    lines += _section(tr("Interaction paths"), map(_gap_line, report.paths))
    next_tests = NextTests(report).distinct(_NEXT_TESTS)
    lines += _section(
        tr("Next tests"),
        (f"{n}. {title(gap.target)}: {gain_text(gap)}" for n, gap in enumerate(next_tests, 1)),
    )
    return _joined(lines + _section(tr("Notes"), warnings(report)))


def figure_lines(report: Report) -> list[str]:
    further = ("p0", "paths", "guarded")
    figures = [*FIGURES, *(f for f in further if getattr(report.coverage, f) is not None)]
    return aligned(
        [
            figure_name(f),
            figure_text(report.coverage, f, report.map),
            verified_count_text(report, f),
        ]
        for f in figures
    )


def gate_text(report: Report, verdict: Verdict) -> str:
    """Write what `skillcov gate` prints."""
    lines = [heading_text(report), *headline(report), "", *figure_lines(report)]
    lines += _section(
        tr("Verified, with reservations"),
        (f"{title(s)}: {'; '.join(caveats(s))}" for s in report.skills if caveats(s)),
    )
    lines += _section(tr("Notes"), joining_notes(report))
    return _joined([*lines, ""]) + verdict_text(report, verdict)


def verdict_text(report: Report, verdict: Verdict) -> str:
    """Write the gate's verdict with its reasons."""
    lines = [gate_headline(verdict)]
    lines += [f"  - {reason}" for reason in verdict.undecided or verdict.reasons]
    if verdict.reasons and not verdict.undecided:
        way = NextTests(report).way_to_gate()
        lines += _section(tr("A short way to pass"), (_gap_line(gap.target) for gap in way))
    lines += _section(tr("Drops that chance explains"), verdict.excused)
    return _joined(lines + _section(tr("The map was loosened"), verdict.loosenings))


def diff_text(diff: Diff) -> str:
    lines = [f"{diff.old.name} → {diff.new.name}", ""]
    lines += aligned(
        [figure_name(figure), figure_change_text(diff, figure)]
        for figure, change in diff.figures.items()
        if change.old is not None or change.new is not None
    )
    for heading, changes in ((tr("Lost"), diff.lost), (tr("Gained"), diff.gained)):
        body = []
        for change in changes:
            body += [state_change_text(change), *(f"    {cause_text(c)}" for c in change.causes)]
            if change.shift and change.shift.certainty:
                body.append(f"    {shift_text(change.shift)}")
        lines += _section(heading, body)
    slides = (f"{slide.tag}: {shift_text(slide)}" for slide in diff.slides if slide.certainty)
    lines += _section(tr("Lost little by little"), slides)
    if not diff.lost and not diff.gained:
        lines += ["", tr("No skill or scenario was gained or lost.")]
    lines += _section(tr("Map edits"), (edit.text for edit in diff.map_edits))
    for heading, tests in (
        (tr("Tests that regressed"), diff.regressed),
        (tr("Tests that were fixed"), diff.fixed),
        (tr("Tests that changed their tool path"), diff.changed_path),
    ):
        lines += _section(heading, (f"{t.test_id}: {test_change_text(t)}" for t in tests))
    for heading, names in (
        (tr("New tests"), diff.added_tests),
        (tr("Moved tests"), [f"{old} → {new}" for old, new in diff.moved_tests.items()]),
        (tr("Vanished tests"), diff.removed_tests),
    ):
        lines += _section(heading, [some(names, 20)] if names else [])
    return _joined(lines)


def next_text(meeting: Meeting, most: int, by_demand: bool) -> str:
    """List the tests to write next."""
    ranking, assignments = meeting.next_tests(by_demand), meeting.project.assignments()
    lines = []
    for number, gap in enumerate(ranking.distinct(most), 1):
        facts = [gain_text(gap)]
        if gap.demand:
            facts.append(tr("{share} of traffic", share=percent_text(gap.demand)))
        if gap.skill and gap.skill.owner:
            facts.append(tr("owner: {name}", name=gap.skill.owner))
        if freed := ranking.out_of_risk(gap):
            facts.append(tr("takes {skills} out of risk", skills=some(freed)))
        if assigned := assignments.get(gap.target.tag):
            facts.append(" ".join(["→", assigned.assignee, assigned.note]).rstrip())
        lines += [
            f"{number}. {title(gap.target)}: {'; '.join(facts)}",
            f"   {_gap_line(gap.target)}",
        ]
        if gap.skill and gap.target.verified:
            lines += _unnoticed_lines(gap.skill)
        if gap.target.state in ("untested", "exercised"):
            lines += ["", *(f"       {line}" for line in ranking.skeleton(gap).splitlines())]
        lines.append("")
    lines = lines or [tr("No gaps: everything in the map is verified."), ""]
    for note in uncalled_notes(meeting.report.uncalled_tools, meeting.report.map):
        lines += [note, ""]
    return _joined(lines) + verdict_text(meeting.report, meeting.verdict)


def table_text(table: Table) -> str:
    return _joined(aligned([table.header, *table.texts()]))


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    table = [[terminal_text(one_line(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in table
    ]


def _test_lines(report: Report) -> Iterator[str]:
    yield tests_text(report)
    if report.tests.spending:
        yield spending_text(report.tests.spending)
    if report.tests.audit_trials is not None:
        yield audit_summary(report)
    if report.heard:
        yield tr("Heard from: {sources}", sources=", ".join(report.heard))
    if len(shown := shown_ks(report.tests)) > 1:
        yield from aligned(
            [f"pass{sign}{k} {percent_text(rates[k])}" for k in shown]
            for sign, rates in (("^", report.tests.pass_hat_k), ("@", report.tests.pass_at_k))
        )


def _skill_lines(skill: SkillReport) -> Iterator[str]:
    line = f"{SYMBOLS[skill.state]} {title(skill)} [{skill.priority}]"
    missing = [scenario for scenario in skill.scenarios if not scenario.verified]
    if total := len(skill.scenarios):
        line += " " + tr("{done}/{total} scenarios", done=total - len(missing), total=total)
    if missing:
        line += " " + tr("(missing: {ids})", ids=", ".join(scenario.id for scenario in missing))
    yield f"{line} — {strength_text(skill)}"
    if not skill.verified:
        yield f"    {remedy(skill)}"
    elif skill.audit:
        yield f"    {audit_text(skill)}"
        yield from _unnoticed_lines(skill)
    for scenario in skill.scenarios:
        yield f"    {_gap_line(scenario)}"


def _unnoticed_lines(skill: SkillReport) -> list[str]:
    """Show the trial that passed although the skill's tools were broken."""
    trial = skill.audit.trial if skill.audit and skill.guarded is False else None
    return [f"       {line}" for line in trace_lines(trial)] if trial else []


def _gap_line(target: TargetReport) -> str:
    return (
        f"{SYMBOLS[target.state]} {target.tag} ({strength_text(target)}) {remedy(target)}".rstrip()
    )


def _section(heading: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {line}" for line in lines]
    return ["", heading, *body] if body else []


def _joined(lines: Iterable[str]) -> str:
    return "".join(terminal_text(one_line(line)) + "\n" for line in lines)
