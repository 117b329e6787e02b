"""Writes a draft as YAML with comments."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

import yaml

from coverage_core.language import tr
from coverage_core.skillmap.drafting.draft import Draft, DraftSkill
from coverage_core.skillmap.model import Skill

_ON_ONE_LINE = ("depends_on", "tools", "tests", "ignore_tools")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """The map reads 1e5 in a schema as a number, though YAML 1.1 does not."""
        needs_quotes = (
            re.fullmatch(r"(?i)[-\d.e+]+|true|false|null", text) or not text.isprintable()
        )
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_quotes else None)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(
    tuple, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)


def render(draft: Draft) -> str:
    return "\n\n".join(_sections(draft)) + "\n"


def _sections(draft: Draft) -> Iterator[str]:
    yield _comment(
        tr(
            "The skills of your agent: what it can do for a user. Run “skillcov check” after "
            "each edit."
        )
    )
    if draft.from_logs:
        warning = tr(
            "This map was drafted from logs, so those logs cover it by construction. Merge tools "
            "into skills that a user would name, add the skills that no test reaches yet, and "
            "then remove the next line. Until then the gate does not judge."
        )
        yield _comment(warning) + "\ndraft: true"
    if draft.ignore_tools:
        heading = _comment(tr("Tools that are no skill, and are never reported as unmapped."))
        yield heading + "\n" + _yaml({"ignore_tools": draft.ignore_tools})
    yield _guide() + "\nskills:\n" + "\n\n".join(map(_skill, draft.skills.values()))
    if draft.contracts:
        heading = _comment(tr("JSON Schemas that each tool's arguments and results must fit."))
        yield heading + "\n" + _yaml({"contracts": draft.contracts})


def _guide() -> str:
    keys = {
        "priority: P0": tr("P0, P1 or P2, which weigh 3, 2 and 1; the default is P1"),
        "depends_on: [a, [b, c]]": tr("needs a, and b or c"),
        "tools: [search, hotel_*]": tr("a call of any of these shows the skill"),
        'tests: ["*test_search*"]': tr("tags tests without editing them"),
        "scenarios: [standard, {id: timeout, kind: tool-error}]": "",
    }
    lines = [f"#   {key:28}{meaning}".rstrip() for key, meaning in keys.items()]
    return "\n".join([_comment(tr("A skill may also have:")), *lines])


def _skill(skill: DraftSkill) -> str:
    fields = {key: skill.fields[key] for key in _key_order() if key in skill.fields}
    if "scenarios" in fields:
        fields["scenarios"] = [s if len(s) > 1 else s["id"] for s in fields["scenarios"]]
    body = textwrap.indent(_yaml(fields), "  ").removeprefix("  ")
    return textwrap.indent("\n".join([*map(_comment, skill.comments), f"- {body}"]), "  ")


def _key_order() -> list[str]:
    return sorted(Skill.model_fields, key=lambda key: key == "tests")


def _yaml(fields: dict[str, Any]) -> str:
    shaped = {key: tuple(value) if key in _ON_ONE_LINE else value for key, value in fields.items()}
    text = yaml.dump(shaped, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=96)
    return text.rstrip("\n")


def _comment(text: str) -> str:
    printable = "".join(symbol if symbol.isprintable() else " " for symbol in text)
    return "\n".join(f"# {line}" for line in textwrap.wrap(printable, 94))
