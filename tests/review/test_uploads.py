import re
import tempfile
from contextvars import copy_context

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coverage_core import Project
from coverage_core.api import Upload
from coverage_core.errors import SkillcovError
from coverage_core.language import set_language
from coverage_core.outputs.ingests import without_options
from coverage_core.settings import bundled
from coverage_core.store.database import ReadOnlyStore
from coverage_core.store.ingesting import Destination

OLD_MAP = b"# ours\nskills: [{id: a}]\n"
RUN = Upload("run.csv", b"test_id,outcome,skills\nt,passed,a\n")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "skills.yaml").write_bytes(OLD_MAP)
    return Project(tmp_path / "skills.yaml", tmp_path / "db")


def test_files_keep_their_names_but_not_their_folders(project):
    other = Upload("..\\shard-2/run.csv", RUN.content.replace(b"\nt,", b"\nu,"))
    stored = project.ingest_uploads([RUN, other], Destination("both"))
    assert [source.name.replace("\\", "/") for source in stored.run.sources] == [
        "run.csv",
        "(2)/run.csv",
    ]
    assert project.report().tests.tests == 2


@pytest.mark.parametrize("bad", [Upload("cut.json", b'[{"role": "us'), Upload("a.png", b"\x89PNG")])
def test_one_bad_file_stores_nothing(project, bad):
    with pytest.raises(SkillcovError, match=f"^{bad.name}") as refusal:
        project.ingest_uploads([RUN, bad], Destination())
    assert tempfile.gettempdir() not in str(refusal.value)
    assert project.runs() == []


def test_every_replaced_map_is_kept(project):
    contents = [b"skills: [{id: b}] # first\n", b"skills: [{id: c}]\n"]
    kept = [project.replace_map(project.check_map(Upload("m.yml", c))) for c in contents]
    assert [path.read_bytes() for path in (*kept, project.map_path)] == [OLD_MAP, *contents]


def test_a_spreadsheet_becomes_the_yaml_map(project):
    sheet = bundled("skill_maps") / "travel-skills.zh.csv"
    project.replace_map(project.check_map(Upload(sheet.name, sheet.read_bytes())))
    assert Project(project.map_path).skill_map.skills == Project(sheet).skill_map.skills


def test_contract_files_are_found_beside_the_map(project, tmp_path):
    (tmp_path / "tools.json").write_text('{"tools": [{"name": "t", "inputSchema": {}}]}')
    new = project.check_map(Upload("m.yaml", OLD_MAP + b"contract_files: [tools.json]"))
    assert list(new.map.contracts) == ["t"]


def test_a_map_that_is_wrong_or_of_another_kind_is_refused(project, tmp_path):
    with pytest.raises(SkillcovError, match=r"m\.yaml.*prio"):
        project.check_map(Upload("m.yaml", b"skills: [{id: a, prio: P0}]"))
    with pytest.raises(SkillcovError, match="same kind"):
        Project(tmp_path / "skills.xlsx").check_map(Upload("m.yaml", OLD_MAP))
    assert project.map_path.read_bytes() == OLD_MAP


def test_a_read_only_project_refuses_every_write(project):
    project.ingest_uploads([RUN], Destination())
    before = project.store.path.read_bytes()
    shared = Project(project.map_path, ReadOnlyStore(project.store.path))
    for write in (
        lambda: shared.ingest_uploads([RUN], Destination("again")),
        lambda: shared.replace_map(shared.check_map(Upload("m.yaml", b"skills: [{id: b}]"))),
        lambda: shared.assign("a", "someone", ""),
        shared.store.rewriting,
    ):
        with pytest.raises(SkillcovError, match="Read-only"):
            write()
    assert (project.store.path.read_bytes(), project.map_path.read_bytes()) == (before, OLD_MAP)


RICH_MAP = """\
name: Shop  # as on the invoice
timezone: Asia/Shanghai
mask: ['EMP-\\d{6}']
contracts: {refund: {args: {type: object, properties: {code: {const: "1e5"}}}}}
skills:
  # The one that costs money.
  - id: refund
    owner: Payments  # ask Bo
    confirm: false
    reply_schema: {const: "1e5"}
    tools: [{name: refund, args: {amount: {gt: 0}}}, old_refund]
    scenarios: [standard, {id: fraud, kind: safety, tools: [hand_over]}]

  - id: gone
  - {id: track, priority: P2}   # rarely asked

# Paths come last.
paths: [{id: both, steps: [track, refund]}]
"""
SHEET = (
    "id,priority,tools,scenarios,examples\n"
    "track,P2,,,\n"
    "refund,P0,refund,fraud; late,Refund EMP-123456\n"
    "new,P1,find_order; ask the team,,\n"
)


@pytest.mark.parametrize("anchored", [False, True])
def test_a_spreadsheet_keeps_what_it_cannot_express(project, anchored):
    text = RICH_MAP.replace("id: gone", "id: &x gone") + "description: *x\n"
    project.map_path.write_text(text if anchored else RICH_MAP)
    old = Project(project.map_path).skill_map
    project.replace_map(project.check_map(Upload("m.csv", SHEET.encode())))
    new, written = Project(project.map_path).skill_map, project.map_path.read_text()
    assert new.model_dump(exclude={"skills"}) == old.model_dump(exclude={"skills"})
    assert [skill.id for skill in new.skills] == ["track", "refund", "new"]
    refund, was = new.skills[1], old.skills[0]
    assert (refund.priority, refund.owner, refund.confirm) == ("P0", "Payments", False)
    assert (refund.tools, refund.reply_schema) == (was.tools[:1], {"const": "1e5"})
    assert (refund.scenarios[0], refund.scenarios[1].id) == (was.scenarios[1], "late")
    assert "123456" not in written
    if not anchored:
        assert written.count("#") == 6
        assert "confirm: false" in written
        assert written.endswith("# new: Not read as a tool: ask the team\n")
        assert "  # The one that costs money.\n  - id: refund" in written


def test_a_spreadsheet_that_would_break_the_map_is_refused(project):
    project.map_path.write_text(RICH_MAP)
    with pytest.raises(SkillcovError, match=r"(?s)left as it is.*track"):
        project.check_map(Upload("m.csv", b"id,priority\nrefund,P0\n"))


def test_an_upload_does_not_undo_an_edit_made_since_it_was_checked(project):
    new = project.check_map(Upload("m.csv", SHEET.encode()))
    project.map_path.write_bytes(OLD_MAP + b"mask: [x+]\n")
    with pytest.raises(SkillcovError, match="just been edited"):
        project.replace_map(new)


@given(
    st.permutations(["a", "b", "c"]),
    st.lists(st.sampled_from(["", "P0", "P2"]), min_size=3, max_size=3),
    st.sampled_from(["", "  ", "    "]),
)
def test_any_order_of_rows_keeps_every_comment(tmp_path_factory, ids, priorities, indent):
    skills = [
        *("# about a", "- priority: P2  # a's priority", "  id: a", "  # a's rule", "  tools: [x]"),
        *("", "- {id: b, confirm: false}  # about b", "- id: c", "  description: |", "    Long."),
    ]
    home = tmp_path_factory.mktemp("map") / "skills.yaml"
    home.write_text("\n".join(["skills:", *(indent + line for line in skills), "name: N  # end"]))
    rows = [f"{id_},{priority}" for id_, priority in zip(ids, priorities, strict=True)]
    new = Project(home).check_map(Upload("m.csv", "\n".join(["id,priority", *rows]).encode()))
    assert [(s.id, s.priority) for s in new.map.skills] == [
        (id_, priority or "P1") for id_, priority in zip(ids, priorities, strict=True)
    ]
    assert all(words in new.content for words in (b"about a", b"a's rule", b"about b", b"# end"))


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    "content",
    [
        "Fall;Urteil\nt;passed\n",
        "test_id,outcome\nt,unheard-of\n",
        "trace_id,tool,timestamp\n1,a,soon\n",
        'trace_id,tool,blob\n1,,"[{""a"": 1}]"\n',
    ],
)
def test_a_preview_gives_the_columns_and_names_no_option(tmp_path, content, language):
    project = Project(db=tmp_path / "db")
    context = copy_context()
    context.run(set_language, language)
    preview = context.run(project.preview_upload, Upload("a.csv", content.encode()), False, False)
    assert preview.header == re.split("[,;]", content.partition("\n")[0])
    assert "--" in preview.problem
    assert re.fullmatch(r"a\.csv((?!--).)+[.。]", without_options(preview.problem))
    assert not list(tmp_path.iterdir())
