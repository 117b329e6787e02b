"""Temporary files for unmasked data, which do not outlive the process."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile


class Scratch:
    """A temporary folder. On Linux, its files vanish even if the process is killed outright."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup

    @cached_property
    def folder(self) -> Path:
        """It is made when first needed, which for most files is never."""
        made = TemporaryDirectory(prefix="skillcov-", ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(made))

    def file(self, name: str | Path) -> Path:
        """Return the path of a new, empty file. `name` may start with a folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptors = Path("/proc/self/fd").resolve()
        if os.name == "posix" and descriptors.is_dir():
            # The file itself has no name, so the system frees it when we end. Readers want a
            # path, and get a link that leads nowhere from then on.
            unnamed = self._cleanup.enter_context(TemporaryFile(dir=self.folder))  # noqa: SIM115
            path.symlink_to(descriptors / str(unnamed.fileno()))
        else:
            path.touch()
        return path


@contextmanager
def scratch_space() -> Iterator[Scratch]:
    """Give a `Scratch`, and remove all that it holds afterwards."""
    with ExitStack() as cleanup:
        yield Scratch(cleanup)
