"""Planted weak and strong tests get the right verdict in every framework."""

from collections import Counter

import pytest

from tests.audit import planted
from tests.capture.model_server import model_server

CHAIN = """
from tests.audit.planted import converse, ran

@skill("empty")
def test_refund_of_the_last_order(skill_trace):
    before = len(ran)
    calls = [("customer", dict(name="Ann")), ("refund", dict(order="$result"))]
    converse({framework!r}, {url!r}, skill_trace, calls)
    assert ("refund", "A4471") in ran[before:]
"""


@pytest.fixture(scope="module")
def url():
    with model_server() as server:
        yield server.url


@pytest.fixture(autouse=True)
def _planted(suite):
    planted.ran.clear()
    suite.map(planted.MAP)


@pytest.mark.parametrize("framework", planted.FRAMEWORKS)
def test_every_verdict_is_right_within_two_extra_trials(framework, suite, url):
    suite.write(planted.SUITE.format(framework=framework, url=url))
    done = suite.audit()
    done.assert_outcomes(passed=4)
    report, expected = suite.report(), planted.expected(framework)
    assert {skill.id: skill.guarded for skill in report.skills} == expected
    assert report.tests.audit_trials == sum(2 if good else 1 for good in expected.values())
    assert (done.ret, report.tests.trials, report.joining.calls) == (0, 4, 4)
    if framework not in planted.LOOPS:
        assert set(Counter(planted.ran).values()) == {1}


@pytest.mark.parametrize(
    "framework",
    [*planted.FRAMEWORKS, *(f"{loop}-streamed" for loop in planted.LOOPS), "langchain-astream"],
)
def test_no_tool_runs_with_an_invented_value(framework, suite, url):
    suite.map("skills: [{id: empty, tools: [customer]}]")
    suite.write(CHAIN.format(framework=framework, url=url))
    suite.audit().assert_outcomes(passed=1)
    assert set(planted.ran) == {("customer", "Ann"), ("refund", "A4471")}
    assert suite.findings() == {
        "empty": "halted" if framework.startswith(planted.LOOPS) else "noticed"
    }


def test_a_tool_that_only_spans_show_is_not_run_again(suite, url):
    suite.write(planted.SUITE.format(framework="spans", url=url))
    done = suite.audit("-k", "nothing")
    assert (suite.findings()["empty"], suite.guarded()["empty"]) == ("unstoppable", None)
    assert (planted.ran, suite.report().tests.audit_trials) == ([("customer", "Ann")], 0)
    done.stdout.fnmatch_lines(["*Not audited: customer cannot be kept from running in *"])
