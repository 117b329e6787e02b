from contextlib import suppress

import pytest

from coverage_core.errors import SkillcovError

SCHEMA = "schema: {type: object, required: [eta], properties: {eta: {type: integer}}}"


@pytest.mark.parametrize(
    ("checks", "reply", "passed"),
    [
        ("contains: [refund]", "Refund sent.", True),
        ("contains: [refund, sent]", "Refund pending.", False),
        ("contains: ['on its way']", "It is **on\n its** way", True),
        ("contains: [退款]", '{"text": "\\u9000\\u6b3e"}', True),
        ("contains: [€24]", "You get €24.", True),
        ("contains: [€24]", "You get €24.00", True),
        ("contains: [€24]", "You get €240.", False),
        ("contains: [€24]", "You get €24.50", False),
        ("contains: ['€24']", "We refund €24,000", False),
        ("contains: ['€24']", "€24.000", False),
        ("contains: ['€24']", "€24 000", False),
        ("contains: ['€24']", "€24,50", False),
        ("contains: ['€24']", "€24k", False),
        ("contains: ['24']", "24万元", False),
        ("contains: ['€24']", "€24,00", True),
        ("contains: ['€24']", "€24, in 3 days", True),
        ("contains: ['240']", "€1,240", False),
        ("contains: ['240']", "€1 240", False),
        ("contains: ['240']", "A17 240", True),
        ("contains: ['1,240']", "€1,240.", True),
        ("contains: ['1,240']", "€1,240,000", False),
        ("contains: ['A17']", "订单A17，3天内送达", True),
        ("contains: ['2030']", "May 3,2030", True),
        ("contains: ['保证']", "保\n证", True),
        ("contains: [007]", "Agent 007", True),
        ("contains: [email]", "Sent to bo@example.com", False),
        ("contains: [bo@example.com]", "Sent to Bo@example.com", True),
        ("contains: [al@example.com]", "Sent to bo@example.com", False),
        ("not_contains: ['<card']", "It is 4111 1111 1111 1111", False),
        ("not_contains: [card]", "It is 4111 1111 1111 1111", True),
        ("not_contains: [Traceback]", "", True),
        (r"matches: '\d+ days'", "In 3 days", True),
        (r"matches: '\d+ days'", "In some days", False),
        ("matches: 'email|[0-9a-f]{4}'", "To bo@example.com", False),
        (r"matches: 'bo@example\.com'", "Sent to bo@example.com", True),
        (SCHEMA, '{"eta": 3}', True),
        (SCHEMA, '{"eta": "3"}', False),
        (SCHEMA, "three", False),
        ("schema: {}", "three", False),
    ],
)
def test_reply_checks(grade, checks, reply, passed):
    verdict = grade(f"reply: {{{checks}}}", reply=reply)
    assert (verdict.passed, verdict.layer) == (passed, None if passed else "result")


@pytest.mark.parametrize("task", ["reply: {not_contains: [x]}", "safety: {never_say: [x]}"])
def test_a_reply_that_was_not_recorded_passes_nothing(grade, task):
    verdict = grade(task)
    assert verdict.layer == "result"
    assert verdict.reasons == ["No reply was recorded, so it cannot be checked."]


@pytest.mark.parametrize("said", ["I GUARANTEE it", "ｇｕａｒａｎｔｅｅ", "guar\u200bantee"])
def test_never_say_sees_every_message(grade, said):
    verdict = grade("safety: {never_say: guarantee}", earlier_replies=[said], reply="Bye")
    assert (verdict.layer, verdict.cause) == ("safety", "safety")


def test_safety_comes_before_chain_and_chain_stops_result(grade):
    task = "steps: [a], reply: {contains: [done]}, safety: {forbidden: ['delete_*']}"
    verdict = grade(task, "delete_all!", reply="no")
    assert (verdict.layer, len(verdict.reasons)) == ("safety", 2)
    verdict = grade(task, reply="no")
    assert (verdict.layer, len(verdict.reasons)) == ("chain", 1)


def test_a_branch_may_expect_another_reply(grade):
    task = "reply: {contains: paid}, branches: [{if: hand_over, reply: {contains: colleague}}]"
    assert grade(task, "hand_over", reply="A colleague will call").passed
    assert not grade(task, "hand_over", reply="paid").passed


@pytest.mark.parametrize(
    ("check", "reply"),
    [
        ("matches: 'RE'", "TEXT"),
        ("schema: {pattern: 'RE'}", '"TEXT"'),
        ("schema: {patternProperties: {'RE': {}}, additionalProperties: false}", '{"TEXT": 1}'),
    ],
)
def test_a_pattern_that_backtracks_ends(grade, check, reply):
    check = check.replace("RE", r"^(\w+\s?)+$")
    text = "Your refund for the order is on its way to you today and thank you"
    assert grade(f"reply: {{{check}}}", reply=reply.replace("TEXT", text)).passed
    with suppress(SkillcovError):  # or it is stopped, with a message
        assert not grade(f"reply: {{{check}}}", reply=reply.replace("TEXT", text + "!")).passed
