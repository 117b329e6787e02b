"""Reads zip archives, within the limits on size."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from coverage_core.ingest.limits import check_record_size, check_unpacked_size
from coverage_core.ingest.source import Source
from coverage_core.ingest.unpacking import damaged_archive

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

# A member may understate its size, and zipfile unpacks all that one read takes in. So reads are
# small, and bzip2 and LZMA, where even those can grow to gigabytes, are left out.
_STEP = 4096
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD)
# The last two come from a header, for an unknown method or a password.
_FAULTS = (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, RuntimeError, ValueError)


class Archive:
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
        with _faults(source):
            if info.compress_type not in _METHODS:
                raise zipfile.BadZipFile(f"compression method {info.compress_type}")
            with self._archive.open(info) as file:
                content = b"".join(iter(lambda: file.read(_STEP), b""))
        source.advance(self._packed)
        options = replace(source.options, growing=False, progress=None)
        return Source(f"{source.name}, {name}", source.path, options, 0, source.notes, content)


@contextmanager
def opened(source: Source) -> Iterator[Archive]:
    """Open a source as a zip archive."""
    with source.open() as file:
        with _faults(source):
            archive = zipfile.ZipFile(file)
        with archive:
            yield Archive(source, archive)


@contextmanager
def _faults(source: Source) -> Iterator[None]:
    try:
        yield
    except _FAULTS as fault:
        raise damaged_archive(source.name, fault) from None
