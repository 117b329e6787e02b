"""Files in buckets, copied for the length of one ingest so that the readers can take them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from coverage_core.errors import SkillcovError
from coverage_core.ingest.buckets import Bucket
from coverage_core.ingest.paths import is_passed_over, no_such_file
from coverage_core.ingest.scratch import Scratch
from coverage_core.ingest.source import Reading, Record
from coverage_core.language import tr

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}


class BucketFiles:
    """The files that a URL stands for: one file, all under a folder, or those that `*` matches."""

    def __init__(self, url: str) -> None:
        before, star, after = url.partition("*")
        top, _, start = before.rpartition("/") if star else (url, "", "")
        self._bucket = Bucket(top)
        stamps = self._bucket.stamps()
        self.named = "" in stamps
        pieces = re.split(r"(\*\*/?|\*)", (start + star + after).rstrip("/") or "**")
        glob = re.compile("".join(_WILDCARDS.get(p, re.escape(p)) for p in pieces) + "(?:/.*)?")
        self.stamps = {
            self._url_of(path): stamp
            for path, stamp in sorted(stamps.items())
            if glob.fullmatch(path) and not is_passed_over(path.split("/"))
        }
        if not self.stamps:
            raise no_such_file(url)

    def download(self, urls: list[str], scratch: Scratch) -> list[Path]:
        """Copy some of the files. Their folders keep their names, which may be partitions."""
        _allow_open_files()
        targets = {}
        for url in urls:
            place = Path(url.replace("://", "/", 1))
            if ".." in place.parts:
                raise SkillcovError(tr("{file}: a name with “..” cannot be read.", file=url))
            path = url.removeprefix(self._bucket.name).lstrip("/")
            if not (scratch.folder / place).exists():  # two URLs may share a file
                targets[path] = scratch.file(place)
        self._bucket.download(targets)
        return [scratch.folder / url.replace("://", "/", 1) for url in urls]

    def _url_of(self, path: str) -> str:
        return f"{self._bucket.name}/{path}" if path else self._bucket.name


def under_its_url(reading: Reading, scratch: Scratch) -> Reading:
    """Name the reading of a downloaded file by its URL. Its reader goes on using the path."""
    source = reading.source
    if (url := _as_urls(source.name, scratch)) == source.name:
        return reading
    shown = replace(source, name=url)

    def records() -> Iterator[Record]:
        with naming_urls(scratch):
            yield from reading.records
        shown.skipped, shown.notes = source.skipped, [_as_urls(n, scratch) for n in source.notes]

    return replace(reading, source=shown, records=records())


@contextmanager
def naming_urls(scratch: Scratch) -> Iterator[None]:
    """Put URLs into error messages: the path of a downloaded file means nothing to the user."""
    try:
        yield
    except SkillcovError as error:
        error.args = (_as_urls(str(error), scratch),)
        raise


def _as_urls(text: str, scratch: Scratch) -> str:
    folder = re.escape(f"{scratch.folder}{os.sep}")
    return re.sub(rf"{folder}(\w+)[/\\](\S*)", lambda m: f"{m[1]}://{Path(m[2]).as_posix()}", text)


def _allow_open_files() -> None:
    """Each scratch file stays open, and a table may have more parts than the usual 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
