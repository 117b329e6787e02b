"""The times in a column, as Unix seconds."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverage_core.ingest.table.arrays import Vector, arrow, filled, vector
from coverage_core.ingest.times import parse_time
from coverage_core.language import tr

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+(?P<zone>Z|[+-][\d:]+)?)?")
_SINCE_EPOCH = re.compile(r"1\d{9}(?P<fraction>(\d{3}){0,3})(\.\d+)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b(.*)", re.DOTALL)
_SERIAL = re.compile(r"[2-9]\d{4}([.,]\d+)?")  # Excel's days, from 1954 on
_EXCEL_EPOCH = datetime(1899, 12, 30)
_CHINESE_HALF_DAY = re.compile(r"(上午|下午)\s*([\d:：]+)")
_QUARTER_HOUR = 900  # a zone changes its offset only on one


class Moments:
    def __init__(self, zone: tzinfo, whole_column: Callable[[], Iterable[list[str]]]) -> None:
        self._zone = zone
        self._whole_column = whole_column

    def at_once(self, cells: pa.Array) -> Vector | None:
        """None unless all the cells are spelled in one of the ways that programs write."""
        rows = np.flatnonzero(filled(cells))
        seconds = np.full(len(cells), np.nan)
        if not len(rows):
            return seconds
        given = cells if len(rows) == len(cells) else cells.take(arrow(rows))
        try:
            found = self._uniform(given, given[0].as_py())
        except (pa.ArrowInvalid, OverflowError, OSError):
            return None
        if found is None or not ((found > 1e9) & (found < 4e9)).all():
            return None
        seconds[rows] = found
        return seconds

    def one(self, cell: str) -> float | None:
        if cell in ("", "0"):
            return None
        value: str | datetime = _CHINESE_HALF_DAY.sub(
            lambda found: found[2] + (" AM" if found[1] == "上午" else " PM"), cell
        )
        if _SERIAL.fullmatch(cell):
            days = float(cell.replace(",", "."))
            value = _EXCEL_EPOCH + timedelta(milliseconds=round(days * 86_400_000))
        elif re.fullmatch(r"\d+,\d+(E\+\d+)?", cell):
            value = cell.replace(",", ".")
        elif date := _YEAR_LAST.match(str(value)):
            value = self._year_first(date)
        if (seconds := parse_time(value, self._zone)) is None:
            raise ValueError(
                tr(
                    "“{value}” is not a date and time. Write it as 2026-01-31 14:05:00, or leave "
                    "the times out with --column timestamp=",
                    value=cell[:60],
                )
            )
        return seconds

    def _uniform(self, cells: pa.Array, first: str) -> Vector | None:
        if found := _SINCE_EPOCH.fullmatch(first):
            return vector(cells.cast(pa.float64())) / float(10 ** len(found["fraction"]))
        if not (found := _ISO.fullmatch(first)):
            return None
        moments = pc.cast(cells, pa.timestamp("ns", "UTC" if found["zone"] else None))
        seconds: Vector = vector(moments.view(pa.int64())) // 1000 / 1e6
        if found["zone"] or self._zone is UTC:
            return seconds
        quarters, codes = np.unique(seconds // _QUARTER_HOUR, return_inverse=True)
        clocks = (datetime.fromtimestamp(q * _QUARTER_HOUR, UTC) for q in quarters.tolist())
        offsets = [c.timestamp() - c.replace(tzinfo=self._zone).timestamp() for c in clocks]
        in_zone: Vector = seconds - np.array(offsets)[codes]
        return in_zone

    def _year_first(self, date: re.Match[str]) -> str:
        first, sign, second, year, rest = date.groups()
        if sign == "." or int(first) == int(second):
            day_first = True
        elif len(self._orders) == 1:
            (day_first,) = self._orders
        elif max(int(first), int(second)) > 12:
            day_first = int(first) > 12
        else:
            raise ValueError(
                tr(
                    "“{value}” may have the day or the month first, and the rest of the column "
                    "does not tell. Write dates as 2026-01-31.",
                    value=date[0][:60],
                )
            )
        day, month = (first, second) if day_first else (second, first)
        return f"{year if len(year) == 4 else '20' + year}-{month:0>2}-{day:0>2}{rest}"

    @cached_property
    def _orders(self) -> set[bool]:
        """True if some date can only have its day first, False if some only its month."""
        dates = (_YEAR_LAST.match(cell.strip()) for cells in self._whole_column() for cell in cells)
        pairs = ((int(date[1]), int(date[3])) for date in dates if date)
        return {first > 12 for first, second in pairs if max(first, second) > 12}
