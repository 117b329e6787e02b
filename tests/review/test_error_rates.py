"""Small, seeded versions of what `benchmarks/verdicts.py` measures, on synthetic suites."""

from random import Random
from statistics import fmean

from benchmarks.verdicts import gate_errors, synthetic


def test_the_same_agent_seldom_fails_the_gate_and_a_broken_skill_does():
    rng = Random(1)
    dropped, alarms, _, caught = gate_errors(synthetic(30, "one test at 90%", rng), 30, rng)
    assert fmean(dropped) > 0.5
    assert fmean(alarms) <= 0.05
    assert all(caught)


def test_auto_verifies_just_what_five_trials_of_a_lone_test_would():
    rng = Random(1)
    suite = synthetic(30, "one test at 50–100%", rng)
    for _ in range(10):
        draw = suite.agent(rng)
        full, auto = suite.five_each(draw), suite.auto(draw)
        assert [s.verified for s in auto.skills] == [s.verified for s in full.skills]
        assert auto.tests.spending.trials < full.tests.trials
