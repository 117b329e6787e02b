"""Finds the files that a name, a folder or a glob stands for."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

_NEVER_LOGS = ("__pycache__", "__MACOSX", "node_modules")


def files_under(pattern: Path) -> list[Path]:
    """The files in a folder, or those that a glob matches, which Windows shells leave to us."""
    matches = [pattern]
    if not pattern.is_dir():
        found = glob.glob(os.path.expanduser(pattern), recursive=True)  # noqa: PTH111, PTH207
        matches = sorted(map(Path, found))
    if not matches:
        raise SkillcovError(
            tr("{file}: there is no such file or folder. Check the path.", file=pattern)
        )
    files = (file for match in matches for file in (_walk(match) if match.is_dir() else [match]))
    return list(dict.fromkeys(files))


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    for entry in sorted(folder.iterdir()):
        if not entry.is_dir():
            # A link to a lost log must fail. macOS and Excel leave side files that are no logs.
            if (entry.is_file() or not entry.exists()) and not entry.name.startswith(("._", "~$")):
                yield entry
        elif not entry.name.startswith(".") and entry.name not in _NEVER_LOGS:
            yield from _walk(entry, above | {real})
