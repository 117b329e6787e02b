"""Files in S3, Google Cloud Storage or Azure, reached through Arrow with its usual credentials."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

Item = TypeVar("Item")
Answer = TypeVar("Answer")

PATIENCE_SECONDS = 10  # for each attempt at a request
ATTEMPTS = 3
_REQUESTS_AT_ONCE = 16
_SCHEMES = ("s3", "gs", "abfs", "abfss")


def is_url(name: object) -> bool:
    """Tell a URL from a path. A Windows drive, with its single letter, is a path."""
    return isinstance(name, str) and bool(re.match(r"[A-Za-z][\w+]+://", name))


def without_passwords(text: str) -> str:
    """Return a text with its URLs fit to be shown: without `user:password@`, and without `?…`."""
    return re.sub(r"://(?:[^/\s:]*:\S*@|(?<=https://)[^/\s]*@)?([^\s?]*)(?:\?\S*)?", r"://\1", text)


class Bucket:
    """What lies under a URL such as `s3://team/skillcov`. Paths are relative to that."""

    def __init__(self, url: str) -> None:
        scheme, _, place = url.partition("://")
        if "?" in place or re.match(r"[^/]*:.*@", place):
            raise SkillcovError(  # without the URL, which may hold a key
                tr(
                    "A bucket's URL takes no keys or options. Set the usual variables, such as "
                    "AWS_ACCESS_KEY_ID, AWS_REGION and AWS_ENDPOINT_URL."
                )
            )
        if scheme.lower() not in _SCHEMES or not place.partition("/")[0]:
            raise SkillcovError(
                tr("{place} is not a bucket. Write s3://NAME, gs://NAME or abfs://NAME.", place=url)
            )
        self.name = f"{scheme.lower()}://{place.rstrip('/')}"
        with self._explaining_errors():
            self._files, self._root = _file_system(self.name)

    def names(self, folder: str = "") -> list[str]:
        """List a folder. One that does not exist is empty, but its bucket must exist."""
        return [entry.base_name for entry in self._list(folder, recursive=False)]

    def stamps(self) -> dict[str, str]:
        """Return every file at any depth, with its size and time. A URL of one file gives ""."""
        with self._explaining_errors():
            itself = self._files.get_file_info(self._root)
        entries = [itself] if itself.is_file else self._list("", recursive=True)
        return {
            entry.path.removeprefix(self._root).lstrip("/"): f"{entry.size} {entry.mtime_ns}"
            for entry in entries
            if entry.is_file
        }

    def read(self, paths: Iterable[str]) -> list[bytes | None]:
        """Return the content of each file, or None for one that is not there."""

        def content(path: str) -> bytes | None:
            try:
                with self._files.open_input_stream(self._at(path), compression=None) as file:
                    return bytes(file.read())
            except FileNotFoundError:
                return None

        return self._for_each(content, paths)

    def download(self, targets: dict[str, Path]) -> None:
        """Copy each file to its place on the disk, without holding it in memory."""

        def copy(path: str) -> None:
            with (
                self._files.open_input_stream(self._at(path), compression=None) as file,
                targets[path].open("wb") as target,
            ):
                shutil.copyfileobj(file, target, 8 * 2**20)

        self._for_each(copy, targets)

    def add(self, files: dict[str, bytes]) -> None:
        """Write the files. Each appears whole or not at all, and the last only after the rest."""

        def write(path: str) -> None:
            with self._files.open_output_stream(self._at(path), compression=None) as file:
                file.write(files[path])

        *others, last = files
        self._for_each(write, others)
        self._for_each(write, [last])

    def _list(self, folder: str, recursive: bool) -> list[Any]:
        from pyarrow.fs import FileSelector, FileType

        with self._explaining_errors():
            selector = FileSelector(self._at(folder), allow_not_found=True, recursive=recursive)
            if entries := self._files.get_file_info(selector):
                return list(entries)
            try:
                bucket = self._files.get_file_info(self._root.partition("/")[0])
            except OSError as error:
                if "ACCESS_DENIED" in str(error):  # a key may be limited to its own folder
                    return []
                raise
            if bucket.type == FileType.NotFound:
                raise OSError(tr("there is no such bucket"))
            return []

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}".rstrip("/")

    def _for_each(self, request: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        with self._explaining_errors(), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            return list(threads.map(request, items))

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, ImportError, NotImplementedError) as error:
            raise SkillcovError(
                tr(
                    "{place} cannot be reached ({problem}). Check the address, the network and "
                    "the keys, which for S3 are AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
                    place=self.name,
                    problem=str(error).strip().rstrip("."),
                )
            ) from None


def _file_system(url: str) -> tuple[Any, str]:
    """Return Arrow's file system for a URL, and the path in it."""
    from pyarrow import fs

    scheme, _, path = url.partition("://")
    if scheme == "gs":  # by itself, it would keep trying for a quarter of an hour
        return fs.GcsFileSystem(retry_time_limit=timedelta(0, PATIENCE_SECONDS * ATTEMPTS)), path
    if scheme != "s3":
        files, path = fs.FileSystem.from_uri(url)
        return files, path
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    options = {}
    if endpoint:
        address = urlsplit(endpoint if "://" in endpoint else f"https://{endpoint}")
        host = address.netloc + address.path.rstrip("/")
        options = {"scheme": address.scheme, "endpoint_override": host}
    if certificates := os.environ.get("AWS_CA_BUNDLE"):
        options["tls_ca_file_path"] = certificates
    # Only Amazon's own buckets are asked for their region: another's name is none of its business.
    region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(path.partition("/")[0]))
    return fs.S3FileSystem(
        region=region,
        connect_timeout=PATIENCE_SECONDS,
        request_timeout=PATIENCE_SECONDS,
        retry_strategy=fs.AwsStandardS3RetryStrategy(ATTEMPTS),
        background_writes=False,
        **options,
    ), path
