"""Runs the regular expressions that users write, with a limit on their time.

Python's own engine cannot be stopped, and needs years for `^(\\w+\\s?)+$` on one sentence. The
`regex` package reads the same syntax, avoids most of that backtracking, and takes a time-out.
"""

import math
import re
from collections.abc import Callable
from functools import cache

from coverage_core.errors import SkillcovError
from coverage_core.language import tr

_SECONDS = 1.0
_SECONDS_PER_CHARACTER = 1e-6
_MOST_REPEATS = 100_000
# Python reads the brace in `/users/{d}` as text, where `regex` would start an approximate match.
_ESCAPE_OR_PLAIN_BRACE = re.compile(r"(\\N\{[^}]*\}|\\.)|\{(?!\d*,?\d*\})", re.DOTALL)
_COUNT = re.compile(r"(\)?)\{(\d+)")


class TimedRegex:
    """A compiled expression. When it runs out of time, it raises a `SkillcovError`."""

    def __init__(self, pattern: str) -> None:
        import regex

        self.pattern = pattern
        try:
            re.compile(pattern)  # the manual promises Python's syntax, and no more
            _refuse_huge_counts(pattern)
            plain = _ESCAPE_OR_PLAIN_BRACE.sub(lambda found: found[1] or r"\{", pattern)
            self._compiled = regex.compile(plain, regex.VERSION0)
        except (re.error, regex.error, RecursionError, OverflowError) as error:
            raise ValueError(
                tr(
                    "“{regex}” is not a regular expression: {problem}.",
                    regex=pattern,
                    problem=error,
                )
            ) from None

    def found_in(self, text: str) -> bool:
        """Return whether the expression matches anywhere in the text."""
        try:
            # These are pos, endpos, concurrent, partial and timeout. Keywords double the cost.
            found = self._compiled.search(text, None, None, False, False, _seconds_for(text))
            return found is not None
        except (TimeoutError, MemoryError):
            raise self._too_slow(text) from None

    def replace(self, text: str, replacement: Callable[[str], str]) -> str:
        """Return the text with each match that is not empty replaced."""
        try:
            return self._compiled.sub(
                lambda found: found[0] and replacement(found[0]), text, timeout=_seconds_for(text)
            )
        except (TimeoutError, MemoryError):
            raise self._too_slow(text) from None

    def _too_slow(self, text: str) -> SkillcovError:
        # The text is left out of the message, because it may not be masked yet.
        return SkillcovError(
            tr(
                "The regular expression “{regex}” takes too long on a text of {length} characters. "
                "Simplify it: a repeat inside a repeat is the usual cause.",
                regex=self.pattern,
                length=len(text),
            )
        )


@cache
def timed_regex(pattern: str) -> TimedRegex:
    """Compile an expression once, however many there are. A bad one raises a `ValueError`."""
    return TimedRegex(pattern)


def _seconds_for(text: str) -> float:
    return _SECONDS + len(text) * _SECONDS_PER_CHARACTER


def _refuse_huge_counts(pattern: str) -> None:
    """Compiling has no time-out, and it writes out every repeat of `(a{1000}){1000}`."""
    counts = [(bool(group), int(count) or 1) for group, count in _COUNT.findall(pattern)]
    of_groups = math.prod(count for is_group, count in counts if is_group)
    largest_other = max((count for is_group, count in counts if not is_group), default=1)
    if of_groups * largest_other > _MOST_REPEATS:
        raise OverflowError(tr("it asks for more than {most} repeats", most=_MOST_REPEATS))
