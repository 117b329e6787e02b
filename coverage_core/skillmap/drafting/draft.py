"""A skill map in the making."""

import re
from dataclasses import dataclass, field
from typing import Any

from coverage_core.skillmap.rules import names_tool


@dataclass
class DraftSkill:
    fields: dict[str, Any]  # as in the YAML map
    comments: list[str] = field(default_factory=list)

    def names(self, tool: str) -> bool:
        return any(names_tool(glob, tool) for glob in self.fields.get("tools", ()))


@dataclass
class Draft:
    skills: dict[str, DraftSkill] = field(default_factory=dict)  # by id
    contracts: dict[str, dict[str, Any]] = field(default_factory=dict)
    ignore_tools: list[str] = field(default_factory=list)
    from_logs: bool = False
    passed_over: list[str] = field(default_factory=list)  # files in folders that gave nothing

    def skill_of_tool(self, tool: str) -> DraftSkill:
        """The skill that has a rule for this tool; a new one if there is none yet."""
        if found := next((skill for skill in self.skills.values() if skill.names(tool)), None):
            return found
        wanted = re.sub(r"[/;\s]+", "-", re.sub(r"^(skill|agent):(?=.)", "", tool))
        if (namesake := self.skills.get(wanted)) and "tools" not in namesake.fields:
            namesake.fields["tools"] = [tool]
            return namesake
        skill_id, number = wanted, 1
        while skill_id in self.skills:
            skill_id = f"{wanted}-{(number := number + 1)}"
        fields = {"id": skill_id, "name": _title(wanted), "tools": [tool]}
        return self.skills.setdefault(skill_id, DraftSkill(fields))


def _title(tool: str) -> str:
    """`mcp__travel__searchHotels` is "Search hotels"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.:-]+", " ", tool.rpartition("__")[2])
    return words.strip().capitalize() or tool
