"""Removes from a failure message the values that a test framework has shortened.

pytest shows a long value as `'Your card 45...763621486'`. No pattern can recognise what is left
of the number, so the whole value is dropped before the message is masked.
"""

import re

_CUT = re.compile(r"\.\.\.|\[\d+ chars\]|\[truncated\]")  # the last two are unittest's
_ASSERT = re.compile(r"(?:E +)?(?:AssertionError: )?assert ")
_WHERE = re.compile(r"(?:E +)? *\+ +(?:where|and) ")
_PLACE = re.compile(r"\S+\.py:\d+: ")
_DIFF = re.compile(r"(?:E +)?[-+?] ")
# JUnit XML repeats a diff after "E", and the local variables of unittest hold it once more.
_PART_OF_A_DIFF = re.compile(r"[-+?] |\s|$|E(?! +\w*Error)\b|\w+ += ")
_WRAPPED = re.compile(r"(?<= )['\"]\n +['\"]")  # where pprint breaks a long text
_OPENING = re.compile(r"['\"(\[{<]")
_OPERATOR = re.compile(r"( [=!]?= |(?<=['\")\]}>]) (?:not in|in|is not|is|[<>]=?) )")
_ESCAPED_SPACE = re.compile(r"(?<!\\)\\(?:[nrt]|xa0|u3000)")


def without_shortened_values(message: str, comparison: str | None = None) -> str:
    """Return a failure message that holds only whole values, which can then be masked.

    `comparison` is the comparison that failed, written out. It takes the place of a shortened one.
    """
    lines = _WRAPPED.sub("", message).split("\n")
    start = next((at for at, line in enumerate(lines) if _ASSERT.match(line)), None)
    # Diffs are left out, because they skip, wrap and cut off values without marking the place.
    if start is not None:
        lines[start + 1 :] = (x for x in lines[start + 1 :] if _WHERE.match(x) or _PLACE.match(x))
    elif "AssertionError" in message and any(map(_DIFF.match, lines)):
        lines[1:] = (line for line in lines[1:] if not _PART_OF_A_DIFF.match(line))
    return "\n".join(_whole(line, comparison) for line in lines)


def _whole(line: str, comparison: str | None) -> str:
    asserted = _ASSERT.match(line)
    heading = asserted or _WHERE.match(line)
    opening = _OPENING.search(line)
    begin = heading.end() if heading else opening.start() if opening else len(line)
    values = line[begin:]
    if asserted and comparison and _CUT.search(values):
        values = comparison
    else:
        values = "".join("…" if _CUT.search(part) else part for part in _OPERATOR.split(values))
    # The "n" of an escaped line break would join the number after it, and hide it from the masks.
    return line[:begin] + _ESCAPED_SPACE.sub(" ", values)
