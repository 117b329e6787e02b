import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coverage_core.cli.maps import init
from coverage_core.errors import SkillcovError
from coverage_core.skillmap.loading import build_map, load_map
from coverage_core.skillmap.spreadsheet import read_spreadsheet

MAPS = Path(__file__).parents[2] / "skill_maps"


def drafted(folder, *inputs, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text, encoding="utf-8")
    named = [*inputs, *(folder / name.replace("_", ".") for name in files)]
    init(list(map(str, named)), folder / "skills.yaml")
    return load_map(folder / "skills.yaml")


def rules(skill_map):
    return {skill.id: [rule.name for rule in skill.tools] for skill in skill_map.skills}


def test_the_starter_is_valid_and_is_never_overwritten(tmp_path):
    assert rules(drafted(tmp_path)) == {"find-order": ["find_order"]}
    (tmp_path / "skills.yaml").write_text("mine")
    with pytest.raises(SkillcovError, match="exists already"):
        drafted(tmp_path)
    assert (tmp_path / "skills.yaml").read_text() == "mine"


def test_logs_give_a_draft_with_masked_examples(tmp_path):
    log = "trace_id,tool,query\n1,think,Mail ann@example.com\n1,send_mail,\n2,send_mail,\n3,a/b,\n"
    skill_map = drafted(tmp_path, log_csv=log)
    assert (skill_map.draft, skill_map.ignore_tools) == (True, ("think",))
    assert rules(skill_map) == {"send_mail": ["send_mail"], "a-b": ["a/b"]}
    assert skill_map.skills[0].examples[0].startswith("Mail <email:")
    assert "ann@" not in (tmp_path / "skills.yaml").read_text(encoding="utf-8")


def test_tags_become_skills_and_scenarios(tmp_path):
    skill_map = drafted(
        tmp_path,
        log_csv="test_id,tool\nt.a,search\nt.a,weather\nt.b,search\n",
        results_csv="test_id,outcome,skills\nt.a,passed,S2/late\nt.b,failed,S2\nt.c,passed,S1\n",
    )
    assert rules(skill_map) == {"S1": [], "S2": ["search"], "weather": ["weather"]}
    assert "S2/late" in skill_map.tags


def test_a_spreadsheet_becomes_the_same_map(tmp_path):
    sheet = MAPS / "travel-skills.zh.csv"
    assert drafted(tmp_path, sheet).json_text == build_map(read_spreadsheet(sheet)).json_text
    assert "内部编排引擎" in (tmp_path / "skills.yaml").read_text(encoding="utf-8")


def test_a_tool_list_keeps_its_schemas(tmp_path):
    schema = {"type": "object", "properties": {"n": {"enum": ["1e5", 1e-05, "no", None, True, ""]}}}
    tool = {"name": "search", "description": "Finds: trains", "inputSchema": schema}
    reply = {"jsonrpc": "2.0", "id": 1, "result": {"tools": [tool]}}
    skill_map = drafted(tmp_path, tools_json=json.dumps(reply))
    assert (skill_map.draft, skill_map.skills[0].description) == (False, "Finds: trains")
    assert skill_map.contracts["search"].args == schema


def test_a_faulty_schema_does_not_stop_the_draft(tmp_path):
    schema = {"type": "object", "properties": {"n": {"type": "int", "required": True}}}
    tools = [{"name": "search", "inputSchema": schema, "outputSchema": {"type": "array"}}]
    skill_map = drafted(tmp_path, tools_json=json.dumps({"tools": tools}))
    assert (rules(skill_map), skill_map.contracts["search"].args) == ({"search": ["search"]}, None)
    assert "was left out" in (tmp_path / "skills.yaml").read_text(encoding="utf-8")


def test_skill_folders(tmp_path):
    texts = {"pdf": "---\nname: pdf-tools\ndescription: Use when: PDFs\n---\n", "lint": "# Lint"}
    for folder, text in texts.items():
        (tmp_path / "skills" / folder).mkdir(parents=True)
        (tmp_path / "skills" / folder / "SKILL.md").write_text(text)
        (tmp_path / "skills" / folder / "data.csv").write_text("tool\nhammer\n")
    skill_map = drafted(tmp_path, tmp_path / "skills")
    assert rules(skill_map) == {
        "lint": ["skill:lint"],
        "pdf-tools": ["skill:pdf-tools", "skill:pdf"],
    }
    assert skill_map.skills[1].description == "Use when: PDFs"


@pytest.mark.parametrize("text", ["query\nHello\n", "tool,status\nx,what\n", "a,b\n1,2\n"])
def test_nothing_is_written_from_useless_input(tmp_path, text):
    with pytest.raises(SkillcovError, match=r"log\.csv"):
        drafted(tmp_path, log_csv=text)
    assert not (tmp_path / "skills.yaml").exists()


@settings(max_examples=60)
@given(st.lists(st.text("aA1 /;:#*'\"\n\x85查", max_size=6), min_size=1, max_size=4), st.text())
def test_any_names_give_a_valid_map(tmp_path_factory, names, query):
    rows = [{"test_id": "t", "tool": f"x{name}", "skills": name, "query": query} for name in names]
    folder = tmp_path_factory.mktemp("draft")
    skill_map = drafted(folder, log_jsonl="\n".join(map(json.dumps, rows)))
    found = {tool for tools in rules(skill_map).values() for tool in tools}
    assert found == {row["tool"].strip() for row in rows}


def test_real_logs_and_skills(tmp_path, real_data):
    logs = real_data / "logs"
    skill_map = drafted(tmp_path, logs / "tau-bench" / "gpt-4o-airline.json", logs / "skill-md")
    assert len(skill_map.skills) == 13 + 8
    assert rules(skill_map)["superlint"] == ["skill:superlint"]
