"""The one guard that keeps an output from replacing an input, a map, a test or a database."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from coverage_core import settings
from coverage_core.errors import SkillcovError
from coverage_core.language import tr

# People write these by hand, and no output has such a name: maps, task scripts, tests, settings.
_HAND_WRITTEN = re.compile(
    r"(?i)\.(ya?ml|toml|ini|cfg|py|ipynb|sh|[cm]?[jt]sx?|java|kt|go|rs|rb|cs|php|feature|robot)"
)
# How DuckDB, SQLite and the Parquet files of a backup begin.
_DATABASE = re.compile(rb"(?s).{8}DUCK|SQLite format|PAR1")
# A report may be kept in a folder of logs, where the readers pass over it.
_REPORTS = (".html", ".md", ".txt")


def protect_inputs(
    output: Path | None,
    map_path: Path | None,
    db: Path | None,
    inputs: Iterable[str | Path | None] | None,
) -> None:
    """Refuse an output that would replace something precious, however its path is spelled.

    `inputs` are the files, folders and globs that the command reads, its baseline included.
    """
    if output is None or (output.exists() and not output.is_file()):  # a pipe or a device
        return
    real, map_path, db = output.resolve(), settings.map_path(map_path), settings.db_path(db)
    named = [Path("/dev/stdin" if name == "-" else name) for name in inputs or () if name]
    read = [map_path, db, Path(f"{db.resolve()}.wal"), *named]
    if real.is_file():
        read += _read_indirectly(real, map_path, named)
    if any(_same_file(real, file) for file in read):
        raise SkillcovError(tr("{file} is an input. Write to another file.", file=output))
    if real.is_file() and (_HAND_WRITTEN.fullmatch(real.suffix) or _is_database(real)):
        raise SkillcovError(
            tr(
                "{file} looks like a map, a test or a database, and is left as it is. Write to "
                "another file.",
                file=output,
            )
        )


def _read_indirectly(output: Path, map_path: Path, named: list[Path]) -> Iterator[Path]:
    """List the files in folders and globs, and those that the map names."""
    from coverage_core.ingest.paths import files_under
    from coverage_core.skillmap.loading import load_map

    # What is missing or broken is reported by the command itself, when it reads it.
    for name in named:
        if not (name.is_dir() and output.suffix.lower() in _REPORTS) or _is_log(output):
            with suppress(SkillcovError):
                yield from files_under(name)
    with suppress(SkillcovError):
        yield from (map_path.parent / name for name in load_map(map_path).contract_files)


def _is_log(file: Path) -> bool:
    from coverage_core.ingest.inputs import read_inputs
    from coverage_core.ingest.source import ReadOptions

    with suppress(SkillcovError):
        return any(read_inputs([file], ReadOptions(skip_bad=True)))
    return False


def _same_file(real: Path, other: Path) -> bool:
    try:
        return real.samefile(other.expanduser())
    except OSError:  # one of them is not there yet
        return real == other.expanduser().resolve()


def _is_database(file: Path) -> bool:
    with file.open("rb") as content:
        return bool(_DATABASE.match(content.read(16)))
