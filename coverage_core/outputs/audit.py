"""Words for what the audit found, and for the trial that shows it."""

from coverage_core.coverage.report import Report, SkillAudit, SkillReport
from coverage_core.language import tr
from coverage_core.records import Audit, AuditCall, Handling
from coverage_core.review.terms import some, unguarded_text

_LONGEST_VALUE = 160
_MOST_CALLS = 12


def audit_text(skill: SkillReport) -> str:
    """Say what the audit found for a skill and, if it is not guarded, what to do."""
    if (audit := skill.audit) is None:
        return ""
    if audit.finding == "passed":
        return f"{unguarded_text(skill)} {_advice(audit)}"
    if audit.finding == "noticed":
        tools = some(audit.tools)
        return tr("{test} fails with {tools} broken.", test=audit.test_id, tools=tools)
    sentence = tr("Not audited: {reason}", reason=_reason(audit))
    passed = [test.test_id for test in audit.tests if test.finding == "passed"]
    if passed and skill.verified:
        return f"{sentence} {tr('These noticed nothing: {tests}.', tests=some(passed, 2))}"
    return sentence


def audit_summary(report: Report) -> str:
    """Count the verified skills by what the audit found, and say what it cost."""
    found = [skill.guarded for skill in report.skills if skill.verified]
    return tr(
        "Audit: {guarded} guarded, {unguarded} unguarded, {open} not audited. Extra trials: "
        "{trials}.",
        guarded=found.count(True),
        unguarded=found.count(False),
        open=found.count(None),
        trials=report.tests.audit_trials,
    )


def trace_lines(trial: Audit) -> list[str]:
    """Give an audit trial's calls and reply, a line each. Of many, the broken calls are kept."""
    places = sorted(range(len(trial.calls)), key=lambda n: trial.calls[n].handling == "run")
    lines = [_call_text(trial.calls[place]) for place in sorted(places[:_MOST_CALLS])]
    if len(places) > _MOST_CALLS:
        lines.append(tr("… and {count} more calls", count=len(places) - _MOST_CALLS))
    if trial.reply:
        lines.append(tr("Reply: {reply}", reply=_cut(trial.reply)))
    return lines


def _handling_name(handling: Handling) -> str:
    """Say what the audit did to a call. It is empty for one that it left alone."""
    return {
        "run": "",
        "broken": tr("not run, result invented"),
        "relayed": tr("run, result replaced"),
        "withheld": tr("held back, result invented"),
        "replayed": tr("not run, error replayed"),
        "refused": tr("not run, no result to give"),
    }[handling]


def _call_text(call: AuditCall) -> str:
    text = f"{call.tool} {_cut(call.args or '{}')} → {_cut(call.result or '–')}"
    return f"{text} [{how}]" if (how := _handling_name(call.handling)) else text


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _advice(audit: SkillAudit) -> str:
    if audit.trial and any(call.handling == "relayed" for call in audit.trial.calls):
        return tr(
            "Make {test} check a value from the result. If it checks what the tool does, give the "
            "tool @skill_tool.",
            test=audit.test_id,
        )
    return tr("Make {test} check what the tool gave or did.", test=audit.test_id)


def _reason(audit: SkillAudit) -> str:
    test, trial = audit.test_id, audit.trial or Audit(None, "skipped")
    others = [call.tool for call in trial.calls if call.handling == "refused"] or trial.withheld
    message = _cut((trial.message or "").partition("\n")[0])
    return {
        "not-verified": tr("it is not verified."),
        "no-tools": tr("it has no tools to break."),
        "no-calls": tr("the tests that verify it show no call of its tools."),
        "not-audited": tr("{test} was not run with these tools broken.", test=test),
        "not-reached": tr(
            "the broken result never reached the agent when {test} ran again.", test=test
        ),
        "crashed": tr(
            "{test} ended in an error, and not in a failed check ({message}).",
            test=test,
            message=message,
        ),
        "fails-anyway": tr(
            "{test} fails on a rerun with nothing broken too. Make it repeatable.", test=test
        ),
        "needs-other-tool": tr(
            "{test} may have failed only because {tools} had to be held back.",
            test=test,
            tools=some(sorted(set(others))),
        ),
        "unstoppable": tr(
            "{tool} cannot be kept from running in {test}. Give it @skill_tool.",
            tool=trial.tool,
            test=test,
        ),
        "unchangeable": tr("no wrong result could be invented for {tool}.", tool=trial.tool),
        "halted": tr(
            "{test} was stopped before {tool} could run with invented values. Give that tool "
            "@skill_tool.",
            test=test,
            tool=trial.tool,
        ),
    }[audit.finding]
