import json

from coverage_core import Project
from coverage_core.records import Call, Trace
from coverage_core.review.conversation import (
    conversation_of,
    expectations_of,
    order_is_known,
    unexpected_calls,
)


def spoken(trace):
    return [getattr(event, "text", None) or event.call.tool for event in conversation_of(trace)]


def calling(tool, said=None, **args):
    call = {"id": tool, "function": {"name": tool, "arguments": json.dumps(args)}}
    return [
        {"role": "assistant", "content": said, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": tool, "content": "ok"},
    ]


def test_a_stored_trace_keeps_its_order_and_its_expected_calls(skillcov, write):
    traj = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Who?"},
        {"role": "user", "content": "Bo"},
        *calling("find", "One moment", mail="bo@example.com"),
        *calling("book", seats=[1, 2], cabin="economy"),
        *calling("refund"),
        {"role": "assistant", "content": "Done"},
        {"role": "user", "content": "Bye"},
    ]
    actions = [
        {"name": "find", "kwargs": {"mail": "bo@example.com"}},
        {"name": "book", "kwargs": {"seats": [1, 3, 4], "cabin": "economy"}},
        {"name": "pay", "kwargs": {}},
    ]
    episode = {"task_id": 1, "reward": 0, "traj": traj, "info": {"task": {"actions": actions}}}
    write("skills.yaml", "skills: [{id: a}]")
    project = Project()
    run = project.ingest(write("tau.json", json.dumps([episode]))).run
    [trace] = project.traces(run.run_id, project.trials(run.run_id, "task-1")[0].traces)
    assert spoken(trace) == [
        *("Hi", "Who?", "Bo", "One moment", "find", "book", "refund", "Done", "Bye")
    ]
    assert "example.com" not in trace.expected
    find, book, pay = expectations = expectations_of(trace)
    assert (find.met, book.met, pay.made) == (True, False, None)
    assert book.wrong == [("seats.1", "3", "2"), ("seats.2", "4", None)]
    assert [each.number for each in unexpected_calls(trace, expectations)] == [3]


def test_an_order_that_does_not_fit_is_not_believed_and_nothing_is_lost():
    trace = Trace("t", [Call("x"), Call("y")], ["u1", "u2"], "a2", earlier_replies=["a1"])
    for trace.flow in (None, "uauca"):
        assert not order_is_known(trace)
        assert spoken(trace) == ["u1", "x", "y", "a1", "u2", "a2"]
    assert spoken(Trace("t", [Call("x")], [], "a")) == ["x", "a"]
    assert spoken(Trace("t")) == []


def test_the_closest_pairs_are_settled_first():
    expected = json.dumps([{"tool": "x", "args": {"n": n}} for n in (1, 2)])
    trace = Trace("t", [Call("x", '{"n": 2}')], expected=expected)
    assert [each.met for each in expectations_of(trace)] == [False, True]
    assert expectations_of(Trace("t", expected="[]")) == []
    assert expectations_of(Trace("t")) is None
