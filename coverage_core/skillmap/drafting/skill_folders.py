"""Drafts a skill from a SKILL.md file."""

import re
from pathlib import Path
from typing import Any

from coverage_core.errors import SkillcovError
from coverage_core.files import read_text
from coverage_core.skillmap.drafting.draft import Draft
from coverage_core.skillmap.yaml_document import parse_yaml

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---", re.DOTALL | re.MULTILINE)


def is_skill_file(path: Path) -> bool:
    return path.name.casefold() == "skill.md"


def add_skill_file(draft: Draft, path: Path) -> None:
    about = _front_matter(path)
    folder = path.resolve().parent.name
    name = str(about.get("name") or folder).strip()
    skill = draft.skill_of_tool(f"skill:{name}")
    # Where the two differ, some agents load a skill by its name and others by its folder's.
    if folder and draft.skill_naming(f"skill:{folder}") is not skill and folder != name:
        draft.give_tools(skill, [*skill.fields["tools"], f"skill:{folder}"])
    if isinstance(about.get("description"), str):
        skill.fields.setdefault("description", " ".join(about["description"].split()))


def _front_matter(path: Path) -> dict[str, Any]:
    found = _FRONT_MATTER.match(read_text(path).replace("\r\n", "\n"))
    if not found:
        return {}
    try:
        data = parse_yaml(found[1], str(path)).data
    except SkillcovError:  # agents put up with an unquoted “: ” in a description
        data = dict(re.findall(r"^(name|description): *['\"]?(.*?)['\"]? *$", found[1], re.M))
    return data if isinstance(data, dict) else {}
