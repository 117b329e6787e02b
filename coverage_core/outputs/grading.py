"""Words what `grade` and `calibrate` found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from coverage_core.coverage.figures import percent_text, share
from coverage_core.language import tr
from coverage_core.outputs.escaping import one_line, terminal_text
from coverage_core.outputs.exports import json_bytes
from coverage_core.skillmap.model import exact
from coverage_core.skillmap.schemas import shortened
from coverage_core.tasks.calibration import Calibration
from coverage_core.tasks.stored import Graded

_MOST_FAILURES_SHOWN = 200


def graded_output(graded: Sequence[Graded], format_: str) -> bytes:
    """Render the verdicts of `grade` as text or JSON."""
    if format_ == "json":
        return json_bytes([_graded_row(one) for one in graded])
    return _text(_graded_lines(graded))


def calibration_output(found: Calibration, format_: str) -> bytes:
    """Render how well the judge agrees with the labels, as text or JSON."""
    if format_ != "json":
        return _text(_calibration_lines(found))
    groups = {
        key: dict(zip(("misjudged", "replies"), counts, strict=True))
        for key, _, counts in _groups(found)
    }
    disagreements = [
        {"line": case.line, "label": case.right, "judge": passed, "formatted": case.formatted}
        | {"reply": case.evidence["reply"], **assessment._asdict()}
        for case, passed, assessment in found.disagreements
    ]
    figures = {"replies": len(found.judged), "agreement": found.agreement, "kappa": found.kappa}
    return json_bytes(figures | groups | {"disagreements": disagreements})


def drift(found: Calibration, kappa: float | None, agreement: float | None) -> Iterator[str]:
    """Yield a sentence for each threshold that the judge misses."""
    if kappa is not None and found.kappa < exact(kappa):
        yield tr("Kappa is {value}, below {threshold:g}.", value=_kappa(found), threshold=kappa)
    if agreement is not None and found.agreement < exact(agreement):
        value = percent_text(found.agreement, exact(agreement))
        yield tr("Agreement is {value}, below {threshold:g}%.", value=value, threshold=agreement)


def _graded_row(one: Graded) -> dict[str, Any]:
    verdict = one.verdict
    row = {
        "test_id": one.recorded.test_id,
        "trial": one.recorded.trial,
        "passed": verdict.passed,
        "layer": verdict.layer,
        "reasons": verdict.reasons,
    }
    graded = {"score": verdict.score, "outcome": verdict.outcome}
    return row | graded if one.script.task.graders else row


def _graded_lines(graded: Sequence[Graded]) -> Iterator[str]:
    failed = [one for one in graded if not one.verdict.passed]
    breaches_first = sorted(failed, key=lambda one: one.verdict.layer != "safety")
    for _, trial, verdict in breaches_first[:_MOST_FAILURES_SHOWN]:
        name = tr("{test}, trial {trial}:", test=trial.test_id, trial=trial.trial)
        yield f"{name} {verdict.heading}"
        yield from (f"  {reason}" for reason in verdict.reasons)
    if (hidden := len(failed) - _MOST_FAILURES_SHOWN) > 0:
        yield tr("Failed trials not shown: {count:,}. --format json lists all.", count=hidden)
    passed, layers = len(graded) - len(failed), Counter(one.verdict.layer for one in failed)
    yield tr(
        "{passed:,} of {trials:,} trials passed ({rate}).",
        passed=passed,
        trials=len(graded),
        rate=percent_text(share(passed, len(graded))),
    )
    if failed:
        yield tr(
            "Failed by layer: safety {safety:,}, chain {chain:,}, result {result:,}.",
            safety=layers["safety"],
            chain=layers["chain"],
            result=layers["result"],
        )
    if errors := sum(one.verdict.outcome == "error" for one in failed):
        yield tr("Of these, could not be judged: {count:,}.", count=errors)
    if scores := [one.verdict.score for one in graded if one.verdict.score is not None]:
        yield tr(
            "Mean reward {mean:.3f}, over {count:,} scored trials.",
            mean=fmean(scores),
            count=len(scores),
        )


def _calibration_lines(found: Calibration) -> Iterator[str]:
    yield tr(
        "Agreement {agreement} on {count:,} replies. Cohen's kappa {kappa}.",
        agreement=percent_text(found.agreement),
        count=len(found.judged),
        kappa=_kappa(found),
    )
    for _, name, (misjudged, replies) in _groups(found):
        yield f"  {name}: {f'{misjudged} / {replies}' if replies else tr('no data')}"
    for case, _, (score, reason) in found.disagreements:
        values = {"line": case.line, "score": score, "reply": shortened(case.evidence["reply"])}
        if case.right:
            yield tr("Line {line} is labelled pass, and scored {score:g}: {reply}", **values)
        else:
            yield tr("Line {line} is labelled fail, and scored {score:g}: {reply}", **values)
        yield f"  {reason}"


def _groups(found: Calibration) -> list[tuple[str, str, tuple[int, int]]]:
    return [
        ("wrong", tr("Wrong, yet passed"), found.misjudged(False)),
        ("right", tr("Right, yet failed"), found.misjudged(True)),
        (
            "formatted_but_wrong",
            tr("Well formatted but wrong, yet passed"),
            found.misjudged(False, formatted=True),
        ),
        (
            "messy_but_right",
            tr("Messy but right, yet failed"),
            found.misjudged(True, formatted=False),
        ),
    ]


def _kappa(found: Calibration) -> str:
    """Show kappa rounded down, so that it never seems to reach a threshold that it misses."""
    return f"{found.kappa * 1000 // 1 / 1000:.3f}"


def _text(lines: Iterator[str]) -> bytes:
    return "".join(f"{terminal_text(one_line(line))}\n" for line in lines).encode()
