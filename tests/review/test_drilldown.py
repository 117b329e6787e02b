import pytest
from hypothesis import given
from hypothesis import strategies as st

from coverage_core import Project
from coverage_core.records import Call
from coverage_core.review.drilldown import first_difference, pair_calls, telling_tests

A, B, THINK = Call("a", '{"x": 1, "y": 2}', result="r"), Call("b"), Call("think", '{"of": 1}')


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ([A, B], None),
        ([Call("a", '{"y":2.0,"x":1}', "ok", "r"), B], None),
        ([THINK, A, THINK, B], None),
        ([B], (0, "tool")),
        ([A, Call("c"), B], (1, "tool")),
        ([A, B, B], (2, "tool")),
        ([Call("a", "not JSON", result="r"), B], (0, "arguments")),
        ([A, Call("b", status="error")], (1, "status")),
        ([Call("a", A.args, result="other"), B], (0, "result")),
        ([Call("a", A.args, result="other"), Call("b", '{"z": 1}')], (1, "arguments")),
    ],
)
def test_the_first_difference(new, expected):
    pairs = pair_calls([A, B], new)
    index = first_difference(pairs, lambda tool: tool == "think")
    assert (None if index is None else (index, pairs[index].difference)) == expected


CALLS = st.lists(st.sampled_from([A, B, THINK]), max_size=8)


@given(CALLS, CALLS)
def test_pairing_loses_no_call_and_misses_no_difference(old, new):
    pairs = pair_calls(old, new)
    assert [pair.old for pair in pairs if pair.old] == old
    assert [pair.new for pair in pairs if pair.new] == new
    assert (first_difference(pairs, lambda tool: False) is None) == (old == new)


def test_the_tests_that_explain_a_state_come_first(tmp_path):
    (tmp_path / "map.yaml").write_text("skills: [{id: good}, {id: bad}]")
    (tmp_path / "run.csv").write_text(
        "test_id,outcome,skills\n"
        "t.py::a,failed,good\nt.py::b,passed,good\nt.py::c,skipped,bad\nt.py::d,failed,bad\n"
    )
    project = Project(tmp_path / "map.yaml", tmp_path / "db")
    run = project.ingest(tmp_path / "run.csv").run
    firsts = [telling_tests(skill)[0].test_id for skill in project.report().skills]
    assert firsts == ["t.py::b", "t.py::d"]
    assert [trial.test_id for trial in project.trials(run.run_id, "t::d")] == ["t.py::d"]
    assert project.trials(run.run_id, "t::e") == []
