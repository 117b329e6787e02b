"""JSON Schemas for what tools take and give, and for what one stage hands to the next."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from coverage_core.language import tr
from coverage_core.records import Call
from coverage_core.skillmap.model import SkillMap
from coverage_core.skillmap.schemas import Problem, Schema

Side = Literal["args", "result"]


class Breach(NamedTuple):
    """One way in which a call's arguments or result break its tool's contract."""

    tool: str
    side: Side
    problem: Problem

    def __str__(self) -> str:
        values = {"tool": self.tool, "problem": self.problem}
        if self.side == "args":
            return tr("The arguments of {tool} break its contract: {problem}.", **values)
        return tr("The result of {tool} breaks its contract: {problem}.", **values)


class Contracts:
    """Checks calls and replies against the JSON Schemas of a map."""

    def __init__(self, skill_map: SkillMap) -> None:
        self._map = skill_map
        self._schemas: dict[tuple[str, Side], Schema] = {}
        self._problems = lru_cache(maxsize=20_000)(self._find_problems)

    def fits(self, tool: str, args: str | None) -> bool:
        return tool not in self._map.contracts or not self._problems(tool, "args", args)

    def breaches(self, call: Call, results: bool = True) -> Iterator[Breach]:
        """Yield how a call breaks its contract. Errors and missing results are not checked."""
        if call.tool in self._map.contracts:
            for problem in self._problems(call.tool, "args", call.args):
                yield Breach(call.tool, "args", problem)
            if results and call.result is not None and self._map.status_of(call) != "error":
                for problem in self._problems(call.tool, "result", call.result):
                    yield Breach(call.tool, "result", problem)

    def reply_schemas(self, tags: Iterable[str]) -> dict[str, Schema]:
        """Return the reply schemas of the tagged skills. A reply must fit one of them."""
        skills = (tag.partition("/")[0] for tag in tags)
        return {skill: self._replies[skill] for skill in skills if skill in self._replies}

    @cached_property
    def _replies(self) -> dict[str, Schema]:
        return {
            skill.id: Schema(skill.reply_schema, self._map.masker)
            for skill in self._map.skills
            if skill.reply_schema is not None
        }

    def _find_problems(self, tool: str, side: Side, text: str | None) -> list[Problem]:
        stated = getattr(self._map.contracts[tool], side)
        if stated is None:
            return []
        if (tool, side) not in self._schemas:
            self._schemas[tool, side] = Schema(stated, self._map.masker)
        schema = self._schemas[tool, side]
        if side == "args":
            return schema.problems_in(text or "{}")
        # Logs keep a text result without quotes, so the text 42 looks like a number.
        as_json = schema.problems_in(text or "")
        could_be_text = "type" in stated or "enum" in stated or "anyOf" in stated
        return [] if as_json and could_be_text and not schema.problems(text) else as_json
