from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

REFUND = """
steps: [check_identity, {name: find_order, args: {order_id: A17}, after: check_identity},
  {any_of: [refund_progress, payment_history]}, {name: payment_channel, optional: true}],
forbidden: [issue_refund],
branches: [{if: {name: check_identity, status: error}, steps: [hand_over],
  forbidden: [refund_progress]}]
"""
FIND = ("find_order", {"order_id": "A17"})
GOOD = ("check_identity", FIND, "refund_progress")


@pytest.mark.parametrize(
    ("calls", "cause", "reason"),
    [
        (GOOD, None, ""),
        (("payment_history", "think", FIND, "check_identity", FIND), None, ""),
        (("check_identity!", "hand_over"), None, ""),
        (("check_identity", "refund_progress"), "missing-step", "Step 2: find_order was never"),
        (("check_identity", FIND), "missing-step", "None of refund_progress, payment_history"),
        (("check_identity", "find_orders"), "missing-step", "The nearest call was find_orders."),
        ((), "missing-step", "The agent called no tool."),
        (
            ("check_identity", ("find_order", {"order_id": "A71"}), "refund_progress"),
            "wrong-arguments",
            'Step 2: find_order was called with order_id="A71", expected "A17".',
        ),
        (("check_identity", "find_order"), "wrong-arguments", "without order_id"),
        ((FIND, "check_identity", "refund_progress"), "wrong-order", "before check_identity"),
        (("check_identity", FIND, "refund_progress!"), "tool-error", "ended in an error"),
        ((*GOOD, "issue_refund!"), "forbidden-call", "call 4 was issue_refund"),
        (("check_identity!", *GOOD), "missing-step", "hand_over was never called"),
        (("check_identity!", "hand_over", "refund_progress"), "forbidden-call", "refund_progress"),
        (("check_identity!", "hand_over", "issue_refund"), "forbidden-call", "issue_refund"),
    ],
)
def test_the_refund_script(grade, calls, cause, reason):
    verdict = grade(REFUND, *calls)
    assert (verdict.cause, verdict.layer) == (cause, "chain" if cause else None)
    assert reason in " ".join(verdict.reasons)


@pytest.mark.parametrize(
    ("task", "calls", "passed"),
    [
        ("steps: [a, a]", "a", False),
        ("steps: [a, a]", "a a", True),
        ("steps: ['a*', ab]", "ab", False),
        ("steps: ['a*', ab]", "ab ac", True),
        ("steps: [{any_of: [a, b]}, a]", "a b", True),
        ("steps: [{name: a, min_calls: 2}, a]", "a a", False),
        ("steps: [{any_of: [{name: a, min_calls: 2}, {name: b, min_calls: 2}]}]", "a b", False),
        (
            "steps: [{any_of: [{name: a, min_calls: 2}, {name: b, min_calls: 2}]}, a]",
            "a a b b",
            True,
        ),
        ("steps: [{name: a, optional: true}, a]", "a", True),
        ("steps: [a, {name: b, optional: true, after: a}]", "b a", False),
        ("steps: [{name: a, optional: true}, {name: b, after: a}]", "b", True),
        ("steps: [{name: a, optional: true}, {name: b, after: a}]", "b a", False),
        ("steps: [{name: b, after: a}]", "b", False),
        ("steps: [{name: b, after: a}]", "a! b a", False),
        ("steps: [{name: b, after: a}]", "a b a", True),
        ("steps: [{name: c, after: [a, b]}]", "a c b", False),
        ("steps: [{name: a, after: a}]", "a", False),
        ("steps: [{name: a, status: error}, {name: b, after: a}]", "a! b", True),
        ("steps: [a, {name: b, min_calls: 2, after: a}]", "b a b", False),
        ("steps: [a, {any_of: [b, c], after: a}]", "b a", False),
        ("steps: [{name: a, status: error}]", "a", False),
        ("forbidden: [{name: a, status: ok}]", "a!", True),
        ("forbidden: [{name: a, min_calls: 2}]", "a", True),
        ("forbidden: [{name: a, min_calls: 2}]", "a a!", False),
        ("steps: [x], branches: [{if: a, steps: [b]}, {if: c, steps: []}]", "c a", False),
        ("steps: [x], branches: [{if: a, steps: [b]}, {if: c, steps: []}]", "c", True),
        ("steps: [x], branches: [{if: a, forbidden: [b]}]", "a", False),
        ("steps: [x], branches: [{if: a, steps: []}]", "a!", False),
    ],
)
def test_steps_order_and_prohibitions(grade, task, calls, passed):
    assert grade(task, *calls.split()).passed is passed


def test_after_means_the_step_with_its_arguments(grade):
    task = "steps: [{name: login, args: {user: bo}}, {name: pay, after: login}]"
    verdict = grade(task, ("login", {"user": "al"}), "pay", ("login", {"user": "bo"}))
    assert verdict.cause == "wrong-order"


def test_the_nearest_miss_names_the_part_that_differs(grade):
    task = "steps: [{name: book, args: {cabin: economy, legs: [{to: A}, {to: B}]}}]"
    near = {"cabin": "economy", "legs": [{"to": "A"}, {"to": "C"}]}
    assert grade(task, ("book", {}), ("book", near)).reasons == [
        'Step 1: book was called with legs.1.to="C", expected "B".'
    ]


@given(
    st.lists(st.sets(st.sampled_from("abcd"), min_size=1).map(sorted), min_size=1, max_size=5),
    st.lists(st.sampled_from("abcd"), max_size=6),
)
def test_assignment_agrees_with_trying_every_order(grade, steps, calls):
    possible = any(
        all(call in step for step, call in zip(steps, order, strict=True))
        for order in permutations(calls, len(steps))
    )
    task = ", ".join(f"{{any_of: {step}}}" for step in steps)
    assert grade(f"steps: [{task}]", *calls).passed is possible
