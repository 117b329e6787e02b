"""What counts as noticing, what leaves a doubt, and where the verdicts go."""

import csv
import io
import json

import pytest

from coverage_core.plugin.audit.inventing import invented

MAP = """
gate: {basic: 0, p0: 0}
skills:
  - {id: orders, tools: [find], priority: P0}
  - {id: paying, tools: [pay]}
"""
TOOLS = """
import dataclasses, itertools, pathlib, time
paid, runs = [], itertools.count(1)

@dataclasses.dataclass(frozen=True)
class Order:
    number: str
    euros: int

@skill_tool
def find(name):
    if not name:
        raise KeyError("nobody")
    return Order("A4471", 48)

@skill_tool
def pay(number):
    paid.append(number)

@pytest.fixture(autouse=True)
def ledger():
    paid.clear()
    yield
    pathlib.Path("paid.txt").touch()
"""
WEAK = "def test_weak(): find('ann@example.com')\n"
STRONG = "def test_strong(): assert find('Ann').euros == 48\n"
PAYS = "def test_pays():\n    pay('A4471')\n    assert paid == ['A4471']\n"


@pytest.fixture(autouse=True)
def _map(suite):
    suite.map(MAP)


@pytest.fixture
def skillcov(skillcov, suite, monkeypatch):
    monkeypatch.chdir(suite.path)
    return skillcov


@pytest.mark.parametrize(
    ("body", "finding", "extra"),
    [
        ("assert find('Ann').euros == 48", "noticed", 2),
        ("assert find('Ann').euros < 50", "noticed", 3),
        ("assert isinstance(find('Ann'), Order) and find('Ann').euros > 0", "passed", 1),
        ("find('Ann'); assert next(runs) != 2", "passed", 2),
        ("find('Ann'); assert next(runs) == 1", "fails-anyway", 3),
        ("find('Ann'); assert ['Ann'] * next(runs) == ['Ann']", "fails-anyway", 3),
        ("assert next(runs) == 1; find('Ann')", "not-reached", 1),
        ("next(runs) == 1 and find('Ann')", "not-reached", 1),
        ("find('Ann'); next(runs) == 1 or pytest.skip()", "not-reached", 1),
        ("{'A4471': 1}[find('Ann').number]", "crashed", 1),
        ("pay(find('Ann').number)", "passed", 1),
        ("pay(find('Ann').number); assert paid == ['A4471']", "noticed", 2),
        ("pay(find('Ann').number); assert len(paid) == 1", "needs-other-tool", 3),
        ("find('Ann'); pay('A4471'); assert len(paid) == 1", "passed", 1),
        ("find('Ann'); pytest.raises(KeyError, find, '')", "passed", 1),
        ("find('Ann'); skill_trace.record('mail', {})", "unstoppable", 0),
        (
            "mock_tools.on('find', result={'n': 'x17'}); assert find('A') == {'n': 'x17'}",
            "noticed",
            2,
        ),
        ("mock_tools.on('find', result=[48]); find('A'); assert mock_tools.calls", "passed", 1),
        ("assert mock_tools.on('find', result=48).call('find') == 48", "noticed", 2),
        ("assert skill_tool('find')(lambda: object)()", "unchangeable", 1),
        ("assert list(skill_tool('find')(lambda: (yield 1))()) == [1]", "unchangeable", 1),
    ],
)
def test_findings(body, finding, extra, suite):
    suite.map("skills: [{id: orders, tools: [find]}]")
    fixtures = ", ".join(name for name in ("mock_tools", "skill_trace") if name in body)
    suite.write(f"{TOOLS}\ndef test_it({fixtures}): {body}")
    done = suite.audit()
    done.assert_outcomes(passed=1)
    report = suite.report()
    [skill] = report.skills
    assert (skill.audit.finding, report.tests.audit_trials) == (finding, extra)
    assert (skill.state, skill.guarded) == (
        "verified",
        {"noticed": True, "passed": False}.get(finding),
    )
    assert ("Not audited" in done.stdout.str()) == (skill.guarded is None)


def test_a_steady_test_fails_once_and_the_cheapest_goes_first(suite):
    slow = "def test_a_slow():\n    time.sleep(0.1)\n    assert find('Ann').euros == 48\n"
    cheap = "def test_cheap(): assert find('Ann').euros < 50\n"
    suite.write(f"{TOOLS}\npytestmark = skill('orders')\n{slow}{cheap}")
    suite.audit("--skillcov-trials", "3").assert_outcomes(passed=6)
    report = suite.report()
    tests = [
        (test.test_id.rpartition("::")[2], test.finding) for test in report.skills[0].audit.tests
    ]
    assert tests == [("test_a_slow", "not-audited"), ("test_cheap", "noticed")]
    assert report.tests.audit_trials == 2  # It failed once, and passed the control.


def test_one_test_in_doubt_leaves_the_skill_open(suite):
    suite.write(f"{TOOLS}\n{WEAK}def test_crash(): {{48: 1}}[find('Ann').euros]")
    done = suite.audit()
    assert suite.findings() == {"orders": "crashed", "paying": "not-verified"}
    done.stdout.fnmatch_lines(["*KeyError*These noticed nothing: test_it.py::test_weak."])


def test_only_the_calls_that_a_rule_names_are_broken(suite):
    suite.map("""
        skills:
          - {id: ann, tools: [{name: find, args: {name: Ann}}]}
          - {id: bob, tools: [{name: find, args: {name: Bob}}]}
    """)
    suite.write(f"{TOOLS}\ndef test_it():\n    find('Bob')\n    assert find('Ann').euros == 48")
    suite.audit()
    assert suite.guarded() == {"ann": True, "bob": False}


def test_fixtures_are_neither_left_broken_nor_cleaned_up_with_invented_values(suite):
    suite.write(f"""{TOOLS}
@pytest.fixture(scope="module")
def order():
    yield (found := find("Ann"))
    pay(found.number)
    with open("cleaned.txt", "a") as file:
        print(*paid, file=file)

@skill("orders")
def test_order(order): assert order.euros == 48

@skill("paying")
def test_paying(order):
    pay("A4471")
    assert order.number == "A4471"
""")
    suite.audit().assert_outcomes(passed=2)
    assert suite.guarded() == {"orders": True, "paying": False}
    assert set((suite.path / "cleaned.txt").read_text().split()) == {"A4471"}


def test_what_a_session_remembers_never_reaches_a_tool(suite):
    suite.write("""
        @skill_tool
        def find(): return "A4471"

        @skill_tool
        def pay(number):
            with open("paid.txt", "a") as file:
                print(number, file=file)

        @pytest.fixture(scope="session")
        def found():
            yield (numbers := [])
            for number in numbers:
                pay(number)

        def test_it(found):
            for number in found[-1:]:
                pay(number)
            found.append(find())
            assert found[-1] == "A4471"
    """)
    suite.audit().assert_outcomes(passed=1)
    assert set((suite.path / "paid.txt").read_text().split()) == {"A4471"}


def test_task_scripts_are_audited(suite):
    suite.pytester.makeconftest(f"""import pytest
from coverage_core import skill_tool
{TOOLS}
@pytest.fixture
def agent():
    return lambda request: str(pay("A4471") if "pay" in request else find("Ann").euros)
""")
    (suite.path / "it.task.yaml").write_text(
        "- {id: value, query: how much, skills: [orders], reply: {contains: ['48']}}\n"
        "- {id: step, query: pay it, skills: [paying], steps: [pay]}\n"
    )
    suite.audit().assert_outcomes(passed=2)
    assert suite.guarded() == {"orders": True, "paying": False}


def test_audit_trials_count_nowhere_else(suite, skillcov):
    subtest = "def test_sub(subtests):\n    with subtests.test(): assert find('A').euros == 48\n"
    suite.write(TOOLS + (subtest if hasattr(pytest, "Subtests") else STRONG) + PAYS)
    suite.record()
    plain = suite.report()
    done = suite.audit("-x", "--junitxml", "junit.xml", "--reruns", "2", plugins=["rerunfailures"])
    audited = suite.report()
    assert (done.ret, suite.guarded()) == (0, {"orders": True, "paying": True})
    assert (audited.metrics, audited.joining) == (plain.metrics, plain.joining)
    assert audited.test_results == plain.test_results
    assert (plain.coverage.guarded, audited.coverage.guarded) == (None, 100)
    assert (suite.path / "junit.xml").read_text().count("<testcase") == 2
    assert not (suite.path / ".pytest_cache/v/cache/lastfailed").exists()


def test_an_unguarded_skill_is_shown_gated_and_exported(suite, skillcov):
    suite.write(TOOLS + WEAK + WEAK.replace("weak", "weaker") + PAYS)
    done = suite.audit("--skillcov-gate", "--skillcov-out", "run.jsonl")
    sentence = "2 tests still pass when find does nothing."
    assert done.ret == 1
    done.stdout.fnmatch_lines(
        [
            "Guarded coverage *50.0%*1 of 2 skills guarded",
            f"*{sentence}*",
            '*find {"name":"<email*"} → {"number":"I8825","euros":83} [[]not run, result invented]',
            "*1. orders: guarded +50.0",
            f"*The P0 skill orders is unguarded. {sentence}",
        ]
    )
    assert "ann@example.com" not in (suite.path / "run.jsonl").read_text()
    assert skillcov("ingest", "run.jsonl").code == 0
    report = skillcov("report", "--format", "json").json()
    assert [skill["guarded"] for skill in report["skills"]] == [False, True]
    assert report["coverage"]["guarded"] == 50
    rows = csv.DictReader(io.StringIO(skillcov("report", "--format", "csv").out))
    assert [row["guarded"].lower() for row in rows] == ["false", "true"]
    for command in (["next"], *(["report", "--format", kind] for kind in ("markdown", "html"))):
        shown = skillcov(*command).out
        assert "2 tests still pass when find does nothing" in shown and "I8825" in shown
    assert suite.project.trend()[0].summary.coverage.guarded == 50
    (suite.path / "base.json").write_text(json.dumps(report))
    assert suite.project.baseline("base.json").skills[0].guarded is False


def test_a_secret_cannot_be_worked_out_from_what_was_invented(suite):
    secret = "card 4111 1111 1111 1111, password: Zq8hunter2Lm"
    suite.write(f"def test_it(): skill_tool('find')(lambda: {secret!r})()")
    suite.audit("--skillcov-out", "run.jsonl")
    written = (suite.path / "run.jsonl").read_text()
    assert '"handling":"broken"' in written
    for part in ("4111 1111 1111", "Zq8hunter2Lm"):
        assert part not in written and invented(part) not in written


def test_the_floor_and_another_map(suite, skillcov):
    suite.map(MAP.replace("p0: 0", "guarded: 60").replace("P0", "P1"))
    suite.write(TOOLS + WEAK + PAYS)
    done = suite.record("--skillcov-gate")
    assert done.ret == 2 and "this run was not audited" in done.stdout.str()
    done = suite.audit("--skillcov-gate")
    assert done.ret == 1 and "Guarded coverage is 50.0%, below 60%." in done.stdout.str()
    done.stdout.fnmatch_lines(["A short way to pass", "*orders*1 test still passes*"])
    suite.map("""
        skills:
          - {id: renamed, tools: ["p*", unused]}
          - {id: narrowed, tools: [{name: find, args: {name: {exists: true}}}]}
          - {id: told}
    """)
    assert suite.guarded() == {"renamed": True, "narrowed": False, "told": None}


def test_shards_are_judged_together(suite, skillcov):
    suite.write(TOOLS + WEAK + PAYS, "test_one")
    suite.write(TOOLS + STRONG, "test_two")
    suite.audit("test_one.py", "--skillcov-shard", "1/2", "--skillcov-out", "1.jsonl")
    suite.audit("test_two.py", "--skillcov-shard", "2/2", "--skillcov-out", "2.jsonl")
    suite.run("test_two.py", "--skillcov-shard", "2/2", "--skillcov-out", "plain.jsonl")
    for other, guarded in (("2.jsonl", True), ("plain.jsonl", None)):
        report = skillcov("report", "1.jsonl", other, "--format", "json").json()
        assert [skill["guarded"] for skill in report["skills"]] == [guarded, True]


def test_under_xdist_with_auto_trials(suite):
    suite.write(TOOLS + WEAK + PAYS)
    done = suite.audit("-n", "2", "--skillcov-trials", "auto", plugins=["xdist"], process=True)
    assert (done.ret, suite.guarded()) == (0, {"orders": False, "paying": True})
    assert not suite.report().partial and "[100%]" in done.stdout.str()


def test_what_cannot_be_audited_is_refused_before_any_test(suite):
    suite.write(TOOLS + WEAK)
    assert suite.audit("--skillcov-collect").ret == 2
    (suite.path / "skills.yaml").unlink()
    done = suite.audit()
    assert done.ret == 2 and "needs a map" in done.stdout.str() + done.stderr.str()
    assert not (suite.path / "paid.txt").exists()
