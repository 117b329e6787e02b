"""Rules see masked values, and must still tell the right one from any other."""

import json

import pytest

from coverage_core.ingest.masking import Masker, stands_for


@pytest.fixture
def state(skillcov, tmp_path):
    """The state of a skill with this rule, after a passing test that called with these values."""

    def run(rule, args):
        skills = [{"id": "a", "tools": [{"name": "pay", "args": rule}]}]
        row = {"trace_id": "t", "test_id": "t", "outcome": "passed", "tool": "pay", "args": args}
        (tmp_path / "skills.yaml").write_text(json.dumps({"skills": skills}))
        (tmp_path / "log.jsonl").write_text(json.dumps(row))
        assert skillcov("ingest", "log.jsonl").code == 0
        return skillcov("report", "--format", "json").json()["skills"][0]["state"]

    return run


@pytest.mark.parametrize(
    ("rule", "args"),
    [
        ({"cvv": "123"}, {"cvv": "123"}),
        ({"password.value": "plum"}, {"password": {"value": "plum"}}),
        ({"password": {"matches": "<key"}}, {"password": "plum"}),
        ({"customer.name": "Testa"}, {"customer": {"name": "Testa"}}),
        ({"name": "Testa Exampleton"}, {"name": "Testa Exampleton", "dob": "1990-01-01"}),
        ({"last_name": {"matches": "^Exampleton$"}}, {"last_name": "Exampleton"}),
    ],
)
def test_a_masked_literal_matches_its_own_value(state, rule, args):
    assert state(rule, args) == "verified"


@pytest.mark.parametrize(
    ("rule", "args"),
    [
        ({"cvv": "123"}, {"cvv": "999"}),
        ({"password": {"in": ["plum", "pear"]}}, {"password": "fig"}),
        ({"password": {"matches": "^plum$"}}, {"password": "fig"}),
        ({"password": {"matches": "[a-z]{6}"}}, {"password": "42"}),
        ({"run": "login --password plum-41"}, {"run": "login --password fig-42"}),
        ({"last_name": "Exampleton"}, {"last_name": "Other"}),
    ],
)
def test_it_matches_no_other_value(state, rule, args):
    assert state(rule, args) == "untested"


@pytest.mark.parametrize(
    ("path", "literal", "other", "stored_by_the_first_release"),
    [
        ("password", "plum", "fig", "<key:0467>"),
        ("token", "USDC", "DAI", "<key:8591>"),
        ("user_id", 15000000001, 15000000002, "<phone:6343>"),
        ("pwd", "plum", "fig", "plum"),
        ("who", {"last_name": "Exampleton"}, {"last_name": "Other"}, {"last_name": "Exampleton"}),
    ],
)
def test_older_runs_still_match(path, literal, other, stored_by_the_first_release):
    as_in_a_rule = Masker().literals.value
    assert stands_for(stored_by_the_first_release, as_in_a_rule(literal, path), path)
    assert not stands_for(stored_by_the_first_release, as_in_a_rule(other, path), path)


def test_only_a_secret_that_a_rule_spells_out_keeps_its_digest():
    masker = Masker()
    assert masker.value("123", "cvv") == "<key:hidden>"
    literal = masker.literals.value("123", "cvv")
    for knowing in (masker, Masker(stated=literal)):
        assert knowing.value(["123", "124"], "cvv") == [literal, "<key:hidden>"]


@pytest.mark.parametrize(
    "form", ["user{}@example.com", "password=longer-than-sixteen-{}", "1380013{:04}"]
)
def test_masked_test_ids_stay_apart(form):
    mask = Masker().test_id
    ids = {mask(f"tests/test_a.py::test_b[{form.format(number)}]") for number in range(2000)}
    assert len(ids) == 2000
    assert all("<" in test_id and mask(test_id) == test_id for test_id in ids)


def test_a_test_id_says_nothing_of_a_short_secret():
    ids = {Masker().test_id(f"test_pay[cvv={number}]") for number in range(100, 200)}
    assert ids == {"test_pay[cvv=<key:hidden>]"}


def test_a_masked_test_id_is_the_same_from_pytest_and_junit():
    ids = ["tests/test_a.py::test_b[mia@example.com]", "tests.test_a::test_b[mia@example.com]"]
    assert len({Masker().test_id(test_id).partition("[")[2] for test_id in ids}) == 1
