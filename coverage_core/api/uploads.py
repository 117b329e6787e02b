"""Files that arrive through a browser."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from coverage_core.errors import SkillcovError
from coverage_core.ingest.scratch import Scratch, scratch_space
from coverage_core.store.ingesting import Ingested


class Upload(NamedTuple):
    """A file as a browser sent it."""

    name: str
    content: bytes
    columns: Mapping[str, str] = {}  # as `--column` gives them


class UploadPreview(NamedTuple):
    """What a file holds, or the problem that keeps it from being read."""

    read: Ingested | None
    problem: str = ""
    header: Sequence[str] = ()  # its columns, if it is a table

    @property
    def run_name(self) -> str:
        """The name that the file gives its run, if any."""
        files = self.read.files if self.read else []
        return next((info.name for file in files for info in file.infos if info.name), "")

    @property
    def trials(self) -> set[tuple[str, int | None]]:
        """The tests that it has results of, each with the trial's number if it states one."""
        files = self.read.files if self.read else []
        return {(result.test_id, result.trial) for file in files for result in file.results}


def look_like_several_runs(previews: Sequence[UploadPreview]) -> bool:
    """Tell whether files name different runs, or repeat a trial as the shards of a run do not."""
    trials = [trial for preview in previews for trial in preview.trials]
    return len({p.run_name for p in previews} - {""}) > 1 or len(set(trials)) < len(trials)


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
