"""One spelling for a test, whether pytest or JUnit named it."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache

_FILE_SUFFIX = re.compile(r"\.py(?=::)")
_SEPARATOR = re.compile(r"::|[/\\]")
_WILDCARD = re.compile(r"\[.*\]|[^\w-]|py")


@lru_cache(maxsize=50_000)  # Every comparison of runs spells the same tests again.
def canonical(test_id: str) -> str:
    """Spell a test id so that `tests/test_a.py::test_c` and `tests.test_a::test_c` agree."""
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

        def in_other_spelling(test_id: str) -> bool:
            return canonical(test_id) == canonical(glob) or bool(dotted(canonical(test_id)))

        return [
            test
            for test in self._ids
            if word in test
            and (test == glob or as_typed(test) or ("::" in test and in_other_spelling(test)))
        ]


def _dotted(name: str) -> str:
    path, bracket, parameters = name.partition("[")
    return _SEPARATOR.sub(".", _FILE_SUFFIX.sub("", path)) + bracket + parameters
