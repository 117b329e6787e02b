"""A user's regular expression means what it means to Python, and always ends."""

import json
import re

import pytest

from coverage_core.ingest import regexes
from coverage_core.ingest.regexes import timed_regex

SENTENCE = "Please refund my order because it arrived broken and late again yesterday!"
ENDLESS, ITS_TEXT = "^(a|aa)+$", "a" * 80 + "!"


@pytest.mark.parametrize(
    "pattern",
    [r"(?<=EMP-)\d+(?!x)", r"^\w+$", r"(?i)straße", r"(\w)\1", "/users/{d}", "a{,2}b{2}", r"\{e}",
     r"[{]\d{2,}", r"\N{DIGIT ONE}", r"(?P<n>a)(?P=n)\Z"],
)  # fmt: skip
def test_it_agrees_with_python(pattern):
    for text in ["EMP-12", "杭州", "STRAßE", "aa", "/users/", "/users/{d}", "abb", "{e}", "{12"]:
        assert timed_regex(pattern).found_in(text) == bool(re.search(pattern, text))


@pytest.mark.parametrize("pattern", ["(", r"\p{L}", "((a{999}){999}){999}"])
def test_check_refuses_what_cannot_be_compiled(skillcov, tmp_path, pattern):
    (tmp_path / "skills.yaml").write_text(json.dumps({"mask": [pattern], "skills": [{"id": "a"}]}))
    done = skillcov("check")
    assert done.code and "is not a regular expression" in done.out + done.err


@pytest.fixture
def report(skillcov, tmp_path, monkeypatch):
    monkeypatch.setattr(regexes, "_SECONDS", 0.1)

    def run(place, pattern, text):
        rule = {"name": "say", "args": {"text": {"matches": pattern if place == "rule" else "^$"}}}
        masks = [pattern] if place == "mask" else []
        skills = {"mask": masks, "skills": [{"id": "a", "tools": [rule]}]}
        row = {"test_id": "t", "outcome": "passed", "tool": "say", "args": {"text": text}}
        (tmp_path / "skills.yaml").write_text(json.dumps(skills))
        (tmp_path / "log.jsonl").write_text(json.dumps({"trace_id": "t"} | row))
        return skillcov("report", "log.jsonl", "--format", "json")

    return run


@pytest.mark.parametrize("place", ["rule", "mask"])
def test_the_usual_trap_simply_ends(report, place):
    assert report(place, r"^(\w+\s?)+$", SENTENCE).json()["skills"][0]["state"] == "untested"


@pytest.mark.parametrize("place", ["rule", "mask"])
def test_running_out_of_time_is_an_error(report, place):
    done = report(place, ENDLESS, ITS_TEXT)
    assert done.code == 2 and ENDLESS in done.err and "takes too long" in done.err
    assert ITS_TEXT not in done.err
