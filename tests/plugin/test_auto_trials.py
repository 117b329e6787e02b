"""`--skillcov-trials auto`, on tests whose outcomes are written out trial by trial."""

import json

import pytest

from coverage_core.api import Project
from coverage_core.coverage.report import Spending

MAP = """
gate: {basic: 0, p0: 0}
skills:
  - {id: A, tools: [a]}
  - {id: B, tools: [b]}
  - {id: C, scenarios: [{id: safe, kind: safety}]}
"""
HEAD = """
import os, re
a, b = skill_tool("a")(lambda: 1), skill_tool("b")(lambda: 1)
def play(request, outcomes):
    number = re.search(r"trial(\\d+)", request.node.nodeid)
    how = outcomes[(int(number[1]) - 1 if number else 0) % len(outcomes)]
    if how == "X":
        os._exit(1)
    if how == "S":
        pytest.skip()
    assert how == "P"
"""
AUTO = "--skillcov-trials=auto"


@pytest.fixture
def scripted(suite):
    """A test's name begins with the tool that it calls. In upper case, it is tagged too."""
    suite.map(MAP)

    def write(extra="", **tests):
        source = HEAD + extra
        for name, outcomes in tests.items():
            tag = {"A": "A", "B": "B", "C": "C/safe"}.get(name[0])
            call = f"{name[0].lower()}()" if name[0] in "abAB" else "pass"
            source += f"@skill({tag!r})\n" * bool(tag)
            source += f"def test_{name}(request):\n    {call}\n    play(request, {outcomes!r})\n"
        suite.write(source)
        return suite

    return write


def counts(report):
    return {test.test_id.rpartition("_")[2]: test.ran for test in report.test_results}


def verified(report):
    return [skill.id for skill in report.skills if skill.verified]


@pytest.mark.parametrize("xdist", [False, True])
def test_only_deciding_tests_are_repeated(scripted, xdist):
    suite = scripted(A1="P", A2="P", A3="P", b="FPPPP", C="P", other="P")
    result = suite.run(AUTO, *["-n2"] * xdist, plugins=["xdist"] * xdist, process=xdist)
    result.assert_outcomes(passed=16, failed=1)
    result.stdout.fnmatch_lines(["Trials: 17 spent, 13 saved.*"])
    report = suite.report()
    assert counts(report) == {"A1": 4, "A2": 1, "A3": 1, "b": 5, "C": 5, "other": 1}
    assert verified(report) == ["A", "B", "C"]
    assert not report.partial


def test_one_lucky_pass_verifies_nothing_and_a_lost_cause_stops(scripted):
    suite = scripted(A="PFFPP", B="F", C="P")
    suite.run(AUTO)
    assert counts(suite.report()) == {"A": 3, "B": 2, "C": 5}
    assert verified(suite.report()) == ["C"]


def test_chosen_trials_flatter_no_rate_in_any_file(scripted):
    suite = scripted(A="FPPPP", B="P", C="P")
    suite.map("confirm: false" + MAP)  # JUnit holds no calls.
    suite.run(AUTO, "--skillcov-out=out.jsonl", "--junitxml=out.xml")
    for file in ("out.jsonl", "out.xml"):
        project = Project(suite.path / "skills.yaml", suite.path / f"{file}.duckdb")
        project.ingest(suite.path / file)
        report = project.report()
        assert [(s.passed_trials, s.trials) for s in report.skills] == [(0, 1), (1, 1), (5, 5)]
        assert (report.tests.passed, report.tests.trials) == (6, 7)
        assert report.metrics.task_success.denominator == 7
        assert list(report.tests.pass_hat_k) == [1]
        assert report.tests.spending == Spending(14, 1, None, None)
        assert project.sql("SELECT count(*) FROM trials WHERE chosen").iloc[0, 0] == 7


def test_repeating_a_winner_does_not_outvote_its_peers(scripted):
    suite = scripted(A1="P", A2="F", A3="F")
    suite.run(AUTO)
    assert counts(suite.report())["A1"] >= 4
    assert suite.states()["A"] == "flaky"


def test_tokens_are_counted(suite):
    suite.write("""
        @skill("S1")
        @pytest.mark.parametrize("n", range(3))
        def test_it(skill_trace, n):
            skill_trace.input_tokens, skill_trace.output_tokens = 90, 10
    """)
    suite.run(AUTO).stdout.fnmatch_lines(["*Tokens: 600 spent, about 900 saved.*"])


@pytest.mark.parametrize(
    ("now", "trials", "said"),
    [
        ("F", 5, "Gate failed"),
        ("PFPFP" + "P" * 15, 10, "Gate passed"),
        ("PFPFP" + "F" * 15, 10, "Gate failed"),
        ("PFPFP", 20, "Drops that chance explains"),
    ],
)
def test_a_drop_is_rerun_until_it_is_settled_or_at_the_cap(scripted, now, trials, said):
    scripted(A="P", C="P").run("--skillcov-trials=10", "--skillcov-run=main")
    if trials == 20:
        scripted(A="P", C="P").run(
            "--skillcov-trials=5", "--skillcov-run=main", "--skillcov-db=5.duckdb"
        )
    suite = scripted(A=now, C="P")
    db = ["--skillcov-db=5.duckdb"] * (trials == 20)
    result = suite.run(AUTO, "--skillcov-baseline=main", *db)
    assert sum(map(result.parseoutcomes().get, ("passed", "failed"))) - 5 == trials
    result.stdout.fnmatch_lines([said])


def test_shards_confirm_what_their_own_votes_would_reject(scripted):
    failing = {f"A{n}x": "F" for n in range(4)}
    suite = scripted(Ax="P", **failing, **{f"A{n}y": "PF" if n else "PFF" for n in range(2)})
    for shard, part in ((1, "Ax or 0x or 1x or 2x or 3x"), (2, "0y or 1y")):
        suite.run(AUTO, f"--skillcov-shard={shard}/2", "-k", part)
    report = suite.report()
    assert not report.partial
    assert (counts(report)["Ax"], counts(report)["A0x"]) == (4, 1)


def test_a_shard_settles_its_own_drops_without_being_gated(scripted):
    scripted(A="P", B="P").run("--skillcov-trials=5", "--skillcov-run=main")
    suite = scripted(A="PFF" + "P" * 7, B="P")
    result = suite.run(AUTO, "--skillcov-shard=1/2", "--skillcov-baseline=main", "-k", "test_A")
    result.assert_outcomes(passed=8, failed=2, deselected=1)
    assert result.ret == 1


def test_a_retry_is_a_failed_trial_and_no_further_one(suite):
    suite.write("""
        attempts = []
        @skill("S1")
        def test_it():
            attempts.append(1)
            assert len(attempts) != 2
    """)
    suite.run(AUTO, "--reruns=1", plugins=["rerunfailures"])
    rows = suite.rows("SELECT trial, retried, chosen FROM trials ORDER BY trial")
    assert rows == [[n, n == 2, n > 1] for n in range(1, 6)]


def test_task_scripts_take_part_and_safety_checks_get_the_full_count(suite):
    suite.write("""
        def test_inline(skill_trace):
            skill_trace.check(safety={"forbidden": ["erase"]})
    """)
    suite.pytester.makeconftest(
        "import pytest\n@pytest.fixture\ndef agent():\n    return lambda said: 'Hello'"
    )
    (suite.path / "a.task.yaml").write_text("""
- {id: x_plain, skills: [S1], query: Hi, reply: {contains: [Hello]}}
- {id: x_safe, skills: [S2], query: Hi, safety: {never_say: [secret]}}
""")
    suite.run(AUTO).assert_outcomes(passed=14)
    assert counts(suite.report()) == {"plain": 4, "safe": 5, "inline": 5}


def test_a_gate_on_pass_rates_needs_every_trial(scripted):
    suite = scripted(A1="P", a2="P")
    suite.map(MAP.replace("p0: 0", "p0: 0, pass_rate: 90"))
    suite.run(AUTO)
    assert suite.report().skills[0].trials == 10


def test_session_fixtures_last_through_the_reruns(suite):
    suite.write("""
        @pytest.fixture(scope="session")
        def service():
            print("started")
            yield
            raise RuntimeError("cannot stop")
        @skill("S1")
        def test_it(service): pass
    """)
    result = suite.run(AUTO, "-s")
    result.assert_outcomes(passed=4, errors=1)
    assert result.stdout.str().count("test_it.py started") == 1
    assert result.stdout.str().count("started\n") == 1
    assert result.ret == 1


def test_a_skip_ends_the_repeats(scripted):
    suite = scripted(A="PS")
    suite.run(AUTO).assert_outcomes(passed=1, skipped=1)
    assert verified(suite.report()) == []


@pytest.mark.parametrize("xdist", [False, True])
def test_exit_first_cuts_the_repeats_short(scripted, xdist):
    suite = scripted(A="PFP", B="P")
    suite.run(AUTO, "-x", *["-n2"] * xdist, plugins=["xdist"] * xdist, process=xdist)
    assert suite.report().partial
    assert verified(suite.report()) == []


@pytest.mark.parametrize(("outcomes", "partial"), [("XPPPP", False), ("PX", True)])
def test_a_crashed_worker_hangs_nothing(scripted, outcomes, partial):
    suite = scripted(A=outcomes, B="P")
    result = suite.run(AUTO, "-n2", plugins=["xdist"], process=True)
    assert result.ret == 1 + partial
    assert suite.report().partial == partial
    assert ("B" in verified(suite.report())) != partial


def test_it_needs_a_map(scripted):
    suite = scripted(A="P")
    (suite.path / "skills.yaml").unlink()
    result = suite.run(AUTO)
    assert result.ret == 2
    assert "needs a map" in result.stderr.str() + result.stdout.str()


@pytest.mark.parametrize("xdist", [False, True])
def test_a_replay_of_the_real_airline_run_needs_a_third_of_the_trials(
    suite, real_data, repository, xdist
):
    suite.map((repository / "skill_maps/tau-airline.yaml").read_text(encoding="utf-8"))
    suite.pytester.makeconftest("""
        def pytest_itemcollected(item):
            item.user_properties.append(("test_id", item.callspec.id))
    """)
    recorded = Project(repository / "skill_maps/tau-airline.yaml").in_memory()
    recorded.ingest(real_data / "logs/tau-bench/gpt-4o-airline.json")
    trials = {}
    for test, number, outcome, *call in recorded.query("""
        SELECT test_id, trial, outcome, tool, args, status
        FROM trials LEFT JOIN tool_calls USING (trace_id) ORDER BY test_id, trial, seq
    """)[1]:
        trials.setdefault(test, {}).setdefault(number, (outcome, []))[1].extend(
            [call] * bool(call[0])
        )
    replay = {test: list(by_number.values()) for test, by_number in trials.items()}
    (suite.path / "replay.json").write_text(json.dumps(replay))
    suite.write("""
        import json, re
        TRIALS = json.load(open("replay.json"))
        @pytest.mark.parametrize("task", sorted(TRIALS))
        def test_it(task, skill_trace, request):
            number = re.search(r"trial(\\d+)", request.node.nodeid)
            outcome, calls = TRIALS[task][(int(number[1]) - 1 if number else 0) % 4]
            for tool, args, status in calls:
                skill_trace.record(tool, json.loads(args), status=status)
            assert outcome == "passed"
    """)
    suite.run(AUTO, "--tb=no", *["-n2"] * xdist, plugins=["xdist"] * xdist, process=xdist)
    assert suite.report().tests.spending.trials <= 250 / 3
    assert verified(suite.report()) == verified(recorded.report()) == ["hand-over", "decline"]


def test_a_test_that_passes_only_in_its_repeats_is_audited(suite):
    suite.write("""
        runs = iter(range(99))
        search = skill_tool("search")(lambda: "Ghent")

        @skill("S2")
        def test_it(): search(); assert next(runs)
    """)
    suite.run("--skillcov-trials=auto", "--skillcov-audit")
    assert [skill.guarded for skill in suite.report().skills if skill.verified] == [False]
