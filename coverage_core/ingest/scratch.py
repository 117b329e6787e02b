"""Temporary files for unmasked data, which do not outlive the process."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile


class Scratch:
    """A temporary folder. On Linux, its files vanish even if the process is killed outright."""

    def __init__(self, folder: Path, open_files: ExitStack) -> None:
        self.folder = folder
        self._open_files = open_files

    def file(self, name: str | Path) -> Path:
        """Return the path of a new, empty file. `name` may start with a folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptors = Path("/proc/self/fd").resolve()
        if os.name == "posix" and descriptors.is_dir():
            # The file itself has no name, so the system frees it when we end. Readers want a
            # path, and get a link that leads nowhere from then on.
            unnamed = self._open_files.enter_context(TemporaryFile(dir=self.folder))  # noqa: SIM115
            path.symlink_to(descriptors / str(unnamed.fileno()))
        else:
            path.touch()
        return path


@contextmanager
def scratch_space() -> Iterator[Scratch]:
    """Give a `Scratch`, and remove all that it holds afterwards."""
    with (
        TemporaryDirectory(prefix="skillcov-", ignore_cleanup_errors=True) as folder,
        ExitStack() as open_files,
    ):
        yield Scratch(Path(folder), open_files)
