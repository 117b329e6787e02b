import csv
from pathlib import Path

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from coverage_core.errors import SkillcovError
from coverage_core.skillmap.loading import build_map
from coverage_core.skillmap.prerequisites import PrerequisiteParser
from coverage_core.skillmap.spreadsheet import is_spreadsheet, read_spreadsheet, row_to_paste
from coverage_core.skillmap.spreadsheet_cells import tools_and_note

MAPS = Path(__file__).parents[2] / "skill_maps"
TRAVEL = [
    ("S1", "P0", (), []),
    ("S2", "P0", (("S1",),), ["search_transport"]),
    ("S3", "P1", (("S1",), ("S2",)), ["search_transport"]),
    ("S4", "P0", (("S1",),), ["search_hotels"]),
    ("S5", "P1", (("S1",), ("S4",)), ["search_hotels"]),
    ("S6", "P1", (("S1",), ("S2", "S3"), ("S4", "S5")), []),
    ("S7", "P2", (("S6",),), []),
]
NAMES = {"S1": "Places and dates", "S2": "查询和预订", "S3": None, "S10": None}


def outline(path):
    skills = build_map(read_spreadsheet(path)).skills
    return [(s.id, s.priority, s.depends_on, [rule.name for rule in s.tools]) for s in skills]


@pytest.fixture
def sheet(tmp_path):
    def write(text):
        (tmp_path / "map.csv").write_text(text, encoding="utf-8")
        return tmp_path / "map.csv"

    return write


@pytest.mark.parametrize("name", ["travel-skills.csv", "travel-skills.zh.csv"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16", "xlsx"])
def test_the_example_however_it_is_saved(tmp_path, name, encoding):
    rows = [["Our skills"], [], *csv.reader((MAPS / name).read_text("utf-8-sig").splitlines())]
    path = tmp_path / "map"
    if encoding == "xlsx":
        with xlsxwriter.Workbook(path) as book:
            page = book.add_worksheet()
            for index, row in enumerate(rows):
                page.write_row(index, 1, row)
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter="\t" if encoding == "utf-16" else ";").writerows(rows)
    assert is_spreadsheet(path)
    assert outline(path) == TRAVEL


def test_yaml_is_no_spreadsheet():
    assert not is_spreadsheet(MAPS / "travel.yaml")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("S1，（S2或S3）", ["S1", ["S2", "S3"]]),
        ("s1 AND (s2 OR s10)", ["S1", ["S2", "S10"]]),
        ("S1, S2/S3", ["S1", ["S2", "S3"]]),
        ("S1 S10\nS2 + S3.", ["S1", "S10", "S2", "S3"]),
        ("S1, S2, and S3", ["S1", "S2", "S3"]),
        ("S1-S3", ["S1", "S2", "S3"]),
        ("(S1 and S2) or S3", [["S1", "S3"], ["S2", "S3"]]),
        ("places and dates、查询和预订", ["S1", "S2"]),
        ("S1 (Places and dates) or S2 查询和预订", [["S1", "S2"]]),
        ("S11", ["S11"]),
    ],
)
def test_prerequisites(cell, expected):
    assert PrerequisiteParser(NAMES).read(cell) == expected


@pytest.mark.parametrize("cell", ["S1 and S2 or S3", "(S1", "S1)", "S1 or", "S1, or S2", "(" * 999])
def test_unclear_prerequisites_are_refused(cell):
    with pytest.raises(ValueError, match="not clear"):
        PrerequisiteParser(NAMES).read(cell)


@pytest.mark.parametrize(
    ("cell", "tools"),
    [
        ("search_a、hotel_*；getWeather()", ["search_a", "hotel_*", "getWeather"]),
        ("search_a / search_b or maps.route API", ["search_a", "search_b", "maps.route"]),
        ("calculate (mocked, for now)", ["calculate"]),
        ("github/search_code, skill:pdf", ["github/search_code", "skill:pdf"]),
        ("search_a, internal planner, ranking", ["search_a"]),
        ("内部NLP模块", []),
        ("LLM", []),
    ],
)
def test_tools_and_notes(cell, tools):
    assert tools_and_note(cell)[0] == tools


def test_further_columns_and_rows(sheet):
    first, second = build_map(
        read_spreadsheet(
            sheet(
                "编号;优先级;权重;状态;Owner;Scenarios;Tests;Examples;Notes\n"
                "1.10;高;1,5;已上线;Ana;standard, timeout (tool error);*a[x,y]*;Hi, you;x\n"
                ";;;;;leak（安全）;;;\n007;low;;Planned\n"
            )
        )
    ).skills
    assert (first.id, first.priority, first.weight, first.owner) == ("1.10", "P0", 1.5, "Ana")
    assert [(s.id, s.kind) for s in first.scenarios] == [
        ("standard", "normal"),
        ("timeout", "tool-error"),
        ("leak", "safety"),
    ]
    assert (first.tests, first.examples) == (("*a[x,y]*",), ("Hi, you",))
    assert (second.id, second.priority, second.status) == ("007", "P2", "planned")


def test_all_mistakes_are_reported_by_row(sheet):
    path = sheet("id,Priority,Prerequisits,depends on\nS1,P7\n\nS2,,,S9\nS1\nS3,,,S1,S2\n,P0\n")
    with pytest.raises(SkillcovError) as error:
        outline(path)
    lines = [line.removeprefix(f"{path}:")[0] for line in str(error.value).splitlines()]
    assert lines == ["2", "4", "5", "6", "7"]


def test_a_mistyped_column_is_not_passed_over(sheet):
    with pytest.raises(SkillcovError, match="Did you mean “priority”"):
        outline(sheet("id,Priorty\nS1,P0\n"))


def test_a_pasted_row_reads_back(sheet):
    path = sheet("Tools,Notes,ID,Name,Prerequisites\n,,S1,,\n,,S2,,\n")
    skill = {"id": "S3", "name": "=1+1", "tools": ["a_b", "c_d"], "depends_on": [["S1", "S2"]]}
    row = row_to_paste(path, skill)
    assert row == '"a_b, c_d",,S3,\'=1+1,(S1 or S2)'
    assert outline(sheet(path.read_text() + row))[2] == (
        "S3",
        "P1",
        (("S1", "S2"),),
        ["a_b", "c_d"],
    )


@pytest.mark.parametrize(
    "header",
    [
        "ID,Required skills,Associated tools/APIs,Importance,Forbidden tools",
        "技能ID,前置依赖技能,调用的工具,业务优先级,禁用工具",
    ],
)
def test_freer_column_names(sheet, header):
    assert outline(sheet(f"{header}\nS1,,NLP,High,x_y\nS2,S1,get_x,Low,\nTotal,,,2,\n")) == [
        ("S1", "P0", (), []),
        ("S2", "P2", (("S1",),), ["get_x"]),
    ]


@pytest.mark.parametrize(
    ("tags", "basic", "weighted"), [("1246", 400 / 7, 68.75), ("123456", 600 / 7, 93.75)]
)
@pytest.mark.parametrize("name", ["travel-skills.csv", "travel-skills.zh.csv"])
def test_the_figures_of_the_examples(skillcov, tmp_path, name, tags, basic, weighted):
    rows = "".join(f"t{tag},passed,S{tag}\n" for tag in tags)
    (tmp_path / "run.csv").write_text("test_id,outcome,skills\n" + rows)
    found = skillcov("report", "run.csv", "--map", MAPS / name, "--format", "json").json()
    figures = [found["coverage"][key] for key in ("basic", "weighted", "depth")]
    assert figures == [pytest.approx(basic), weighted, None]


CELLS = [
    "",
    "S1",
    "S2",
    "S1 or",
    "(",
    "P0",
    "高",
    "-1",
    "1e999",
    "a/b",
    "*",
    "[",
    "x (safety)",
    "\0",
]


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from([*CELLS, '"', "\n"]), max_size=10), max_size=4))
def test_any_cells_give_a_map_or_a_clear_error(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    header = "id,name,prerequisites,tools,priority,weight,status,scenarios,tests,examples\n"
    path.write_text(header + "\n".join(map(",".join, rows)), encoding="utf-8")
    try:
        outline(path)
    except SkillcovError as error:
        assert "any.csv" in str(error)
