"""Reads a skill map that is kept as a spreadsheet, with a row for each skill."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.files import read_text
from coverage_core.ingest import sheets
from coverage_core.ingest.sheets import Sheet, Synonyms, heading, without_remark
from coverage_core.language import tr
from coverage_core.skillmap import spreadsheet_cells as cells
from coverage_core.skillmap.document import Document
from coverage_core.skillmap.prerequisites import PrerequisiteParser

# Of two names for one column, the earlier wins.
_COLUMN_NAMES = {
    "id": "skill_id skill_no skill_code 技能id 技能编号 能力id 能力编号 id code key 编号 no 序号",
    "name": "skill_name 技能名称 技能名 能力名称 name title skill capability 名称 技能 能力",
    "description": "skill_description 技能描述 description desc summary 描述 技能说明 说明",
    "depends_on": "depends_on prerequisites prerequisite prereqs prereq prerequisite_skills "
    "dependencies dependency depends requires 前置技能 前置依赖 依赖技能 前置条件 前置 依赖",
    "tools": "tools tools_api tool_api tools_apis related_tools related_tools_api tool tool_name "
    "api apis 关联工具api 关联工具 相关工具 工具api 工具 工具名称 接口",
    "priority": "priority test_priority prio 测试优先级 优先级",
    "weight": "weight 权重",
    "status": "status 状态",
    "owner": "owner team 负责人 负责团队 责任人",
    "scenarios": "scenarios scenario test_scenarios 测试场景 场景",
    "tests": "tests test_globs 测试 测试用例",
    "examples": "examples example example_queries example_requests 示例 示例问题 例句 样例",
}
_SYNONYMS = Synonyms(_COLUMN_NAMES)
# Teams name these in many ways, and passing one over would change the figures.
_FREER_NAMES = {
    "depends_on": r"prereq\w*|dependson\w*|skilldependenc\w*|requiredskills?"
    r"|前置\w*|技能依赖|依赖关系",
    "priority": r"\w*priority(level)?|importance|criticality|\w*优先级别?|重要(性|程度)",
    "tools": r"(related|associated|required|linked|mapped|关联|相关|对应|使用|调用|依赖|所需)?的?"
    r"(tools?|apis?|工具|接口){1,2}(used|names?|calls?|called|名称?|列表)?",
}
_FIGURES_DEPEND_ON = ("priority", "prerequisites", "tools", "weight", "scenarios")


@dataclass
class SheetDocument(Document):
    """A spreadsheet as the data of a YAML map, with what only a sheet has."""

    tool_notes: dict[int, str] = field(default_factory=dict)  # by the skill's position
    columns: list[str] = field(default_factory=list)  # the keys of a skill that it can express


def is_spreadsheet(path: Path) -> bool:
    """Tell whether a map is to be read as a spreadsheet rather than as YAML."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".xlsx", ".xls") or sheets.is_workbook(path):
        return True
    if suffix in (".yaml", ".yml", ".json"):
        return False
    return not re.search(r"^skills\s*:", read_text(path), re.MULTILINE) and bool(skill_header(path))


def skill_header(path: Path, columns_needed: int = 1) -> list[str]:
    """Return a sheet's header, if enough of its columns are those of a skill map."""
    sheet = _best_sheet(path)
    return sheet.header if sheet and _score(sheet.header) >= columns_needed else []


def read_spreadsheet(path: Path) -> SheetDocument:
    """Read the sheet that looks most like a skill map. Its mistakes are noted, not raised."""
    sheet = _sheet(path)
    document = SheetDocument(str(path), {"skills": []}, {("skills",): sheet.header_line})
    document.columns = list(_positions(sheet.header))
    _check_header(sheet, document)
    rows = _skill_rows(sheet, document)
    prerequisites = PrerequisiteParser(
        {row["id"]: row.get("name") for _, row in rows if "id" in row}
    )
    for index, (line, row) in enumerate(rows):
        document.lines["skills", index] = line
        skill = cells.skill_of(row)
        if "tools" in row:
            skill["tools"], note = cells.tools_and_note(row["tools"])
            if note:
                document.tool_notes[index] = note
        try:
            skill["depends_on"] = prerequisites.read(row.get("depends_on", ""))
        except ValueError as error:
            skill["depends_on"] = []
            document.complain(("skills", index), str(error))
        document.data["skills"].append({key: value for key, value in skill.items() if value})
    return document


def row_to_paste(path: Path, skill: dict[str, Any]) -> str:
    """Write a skill, given as in a YAML map, as a row in this sheet's order of columns."""
    sheet = _sheet(path)
    row = [""] * len(sheet.header)
    for key, position in _positions(sheet.header).items():
        row[position] = cells.cell_of(key, skill.get(key))
    text = io.StringIO()
    csv.writer(text, delimiter=sheet.separator).writerow(row)
    return text.getvalue().removesuffix("\r\n")


def _sheet(path: Path) -> Sheet:
    if sheet := _best_sheet(path):
        return sheet
    raise SkillcovError(
        tr(
            "{file}: no row names the columns of a skill map, such as Skill ID, Name, "
            "Prerequisites, Tools and Priority. Use CSV, TSV or xlsx.",
            file=path,
        )
    )


def _best_sheet(path: Path) -> Sheet | None:
    if sheets.is_workbook(path):
        found = sheets.workbook_sheets(path, str(path), _score)
        return max(found, key=lambda sheet: _score(sheet.header), default=None)
    text = read_text(path)
    return sheets.text_sheet(lambda: io.StringIO(text, newline=""), _score)


def _score(header: Sequence[str]) -> int:
    keys = _positions(header).keys()
    return len(keys) if keys & {"id", "name"} else 0


def _positions(header: Sequence[str]) -> dict[str, int]:
    known = [(found, at) for at, name in enumerate(header) if (found := _known_column(name))]
    positions: dict[str, int] = {}
    for (_, key), position in sorted(known):
        positions.setdefault(key, position)
    return positions


def _known_column(name: str) -> tuple[int, str] | None:
    bare = heading(without_remark(name))
    freer = ((99, key) for key, names in _FREER_NAMES.items() if re.fullmatch(names, bare))
    return _SYNONYMS.ranked(name) or next(freer, None)


def _check_header(sheet: Sheet, document: Document) -> None:
    """Refuse a mistyped column of ours, which would change the figures. Others are allowed."""
    present = _positions(sheet.header)
    absent = [name for name in _FIGURES_DEPEND_ON if _SYNONYMS.meaning(name) not in present]
    for name in sheet.header:
        if not _known_column(name) and get_close_matches(heading(name), absent, cutoff=0.8):
            mistake = tr("Unknown column “{name}”.", name=name) + did_you_mean(name, absent)
            document.complain(("skills",), mistake)
        elif _known_column(name) and sheet.header.count(name) > 1:
            document.complain(("skills",), tr("Two columns are named “{name}”.", name=name))


def _skill_rows(sheet: Sheet, document: Document) -> list[tuple[int, dict[str, str]]]:
    """Gather the rows of each skill. Further scenarios or examples may stand below its first."""
    skills: list[tuple[int, dict[str, str]]] = []
    positions = _positions(sheet.header)
    rows = list(sheet.rows(lambda *mistake: document.mistakes.append(mistake)))
    for line, values in rows[:-1] if rows and sheets.is_totals(rows[-1][1]) else rows:
        if "".join(values[len(sheet.header) :]).strip():
            problem = tr("The row has more cells than the header. Put a list in quotes.")
            document.mistakes.append((line, problem))
            continue
        row = {key: values[at].strip() for key, at in positions.items() if at < len(values)}
        row = {k: cell for k, cell in row.items() if cells.is_filled(cell) or (cell and k == "id")}
        if "id" not in positions and "name" in row:
            row["id"] = row["name"]
        above = skills[-1][1] if skills else {}
        added = {key: cell for key, cell in row.items() if above.get(key) != cell}
        if skills and added and added.keys() <= {"scenarios", "examples", "tests"}:
            above |= {key: f"{above.get(key, '')}\n{cell}" for key, cell in added.items()}
        elif row:
            skills.append((line, row))
    return skills
