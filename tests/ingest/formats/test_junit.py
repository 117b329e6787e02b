import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coverage_core.errors import SkillcovError

SUITE = """
import pytest

attempts = []

@pytest.fixture
def broken_teardown():
    yield
    raise RuntimeError

def test_plain(record_property):
    record_property("skill", "S1")
    record_property("skill", "S2/vague")

@pytest.mark.flaky(reruns=2)
def test_second_time():
    attempts.append(1)
    assert len(attempts) == 2

@pytest.mark.flaky(reruns=2)
def test_never():
    assert False

def test_twice_broken(broken_teardown):
    assert False

def test_teardown(broken_teardown):
    pass

@pytest.mark.xfail
def test_expected():
    assert False

@pytest.mark.skip
def test_skipped():
    pass

def test_interrupted():
    raise KeyboardInterrupt
"""


def test_what_pytest_really_writes(read_log, write, tmp_path):
    write("test_agent.py", SUITE)
    command = [sys.executable, "-m", "pytest", "--junitxml", "r.xml"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    read = read_log(tmp_path / "r.xml")
    assert {t.test_id.split("::test_")[1]: (t.outcome, t.retried) for t in read.trials} == {
        "plain": ("passed", False),
        "second_time": ("passed", True),
        "never": ("failed", True),
        "twice_broken": ("failed", False),
        "teardown": ("error", False),
        "expected": ("failed", False),
        "skipped": ("skipped", False),
    }
    assert len(read.trials) == 7
    assert read.trials[0].tags == ["S1", "S2/vague"]
    assert read.runs[0].partial == "cut-short"


@pytest.mark.parametrize(
    ("case", "outcome", "retried"),
    [
        ("><system-out>\x1b[31mfailure</system-out>", "passed", False),
        ("><flakyFailure/>", "passed", True),
        ("><flakyError/>", "passed", True),
        ("><failure/><rerunFailure/>", "failed", True),
        ("><skipped/><error/>", "error", False),
        ('status="notrun">', "skipped", False),
        ('status="run" result="skipped">', "skipped", False),
        ('status="fail">', "failed", False),
        ('><skipped type="XFAIL" message="expected failure: known"/>', "failed", False),
        ('><skipped type="pytest.skip" message="xfail later"/>', "skipped", False),
        ('><properties><property name="fail" value=""/></properties>', "failed", False),
        ("><system-out>[[ATTACHMENT|out/t/error-context.md]]</system-out>", "passed", True),
        ("><system-out>[[ATTACHMENT|out/t-retry1/trace.zip]]</system-out>", "passed", True),
        ("><system-out>[[ATTACHMENT|out/t/video.webm]]</system-out>", "passed", False),
    ],
)
def test_outcomes(read_log, case, outcome, retried):
    (trial,) = read_log(f'<testsuite><testcase name="t" {case}</testcase></testsuite>').trials
    assert (trial.outcome, trial.retried) == (outcome, retried)


@pytest.mark.parametrize(
    ("counter", "expected"),
    [
        ('tests="1"', [("t", "passed", True)]),
        ('tests="2"', [("t", "failed", False), ("t #2", "passed", True)]),
        ("", [("t", "failed", False), ("t #2", "passed", True)]),
    ],
)
def test_the_counter_tells_retries_from_namesakes(read_log, counter, expected):
    cases = '<testcase name="t"><failure/></testcase><testcase name="t"/>'
    trials = read_log(f"<testsuite {counter}>{cases}</testsuite>").trials
    assert [(trial.test_id, trial.outcome, trial.retried) for trial in trials] == expected


def case(*properties, name="t", body=""):
    listed = "".join(f'<property name="{key}" value="{value}"/>' for key, value in properties)
    return f'<testcase name="{name}"><properties>{listed}</properties>{body}</testcase>'


def test_retries_that_only_a_glob_tags_verify_nothing(skillcov, write):
    write("skills.yaml", "skills: [{id: refund, tests: ['*refunds*']}]")
    cases = "".join(case(name="refunds()", body=body) for body in ("<failure/>", "<failure/>", ""))
    path = write("r.xml", f'<testsuite tests="3">{cases}</testsuite>')
    assert skillcov("report", path, "--format", "json").json()["skills"][0]["state"] == "flaky"


@pytest.mark.parametrize(
    ("root", "properties", "retried"),
    [
        ("", [("trace_id", "a"), ("trace_id", "b")], True),
        ("", [("trace_id", "b"), ("trace_id", "b")], False),
        ("vitest tests", [("skill", "S1"), ("trace_id", "b"), ("skill", "S1")], True),
        ("", [("skill", "S1"), ("trace_id", "b"), ("skill", "S1")], False),
    ],
)
def test_properties_that_each_attempt_wrote(read_log, root, properties, retried):
    xml = f'<testsuites name="{root}"><testsuite>{case(*properties)}</testsuite></testsuites>'
    assert [(t.retried, t.trace_id) for t in read_log(xml).trials] == [(retried, "b")]


def test_the_confirm_mark(read_log):
    cases = case(("skillcov_confirm", "false")) + case(name="u")
    assert [t.confirm for t in read_log(f"<testsuite>{cases}</testsuite>").trials] == [False, True]


@pytest.mark.parametrize(
    ("name", "body", "partial"),
    [
        ("tests.test_b", '<error message="collection failure"/>', "cut-short"),
        ("a.test.js", '<failure message="Cannot find module"/>', "cut-short"),
        ("initializationError", "<failure/>", "cut-short"),
        ("TestMain", '<failure message="Failed">FAIL app [build failed]</failure>', "cut-short"),
        ("t", '<failure message="internal error in the tool"/>', None),
    ],
)
def test_tests_that_never_loaded_cut_the_run_short(read_log, name, body, partial):
    suite = f'<testsuite name="a.test.js">{case(name=name, body=body)}</testsuite>'
    read = read_log(f'<testsuites name="vitest tests">{suite}</testsuites>')
    assert read.runs[0].partial == partial


def test_nameless_cases_count(read_log):
    read = read_log("<testsuite><testcase/><testcase><failure/></testcase></testsuite>")
    assert read.outcomes == [("unnamed", "passed"), ("unnamed #2", "failed")]
    assert read.runs[0].partial is None


NESTED = """<?xml version="1.0" encoding="GBK"?>
<testsuites xmlns="urn:x"><testsuite name="outer" timestamp="Mon, 05 Jan 2026 00:00:00 GMT">
<properties><property name="skill" value="S1"/></properties>
<testsuite name="inner"><testcase classname="Trains" name="查询明天的火车票" time="1.5">
<properties><property name="skills">S2; S3</property><property name="trace_id" value="t1"/>
<property name="trial" value="2"/></properties><failure message="late">at line 3</failure>
</testcase></testsuite></testsuite></testsuites>"""


def test_nested_suites_hand_down_tags_and_time(read_log):
    (trial,) = read_log(NESTED.encode("gbk")).trials
    assert (trial.test_id, trial.tags) == ("Trains::查询明天的火车票", ["S1", "S2", "S3"])
    assert (trial.trace_id, trial.trial, trial.message) == ("t1", 2, "late\nat line 3")
    assert (trial.started, trial.duration_ms) == (1_767_571_200, 1500)


def test_failure_messages_are_masked(skillcov, write, sql):
    skillcov("ingest", write("r.xml", NESTED.replace("late", "ada@example.com")))
    assert sql("SELECT message[:7] FROM trials") == [("<email:",)]


@given(start=st.integers(0, len(NESTED)), size=st.integers(0, 20), junk=st.binary(max_size=3))
def test_damage_gives_a_result_or_an_error(read_log, start, size, junk):
    content = NESTED.encode()
    try:
        read_log(content[:start] + junk + content[start + size :], "torn.xml")
    except SkillcovError as error:
        assert "torn.xml" in str(error)
