"""Times as logs and tables spell them."""

import re
from datetime import date, datetime, tzinfo

_LAST_SECOND = 32_503_680_000  # the year 3000
_NUMBER = re.compile(r"\d+(\.\d*)?([eE]\+?\d+)?", re.ASCII)
_COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")
_CHINESE = str.maketrans(
    {"年": "-", "月": "-", "日": " ", "时": ":", "分": ":", "：": ":", "秒": ""}
)
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{4}\b")


def parse_time(value: object, zone: tzinfo) -> float | None:
    """Unix seconds, or None for no time and for an ambiguous one such as 01/02/2024.

    A number counts seconds, milliseconds, microseconds or nanoseconds, whichever is plausible.
    """
    try:
        if isinstance(value, str):
            value = _parsed(value.strip())
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _since_epoch(value)
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime(*value.timetuple()[:3])
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
            return seconds if 0 < seconds < _LAST_SECOND else None
    except (ValueError, ArithmeticError):
        pass
    return None


def milliseconds_between(started: float | None, ended: float | None) -> float | None:
    if started is None or ended is None or ended < started:
        return None
    return round((ended - started) * 1e6) / 1000


def _since_epoch(number: float) -> float | None:
    for unit in (1, 1e3, 1e6, 1e9):
        if 0 < number < _LAST_SECOND * unit:
            return number / unit
    return None


def _parsed(text: str) -> float | datetime | None:
    if _NUMBER.fullmatch(text):
        if not _COMPACT_DATE.fullmatch(text):
            return float(text)
        text = f"{text[:8]}T{text[8:] or '00'}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _spelled_out(text.translate(_CHINESE).rstrip(": ")) if len(text) < 80 else None


def _spelled_out(text: str) -> datetime | None:
    from dateutil import parser

    if numeric := _YEAR_LAST.match(text):
        first, second = int(numeric[1]), int(numeric[3])
        dotted = numeric[2] == "."
        if first != second and max(first, second) <= 12 and not dotted:
            return None
        return parser.parse(text, dayfirst=dotted or first > 12)
    if _YEAR_FIRST.match(text) or (_MONTH_NAME.search(text) and re.search(r"\d{4}", text)):
        # dateutil would read GMT+8 as POSIX does, eight hours behind.
        return parser.parse(re.sub(r"(GMT|UTC)(?=[+-])|\(.*\)$", "", text))
    return None
