"""Reads a table in JSON Lines, or in a JSON array of rows.

DuckDB's `read_json` is two to three times as fast, but it turns the id 1.10 into 1.1, rejects
half an emoji, and skips a bad line without telling which.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Raw

from coverage_core.ingest import json_documents
from coverage_core.ingest.formats import Head
from coverage_core.ingest.limits import MAX_RECORD_BYTES, check_record_size
from coverage_core.ingest.source import Source
from coverage_core.ingest.table.arrays import Vector, split, texts
from coverage_core.ingest.table.cells import BATCH_BYTES, BATCH_ROWS, Cells, Places, Wanted
from coverage_core.ingest.table.words import known_column
from coverage_core.language import tr

_MOST_KEYS = 200
_MOST_COLUMNS = 1000
_WRAPPERS = ("data", "rows", "records", "items", "results", "logs")
_UNREADABLE = (ValueError, RecursionError)
_ROW = msgspec.json.Decoder(dict[str, Raw])
_ABSENT = Raw(b"")

_Chunk = tuple[bytes, Vector, Places]  # a row on each line, and the lines' numbers


@dataclass(frozen=True)
class JsonRows:
    header: list[str]
    wrapper: str | None  # the key that holds the rows
    in_lines: bool

    @classmethod
    def of(cls, source: Source) -> "JsonRows":
        head = Head(source)
        rows = [record for record in head.records if isinstance(record, dict)]
        wrapper = None
        if len(rows) == 1 and head.start.startswith(b"{"):
            wrapper = next((key for key in _WRAPPERS if _are_rows(rows[0].get(key))), None)
        keys = chain.from_iterable(rows[0][wrapper] if wrapper else rows)
        in_lines = not wrapper and bool(re.match(rb"\{[^\r\n]*\}[ \t]*\r?\n\s*\{", head.start))
        return cls(list(dict.fromkeys(keys)), wrapper, in_lines)

    def batches(self, source: Source, wanted: Wanted) -> Iterator[Cells]:
        decoder = _Decoder(wanted)
        chunks = _line_chunks(source) if self.in_lines else _rewritten(source, self.wrapper)
        for chunk, lines, places in chunks:
            try:
                columns, size = decoder.columns(chunk)
            except _UNREADABLE:
                columns, size = {}, -1
            if size != len(lines):
                chunk, lines = _good_lines(chunk, lines, source, places)
                columns, size = decoder.columns(chunk)
            if size:
                yield Cells(columns, lines, places)


def _are_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


class _Decoder:
    """Learns the keys from one chunk, then decodes into structs until a chunk does not fit."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._is_text: dict[str, bool] = {}
        self._typed: msgspec.json.Decoder[Any] | None = None

    def columns(self, chunk: bytes) -> tuple[dict[str, pa.Array], int]:
        try:
            rows = self._decode(chunk)
        except msgspec.ValidationError:
            rows = None
        if rows is None:
            first_lines = chunk[: chunk.find(b"\n", 2**16) + 1 or None]
            for sample in first_lines, chunk:
                self._learn(_ROW.decode_lines(sample))
                try:
                    rows = self._decode(chunk)
                    break
                except msgspec.ValidationError:
                    continue
        if rows is None:
            return self._untyped(_ROW.decode_lines(chunk))
        columns = {}
        for index, (key, is_text) in enumerate(self._is_text.items()):
            if self._wanted(key):
                values = list(map(attrgetter(f"f{index}"), rows))
                columns[key] = _from_strings(values) if is_text else _from_json(values)
        return columns, len(rows)

    def _decode(self, chunk: bytes) -> list[Any] | None:
        return self._typed.decode_lines(chunk) if self._typed else None

    def _learn(self, rows: list[dict[str, Raw]]) -> None:
        for row in rows:
            for key, value in row.items():
                if self._is_text.get(key, True):
                    self._is_text[key] = self._wanted(key) and memoryview(value)[0] in b'"n'
        keys = list(self._is_text)
        if len(keys) > _MOST_KEYS or re.search(r'["\\\x00-\x1f]', "".join(keys)):
            self._is_text, self._typed = {}, None
            return
        fields: list[Any] = [
            (f"f{index}", str | None, "") if is_text else (f"f{index}", Raw, _ABSENT)
            for index, is_text in enumerate(self._is_text.values())
        ]
        names = {f"f{index}": key for index, key in enumerate(keys)}
        struct = msgspec.defstruct(
            "Row", fields, rename=names, forbid_unknown_fields=True, gc=False
        )
        self._typed = msgspec.json.Decoder(struct)

    def _untyped(self, rows: list[dict[str, Raw]]) -> tuple[dict[str, pa.Array], int]:
        # Rows may each have keys of their own, so not all of those can become columns.
        nested = {key for row in rows for key, raw in row.items() if memoryview(raw)[0] in b"[{"}
        keys = list(filter(self._wanted, dict.fromkeys(chain.from_iterable(rows))))
        keys = sorted(keys, key=lambda k: (not known_column(k), k not in nested))[:_MOST_COLUMNS]
        return {key: _from_json([row.get(key, _ABSENT) for row in rows]) for key in keys}, len(rows)


def _from_strings(values: list[Any]) -> pa.Array:
    try:
        return texts(values)
    except TypeError:
        return texts([value or "" for value in values])


def _from_json(values: Sequence[Any]) -> pa.Array:
    """Numbers and objects keep their spelling, so the id 1.10 is not 1.1."""
    joined = b"\n" + b"\n".join(values)  # no value holds a line break
    if re.search(rb'\n["n]', joined) is None:
        array = split(joined[1:], "\n")
        array.validate(full=True)  # nothing has checked yet that it is UTF-8
        if len(array) == len(values):
            return array
    return texts([_value_text(bytes(value)) for value in values])


def _value_text(value: bytes) -> str:
    if value[:1] in (b'"', b"n"):
        return msgspec.json.decode(value) or ""
    return value.decode()


def _line_chunks(source: Source) -> Iterator[_Chunk]:
    done, unfinished = 0, False
    with source.open() as file:
        # Whatever a writer adds after an unfinished line is the rest of that line.
        while not unfinished and (chunk := file.read(BATCH_BYTES)):
            chunk += (rest := file.readline(MAX_RECORD_BYTES + 1))
            unfinished = not chunk.endswith(b"\n")
            last = done + int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == 10)) + unfinished
            check_record_size(len(rest), f"{source.name}, {Places().name(last)}")
            places = Places(unfinished_line=last if unfinished else None)
            yield chunk, np.arange(done, last) + 1, places
            done = last
            source.advance(file.tell())


def _rewritten(source: Source, wrapper: str | None) -> Iterator[_Chunk]:
    """Rows that are laid out in any other way."""
    rows: Iterator[tuple[int, Any]] = json_documents.documents(source)
    if wrapper:
        documents = json_documents.records(source, dict[str, Raw])
        listed = (json_documents.decode(d.get(wrapper, b"[]"), list[Raw]) for _, d in documents)
        rows = enumerate(chain.from_iterable(listed), 1)
    while batch := list(islice(rows, BATCH_ROWS // 4)):
        lines, contents = zip(*batch, strict=True)
        chunk = b"\n".join(bytes(row).replace(b"\n", b" ") for row in contents)
        yield chunk, np.array(lines), Places(in_lines=not wrapper)


def _good_lines(
    chunk: bytes, lines: Vector, source: Source, places: Places
) -> tuple[bytes, Vector]:
    kept = {}
    for line, content in zip(lines.tolist(), chunk.split(b"\n"), strict=False):
        if content := content.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\x1a"):
            try:
                content.decode()
                row = json_documents.decode(content, dict[str, Raw])
                kept[line] = msgspec.json.encode({key: _checked(raw) for key, raw in row.items()})
            except RecursionError:
                places.refuse(source, line, tr("The row is nested too deeply."))
            except ValueError as error:
                problem = tr(
                    "This is not a whole JSON object ({problem}).",
                    problem=getattr(error, "msg", str(error)[:100]),
                )
                places.refuse(source, line, problem)
    return b"\n".join(kept.values()), np.array(list(kept), int)


def _checked(value: Raw) -> Any:
    """A text is decoded, which mends half an emoji. All else keeps its spelling."""
    return json_documents.decode(bytes(value)) if memoryview(value)[0] in b'"' else value
