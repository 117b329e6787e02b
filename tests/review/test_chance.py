"""A run is written as {test: its trials}: P passed, F failed, S skipped, N passed with no call."""

import json
from itertools import product
from math import comb

import pytest

from coverage_core import Project
from coverage_core.coverage.intervals import pass_interval
from coverage_core.review.significance import Comparison, Counts, beyond_chance

MAP = """
gate: {basic: 0, p0: 0}
skills:
  - {id: a, tools: [a]}
  - {id: b, tools: [b]}
  - {id: c, scenarios: [{id: safe, kind: safety}]}
"""
TAGS = {"a": "a", "b": "b", "c": "c/safe"}
OUTCOMES = {"P": "passed", "N": "passed", "F": "failed", "S": "skipped"}


@pytest.fixture
def store(write, trial):
    write("skills.yaml", MAP)
    project = Project()

    def run(name, labels=None, **tests):
        rows = [
            row
            for test, trials in ({"b": "P", "c": "P"} | tests).items()
            for n, how in enumerate(trials, 1)
            for row in trial(
                test, OUTCOMES[how], TAGS.get(test[0], ""), [test[0]] * (how != "N"), n
            )
        ]
        day = f"2026-03-{len(project.runs()) + 1:02}"
        project.ingest(write(f"{name}.jsonl", rows), run=name, at=day, labels=labels)
        return project

    return run


@pytest.mark.parametrize(
    ("before", "after", "certainty"),
    [
        ({"a": "PPPPP"}, {"a": "PFPFP"}, "noise"),
        ({"a": "PPPPP"}, {"a": "PNPNP"}, "noise"),
        ({"a": "PPPPP"}, {"a": "FFPFF"}, "real"),
        ({"a": "PPPPF"}, {"a": "FFFFF"}, "real"),
        ({"a": "PPPPP"}, {"a": "FFFFF"}, "real"),
        ({"a": "P"}, {"a": "F"}, "too-few"),
        ({"a": "PPP"}, {"a": "FFF"}, "too-few"),
        ({"a": "PP", "a2": "P"}, {"a": "PF", "a2": "F"}, "too-few"),
        # No one of these tests proves anything, but together they do.
        (
            {"a": "PPPPP", "a2": "PPPPP", "a3": "PPPPP"},
            dict.fromkeys(["a", "a2", "a3"], "PFPFP"),
            "real",
        ),
        ({"a": "PPPPP", "a2": "PPPPF"}, {"a": "PFPFP"}, None),
        ({"a": "PPPPP", "a2": "PPPPF"}, {"a": "PFPFP", "a2": "SSSSS"}, None),
        ({"a": "PPPPF"}, {"a": "PPPFF", "a2": "FFFFF"}, None),
    ],
)
def test_the_gate_the_diff_and_the_trend_agree(store, before, after, certainty):
    store("old", **before)
    project = store("new", **after)
    verdict, diff = project.gate("new", "old"), project.diff("old", "new")
    assert verdict.passed == bool(verdict.excused) == (certainty == "noise")
    assert [change.shift.certainty for change in diff.lost] == [certainty]
    assert diff.figures["basic"].certainty == (certainty or "real")
    assert project.certainties(project.trend())["new"]["basic"] == (certainty or "real")
    assert [change.shift.certainty for change in project.diff("new", "old").gained] == [
        certainty
    ] or not certainty


def test_a_lost_tag_is_never_chance(store, write, trial):
    project = store("old", a="PPPPP")
    rows = [r for n in range(1, 6) for r in trial("a", OUTCOMES["PFPFP"[n - 1]], "", ["a"], n)]
    project.ingest(
        write("new.jsonl", rows + trial("b", calls=["b"]) + trial("c", skills="c/safe")), run="new"
    )
    [reason] = project.gate("new", "old").reasons
    assert reason.startswith("a was verified in the baseline")


def test_chance_excuses_neither_safety_nor_a_threshold(store, write):
    store("old", a="PPPPP", c="PPPPP")
    verdict = store("new", a="PPPFF", c="PPPPF").gate("new", "old")
    assert any("c/safe was verified in the baseline" in reason for reason in verdict.reasons)
    store("newer", a="PPPFF")
    write("skills.yaml", MAP.replace("basic: 0", "basic: 80"))
    verdict = Project().gate("newer", "old")
    assert verdict.excused
    assert verdict.reasons == ["Basic coverage is 66.7%, below 80%. Not verified: a."]


def test_noise_is_listed_with_the_trials_that_would_settle_it(store, skillcov):
    store("old", a="PPPPP")
    store("new", a="PPPFF")
    skillcov("report", "--run", "old", "--output", "old.json")
    for baseline, command in product(
        ["old", "old.json"],
        [["gate"], ["report", "--format", "markdown"], ["report", "--format", "html"]],
    ):
        finished = skillcov(*command, "--baseline", baseline)
        assert finished.code == 0
        assert "Drops that chance explains" in finished.out
        assert "from 5/5 to 3/5. About 15 trials of each test" in finished.out
    assert "100.0% → 66.7% (-33.3), could be noise" in skillcov("diff", "old", "new").out
    store("old15", a="P" * 15)
    assert not store("new15", a="PPPFF" * 3).gate("new15", "old15").passed


def test_a_baseline_of_the_first_release_serves_too(store, repository, write, trial):
    old = json.loads((repository / "tests/review/released/baseline-0.1.0.json").read_text())
    skill = next(skill for skill in old["skills"] if skill["state"] == "verified")
    write("skills.yaml", json.dumps(old["map"]))
    rows = [
        row
        for test in skill["tests"]
        for n in (1, 2)
        for row in trial(test["test_id"], OUTCOMES["PF"[n - 1]], skill["id"], None, n)
    ]
    project = Project()
    project.ingest(write("new.jsonl", rows))
    excused = project.gate(baseline=write("old.json", json.dumps(old))).excused
    assert [sentence.split()[0] for sentence in excused] == [skill["id"]]


@pytest.mark.parametrize(
    ("again", "passes"),
    [
        ({"commit": "1"}, True),
        ({"commit": "0"}, False),
        ({"commit": "1", "model": "other"}, False),
        ({"commit": "1", "changes": "uncommitted"}, False),
    ],
)
def test_runs_of_one_commit_show_that_a_test_is_unsteady(store, again, passes):
    store("again", again, a="F")
    store("old", {"commit": "1"}, a="P")
    assert store("new", {"commit": "2"}, a="F").gate("new", "old").passed == passes


def test_a_slow_slide_fails_once(store):
    weeks = ["PPPPP"] * 4 + ["PPPPF", "PPPFF", "PPFFF", "PFFFF"]
    for week, trials in enumerate(weeks):
        project = store(f"w{week}", a=trials)
    verdicts = [project.gate(f"w{week}", f"w{week - 1}") for week in range(4, 8)]
    assert [verdict.passed for verdict in verdicts] == [True, True, False, True]
    assert "last verified in w4" in verdicts[2].reasons[0]
    assert "from 24/25 up to w4 to 5/10 since" in verdicts[2].reasons[0]
    assert [slide.tag for slide in project.diff("w5", "w6").slides] == ["a"]


def test_a_loss_that_already_failed_main_is_not_held_against_later_runs(store):
    for week, trials in enumerate(["PPPPP", "PPPPP", "FFFFF", "FFFFF"]):
        project = store(f"w{week}", a=trials)
    assert not project.gate("w2", "w1").passed
    assert project.gate("w3", "w2").passed
    assert not project.gate("w3", "w1").passed


def test_an_excused_test_cannot_then_be_deleted(store):
    store("w0", a="PPPPP")
    store("w1", a="PPPFF")
    assert not store("w2").gate("w2", "w1").passed


def test_many_small_drops_together_are_real(store):
    others = [f"x{n}" for n in range(10)]
    store("old", a="PPPPP", **dict.fromkeys(others, "PPPPP"))
    project = store("new", a="PPPFF", **dict.fromkeys(others, "PPPFF"))
    assert not project.gate("new", "old").passed


@pytest.mark.parametrize(("steady", "passes"), [(0, False), (30, True)])
def test_a_noisy_suite_excuses_a_collapse_only_if_few_skills_could_hide_so(
    store, write, steady, passes
):
    noisy = {f"x{n}": "PPFFF" for n in range(9)}
    fixed = {f"y{n}": "PPPPP" for n in range(steady)}
    skills = "".join(f"  - {{id: {test}, tests: [{test}]}}\n" for test in noisy | fixed)
    write("skills.yaml", MAP + skills)
    store("old", a="PPPPF", b="PPPPP", c="PPPPP", **noisy, **fixed)
    project = store("new", a="FFFFF", b="PPPPP", c="PPPPP", **noisy, **fixed)
    assert project.gate("new", "old").passed == passes


def test_the_p_value_is_that_of_dealing_the_trials_out_in_every_way():
    tests = [Counts(4, 5, 1, 3), Counts(2, 2, 3, 6), Counts(0, 4, 0, 4)]
    ways = [
        [(k, comb(m, k) * comb(n, a + b - k)) for k in range(a + b + 1)] for a, n, b, m in tests
    ]
    dealt = [(x + y + z, u * v * w) for (x, u), (y, v), (z, w) in product(*ways)]
    expected = sum(n for good, n in dealt if good <= 4) / sum(n for _, n in dealt)
    assert Comparison(tests).p_value == pytest.approx(expected)


def test_only_unsteady_neighbours_raise_the_bar():
    def real(fall, neighbour, falls=1):
        family = {f"n{n}": Comparison([neighbour]) for n in range(50)}
        family |= {f"f{n}": Comparison([fall]) for n in range(falls)}
        return "f0" in beyond_chance(family, 0.035)

    assert real(Counts(5, 5, 1, 5), Counts(5, 5, 5, 5))
    assert not real(Counts(5, 5, 1, 5), Counts(3, 5, 3, 5))
    assert real(Counts(4, 5, 0, 5), Counts(3, 5, 3, 5))
    assert real(Counts(4, 5, 0, 5), Counts(5, 5, 5, 5), falls=20)


def test_the_interval_counts_alike_trials_as_fewer():
    assert pass_interval([]) is None
    assert pass_interval([(1, 1)] * 8 + [(0, 1)] * 2) == pytest.approx((49.02, 94.33), abs=0.01)
    assert pass_interval([(5, 5)] * 8 + [(0, 5)] * 2) == pytest.approx((49.02, 94.33), abs=0.01)
    low, high = pass_interval([(4, 5)] * 10)
    assert 60 < low < 80 < high < 92


def test_a_shared_history_shows_a_slide_too(store, skillcov):
    for week, trials in enumerate(["PPPPP"] * 5 + ["PPPFF"]):
        store(f"w{week}", a=trials).push("history", f"w{week}")
    store("w6", a="PPFFF")
    finished = skillcov("gate", "w6.jsonl", "--baseline", "./history", "--db", "none.duckdb")
    assert finished.code == 1
    assert "from 25/25 up to w4 to 5/10 since" in finished.out
