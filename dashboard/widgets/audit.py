"""What the audit found for one skill."""

from markupsafe import Markup

from coverage_core.api.display import audit_wording
from coverage_core.api.results import SkillReport, TargetReport
from coverage_core.language import tr
from dashboard.widgets.markup import muted, notice, tag


def audit_note(target: TargetReport) -> Markup | None:
    """Give the finding and, for an unguarded skill, the trial that noticed nothing."""
    if not (isinstance(target, SkillReport) and target.verified and target.audit):
        return None
    sentence, trial = audit_wording.audit_text(target), target.audit.trial
    if target.guarded is not False or trial is None:
        return muted(sentence)
    lines = [tag("li", tag("code", line)) for line in audit_wording.trace_lines(trial)]
    title = tag("b", tr("Would any test notice?"))
    return notice("warn", tag("p", title, " ", sentence), tag("ul", lines, style="font-size:0.8em"))
