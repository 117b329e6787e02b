"""Reading and writing the user's small text files."""

import os
import re
import shutil
from pathlib import Path

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

# What editors and Excel write in English and Chinese teams. With more, short files are misread.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
MAX_TEXT_BYTES = 20 * 2**20
# Long ASCII stretches would outvote a few Chinese words. Cutting pairs keeps UTF-16 aligned.
_AMID_ASCII = re.compile(rb"(?<=[\t-~]{2})(?:[\t-~]{2}){2,500}(?=[\t-~]{2})")


def encoding_of(content: bytes, name: str) -> str:
    """The name of Python's codec, such as `utf_8`."""
    import chardet

    sample = _AMID_ASCII.sub(b"", content)
    found = chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False)["encoding"]
    if found is None:
        raise _not_text(name)
    return found.replace("-", "_")


def read_text(path: Path) -> str:
    """The text of a map, a script or a report, in whichever usual encoding it was saved."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise SkillcovError(
            tr("{file}: larger than the limit of {mb} MB.", file=path, mb=MAX_TEXT_BYTES >> 20)
        )
    content = path.read_bytes()
    try:
        return content.decode(encoding_of(content, str(path))).removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise _not_text(str(path)) from None


def _not_text(name: str) -> SkillcovError:
    return SkillcovError(tr("{file}: this is not text. Save it as UTF-8.", file=name))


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
