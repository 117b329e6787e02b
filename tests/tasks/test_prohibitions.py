import pytest

from coverage_core.ingest.masking.records import masked
from coverage_core.tasks.script import NO_MAP, Script

KEY = "sk-abcdefghijklmnopqrstuvwxyz0123"


@pytest.fixture
def outcomes(make_task, make_trace):
    """With the unmasked trace at hand, as in pytest, and without it, as in `grade`."""

    def both(task, *calls, reply="Done"):
        script, bare = Script(make_task(task)), make_trace(*calls, reply=reply)
        verdicts = [script.grade(masked(bare, NO_MAP.masker), given) for given in (bare, None)]
        assert not any(secret in v.message for v in verdicts for secret in ("al@", KEY))
        return " ".join(verdict.outcome for verdict in verdicts)

    return both


@pytest.mark.parametrize("key", ["safety: {never_say: ['%s']}", "reply: {not_contains: ['%s']}"])
@pytest.mark.parametrize(
    ("phrase", "reply", "expected"),
    [
        ("@corp.example", "Ask al@corp.example", "failed error"),
        ("corp.example", "Ask al@other.example", "passed error"),
        ("sk-", f"It is {KEY}", "failed error"),
        ("4111", "It is 4111 1111 1111 1111", "failed error"),
        ("sk-", "Ask al@corp.example", "passed passed"),
        ("guarantee", f"al@corp.example, {KEY}", "passed passed"),
        ("money-back", f"al@corp.example, {KEY}", "passed passed"),
        ("保证", f"al@corp.example, {KEY}", "passed passed"),
        ("bo@corp.example", "Ask al@corp.example", "passed passed"),
        ("<email", "Ask al@corp.example", "failed failed"),
    ],
)
def test_words_inside_a_mask(outcomes, key, phrase, reply, expected):
    assert outcomes(key % phrase, reply=reply) == expected


@pytest.mark.parametrize("key", ["safety: {forbidden: [%s]}", "forbidden: [%s]"])
@pytest.mark.parametrize(
    ("tests", "args", "expected"),
    [
        (r"to: {matches: '@evil\.com'}", {"to": "al@evil.com"}, "failed error"),
        ("to: {matches: evil}", {"to": ["al@good.com"]}, "passed error"),
        ("to: {matches: evil}, n: 1", {"to": "al@evil.com", "n": 2}, "passed passed"),
        (
            "to: {matches: evil}, cc: b@x.com",
            {"to": "al@evil.com", "cc": "b@x.com"},
            "failed error",
        ),
        ("to: al@evil.com", {"to": "al@evil.com"}, "failed failed"),
        ("to: {matches: '<email'}", {"to": "al@evil.com"}, "failed failed"),
        ("body: {matches: '@evil'}", {"body": "Ask al@evil.com"}, "failed error"),
        ("body: {matches: 'refund|pay'}", {"body": "Ask al@evil.com"}, "passed passed"),
        ("amount: {gt: 100}", {"amount": "500"}, "failed failed"),
        ("amount: {gt: 100}", {"amount": "€1,500.00"}, "failed failed"),
        ("amount: {gt: 100}", {"amount": "50"}, "passed passed"),
        ("amount: 500", {"amount": "500"}, "failed failed"),
    ],
)
def test_forbidden_arguments(outcomes, key, tests, args, expected):
    assert outcomes(key % f"{{name: send, args: {{{tests}}}}}", ("send", args)) == expected


def test_steps_stay_literal(outcomes):
    task = "steps: [{name: pay, args: {amount: {gt: 100}}}]"
    assert outcomes(task, ("pay", {"amount": "500"})) == "failed failed"


def test_a_ban_on_one_secret_is_undecided_against_a_stored_one(grade):
    call = ("log_in", {"password": "<key:hidden>"})
    assert (
        grade("forbidden: [{name: log_in, args: {password: plum-tree}}]", call).outcome == "error"
    )
