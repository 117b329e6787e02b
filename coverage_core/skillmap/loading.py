"""Reads a file into a checked `SkillMap`."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking import Masker
from coverage_core.language import tr
from coverage_core.skillmap.document import Document
from coverage_core.skillmap.fields import as_list
from coverage_core.skillmap.model import Masks, SkillMap
from coverage_core.skillmap.references import check_references
from coverage_core.skillmap.spreadsheet import is_spreadsheet, read_spreadsheet
from coverage_core.skillmap.tool_definitions import read_tool_definitions
from coverage_core.skillmap.yaml_document import read_yaml


def load_map(path: str | Path) -> SkillMap:
    """Read a YAML or spreadsheet map. The error lists every mistake, by line."""
    path = Path(path)
    if not path.is_file():
        raise SkillcovError(
            tr(
                "{file}: there is no skill map here. Name one with --map, or draft one with "
                "“skillcov init”.",
                file=path,
            )
        )
    return build_map(read_spreadsheet(path) if is_spreadsheet(path) else read_yaml(path))


def build_map(document: Document) -> SkillMap:
    """Turn a document into a map, or raise one error that lists all of its mistakes."""
    if not isinstance(document.data, dict):
        document.complain((), tr("A skill map needs a “skills:” list."))
        document.raise_mistakes()
    check_references(document)
    _add_contract_files(document)
    skill_map = document.build(SkillMap, masker_in(document))
    document.raise_mistakes()
    assert skill_map is not None
    return skill_map


def _add_contract_files(document: Document) -> None:
    """Copy the schemas into the map, so that each run keeps those that it was measured with."""
    listed: dict[str, Any] = {}
    for index, name in enumerate(as_list(document.data.get("contract_files"))):
        path, place = Path(document.name).parent / str(name), ("contract_files", index)
        try:
            tools = read_tool_definitions(path)
        except (OSError, SkillcovError) as error:
            problem = getattr(error, "strerror", error)
            document.complain(
                place, tr("“{file}” cannot be read: {problem}", file=name, problem=problem)
            )
            continue
        if not tools:
            document.complain(place, tr("“{file}” holds no tool definitions.", file=name))
        listed |= {tool.name: {"args": tool.args, "result": tool.result} for tool in tools}
    own = document.data.get("contracts") or {}
    if listed and isinstance(own, dict):
        document.data["contracts"] = listed | own


def masker_in(document: Document) -> Masker:
    """Return the masks that a map asks for, even if it has mistakes elsewhere."""
    try:
        return Masks.model_validate({"mask": document.data.get("mask")}).masker
    except ValidationError:  # reported with the other mistakes
        return Masker()
