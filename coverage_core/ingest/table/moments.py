"""Reads a column of times as Unix seconds."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverage_core.ingest.table.arrays import Vector, arrow, filled, vector
from coverage_core.ingest.times import YEAR_LAST, parse_time
from coverage_core.language import tr

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+(?P<zone>Z|[+-][\d:]+)?)?")
_SINCE_EPOCH = re.compile(r"1\d{9}(?P<fraction>(\d{3}){0,3})(\.\d+)?")
_SHORT_YEAR = re.compile(r"^(\d\d?([-/.])\d\d?\2)(\d\d)\b")
_SERIAL = re.compile(r"[2-9]\d{4}([.,]\d+)?")  # Excel's days, from 1954 on
_EXCEL_EPOCH = datetime(1899, 12, 30)
_QUARTER_HOUR = 900  # a zone changes its offset only on one


class Moments:
    """Reads the times of one table. `whole_column` is read only if a date is ambiguous."""

    def __init__(self, zone: tzinfo, whole_column: Callable[[], Iterable[list[str]]]) -> None:
        self._zone = zone
        self._whole_column = whole_column

    def at_once(self, cells: pa.Array) -> Vector | None:
        """Read a batch quickly. Return None unless it is all ISO text or all Unix time."""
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
        """Read one cell, however it was typed. Raise `ValueError` with what is wrong."""
        if cell in ("", "0"):
            return None
        value: str | datetime = _with_century(cell)
        if _SERIAL.fullmatch(cell):
            days = float(cell.replace(",", "."))
            value = _EXCEL_EPOCH + timedelta(milliseconds=round(days * 86_400_000))
        elif re.fullmatch(r"\d+,\d+(E\+\d+)?", cell):
            value = cell.replace(",", ".")
        if (seconds := parse_time(value, self._zone)) is not None:
            return seconds
        if parse_time(value, self._zone, day_first=True) is None:
            raise ValueError(
                tr(
                    "“{value}” is not a date and time. Write it as 2026-01-31 14:05:00, or leave "
                    "the times out with --column timestamp=",
                    value=cell[:60],
                )
            )
        if self._day_first is None:
            raise ValueError(
                tr(
                    "“{value}” may have the day or the month first, and the rest of the column "
                    "does not tell. Write dates as 2026-01-31.",
                    value=cell[:60],
                )
            )
        return parse_time(value, self._zone, self._day_first)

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

    @cached_property
    def _day_first(self) -> bool | None:
        """Tell whether the day comes first, if the column's dates with a day above 12 agree."""
        cells = (_with_century(cell.strip()) for batch in self._whole_column() for cell in batch)
        pairs = ((int(date[1]), int(date[3])) for date in map(YEAR_LAST.match, cells) if date)
        orders = {first > 12 for first, second in pairs if max(first, second) > 12}
        return orders.pop() if len(orders) == 1 else None


def _with_century(cell: str) -> str:
    return _SHORT_YEAR.sub(r"\g<1>20\3", cell)
