"""Reads times as logs and tables spell them."""

import re
from datetime import date, datetime, tzinfo

_LAST_SECOND = 32_503_680_000  # the year 3000
_NUMBER = re.compile(r"\d+(\.\d*)?([eE]\+?\d+)?", re.ASCII)
_COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")
_CHINESE = str.maketrans(
    {"年": "-", "月": "-", "日": " ", "时": ":", "分": ":", "：": ":", "秒": ""}
)
_CHINESE_HALF_DAY = re.compile(r"(上午|下午)\s*([\d:]+)")
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{4}\b")


def parse_time(value: object, zone: tzinfo, day_first: bool | None = None) -> float | None:
    """Return Unix seconds, or None if the value is no time. `zone` is for one that states none.

    A number counts seconds, milliseconds, microseconds or nanoseconds, whichever is plausible.
    A date such as 01/02/2024 is read only if `day_first` says in which order it is written.
    """
    try:
        if isinstance(value, str):
            value = _parsed(value.strip(), day_first)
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
    """Return the time between two moments, if both are known and in order."""
    if started is None or ended is None or ended < started:
        return None
    return round((ended - started) * 1e6) / 1000


def _since_epoch(number: float) -> float | None:
    for unit in (1, 1e3, 1e6, 1e9):
        if 0 < number < _LAST_SECOND * unit:
            return number / unit
    return None


def _parsed(text: str, day_first: bool | None) -> float | datetime | None:
    if _NUMBER.fullmatch(text):
        if not _COMPACT_DATE.fullmatch(text):
            return float(text)
        text = f"{text[:8]}T{text[8:] or '00'}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _spelled_out(text, day_first) if len(text) < 80 else None


def _spelled_out(text: str, day_first: bool | None) -> datetime | None:
    """Leave the parsing to dateutil, but not the guessing of a missing year or of the order."""
    from dateutil import parser

    text = text.translate(_CHINESE).rstrip(": ")
    text = _CHINESE_HALF_DAY.sub(lambda at: at[2] + (" AM" if at[1] == "上午" else " PM"), text)
    # dateutil would read GMT+8 as POSIX does, eight hours behind.
    text = re.sub(r"(GMT|UTC)(?=[+-])|\(.*\)$", "", text)
    if numeric := YEAR_LAST.match(text):
        first, second = int(numeric[1]), int(numeric[3])
        if numeric[2] == "." or first == second or max(first, second) > 12:
            day_first = second <= 12
        return None if day_first is None else parser.parse(text, dayfirst=day_first)
    has_year = _YEAR_FIRST.match(text) or (_MONTH_NAME.search(text) and re.search(r"\d{4}", text))
    return parser.parse(text) if has_year else None
