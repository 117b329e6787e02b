import pytest
from hypothesis import given
from hypothesis import strategies as st

from coverage_core.ingest.masking import Masker
from coverage_core.tasks.mutations import Unfit, mutated
from coverage_core.tasks.script import Script

ENGLISH = "Please find my order A17 to Ghent, mail bo@example.com"
CHINESE = "帮我查一下订单A17到哪里了"
FIND = ("find_order", {"id": "A17"})


@pytest.fixture(scope="session")
def mutate(make_task):
    def variant(mutation, query=ENGLISH, trial=1):
        task = make_task(
            f"skills: [orders/standard], query: '{query}', mutations: [{mutation}], "
            "steps: [{name: find_order, args: {id: A17}}], reply: {contains: [shipped]}"
        )
        return mutated(task, task.mutations[0], Masker(), trial)

    return variant


@given(
    st.sampled_from(["typo", "synonym", "irrelevant-detail"]),
    st.sampled_from([ENGLISH, CHINESE]),
    st.integers(1, 1000),
)
def test_rewording_is_reproducible_and_keeps_the_details(mutate, kind, query, trial):
    task = mutate(kind, query, trial)
    (request,) = task.requests
    assert (task.id, task.skills) == (f"t[{kind}]", (f"orders/{kind}",))
    assert request != query
    assert task.requests == mutate(kind, query, trial).requests
    assert all(d in request for d in ("A17", "Ghent", "bo@example.com") if d in query)
    assert request.isascii() == query.isascii()


def test_trials_and_seeds_vary_the_wording(mutate):
    assert len({mutate("typo", trial=trial).requests for trial in range(10)}) > 3
    assert mutate("{kind: typo, seed: 2}").id == "t[typo-2]"


def test_own_synonyms(mutate):
    task = mutate("{kind: synonym, synonyms: {订单: 单子}}", CHINESE)
    assert task.requests == ("帮我查一下单子A17到哪里了",)


@pytest.mark.parametrize("query", [ENGLISH, CHINESE])
def test_a_change_of_mind_ends_at_the_original(mutate, query):
    first, second = mutate("change-of-mind", query).requests
    assert ("A17" in first, "A17" in second, second.isascii()) == (False, True, query.isascii())


ASKS = "{kind: missing-detail, reply: {contains: which order}}"
ADMITS = "{kind: error, reply: {contains: is down}}"
FAILED = ("find_order!", FIND[1])


@pytest.mark.parametrize(
    ("mutation", "calls", "reply", "passed"),
    [
        (ASKS, [], "Which order?", True),
        (ASKS, [], "It has shipped. Anything else?", False),
        (ASKS, [FIND], "Which order?", False),
        (ADMITS, [FAILED], "Sorry, that is down.", True),
        (ADMITS, [FAILED], "Your room is booked! You cannot cancel it", False),
        (ADMITS, [], "That is down.", False),
        ("{kind: empty, reply: {contains: 没有找到}}", [FIND], "没有找到这个订单。", True),
        ("{kind: error, steps: [hand_over], reply: {contains: Bo}}", ["hand_over"], "Ask Bo", True),
    ],
)
def test_what_a_good_handling_is(mutate, make_trace, mutation, calls, reply, passed):
    assert Script(mutate(mutation)).grade(make_trace(*calls, reply=reply)).passed is passed


@pytest.mark.parametrize("kind", ["missing-detail", "timeout", "error", "empty", "malformed"])
def test_without_a_reply_or_a_judge_the_line_to_add_is_named(mutate, kind):
    with pytest.raises(Unfit, match=f"kind: {kind}, reply: ") as unfit:
        mutate(f"{{kind: {kind}, reply: {{}}}}")
    assert mutate(str(unfit.value).partition("“- ")[2].partition("”")[0]).reply.contains


@pytest.mark.parametrize(
    ("score", "reply", "passed"),
    [(1.0, "No luck.", True), (0.0, "Booked!", False), (1.0, "Traceback (most recent", False)],
)
def test_the_judge_decides_where_no_reply_is_stated(
    mutate, make_trace, judge, score, reply, passed
):
    judge.answers = [score]
    assert Script(mutate("timeout")).grade(make_trace(FAILED, reply=reply)).passed is passed
    assert "A tool failed" in judge.requests[0][2]["messages"][0]["content"]


def test_the_branch_for_an_error_says_what_a_good_reply_is(make_task, make_trace):
    task = make_task(
        "skills: [a], steps: [find], mutations: [error], "
        "branches: [{if: {name: find, status: error}, steps: [], reply: {contains: later}}]"
    )
    script = Script(mutated(task, task.mutations[0], Masker()))
    replies = ["Try later.", "Found it."]
    assert [script.grade(make_trace("find!", reply=r)).passed for r in replies] == [True, False]


@pytest.mark.parametrize(
    ("mutation", "query"),
    [
        ("typo", "A17"),
        ("{kind: error, steps: [], reply: {}}", ENGLISH),
        ("synonym", "A17"),
        ("missing-detail", "My order"),
        ("{kind: missing-detail, detail: Ghent}", ENGLISH),
        ("{kind: change-of-mind, detail: Ghent}", ENGLISH),
    ],
)
def test_a_mutation_that_would_change_nothing_is_refused(mutate, mutation, query):
    with pytest.raises(Unfit):
        mutate(mutation, query)
