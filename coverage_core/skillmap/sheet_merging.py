"""Puts a spreadsheet's skills into a YAML map, and keeps all that the sheet cannot express."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from coverage_core.errors import SkillcovError
from coverage_core.files import read_text
from coverage_core.ingest.masking import Masker
from coverage_core.language import tr
from coverage_core.skillmap.editing import would_break
from coverage_core.skillmap.fields import as_list
from coverage_core.skillmap.loading import build_map, masker_in
from coverage_core.skillmap.model import Skill
from coverage_core.skillmap.spreadsheet import SheetDocument, read_spreadsheet
from coverage_core.skillmap.yaml_document import JSON_KEYS, JSON_SCALAR, parse_yaml
from coverage_core.skillmap.yaml_splicing import ListItem, as_yaml, one_line, with_list_replaced


def merged_map(map_path: Path, sheet_path: Path) -> str:
    """Return the map's new text. The sheet says which skills there are, and fills its columns."""
    sheet = read_spreadsheet(sheet_path)
    sheet.raise_mistakes()
    name, text = str(map_path), read_text(map_path).replace("\r\n", "\n")
    old = parse_yaml(text, name)
    old.raise_mistakes()
    data = old.data = old.data if isinstance(old.data, dict) else {}
    before = as_list(data.get("skills"))
    places = {_key_of(skill, "id"): at for at, skill in enumerate(before)}
    skills = []
    for index, row in enumerate(sheet.data["skills"]):
        place = places.get(row.get("id"))
        known = {} if place is None else _mapping(before[place], "id")
        skill = _merged(known, row, sheet, index, masker_in(old))
        changed = {key for key in skill | known if skill.get(key) != known.get(key)}
        skills.append(ListItem(_typed(skill), place, changed))
    meant = data | {"skills": [skill.value for skill in skills]}
    plain = as_yaml(meant) + "\n"
    try:
        wanted = build_map(parse_yaml(plain, name))
    except SkillcovError as error:
        build_map(sheet)  # its own mistakes are better told by its own rows
        raise would_break(error) from None
    with suppress(SkillcovError):  # an anchor may have gone with a skill
        edited = with_list_replaced(text, "skills", skills)
        if build_map(parse_yaml(edited, name)).digest == wanted.digest:
            return _with_notes(edited, sheet)
    return _with_notes(plain, sheet)


def _with_notes(text: str, sheet: SheetDocument) -> str:
    """Say in comments at the end which words of the tools column did not become rules."""
    for index, note in sheet.tool_notes.items():
        said = f"{sheet.data['skills'][index]['id']}: {tr('Not read as a tool: {note}', note=note)}"
        comment = "# " + one_line(said)
        text = text if comment in text else f"{text.rstrip()}\n{comment}\n"
    return text


def _typed(value: Any, key: str = "") -> Any:
    """Turn words back into numbers and truth values, which would otherwise be written in quotes."""
    if isinstance(value, list) and key not in JSON_KEYS:
        return list(map(_typed, value))
    if isinstance(value, dict) and key not in JSON_KEYS:
        return {name: _typed(item, name) for name, item in value.items()}
    plain = key in ("confirm", "weight", "min_calls") and JSON_SCALAR.fullmatch(str(value))
    return json.loads(value) if plain else value


def _merged(
    old: dict[str, Any], row: dict[str, Any], sheet: SheetDocument, index: int, masker: Masker
) -> dict[str, Any]:
    """Return a skill with the sheet's columns filled in from its row, and its other keys kept."""
    stated = dict(row)
    stated["examples"] = list(map(masker.text, row.get("examples", ())))
    stated["depends_on"] = [_bare(group) for group in row.get("depends_on", ())]
    stated["tools"] = list(_rules(old, row.get("tools", []), sheet.tool_notes.get(index, "")))
    scenarios = {_key_of(s, "id"): _mapping(s, "id") for s in as_list(old.get("scenarios"))}
    stated["scenarios"] = [
        whole if len(whole := scenarios.get(new["id"], {}) | new) > 1 else new["id"]
        for new in row.get("scenarios", ())
    ]
    skill = dict(old)
    for key in ("id", *sheet.columns):
        if not stated.get(key):
            skill.pop(key, None)
        elif as_list(stated[key]) != as_list(old.get(key, Skill.model_fields[key].default)):
            skill[key] = stated[key]
    return skill


def _rules(old: dict[str, Any], names: list[str], note: str) -> Iterator[Any]:
    """Merge a cell's tool names with the rules. A tool that stays keeps its `args` and the like."""
    rules = as_list(old.get("tools"))
    for name in names:
        yield from [rule for rule in rules if _key_of(rule, "name") == name] or [name]
    # A name with spaces or in Chinese is read as a note, but the map knows it for a tool.
    yield from (rule for rule in rules if _key_of(rule, "name") in note.split(", "))


def _bare(group: Any) -> Any:
    return group if len(choices := as_list(group)) > 1 else choices[0]


def _mapping(item: Any, key: str) -> dict[str, Any]:
    return item if isinstance(item, dict) else {key: item}


def _key_of(item: Any, key: str) -> str:
    return str(_mapping(item, key).get(key))
