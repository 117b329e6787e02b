"""The three places where a history can be kept: a folder, a bucket and a git branch."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from coverage_core.errors import SkillcovError
from coverage_core.files import write_whole
from coverage_core.ingest.buckets import Bucket, is_url
from coverage_core.language import tr


class Location(Protocol):
    """All that a history needs of its place. Paths are relative, with forward slashes."""

    name: str  # for messages, and so without any password

    def names(self, folder: str = "") -> list[str]:
        """List a folder, which is empty if it does not exist. An unreachable place is an error."""

    def read(self, paths: Iterable[str]) -> list[bytes | None]:
        """Return the content of each file, or None for one that is not there."""

    def add(self, files: dict[str, bytes]) -> None:
        """Write the files. Each appears whole or not at all, and the last only after the rest."""


def is_location(name: str | Path) -> bool:
    """Tell a history's location from the name of a run or a report."""
    return is_url(name) or str(name).startswith("git:") or Path(name).expanduser().is_dir()


def open_location(name: str | Path, folder: Path, cache: Path | None, create: bool) -> Location:
    """Open a location as it was typed in `folder`. Git may keep a repository under `cache`."""
    if str(name).startswith("git:"):
        from coverage_core.sharing.git_branch import GitBranch

        return GitBranch(str(name), folder, cache)
    if is_url(name):
        return Bucket(str(name))
    return _Folder(folder / Path(name).expanduser(), create)


class _Folder:
    def __init__(self, path: Path, create: bool) -> None:
        self.name, self._path = str(path), path
        if create and not path.exists():
            path.mkdir(parents=True, exist_ok=True)
        if not path.is_dir():  # a share that is not mounted must not pass for an empty history
            raise SkillcovError(
                tr(
                    "{place}: there is no such folder. A history is a folder, a bucket such as "
                    "s3://team/skillcov, or a branch such as git:skillcov-history.",
                    place=path,
                )
            )

    def names(self, folder: str = "") -> list[str]:
        try:
            return [entry.name for entry in (self._path / folder).iterdir()]
        except FileNotFoundError:
            return []

    def read(self, paths: Iterable[str]) -> list[bytes | None]:
        files = (self._path / path for path in paths)
        return [file.read_bytes() if file.exists() else None for file in files]

    def add(self, files: dict[str, bytes]) -> None:
        for path, content in files.items():
            write_whole(self._path / path, content)
