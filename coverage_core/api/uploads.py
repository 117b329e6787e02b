"""Files that arrive through a browser."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from coverage_core.errors import SkillcovError
from coverage_core.ingest.scratch import Scratch, scratch_space


class Upload(NamedTuple):
    """A file as a browser sent it."""

    name: str
    content: bytes


@contextmanager
def saved_uploads(uploads: Sequence[Upload]) -> Iterator[tuple[list[Path], Path]]:
    """Give the uploads' paths and their temporary folder, which errors do not mention."""
    with scratch_space() as scratch:
        try:
            yield [_put(upload, scratch) for upload in uploads], scratch.folder
        except SkillcovError as error:
            raise SkillcovError(str(error).replace(f"{scratch.folder}{os.sep}", "")) from None


def _put(upload: Upload, scratch: Scratch) -> Path:
    """Save an upload under its own name without any folder, and apart from others of that name."""
    name = PureWindowsPath(upload.name).name.strip(". ") or "upload"
    places = (Path(name) if n == 1 else Path(f"({n})", name) for n in count(1))
    path = scratch.file(next(place for place in places if not (scratch.folder / place).exists()))
    path.write_bytes(upload.content)
    return path
