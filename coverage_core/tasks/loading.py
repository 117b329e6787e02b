"""Reads `*.task.yaml` files into scripts. An error lists every mistake, by file and line."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.ingest.paths import files_under
from coverage_core.language import tr
from coverage_core.skillmap.document import Document, Place
from coverage_core.skillmap.fields import as_list, schema_text
from coverage_core.skillmap.model import SkillMap
from coverage_core.skillmap.yaml_document import read_yaml
from coverage_core.tasks import TASK_SUFFIXES
from coverage_core.tasks.mutations import Unfit, mutated, scenario_entry
from coverage_core.tasks.script import NO_MAP, Script
from coverage_core.tasks.task import Task


def is_task_file(path: Path) -> bool:
    """Tell by its name whether a file holds task scripts."""
    return path.name.lower().endswith(TASK_SUFFIXES)


def load_scripts(given: Iterable[str | Path], skill_map: SkillMap | None = None) -> list[Script]:
    """Read the scripts in these files, and in all the task files of these folders and globs."""
    files: dict[Path, Path] = {}
    for path in map(Path, given):
        found = [path] if path.is_file() else list(filter(is_task_file, files_under(path)))
        if not found:
            raise SkillcovError(tr("{file}: there is no *.task.yaml file here.", file=path))
        files |= {file.resolve(): file for file in found}
    loader, scripts, mistakes = Loader(skill_map), [], []
    for file in files.values():
        try:
            scripts += loader.read(file)
        except SkillcovError as error:
            mistakes.append(str(error))
    if mistakes:
        raise SkillcovError("\n".join(mistakes))
    return scripts


def inline_script(checks: dict[str, Any], skill_map: SkillMap | None, folder: Path) -> Script:
    """Build a script from the checks that a test states in Python, with the keys of a task."""
    skill_map = skill_map or NO_MAP
    document = Document("", {"id": "check", **checks})
    task = document.build(Task, skill_map.masker)
    if task is None:
        raise SkillcovError("\n".join(sentence for _, sentence in document.mistakes))
    return Script(task, skill_map, folder)


def task_schema_text() -> str:
    """Return the JSON Schema of a task file, which holds one task or a list of them."""
    schema = json.loads(schema_text(Task))
    dialect, definitions = schema.pop("$schema"), schema.pop("$defs")
    one = {"$ref": "#/$defs/Task"}
    whole = {
        "$schema": dialect,
        "anyOf": [one, {"type": "array", "items": one}],
        "$defs": definitions | {"Task": schema},
    }
    return json.dumps(whole, indent=2, ensure_ascii=False) + "\n"


class Loader:
    """Reads the files of one suite, in which no two tasks share an id."""

    def __init__(self, skill_map: SkillMap | None, to_run: bool = False) -> None:
        """With `to_run`, each task must also have its request and its files."""
        self._map, self._to_run = skill_map, to_run
        self._homes: dict[str, tuple[str, Place]] = {}

    def read(self, path: Path, name: str | None = None) -> list[Script]:
        """Return the script of each task in a file, followed by those of its mutations."""
        document = read_yaml(path)
        document.name = name or document.name
        entries = as_list(document.data)
        if not entries:
            document.complain((), tr("There is no task in this file."))
        scripts: list[Script] = []
        for index, entry in enumerate(entries):
            place: Place = (index,) if isinstance(document.data, list) else ()
            if isinstance(entry, dict):
                self._check_references(document, place, entry, path.parent)
            if task := document.build(Task, (self._map or NO_MAP).masker, place):
                line, folder = document.line_of(place), path.parent.absolute()
                scripts.append(Script(task, self._map or NO_MAP, folder, line))
                scripts += self._mutations(document, place, scripts[-1])
        document.raise_mistakes()
        return scripts

    def _check_references(
        self, document: Document, place: Place, task: dict[str, Any], folder: Path
    ) -> None:
        """Check references in the plain data, to report them along with mistakes of shape."""
        if isinstance(task.get("id"), str):
            self._claim_id(document, (*place, "id"), task["id"])
        for at, tag in _texts(task, place, "skills"):
            if self._map and tag not in self._map.tags:
                sentence = tr("The tag “{tag}” names nothing in the map.", tag=tag)
                document.complain(at, sentence + did_you_mean(tag, self._map.tags))
        if not self._to_run:
            return
        if not (task.get("query") or task.get("turns")):
            document.complain(place, tr("Add “query” or “turns”: what to ask the agent."))
        for at, file in _texts(task, place, "files"):
            if not (folder / file).exists():
                document.complain(at, tr("There is no “{file}” beside this script.", file=file))
        for at, file in _texts(task, place, "skill_folders"):
            if not (folder / file / "SKILL.md").is_file():
                document.complain(at, tr("There is no SKILL.md in “{file}”.", file=file))

    def _mutations(self, document: Document, place: Place, script: Script) -> Iterator[Script]:
        for index, mutation in enumerate(script.task.mutations):
            at = (*place, "mutations", index)
            try:
                task = mutated(script.task, mutation, script.skill_map.masker)
            except Unfit as unfit:
                document.complain(at, str(unfit))
                continue
            self._claim_id(document, at, task.id)
            if self._map and task.skills[0] not in self._map.tags:
                skill, _, scenario = task.skills[0].partition("/")
                sentence = tr(
                    "Add {scenario} to the scenarios of {skill} in the map, or name another with "
                    "“scenario”.",
                    scenario=scenario_entry(scenario, mutation),
                    skill=skill,
                )
                document.complain(at, sentence)
            line = document.line_of(at)
            yield Script(task, script.skill_map, script.folder, line, (script.task, mutation))

    def _claim_id(self, document: Document, place: Place, task_id: str) -> None:
        home = f"{document.name}:{document.line_of(place)}", place
        if (first := self._homes.setdefault(task_id, home)) != home:
            sentence = tr("The id “{id}” is already used at {place}.", id=task_id, place=first[0])
            document.complain(place, sentence)


def _texts(task: dict[str, Any], place: Place, key: str) -> Iterator[tuple[Place, str]]:
    for index, item in enumerate(as_list(task.get(key))):
        if isinstance(item, str):
            yield (*place, key, index), item
