"""Streams the records of a JSON file, each with the number of the line on which it starts.

A record is a line of JSON Lines, an element of a top-level array, or a top-level object, of which
there may be several in a row. In a large file, the elements of a wrapped array are records too.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from os import SEEK_END
from typing import Any, BinaryIO, TypeVar

import msgspec

from coverage_core.ingest.limits import MAX_RECORD_BYTES, check_record_size, too_deep
from coverage_core.ingest.source import WHOLE, BadRecord, Source
from coverage_core.language import tr

T = TypeVar("T")

_CHUNK = 2**18
_NEWLINE = ord("\n")
_LONGEST_PROBED_LINE = 2**24
_BETWEEN_VALUES = re.compile(r"[\s,\x1a\ufeff]*")
_WRAPPER = re.compile(r'{\s*"(?:(?P<otlp>resourceSpans|batches)|data|spans|runs)"\s*:\s*\[')
_END_OF_VALUE = json.JSONDecoder(object_pairs_hook=len, parse_int=len, strict=False).raw_decode
FAULTS = (ValueError, RecursionError, BadRecord)


def records(source: Source, shape: Any = Any) -> Iterator[tuple[int, Any]]:
    """Yield each record's line and its value as `shape`. One that does not fit is refused."""
    for line, raw in documents(source):
        try:
            yield line, decode(raw, shape)
        except FAULTS as fault:
            source.bad_record(_line(line), problem_of(fault))


def converted(
    source: Source, convert: Callable[[Any], Iterable[T]], shape: Any = Any
) -> Iterator[T]:
    """Yield what `convert` makes of each record. It may raise `BadRecord` or fail a validation.

    With the shape `bytes`, it is given the record's text to decode for itself.
    """
    for line, raw in documents(source):
        try:
            yield from convert(raw if shape is bytes else decode(raw, shape))
        except FAULTS as fault:
            source.bad_record(_line(line), problem_of(fault))


def each(
    source: Source, key: str, entries: Iterable[Any], convert: Callable[[Any], Iterable[T]]
) -> Iterator[T]:
    """Do as `converted` does for the entries under one key, of which any may be bad by itself."""
    for index, entry in enumerate(entries):
        try:
            yield from list(convert(entry))
        except FAULTS as fault:
            source.bad_record(f"{key}[{index}]", problem_of(fault))


def decode(raw: bytes, shape: Any = Any) -> Any:
    """Decode JSON as `shape`, and put up with the two usual departures from the standard."""
    try:
        return _decoder(shape)(raw)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        # Python writes NaN, and JavaScript half an emoji where it cuts a text. Neither is JSON.
        value = json.loads(raw, parse_constant=lambda _: None, strict=False)
        return _decoder(shape)(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def documents(source: Source) -> Iterator[tuple[int, bytes]]:
    """Yield each record's line and its text, which need not be valid."""
    by_line = source.stretches or is_json_lines(source)
    with source.open() as file:
        yield from _lines(file, source) if by_line else _Values(file, source)


@cache
def _decoder(shape: Any) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(shape, strict=False).decode


def _line(number: int) -> str:
    return tr("line {number}", number=number)


def problem_of(fault: Exception) -> str:
    """Say what is wrong with a record, given one of the `FAULTS` that reading it raised."""
    if isinstance(fault, BadRecord):
        return str(fault)
    if isinstance(fault, RecursionError):
        return too_deep()
    if isinstance(fault, msgspec.ValidationError):
        return tr("this record does not fit its format ({detail}).", detail=fault)
    detail = fault.msg if isinstance(fault, json.JSONDecodeError) else str(fault)[:200]
    return tr("this is not valid JSON; it may be cut off ({detail}).", detail=detail)


def _is_whole(raw: bytes) -> bool:
    try:
        decode(raw, msgspec.Raw)
    except FAULTS:
        return False
    return True


def is_json_lines(source: Source) -> bool:
    """Tell whether a file has one record a line."""
    with source.open() as file:
        lines = filter(bytes.strip, iter(lambda: file.readline(_LONGEST_PROBED_LINE), b""))
        first = next(lines, b"").strip()
        if first.startswith(b"["):
            return next(lines, None) is not None and _is_whole(first)
        # Where the first line is damaged, the next one tells.
        return _is_whole(first) or ((second := next(lines, b""))[:1] == b"{" and _is_whole(second))


def _note_unfinished(source: Source, line: int) -> None:
    source.notes.append(
        tr("Line {number} is still being written. It waits for the next ingest.", number=line)
    )


def _lines(file: BinaryIO, source: Source) -> Iterator[tuple[int, bytes]]:
    """Yield the lines that are not empty, with the source's position at the start of each."""
    next_report = 0
    for start, end, number, _ in source.stretches or [WHOLE]:
        file.seek(start)
        while start < end and (line := file.readline(MAX_RECORD_BYTES + 1)):
            source.position = start
            if start >= next_report:
                source.advance(start)
                next_report = start + _CHUNK
            is_ended = line[-1] == _NEWLINE
            if not is_ended:
                check_record_size(len(line), f"{source.name}, {_line(number)}")
            if len(line) > 200 or line.strip(b" \t\r\n\x1a"):
                if not is_ended and source.options.growing and not _is_whole(line):
                    _note_unfinished(source, number)
                    return
                yield number, line
            start += len(line)
            number += 1


class _Values:
    """Finds where values end in text that is not laid out one record a line."""

    def __init__(self, file: BinaryIO, source: Source) -> None:
        self._file, self._source = file, source
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._text, self._at, self._line = "", 0, 1

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        is_large = self._file.seek(0, SEEK_END) > _LONGEST_PROBED_LINE
        self._file.seek(0)
        is_array = self._next_symbol() == "["
        try:
            if is_array:
                self._at += 1
                yield from self._elements()
                if self._next_symbol():
                    raise BadRecord(tr("there is more after the closing ]."))
            while self._next_symbol():
                if is_large and (wrapper := _WRAPPER.match(self._text, self._at)):
                    yield from self._unwrapped(wrapper)
                else:
                    yield self._value()
        except (json.JSONDecodeError, RecursionError, BadRecord) as fault:
            self._give_up(fault, may_grow=not is_array)

    def _elements(self) -> Iterator[tuple[int, bytes]]:
        while (symbol := self._next_symbol()) != "]":
            if not symbol:
                raise BadRecord(tr("the file is cut off before its end."))
            yield self._value()
        self._at += 1

    def _unwrapped(self, wrapper: re.Match[str]) -> Iterator[tuple[int, bytes]]:
        """Yield the elements of the array that an object opens with, and skip its other keys."""
        self._move_to(wrapper.end())
        for line, raw in self._elements():
            yield line, b'{"resourceSpans":[%b]}' % raw if wrapper["otlp"] else raw
        self._text, self._at = '{"":0' + self._text[self._at :], 0
        self._value()

    def _value(self) -> tuple[int, bytes]:
        end = self._end_of_value()
        found = self._line, self._text[self._at : end].encode(errors="surrogateescape")
        self._move_to(end)
        return found

    def _next_symbol(self) -> str:
        while True:
            gap = _BETWEEN_VALUES.match(self._text, self._at)
            self._move_to(gap.end() if gap else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _end_of_value(self) -> int:
        while True:
            try:
                return _END_OF_VALUE(self._text, self._at)[1]
            except json.JSONDecodeError as fault:
                if not (_ran_out(fault) and self._read_more()):
                    raise

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        check_record_size(held, f"{self._source.name}, {_line(self._line)}")
        chunk = self._file.read(min(max(_CHUNK, 7 * held), MAX_RECORD_BYTES + 1 - held))
        if chunk:
            self._text, self._at = self._text[self._at :] + self._decode(chunk), 0
            self._source.advance(self._file.tell())
        return bool(chunk)

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _give_up(self, fault: Exception, may_grow: bool) -> None:
        if isinstance(fault, json.JSONDecodeError):
            if may_grow and self._source.options.growing and _ran_out(fault):
                _note_unfinished(self._source, self._line)
                return
            self._move_to(fault.pos)
        self._source.bad_record(_line(self._line), problem_of(fault))


def _ran_out(fault: json.JSONDecodeError) -> bool:
    return fault.msg.startswith("Unterminated") or len(fault.doc) - fault.pos < 12
