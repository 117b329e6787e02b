"""One spelling for a test, whether pytest or JUnit named it."""

import re
from collections.abc import Iterable
from fnmatch import translate

_FILE_SUFFIX = re.compile(r"\.py(?=::)")
_SEPARATOR = re.compile(r"::|[/\\]")
_WILDCARD = re.compile(r"\[.*\]|[^\w-]|py")


def canonical(test_id: str) -> str:
    """`tests/test_a.py::TestB::test_c[x/y]` and `tests.test_a.TestB::test_c[x/y]` agree."""
    return _dotted(test_id) if "::" in test_id else test_id


class TestNames:
    """Finds the tests that a glob names, in either spelling."""

    __test__ = False

    def __init__(self, test_ids: Iterable[str]) -> None:
        self._ids = list(set(test_ids))

    def matching(self, glob: str) -> list[str]:
        word = max(_WILDCARD.split(glob), key=len)  # a cheap first sieve
        as_typed = re.compile(translate(glob)).match
        dotted = re.compile(translate(_dotted(glob.replace(".py*", ".py::*")))).match
        return [
            test_id
            for test_id in self._ids
            if word in test_id
            and (
                test_id == glob
                or as_typed(test_id)
                or (
                    "::" in test_id
                    and (canonical(test_id) == canonical(glob) or dotted(canonical(test_id)))
                )
            )
        ]


def _dotted(name: str) -> str:
    path, bracket, parameters = name.partition("[")
    return _SEPARATOR.sub(".", _FILE_SUFFIX.sub("", path)) + bracket + parameters
