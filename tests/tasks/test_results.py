"""Rules on what a tool answered, and the map's `error_when`, in task scripts."""

import pytest

from coverage_core.skillmap.model import SkillMap

RULE = "[{name: refund, result: {state: refunded}}]"


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (("refund", {}, {"state": "refunded"}), ""),
        (("refund", {}, {"state": "queued"}), 'result.state="queued", expected "refunded"'),
        (("refund", {}, {}), "without result.state"),
        ("refund", "was not recorded"),
    ],
)
def test_a_step_on_the_result(grade, call, reason):
    verdict = grade(f"steps: {RULE}", call)
    assert verdict.passed == (not reason)
    assert reason in verdict.message


@pytest.mark.parametrize(
    ("rule", "result", "outcome"),
    [
        (RULE, [{"state": "refunded"}], "failed"),
        (RULE, [{"state": "queued"}], "passed"),
        (RULE, [], "error"),
        ("[{name: refund, result: {gt: 100}}]", ["500"], "failed"),
        ("[{name: refund, result: {to: {matches: example}}}]", [{"to": "bo@example.com"}], "error"),
    ],
)
def test_a_ban_on_the_result(grade, rule, result, outcome):
    assert grade(f"forbidden: {rule}", ("refund", {}, *result)).outcome == outcome


def test_the_map_says_what_an_error_looks_like(grade):
    errors = [{"name": "*", "result": {"code": {"gt": 0}}}]
    skill_map = SkillMap.model_validate({"skills": [], "error_when": errors})
    call = ("refund", {}, {"code": 4012})
    assert grade("steps: [refund]", call).passed
    assert grade("steps: [refund]", call, skill_map=skill_map).cause == "tool-error"
    assert grade("steps: [{name: refund, status: error}]", call, skill_map=skill_map).passed
