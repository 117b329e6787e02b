"""Files that arrive through a browser: logs to ingest, and maps to put in place."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from coverage_core.api import Project
from coverage_core.errors import SkillcovError
from coverage_core.files import read_text, write_whole
from coverage_core.ingest.inputs import read_inputs
from coverage_core.ingest.source import Reading, ReadOptions
from coverage_core.language import tr
from coverage_core.scratch import Scratch, scratch_space
from coverage_core.skillmap.drafting import write_draft
from coverage_core.skillmap.editing import locked
from coverage_core.skillmap.loading import build_map, load_map
from coverage_core.skillmap.model import SkillMap
from coverage_core.skillmap.sheet_merging import merged_map
from coverage_core.skillmap.spreadsheet import is_spreadsheet
from coverage_core.skillmap.yaml_document import parse_yaml
from coverage_core.store.database import require_writable
from coverage_core.store.ingesting import Destination, Ingested

_YAML = (".yaml", ".yml")


class Upload(NamedTuple):
    name: str
    content: bytes


class NewMap(NamedTuple):
    map: SkillMap
    content: bytes  # in the format that the project's map file has
    replaces: bytes | None  # the map's file as it was when this one was checked


def ingest_uploads(project: Project, uploads: Sequence[Upload], to: Destination) -> Ingested:
    """All of them or, after an error, nothing. Messages use the names that the user knows."""
    require_writable(project.store)

    def readings(paths: list[Path], folder: Path) -> Iterator[Reading]:
        for reading in read_inputs(paths, ReadOptions(project.zone, growing=to.production)):
            reading.source.name = reading.source.name.removeprefix(f"{folder}{os.sep}")
            yield reading

    with _scratch() as scratch:
        paths = [_put(upload, scratch) for upload in uploads]
        return project.ingest_readings(readings(paths, scratch.folder), to)


def check_map(project: Project, upload: Upload) -> NewMap:
    """Read an uploaded map, and merge a spreadsheet into a YAML map. Nothing is changed yet."""
    home, current = project.map_path, _content(project.map_path)
    wanted = home.suffix.lower()
    with _scratch() as scratch:
        path = _put(upload, scratch)
        if wanted in _YAML and is_spreadsheet(path):
            sheet, path = path, scratch.folder / "converted" / home.name
            if current is None:
                write_draft(path, [sheet], ReadOptions())
            else:
                write_whole(path, merged_map(home, sheet).encode())
        elif wanted not in _YAML and path.suffix.lower() != wanted:
            raise SkillcovError(
                tr(
                    "{upload} cannot replace {file}. Upload a file of the same kind.",
                    upload=path.name,
                    file=home,
                )
            )
        if is_spreadsheet(path):
            skill_map = load_map(path)
        else:  # read as if it lay beside the map, where its contract files are
            skill_map = build_map(parse_yaml(read_text(path), str(home.with_name(path.name))))
        return NewMap(skill_map, path.read_bytes(), current)


def replace_map(project: Project, new: NewMap) -> Path | None:
    """Put a checked map in place, and return where the earlier one is kept."""
    require_writable(project.store)
    path, kept = project.map_path, None
    with locked(path):
        if _content(path) != new.replaces:
            raise SkillcovError(tr("{file} has just been edited. Upload yours again.", file=path))
        if new.replaces is not None:
            copies = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
            kept = next(copy for copy in copies if not copy.exists())
            write_whole(kept, new.replaces)
        write_whole(path, new.content)
    return kept


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


@contextmanager
def _scratch() -> Iterator[Scratch]:
    """Give room for uploads. Errors name each file without the temporary folder."""
    with scratch_space() as scratch:
        try:
            yield scratch
        except SkillcovError as error:
            raise SkillcovError(str(error).replace(f"{scratch.folder}{os.sep}", "")) from None


def _put(upload: Upload, scratch: Scratch) -> Path:
    """Save an upload under its own name without any folder, and apart from others of that name."""
    name = PureWindowsPath(upload.name).name.strip(". ") or "upload"
    places = (Path(name) if n == 1 else Path(f"({n})", name) for n in count(1))
    path = scratch.file(next(place for place in places if not (scratch.folder / place).exists()))
    path.write_bytes(upload.content)
    return path
