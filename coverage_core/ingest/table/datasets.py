"""Finds the tables that Spark, Hive or a warehouse wrote as many Parquet files."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

_PARTITION = re.compile(r"([^=]+)=(.*)")
_PART_NAME = re.compile(r"part[-.]\d|data_\d|\d{6}_\d")


@dataclass
class Dataset:
    """Files that are read as one table, because the rows of a trial may lie in any of them."""

    folder: Path
    parts: list[Path] = field(default_factory=list)
    side_files: list[Path] = field(default_factory=list)  # _SUCCESS, checksums, aborted attempts


def datasets_of(files: Iterable[Path]) -> dict[Path, Dataset]:
    """Return the dataset of each file that belongs to one."""
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for file in dict.fromkeys(files):
        by_folder[_table_folder(file)].append(file)
    found: dict[Path, Dataset] = {}
    for folder, members in by_folder.items():
        dataset = Dataset(folder)
        for file in members:
            if is_side_file(file.relative_to(folder)):
                dataset.side_files.append(file)
            elif (file.parent != folder or _PART_NAME.match(file.name)) and _is_parquet(file):
                dataset.parts.append(file)
        if dataset.parts:
            _refuse_if_versioned(folder)
            found |= dict.fromkeys(dataset.parts + dataset.side_files, dataset)
    return found


def partition_values(path: Path) -> dict[str, str]:
    """Return the columns that stand in folder names, such as `outcome=passed/`."""
    values: dict[str, str] = {}
    for folder in path.absolute().parents:
        if not (found := _PARTITION.fullmatch(folder.name)):
            break
        value = "" if found[2] == "__HIVE_DEFAULT_PARTITION__" else unquote(found[2])
        values.setdefault(unquote(found[1]), value)
    return values


def digest_in_partitions(digests: Mapping[Path, str]) -> str:
    """Combine the files' digests with their partitions, which are part of their rows."""
    marks = sorted(f"{digest}{partition_values(path) or ''}" for path, digest in digests.items())
    return hashlib.sha256("".join(marks).encode(errors="replace")).hexdigest()


def _table_folder(file: Path) -> Path:
    attempts = (folder.parent for folder in reversed(file.parents) if folder.name == "_temporary")
    folder = next(attempts, file.parent)
    while _PARTITION.fullmatch(folder.name):
        folder = folder.parent
    return folder


def is_side_file(file: Path) -> bool:
    """Tell whether a file is a writer's marker, checksum or unfinished attempt."""
    is_marker = file.name.startswith(("_", ".")) and file.suffix in ("", ".crc")
    return is_marker or "_temporary" in file.parts


def _is_parquet(file: Path) -> bool:
    try:
        if not file.is_file():  # a pipe can be read only once
            return False
        with file.open("rb") as content:
            return content.read(4) == b"PAR1"
    except OSError:  # reported when it is read by itself
        return False


def _refuse_if_versioned(folder: Path) -> None:
    if (folder / "_delta_log").is_dir():
        raise SkillcovError(
            tr(
                "{file}: a Delta table keeps the files of rows that were changed or deleted. "
                "Export it as plain Parquet.",
                file=folder,
            )
        )
