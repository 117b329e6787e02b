"""Prepares a file for the readers: unpacks gzip and zip, and turns text into UTF-8."""

import gzip
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from coverage_core.errors import SkillcovError
from coverage_core.files import encoding_of
from coverage_core.ingest.limits import check_record_size, check_unpacked_size
from coverage_core.ingest.scratch import Scratch
from coverage_core.ingest.source import Source
from coverage_core.language import tr

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_CHUNK = 2**20
_GZIP = b"\x1f\x8b"
_BINARY = (b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0")
# Protobuf has no mark of its own. This is how a request begins, and then a span's two ids.
_BINARY_OTLP = re.compile(rb"(?:.{4})?\n.*?\n\x10.{16}\x12\x08", re.DOTALL)
# A zip member may understate its size, and zipfile unpacks all that one read takes in. So reads are
# small, and bzip2 and LZMA, where even those can grow to gigabytes, are left out.
_STEP = 4096
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD)
# The last two come from a header, for an unknown method or a password.
_FAULTS = (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, RuntimeError, ValueError)


def plain_copy(path: Path, name: str, scratch: Scratch) -> Path:
    """Return the file itself if it is plain already, and else a copy under `scratch`."""
    if (start := _start(path)).startswith(_GZIP):
        path = _gunzip(path, name, _place(scratch, "unpacked", path))
        start = _start(path)
    if start.startswith(_BINARY) or _BINARY_OTLP.match(start):
        return path
    with path.open("rb") as file:
        encoding = encoding_of(file)
    if encoding in (None, "utf-8"):
        return path
    target = _place(scratch, "decoded", path)
    with (
        path.open(encoding=encoding, errors="replace", newline="") as text,
        target.open("w", encoding="utf-8", newline="") as copy,
    ):
        shutil.copyfileobj(text, copy, _CHUNK)
    return target


def is_binary_otlp(file: BinaryIO) -> bool:
    """Tell whether a file holds spans as protobuf, which can look much like text."""
    return bool(_BINARY_OTLP.match(file.read(2**16)))


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)


def _place(scratch: Scratch, folder: str, original: Path) -> Path:
    return scratch.file(Path(folder, original.name.removesuffix(".gz") or "log"))


def _gunzip(path: Path, name: str, target: Path) -> Path:
    with path.open("rb") as raw, gzip.open(raw) as packed, target.open("wb") as copy:
        while True:
            with _refusing_damage(name):
                chunk = packed.read(_CHUNK)
            if not copy.write(chunk):
                return target
            check_unpacked_size(copy.tell(), raw.tell(), name)


class Archive:
    """A zip file, whose members are read within the limits on size."""

    def __init__(self, source: Source, archive: zipfile.ZipFile) -> None:
        self._source, self._archive = source, archive
        self._unpacked = self._packed = 0
        self.names = sorted(set(archive.namelist()))

    def member(self, name: str) -> Source:
        """Unpack one member into memory. Of several with the same name, the last counts."""
        source, info = self._source, self._archive.getinfo(name)
        self._unpacked += info.file_size
        self._packed += info.compress_size
        check_record_size(info.file_size, f"{source.name}, {name}")
        check_unpacked_size(self._unpacked, source.path.stat().st_size, source.name)
        with _refusing_damage(source.name):
            if info.compress_type not in _METHODS:
                raise zipfile.BadZipFile(f"compression method {info.compress_type}")
            with self._archive.open(info) as file:
                content = b"".join(iter(lambda: file.read(_STEP), b""))
        source.advance(self._packed)
        options = replace(source.options, growing=False, progress=None)
        return Source(f"{source.name}, {name}", source.path, options, 0, source.notes, content)


@contextmanager
def opened_zip(source: Source) -> Iterator[Archive]:
    """Open a source as an `Archive`."""
    with source.open() as file:
        with _refusing_damage(source.name):
            archive = zipfile.ZipFile(file)
        with archive:
            yield Archive(source, archive)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as fault:
        raise SkillcovError(
            tr(
                "{file}: this archive is damaged or cut off ({detail}). Copy or export it again.",
                file=name,
                detail=fault,
            )
        ) from None
