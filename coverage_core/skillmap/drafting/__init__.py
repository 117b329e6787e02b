"""Drafts a skill map from logs, spreadsheets, tool definitions and SKILL.md folders."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from coverage_core.errors import SkillcovError
from coverage_core.files import MAX_TEXT_BYTES, read_text
from coverage_core.ingest.inputs import read_inputs
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.paths import files_under
from coverage_core.ingest.source import ReadOptions, Record
from coverage_core.ingest.table.layout import is_ours
from coverage_core.language import tr
from coverage_core.skillmap.drafting.draft import Draft, DraftSkill
from coverage_core.skillmap.drafting.logs import Usage
from coverage_core.skillmap.drafting.rendering import render
from coverage_core.skillmap.loading import build_map
from coverage_core.skillmap.schemas import JsonSchema
from coverage_core.skillmap.spreadsheet import read_spreadsheet, skill_header
from coverage_core.skillmap.tool_definitions import ToolDefinition, read_tool_definitions
from coverage_core.skillmap.yaml_document import parse_yaml

_SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_SCHEMA: TypeAdapter[JsonSchema] = TypeAdapter(JsonSchema)
_MASKER = Masker()


def write_draft(
    path: Path, inputs: Sequence[str | Path], options: ReadOptions, stored: Iterable[Record] = ()
) -> Draft:
    """Write a new map that passes the check, and never overwrite one.

    Without inputs it is drafted from the records of the `stored` run, or else it is a starter.
    """
    exists = SkillcovError(
        tr("{file} exists already, and is left as it is. Name another with --map.", file=path)
    )
    if path.exists():
        raise exists
    if path.suffix.lower() in (*_SHEET_SUFFIXES, ".json"):
        raise SkillcovError(tr("{file}: a draft is YAML. Name a .yaml file with --map.", file=path))
    draft = _drafted(inputs, options) if inputs else _of_run(stored) or _starter()
    text = render(draft)
    build_map(parse_yaml(text, str(path)))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise exists from None
    return draft


def _drafted(inputs: Sequence[str | Path], options: ReadOptions) -> Draft:
    """Draft from what people wrote down first. Tools that they did not name become new skills."""
    draft, usage = Draft(), Usage()
    definitions: list[ToolDefinition] = []
    skill_files = []
    for path, named in dict(_files(inputs)).items():
        if _is_skill_file(path):
            skill_files.append(path)
        elif _is_skill_sheet(path, named, options):
            _add_sheet(draft, path)
        else:
            definitions += (defined := _definitions(path))
            is_log = _add_log(usage, path, options, must_be_one=named and not defined)
            if not (is_log or defined):
                draft.passed_over.append(str(path))
    for path in skill_files:
        _add_skill_file(draft, path)
    usage.draft_into(draft)
    for tool in definitions:
        _add_definition(draft, tool)
    if not draft.skills:
        raise SkillcovError(
            tr(
                "{files}: found no tool call, tool definition, skill tag or skill to draft from. "
                "Run “skillcov init” without files for a starter map.",
                files=", ".join(map(str, inputs)),
            )
        )
    return draft


def _of_run(records: Iterable[Record]) -> Draft | None:
    draft, usage = Draft(), Usage()
    usage.add(records)
    usage.draft_into(draft)
    return draft if draft.skills else None


def _files(inputs: Sequence[str | Path]) -> Iterator[tuple[Path, bool]]:
    """List each file, and whether the user named it. A skill's scripts and notes are left out."""
    for given in map(Path, inputs):
        if str(given) == "-" or (given.exists() and not given.is_dir()):
            yield given, True
            continue
        files = files_under(given)
        skill_folders = {file.parent for file in files if _is_skill_file(file)}
        for file in files:
            if _is_skill_file(file) or skill_folders.isdisjoint(file.parents):
                yield file, False


def _is_small(path: Path, suffixes: tuple[str, ...]) -> bool:
    fits = path.suffix.lower() in suffixes and path.is_file()
    return fits and path.stat().st_size <= MAX_TEXT_BYTES


def _is_skill_sheet(path: Path, named: bool, options: ReadOptions) -> bool:
    """Tell whether a table lists skills. In a folder, `id` and `name` alone are too little."""
    header = skill_header(path, 1 if named else 3) if _is_small(path, _SHEET_SUFFIXES) else []
    return bool(header) and not is_ours(header, options.columns)


def _add_sheet(draft: Draft, path: Path) -> None:
    document = read_spreadsheet(path)
    for index, skill in enumerate(build_map(document).skills):
        fields = document.data["skills"][index]
        if skill.weight:
            fields["weight"] = int(skill.weight) if skill.weight.is_integer() else skill.weight
        if skill.examples:
            fields["examples"] = list(skill.examples)  # masked
        note = document.tool_notes.get(index)
        comments = [tr("Not read as a tool: {note}", note=note)] if note else []
        if skill.id not in draft.skills:
            added = draft.skills[skill.id] = DraftSkill(fields, comments)
            if "tools" in fields:
                draft.give_tools(added, fields["tools"])


def _is_skill_file(path: Path) -> bool:
    return path.name.casefold() == "skill.md"


def _add_skill_file(draft: Draft, path: Path) -> None:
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


def _definitions(path: Path) -> list[ToolDefinition]:
    try:
        return read_tool_definitions(path) if _is_small(path, (".json", ".jsonl")) else []
    except SkillcovError:  # the log readers say more exactly what is wrong
        return []


def _add_log(usage: Usage, path: Path, options: ReadOptions, must_be_one: bool) -> bool:
    recognised = False
    try:
        for reading in read_inputs([path], options):
            recognised = True
            usage.add(reading.records)
    except SkillcovError:
        if recognised or must_be_one:
            raise
    return recognised


def _add_definition(draft: Draft, tool: ToolDefinition) -> None:
    if tool.name not in draft.ignore_tools:
        draft.describe(tool.name, tool.description)
    for part, schema in (("args", tool.args), ("result", tool.result)):
        if schema and _is_schema(schema):
            draft.contracts.setdefault(tool.name, {})[part] = schema
        elif schema and tool.name not in draft.ignore_tools:
            draft.skill_of_tool(tool.name).comments.append(
                tr("{tool}: a schema that is not valid JSON Schema was left out.", tool=tool.name)
            )


def _is_schema(schema: object) -> bool:
    try:
        _SCHEMA.validate_python(schema, context=_MASKER)
    except ValidationError:
        return False
    return True


def _starter() -> Draft:
    fields = {
        "id": "find-order",
        "name": tr("Find an order"),
        "priority": "P0",
        "tools": ["find_order"],
        "examples": [tr("Where is my parcel?")],
        "scenarios": [{"id": "standard"}, {"id": "unknown-order", "kind": "boundary"}],
    }
    comment = tr("An example. Replace it with the skills of your own agent.")
    return Draft({"find-order": DraftSkill(fields, [comment])})
