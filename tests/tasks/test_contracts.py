import json

import pytest

from coverage_core.errors import SkillcovError
from coverage_core.skillmap.contracts import Contracts
from coverage_core.skillmap.loading import build_map
from coverage_core.skillmap.yaml_document import parse_yaml

MAP = """\
skills:
  - {id: S1, reply_schema: {type: object, required: [answer]}}
contracts:
  book:
    args:
      type: object
      required: [day]
      additionalProperties: false
      properties:
        day: {type: string}
        guests: {type: array, items: {properties: {age: {type: integer}}}}
    result: {type: object, required: [id]}
  agent:reader:
    result: {type: object, required: [fare]}
"""


def map_of(text):
    return build_map(parse_yaml(text, "skills.yaml"))


def with_args(schema):
    return map_of(json.dumps({"skills": [], "contracts": {"t": {"args": schema}}}))


@pytest.mark.parametrize(
    ("schema", "value", "fits"),
    [
        ({"pattern": "^.+@.+$"}, "bo@example.com", True),
        ({"pattern": "^.+@.+$"}, "bo", False),
        ({"anyOf": [{"type": "string", "pattern": "@"}, {"type": "null"}]}, "bo@example.com", True),
        ({"anyOf": [{"type": "array"}, {"type": "null"}]}, "bo@example.com", False),
        ({"enum": ["bo@example.com"]}, "bo@example.com", True),
        ({"enum": ["al@example.com"]}, "bo@example.com", False),
        ({"type": "integer"}, 13800138000, True),
        ({"type": "integer"}, "bo@example.com", False),
        ({"items": [{"type": "string"}]}, [1], False),
        ({"prefixItems": [{"type": "string"}]}, [1], False),
    ],
)
def test_masks_and_dialects_cause_no_false_verdict(schema, value, fits):
    skill_map = with_args({"properties": {"x": schema}})
    assert Contracts(skill_map).fits("t", skill_map.masker.text(json.dumps({"x": value}))) is fits


def test_arguments_that_are_absent_or_not_json():
    contracts = Contracts(with_args({"type": "object"}))
    assert [contracts.fits("t", args) for args in (None, "{}", "{oops")] == [True, True, False]


def test_a_reference_is_never_downloaded(judge):
    for reference in (f"http://127.0.0.1:{judge.server_port}/schema.json", "#/$defs/gone"):
        with pytest.raises(SkillcovError, match="nothing is downloaded"):
            with_args({"$ref": reference})
    local = with_args({"$ref": "#/$defs/a", "$defs": {"a": {"required": ["x"]}}})
    assert not Contracts(local).fits("t", "{}")


def test_a_task_holds_the_agent_to_the_contracts(grade):
    skill_map = map_of(MAP)
    assert grade("steps: [book]", ("book", {"day": "Mon"}, "oops"), skill_map=skill_map).passed
    assert grade("steps: [book], contracts: false", "book", skill_map=skill_map).passed
    assert grade("steps: [book]", "book", skill_map=skill_map).reasons == [
        "The arguments of book break its contract: day: it is missing."
    ]
    stage = grade("steps: ['agent:reader']", ("agent:reader", {}, {}), skill_map=skill_map)
    assert stage.reasons == ["The result of agent:reader breaks its contract: fare: it is missing."]
    replied = grade("skills: [S1], forbidden: [x]", reply="{}", skill_map=skill_map)
    assert replied.reasons == ["The reply breaks its schema: answer: it is missing."]


def test_breaches_by_tool_and_field(skillcov, write, trial):
    write("skills.yaml", MAP)
    guests = {"day": "Mon", "guests": [{"age": "9"}, {"age": "7"}]}
    calls = [("book", {"dya": "Mon"}), ("book", guests), ("book!", guests)]
    rows = trial("a", skills="S1", calls=calls, result="{}", reply="Done")
    write("log.jsonl", rows + trial("b", "skipped", calls=["book"]))
    finished = skillcov("contracts", "log.jsonl", "--format", "json")
    found = {tuple(row.values())[:5] for row in json.loads(finished.out)}
    assert finished.code == 1
    assert found == {
        ("book", "args", "day", 1, 3),
        ("book", "args", "dya", 1, 3),
        ("book", "args", "guests.*.age", 2, 3),
        ("book", "result", "id", 2, 3),
        ("S1", "reply", "", 1, 1),
    }


def test_nothing_checked_is_not_a_pass(skillcov, write, trial):
    write("skills.yaml", MAP)
    assert skillcov("contracts", write("a.jsonl", trial("a", calls=["other"]))).code == 2
    skillcov("ingest", write("b.jsonl", trial("a", calls=[("book", {"day": "Mon"})])))
    assert skillcov("contracts")[:2] == (0, "No breach. Calls and replies checked: 1.\n")
