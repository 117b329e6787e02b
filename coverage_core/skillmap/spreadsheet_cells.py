"""Translates between what people type in a spreadsheet's cells and the keys of a YAML map."""

import re
import unicodedata
from typing import Any

from coverage_core.ingest.sheets import Synonyms, heading, without_remark
from coverage_core.skillmap.fields import as_list

_NOTHING = {"", "none", "na", "nil", "null", "nan", "tbd", "无", "暂无", "没有", "待定"}
_PRIORITIES = Synonyms(
    {
        "P0": "0 high highest critical must 高 最高 核心",
        "P1": "medium mid normal should 中 中等 一般",
        "P2": "low lowest could 低 最低",
    }
)
_STATUSES = Synonyms(
    {
        "active": "live enabled released done 启用 已启用 已上线 上线 有效 使用中",
        "planned": "todo backlog future 计划 计划中 规划中 待开发 未上线",
        "retired": "deprecated removed obsolete disabled 停用 已停用 已下线 下线 废弃 已废弃",
    }
)
_KINDS = Synonyms(
    {
        "normal": "正常 常规",
        "boundary": "edge 边界",
        "tool-error": "工具错误 工具异常 异常",
        "regression": "回归",
        "safety": "安全",
    }
)
_NAME = re.compile(r"[A-Za-z_*][\w.:*?-]*", re.ASCII)
_CODE_NAME = re.compile(r"(?=.*([_*]|\w[.:]\w|[a-z][A-Z-]))[A-Za-z_*][\w.:*?/-]*", re.ASCII)
_BETWEEN_NAMES = re.compile(
    r"\b(?:and|or|apis?|tools?)\b|[\s/+&]|或者?|和|与|及|接口|工具", re.I | re.A
)
_NO_TOOL = re.compile("internal|builtin|llm|nlp|nlu|model|prompt|manual|no|notool")


def is_filled(cell: str) -> bool:
    """Tell whether a cell says more than “none” or “n/a”."""
    return heading(cell) not in _NOTHING or "*" in cell


def skill_of(row: dict[str, str]) -> dict[str, Any]:
    """Turn a row into a skill. A word that is not understood stays, for the check to report."""
    skill: dict[str, Any] = dict(row)
    if "priority" in row:
        skill["priority"] = _priority(row["priority"])
    if "status" in row:
        skill["status"] = _STATUSES.meaning(row["status"]) or row["status"]
    if "weight" in row:
        skill["weight"] = re.sub(r",(?=\d{1,2}$)", ".", row["weight"])
    if "scenarios" in row:
        skill["scenarios"] = [_scenario(item) for item in _items(row["scenarios"], ";；,，、")]
    if "tests" in row:
        skill["tests"] = _items(row["tests"], ";；,，、")
    if "examples" in row:
        skill["examples"] = _items(row["examples"], ";；|")
    return skill


def tools_and_note(cell: str) -> tuple[list[str], str]:
    """Split a cell into tool names and a note. Prose would make a rule that never matches."""
    tools, plain_words, notes = [], [], []
    for item in _items(unicodedata.normalize("NFKC", cell), ";,、|"):
        text = without_remark(item).strip("`'\" ").removesuffix("()")
        names = [name.strip("`").removesuffix("()") for name in _BETWEEN_NAMES.split(text) if name]
        if _NO_TOOL.fullmatch(heading(text)):
            notes.append(item)
        elif names and all(map(_CODE_NAME.fullmatch, names)):
            tools += names
        elif "_" in text and _CODE_NAME.fullmatch(text):  # such as github/search_code
            tools.append(text)
        elif _NAME.fullmatch(text) and is_filled(text):
            tools.append(text)
            plain_words.append(text)
        else:
            notes.append(item)
    if notes:  # next to a note, "ranking" is more of that note
        return [tool for tool in tools if tool not in plain_words], ", ".join(notes + plain_words)
    return tools, ""


def cell_of(key: str, value: Any) -> str:
    """Write a value as a cell. Text that a spreadsheet would run as a formula stays text."""
    text = (", " if key in ("depends_on", "tools") else "; ").join(map(_typed, as_list(value)))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _typed(item: Any) -> str:
    if isinstance(item, list | tuple):
        return str(item[0]) if len(item) == 1 else f"({' or '.join(item)})"
    if isinstance(item, dict):
        name = str(item.get("id") or item["name"])
        return f"{name} ({item['kind']})" if "kind" in item else name
    return " ".join(str(item).split())


def _priority(cell: str) -> str:
    if found := re.match(r"\s*(P\s?\d)(?!\d)", unicodedata.normalize("NFKC", cell).upper()):
        return found[1].replace(" ", "")
    return _PRIORITIES.meaning(cell) or cell


def _scenario(item: str) -> dict[str, str]:
    name = without_remark(item)
    kind = _KINDS.meaning(item.removeprefix(name))
    return {"id": name, "kind": kind} if kind else {"id": item}


def _items(cell: str, separators: str) -> list[str]:
    """Split at line breaks, and at separators outside brackets."""
    parts = re.findall(rf"(?:[(（\[][^()（）\[\]\n]*[)）\]]|[^{separators}\n])+", cell)
    return [item for part in parts if (item := re.sub(r"^\s*[-•]\s+", "", part).strip())]
