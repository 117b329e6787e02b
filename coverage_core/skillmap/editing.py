"""Edits a map file, and refuses an edit that would break the map or change more than was meant.

A spreadsheet is never written: each function returns the row to paste into it, and else None.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import SoftFileLock, Timeout

from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.files import encoding_of, read_text, write_whole
from coverage_core.language import tr
from coverage_core.skillmap.document import Document
from coverage_core.skillmap.fields import as_list
from coverage_core.skillmap.loading import build_map, load_map
from coverage_core.skillmap.spreadsheet import is_spreadsheet, read_spreadsheet, row_to_paste
from coverage_core.skillmap.yaml_document import parse_yaml
from coverage_core.skillmap.yaml_splicing import one_line, with_items

LOCK_WAIT_SECONDS = 60


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Let one edit of a map at a time read it and write it back."""
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    # This kind of lock removes its file, which would otherwise stay in the user's repository.
    lock = SoftFileLock(real.with_name(f".{real.name}.lock"), timeout=LOCK_WAIT_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        raise SkillcovError(
            tr(
                "{file} is being edited by another command. If none is running, delete {lock}.",
                file=path,
                lock=lock.lock_file,
            )
        ) from None
    try:
        yield
    finally:
        lock.release()


def add_skill(path: Path, skill: dict[str, Any]) -> str | None:
    """Add a skill to the map, or start a map with it."""
    with nullcontext() if _is_sheet(path) else locked(path):
        skills = load_map(path).skills if path.exists() else ()
        if any(known.id == skill["id"] for known in skills):
            raise SkillcovError(
                tr(
                    "{file} has a skill “{id}” already. Choose another id.",
                    file=path,
                    id=skill["id"],
                )
            )
        return _append(path, (), "skills", [skill])


def extend_skill(path: Path, skill_id: str, key: str, items: list[Any]) -> str | None:
    """Add `examples` or `scenarios` to a skill."""
    with nullcontext() if _is_sheet(path) else locked(path):
        skills = load_map(path).skills
        if skill_id not in (ids := [skill.id for skill in skills]):
            sentence = tr("{file} has no skill “{id}”.", file=path, id=skill_id)
            raise SkillcovError(sentence + did_you_mean(skill_id, ids))
        index = ids.index(skill_id)
        new = [item for item in _tidied(items) if item not in skills[index].examples]
        return _append(path, ("skills", index), key, new) if new else None


def _is_sheet(path: Path) -> bool:
    return path.exists() and is_spreadsheet(path)


def _append(path: Path, place: tuple[Any, ...], key: str, items: list[Any]) -> str | None:
    """Add items to a list of the map or of one skill, and check that nothing else changed."""
    items = _tidied(items)
    if _is_sheet(path):
        return _row(path, place, key, items)
    original = read_text(path) if path.exists() else "skills:\n"
    text = original.replace("\r\n", "\n")
    meant = parse_yaml(text, str(path))
    _extend(meant, place, key, items)
    edited = with_items(text, place, key, items)
    try:
        document = parse_yaml(edited, str(path))
    except SkillcovError:
        document = None
    if document is None or document.data != meant.data:
        raise SkillcovError(
            tr(
                "{file} was left as it is: this part of it is written in a way, such as with an "
                "alias, that cannot be edited safely. Make the change by hand.",
                file=path,
            )
        )
    _check(document)
    edited = edited.replace("\n", "\r\n") if "\r\n" in original else edited
    write_whole(path, _encoded(edited, path))
    return None


def _row(path: Path, place: tuple[Any, ...], key: str, items: list[Any]) -> str:
    document = read_spreadsheet(path)
    before = row_to_paste(path, document.data["skills"][place[1]]) if place else None
    _extend(document, place, key, items)
    skill = copy.deepcopy(document.data["skills"][place[1] if place else -1])
    _check(document)
    if key == "scenarios":  # a cell cannot hold a scenario's own examples
        skill["examples"] = [*as_list(skill.get("examples")), *items[0].get("examples", ())]
    if (row := row_to_paste(path, skill)) == before:
        raise SkillcovError(
            tr("{file} has no column for this. Add one named “{name}”.", file=path, name=key)
        )
    return row


def _extend(document: Document, place: tuple[Any, ...], key: str, items: list[Any]) -> None:
    mapping = as_list(document.data["skills"])[place[1]] if place else document.data
    mapping[key] = [*as_list(mapping.get(key)), *items]


def _check(document: Document) -> None:
    try:
        build_map(document)
    except SkillcovError as error:
        raise would_break(error) from None


def would_break(mistakes: SkillcovError) -> SkillcovError:
    """Return the error for an edit that was not made, because of these mistakes in its result."""
    sentence = tr("The map was left as it is, because the change would break it:")
    return SkillcovError(f"{sentence}\n{mistakes}")


def _tidied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tidied(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_tidied, value))
    return one_line(value)


def _encoded(text: str, path: Path) -> bytes:
    """Encode text as the file was saved, unless that encoding lacks some of the new characters."""
    with suppress(FileNotFoundError, UnicodeEncodeError), path.open("rb") as file:
        return text.encode(encoding_of(file) or "utf-8")
    return text.encode()
