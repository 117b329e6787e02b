"""Turns a file as it lies into what readers take: unpacked, and UTF-8 unless it is binary."""

import codecs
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
    """The file itself where it is plain already, else a copy under `scratch`."""
    if (start := _start(path)).startswith(_GZIP):
        path = _gunzip(path, name, _place(scratch, "unpacked", path))
        start = _start(path)
    if encoding := _foreign_encoding(path, start):
        target = _place(scratch, "decoded", path)
        with (
            path.open(encoding=encoding, errors="replace", newline="") as text,
            target.open("w", encoding="utf-8", newline="") as copy,
        ):
            copy.write(text.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(text, copy, _CHUNK)
        return target
    return path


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
    return SkillcovError(
        tr(
            "{file}: this archive is damaged or cut off ({detail}). Copy or export it again.",
            file=name,
            detail=fault,
        )
    )


def _foreign_encoding(path: Path, start: bytes) -> str | None:
    """None for plain UTF-8, and for what is not text."""
    if start.startswith(_BINARY) or _BINARY_OTLP.match(start):
        return None
    start = start[:4096]
    if start.startswith(codecs.BOM_UTF8):
        return "utf_8"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"
    sample = start if b"\0" in start else _first_foreign_text(path)
    try:
        encoding = encoding_of(sample, path.name) if sample else None
    except SkillcovError:
        return None
    return None if encoding == "utf_8" else encoding


def _first_foreign_text(path: Path) -> bytes:
    """The first stretch that is not ASCII, unless it is UTF-8. It may come late in a log."""
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            if not chunk.isascii():
                chunk += file.readline(_CHUNK)
                if _is_utf8(chunk):
                    return b""
                decoded = codecs.utf_8_decode(chunk, "replace", False)[0]
                wide = len(decoded) - len(decoded.encode("ascii", "ignore"))
                # A stray byte in UTF-8 is one bad record, not another encoding.
                if decoded.count("\ufffd") * 10 <= wide:
                    return b""
                return b"\n".join(line for line in chunk.split(b"\n") if not line.isascii())
    return b""


def _is_utf8(chunk: bytes) -> bool:
    try:
        codecs.utf_8_decode(chunk, "strict", False)
    except UnicodeDecodeError:
        return False
    return True
