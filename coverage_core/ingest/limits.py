"""The limits on the size of input. Each is far above real use."""

from collections.abc import Iterator
from contextlib import contextmanager

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

MAX_RECORD_BYTES = 200 * 2**20  # a line, an element of an array, a whole object, a zip member
MAX_XML_DEPTH = 200
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_PACKING_RATIO = 500  # logs pack 5 to 100 times; deflate's own maximum is about 1,030
_ALWAYS_UNPACKED_BYTES = 64 * 2**20


def check_record_size(size: int, place: str) -> None:
    """Refuse a single record that is too large to be held in memory."""
    if size > MAX_RECORD_BYTES:
        raise SkillcovError(
            tr(
                "{place}: one record is larger than the limit of {mb} MB. "
                "Export it in smaller parts, or as one record a line.",
                place=place,
                mb=MAX_RECORD_BYTES >> 20,
            )
        )


def check_unpacked_size(unpacked: int, packed: int, name: str) -> None:
    """Refuse a packed file that grows beyond what any log would."""
    if unpacked > min(MAX_UNPACKED_BYTES, max(_ALWAYS_UNPACKED_BYTES, packed * MAX_PACKING_RATIO)):
        raise SkillcovError(
            tr(
                "{file}: it unpacks to more than the limit of {ratio} times its size or {gb} GB. "
                "If it is really a log, unpack it yourself.",
                file=name,
                ratio=MAX_PACKING_RATIO,
                gb=MAX_UNPACKED_BYTES >> 30,
            )
        )


def too_deep() -> str:
    return tr("it is nested deeper than the limit of a few hundred levels. Flatten it.")


@contextmanager
def nesting_limit(name: str) -> Iterator[None]:
    """Turn a `RecursionError` into a message that the file is nested too deeply."""
    try:
        yield
    except RecursionError:
        raise SkillcovError(f"{name}: {too_deep()}") from None
