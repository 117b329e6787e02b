"""Finds the files that a name, a folder or a glob stands for."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

HISTORY_TABLES = "run-tables"  # the folder in which a shared history keeps its runs
_NEVER_LOGS = ("__pycache__", "__MACOSX", "node_modules")


def files_under(pattern: Path) -> list[Path]:
    """List the files in a folder, or those that a glob matches. Windows shells expand none."""
    matches = [pattern]
    if not pattern.is_dir():
        found = glob.glob(os.path.expanduser(pattern), recursive=True)  # noqa: PTH111, PTH207
        matches = sorted(map(Path, found))
    if not matches:
        raise no_such_file(pattern)
    files = (file for match in matches for file in (_walk(match) if match.is_dir() else [match]))
    return list(dict.fromkeys(files))


def no_such_file(name: str | Path) -> SkillcovError:
    """Return the error for a name that stands for nothing."""
    return SkillcovError(tr("{file}: there is no such file or folder. Check the path.", file=name))


def refuse_a_history(given: str | Path, files: Iterable[str | Path]) -> None:
    """Refuse the files of a shared history: read as logs, all its runs would become one."""
    if any(Path(file).parent.parent.name == HISTORY_TABLES for file in files):
        raise SkillcovError(
            tr(
                "{file} holds a shared history. Fetch its runs with “skillcov pull”, and name only "
                "logs and results here.",
                file=given,
            )
        )


def is_passed_over(parts: Sequence[str]) -> bool:
    """Tell whether a file, given as its folders and its name, is no log whatever it holds."""
    *folders, name = parts
    side_file = name.startswith(("._", "~$"))  # macOS and Excel leave these
    return side_file or any(folder.startswith(".") or folder in _NEVER_LOGS for folder in folders)


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    for entry in sorted(folder.iterdir()):
        if not entry.is_dir():
            # A link to a lost log must fail.
            if (entry.is_file() or not entry.exists()) and not is_passed_over([entry.name]):
                yield entry
        elif not is_passed_over([entry.name, ""]):
            yield from _walk(entry, above | {real})
