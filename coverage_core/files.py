"""Reading and writing the user's small text files."""

import os
import re
import shutil
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

# What editors and Excel write in English and Chinese teams. With more, short files are misread.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
MAX_TEXT_BYTES = 20 * 2**20
# Long ASCII stretches would outvote a few Chinese words. Cutting pairs keeps UTF-16 aligned.
_AMID_ASCII = re.compile(rb"(?<=[\t-~]{2})(?:[\t-~]{2}){2,}(?=[\t-~]{2})")
_SAMPLE_BYTES = 256  # In a longer sample, one damaged character would rule out UTF-8 for all.


def encoding_of(file: BinaryIO) -> str | None:
    """Return the name of a file's encoding, such as `utf-8`, or None if it is not text."""
    import chardet

    # ASCII says nothing about the encoding, and other text may come late in a log.
    chunks = iter(lambda: file.read(2**16), b"")
    sample = next((c for c in chunks if not c.isascii() or b"\0" in c), b"") + file.read(2**12)
    return chardet.detect(
        _AMID_ASCII.sub(b"", sample),
        max_bytes=_SAMPLE_BYTES,
        include_encodings=ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )["encoding"]


def read_text(path: Path) -> str:
    """Return the text of a map, a script or a report, in whichever usual encoding it was saved."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise SkillcovError(
            tr("{file}: larger than the limit of {mb} MB.", file=path, mb=MAX_TEXT_BYTES >> 20)
        )
    content = path.read_bytes()
    with suppress(UnicodeDecodeError):
        if encoding := encoding_of(BytesIO(content)):
            return content.decode(encoding)
    raise SkillcovError(tr("{file}: this is not text. Save it as UTF-8.", file=path))


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a crash leaves either the old one or the new one."""
    if path.exists() and not path.is_file():  # a pipe or a device must stay what it is
        path.write_bytes(content)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
