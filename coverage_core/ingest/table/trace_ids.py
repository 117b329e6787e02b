"""Gives a trace id to the rows that have none."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from coverage_core.ingest.source import Source
from coverage_core.ingest.table.arrays import Vector, arrow, choose, texts
from coverage_core.ingest.table.values import Rows

_PAUSE_SECONDS = 300  # a test that is silent for so long has been started again


class _Dated(NamedTuple):
    """A row of a test that has a time, but neither a trace id nor a trial number."""

    time: float
    verdict: tuple[str, float] | None
    is_call: bool
    batch: int
    row: int


def with_trace_ids(source: Source, batches: Iterable[Rows]) -> Iterator[tuple[Rows, Vector]]:
    """Yield each batch, and which of its rows got their trace id from their test."""
    held: list[Rows] = []  # only all the dated rows of a test show how often it ran
    for rows in batches:
        unnumbered = rows.has("test_id") & ~rows.has("trace_id", "trial")
        if "tool" in rows.texts and "timestamp" in rows.numbers and unnumbered.any():
            held.append(rows.where(unnumbered))
            rows = rows.where(~unnumbered)
        if len(rows):
            yield rows, _fill_in(source, rows)
    for rows, ids in zip(held, _execution_ids(held), strict=True):
        rows.texts["trace_id"] = texts(ids)
        yield rows, rows.has("trace_id") | _fill_in(source, rows)


def content_digests(rows: Rows) -> Vector:
    """Return a number for each row's call, which is the same in every kind of file."""
    contents = zip(
        rows.text("tool").to_pylist(),
        map(_canonical, rows.text("args").to_pylist()),
        rows.text("status").to_pylist(),
        np.round(rows.number("timestamp"), 3).tolist(),
        [""] * len(rows),  # stored results were digested with this field
        strict=True,
    )
    return np.frombuffer(b"".join(map(_digest, contents)), "<u8")


def _fill_in(source: Source, rows: Rows) -> Vector:
    """Give the calls of a trial one id, and a row without a test its own. Mark the former."""
    lacking, of_test = ~rows.has("trace_id"), rows.has("test_id")
    if (lacking | of_test).any():
        source.needs_the_rest()
    derived: Vector = lacking & of_test & rows.has("tool")
    if derived.any():
        _set_ids(rows, derived, _after_test(rows.where(derived)))
    if (alone := lacking & ~of_test).any():
        _set_ids(rows, alone, [source.unnamed() for _ in range(alone.sum())])
    return derived


def _set_ids(rows: Rows, chosen: Vector, ids: list[str]) -> None:
    spread = texts(ids).take(arrow(np.maximum(np.cumsum(chosen) - 1, 0)))
    rows.texts["trace_id"] = choose(chosen, spread, rows.text("trace_id"))


def _after_test(rows: Rows) -> list[str]:
    """Return an id for each row that depends only on its test and its trial number."""
    trace_id = cache(lambda *key: f"trial-{_digest(key).hex()}")
    return list(map(trace_id, rows.text("test_id").to_pylist(), rows.optional("trial")))


def _execution_ids(batches: list[Rows]) -> list[list[str]]:
    """Return a trace id for each row of a test that ran more than once, and "" for the others."""
    by_test: dict[str, list[_Dated]] = defaultdict(list)
    for batch, rows in enumerate(batches):
        scores = np.nan_to_num(rows.number("score")).tolist()
        verdicts = list(zip(rows.text("outcome").to_pylist(), scores, strict=True))
        judged, is_call = rows.has("outcome", "score").tolist(), rows.has("tool").tolist()
        times = rows.optional("timestamp")
        for row, test in enumerate(rows.text("test_id").to_pylist()):
            if (time := times[row]) is not None:
                verdict = verdicts[row] if judged[row] else None
                by_test[test].append(_Dated(time, verdict, is_call[row], batch, row))
    ids = [[""] * len(rows) for rows in batches]
    for test, dated in by_test.items():
        dated.sort(key=lambda row: row.time)
        starts = [at for at in range(1, len(dated)) if _starts_again(dated[at - 1], dated[at])]
        for start, end in pairwise([0, *starts, len(dated)]) if starts else ():
            trace_id = f"trial-{_digest((test, round(dated[start].time, 3))).hex()}"
            for found in dated[start:end]:
                ids[found.batch][found.row] = trace_id
    return ids


def _starts_again(before: _Dated, row: _Dated) -> bool:
    """A test starts again after a pause, or where a later row states another result."""
    two_results = before.verdict and row.verdict and row.time > before.time
    repeats_result = row.verdict == before.verdict and (before.is_call or row.is_call)
    return bool(two_results and not repeats_result) or row.time - before.time >= _PAUSE_SECONDS


@lru_cache(maxsize=1024)
def _canonical(arguments: str) -> bytes | str:
    try:
        return msgspec.json.encode(msgspec.json.decode(arguments), order="sorted")
    except (ValueError, RecursionError):
        return arguments


def _digest(values: tuple[object, ...]) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(values), digest_size=8).digest()
