from coverage_core import Project


def test_a_remembered_value_lasts_until_the_database_changes(write, trial):
    write("skills.yaml", "skills: [{id: a}]")
    project, computed = Project(), iter(range(9))
    project.ingest(write("run.jsonl", trial("test_a", skills="a")))
    assert [project.remembered("key", computed.__next__) for _ in range(2)] == [0, 0]
    Project().assign("a", "Ann")
    assert project.remembered("key", computed.__next__) == 1


def test_a_project_notices_an_edit_of_its_map_or_of_a_contract_file(write):
    tools = '{"tools": [{"name": "find", "inputSchema": {"type": "object"}}]}'
    files = {"skills.yaml": "{skills: [{id: a}], contract_files: [t.json]}", "t.json": tools}
    for name, text in files.items():
        write(name, text)
    for name, text in files.items():
        project = Project()
        assert project.skill_map.contracts and project.map_is_current
        write(name, text + "\n")
        assert not project.map_is_current
