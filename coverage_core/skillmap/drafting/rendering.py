"""Writes a draft as YAML with comments."""

import textwrap
from collections.abc import Iterator
from typing import Any

from coverage_core.language import tr
from coverage_core.skillmap.drafting.draft import Draft, DraftSkill
from coverage_core.skillmap.model import Skill
from coverage_core.skillmap.yaml_splicing import as_yaml, one_line

_KEY_ORDER = sorted(Skill.model_fields, key=lambda key: key == "tests")
_ON_ONE_LINE = ("depends_on", "tools", "tests", "ignore_tools")


def render(draft: Draft) -> str:
    """Return the text of the map."""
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
    fields = {key: skill.fields[key] for key in _KEY_ORDER if key in skill.fields}
    if "scenarios" in fields:
        fields["scenarios"] = [s if len(s) > 1 else s["id"] for s in fields["scenarios"]]
    body = textwrap.indent(_yaml(fields), "  ").removeprefix("  ")
    return textwrap.indent("\n".join([*map(_comment, skill.comments), f"- {body}"]), "  ")


def _yaml(fields: dict[str, Any]) -> str:
    shaped = {key: tuple(value) if key in _ON_ONE_LINE else value for key, value in fields.items()}
    return as_yaml(shaped, width=96)


def _comment(text: str) -> str:
    return "\n".join(f"# {line}" for line in textwrap.wrap(one_line(text), 94))
