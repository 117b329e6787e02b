"""Holds a skill map while it is being drafted."""

import re
from dataclasses import dataclass, field
from typing import Any

from coverage_core.ingest.masking import Masker
from coverage_core.skillmap.rules import names_tool

_MASKER = Masker()


@dataclass
class DraftSkill:
    fields: dict[str, Any]  # as in the YAML map
    comments: list[str] = field(default_factory=list)


@dataclass
class Draft:
    """The skills that have been drafted so far, and what they were drafted from."""

    skills: dict[str, DraftSkill] = field(default_factory=dict)  # by id
    contracts: dict[str, dict[str, Any]] = field(default_factory=dict)
    ignore_tools: list[str] = field(default_factory=list)
    from_logs: bool = False
    passed_over: list[str] = field(default_factory=list)  # files in folders that gave nothing
    _by_tool: dict[str, DraftSkill] = field(default_factory=dict)
    _by_glob: dict[str, DraftSkill] = field(default_factory=dict)

    def give_tools(self, skill: DraftSkill, tools: list[str]) -> None:
        """Set a skill's rules. They are indexed, because a map may have thousands."""
        skill.fields["tools"] = tools
        for tool in tools:
            self._by_tool.setdefault(tool, skill)
            if re.search(r"[*?\[]", tool):
                self._by_glob.setdefault(tool, skill)

    def skill_naming(self, tool: str) -> DraftSkill | None:
        """Return a skill that has a rule for this tool, if there is one."""
        by_glob = (skill for glob, skill in self._by_glob.items() if names_tool(glob, tool))
        return self._by_tool.get(tool) or next(by_glob, None)

    def skill_of_tool(self, tool: str) -> DraftSkill:
        """Return the skill that has a rule for this tool, adding one if there is none yet."""
        if found := self.skill_naming(tool):
            return found
        wanted = re.sub(r"[/;\s]+", "-", re.sub(r"^(skill|agent):(?=.)", "", tool))
        if (namesake := self.skills.get(wanted)) and "tools" not in namesake.fields:
            self.give_tools(namesake, [tool])
            return namesake
        skill_id, number = wanted, 1
        while skill_id in self.skills:
            skill_id = f"{wanted}-{(number := number + 1)}"
        skill = self.skills[skill_id] = DraftSkill({"id": skill_id, "name": _title(wanted)})
        self.give_tools(skill, [tool])
        return skill

    def describe(self, tool: str, description: str | None) -> None:
        """Give a tool's description to its skill, unless that skill has other tools too."""
        fields = self.skill_of_tool(tool).fields
        if description and fields["tools"] == [tool]:
            first_paragraph = description.strip().partition("\n\n")[0]
            fields.setdefault("description", _MASKER.text(" ".join(first_paragraph.split())))


def _title(tool: str) -> str:
    """Make a name for people from a tool's: `mcp__travel__searchHotels` is "Search hotels"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.:-]+", " ", tool.rpartition("__")[2])
    return words.strip().capitalize() or tool
