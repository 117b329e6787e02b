"""Prepares a file for the readers: it unpacks gzip, and turns text into UTF-8."""

import gzip
import re
import shutil
import zlib
from pathlib import Path
from typing import BinaryIO

from coverage_core.errors import SkillcovError
from coverage_core.files import encoding_of
from coverage_core.ingest.limits import check_unpacked_size
from coverage_core.ingest.scratch import Scratch
from coverage_core.language import tr

_CHUNK = 2**20
_GZIP = b"\x1f\x8b"
_BINARY = (b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0")
# Protobuf has no mark of its own. This is how a request begins, and then a span's two ids.
_BINARY_OTLP = re.compile(rb"(?:.{4})?\n.*?\n\x10.{16}\x12\x08", re.DOTALL)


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
    try:
        with path.open("rb") as raw, gzip.open(raw) as packed, target.open("wb") as copy:
            while chunk := packed.read(_CHUNK):
                copy.write(chunk)
                check_unpacked_size(copy.tell(), raw.tell(), name)
    except (gzip.BadGzipFile, EOFError, zlib.error) as fault:
        raise damaged_archive(name, fault) from None
    return target


def damaged_archive(name: str, fault: Exception) -> SkillcovError:
    """Return the error for a gzip or zip file that cannot be unpacked."""
    return SkillcovError(
        tr(
            "{file}: this archive is damaged or cut off ({detail}). Copy or export it again.",
            file=name,
            detail=fault,
        )
    )
