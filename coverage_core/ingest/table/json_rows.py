"""Reads a table in JSON Lines, or in a JSON array of rows.

DuckDB's `read_json` is two to three times as fast, but it turns the id 1.10 into 1.1, rejects
half an emoji, and skips a bad line without telling which.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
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
from coverage_core.ingest.source import WHOLE, Source
from coverage_core.ingest.stretches import line_breaks
from coverage_core.ingest.table.arrays import Vector, split, texts
from coverage_core.ingest.table.cells import (
    BATCH_BYTES,
    BATCH_ROWS,
    Cells,
    Places,
    Wanted,
    note_unread,
)
from coverage_core.ingest.table.words import known_column

_MOST_KEYS = 200
_MOST_COLUMNS = 1000
_WRAPPERS = ("data", "rows", "records", "items", "results", "logs")
_ROW = msgspec.json.Decoder(dict[str, Raw])
_ABSENT = Raw(b"")

_Chunk = tuple[bytes, Vector, Places]  # a row on each line, and the lines' numbers


@dataclass(frozen=True)
class JsonRows:
    """The `TableFile` for JSON."""

    header: list[str]
    wrapper: str | None  # the key that holds the rows, as in {"data": [...]}
    beside: list[str]  # other keys of that object, which hold rows too
    in_lines: bool

    @classmethod
    def of(cls, source: Source) -> "JsonRows":
        head = Head(source)
        is_one_object = len(head.rows) == 1 and head.start.startswith(b"{")
        lists = (
            [key for key in head.rows[0] if _are_rows(head.rows[0][key])] if is_one_object else []
        )
        wrapper = next((key for key in _WRAPPERS if key in lists), None)
        keys = chain.from_iterable(head.rows[0][wrapper] if wrapper else head.rows)
        beside = [key for key in lists if wrapper and key != wrapper]
        in_lines = not wrapper and bool(re.match(rb"\{[^\r\n]*\}[ \t]*\r?\n\s*\{", head.start))
        return cls(list(dict.fromkeys(keys)), wrapper, beside, in_lines)

    def is_in_lines(self, source: Source) -> bool:
        return self.in_lines

    def batches(self, source: Source, wanted: Wanted) -> Iterator[Cells]:
        note_unread(source, filter(wanted, self.beside))
        decoder = _Decoder(wanted)
        chunks = _line_chunks(source) if self.in_lines else _other_chunks(source, self.wrapper)
        for chunk, lines, places in chunks:
            try:
                columns, size = decoder.columns(chunk)
            except json_documents.FAULTS:
                columns, size = {}, -1
            if size != len(lines):  # some line is bad or empty
                chunk, lines = _good_lines(chunk, lines, source, places)
                columns, size = decoder.columns(chunk)
            if size:
                yield Cells(columns, lines, places)


def _are_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


class _Decoder:
    """Turns chunks of lines into columns of text.

    Structs are much quicker to decode than dicts. So it builds a struct for the keys that it has
    seen, and another one whenever a chunk does not fit.
    """

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._is_text: dict[str, bool] = {}  # by key: whether it has held only strings and nulls
        self._typed: msgspec.json.Decoder[Any] | None = None

    def columns(self, chunk: bytes) -> tuple[dict[str, pa.Array], int]:
        """Return the wanted columns, and the number of rows."""
        # Try the struct at hand, then one for the first lines, and then one for all of them.
        for sample in (b"", chunk[: chunk.find(b"\n", 2**16) + 1], chunk):
            if sample:
                self._learn(_ROW.decode_lines(sample))
            with suppress(msgspec.ValidationError):
                if self._typed:
                    return self._from_structs(self._typed.decode_lines(chunk))
        return self._from_dicts(_ROW.decode_lines(chunk))

    def _learn(self, rows: list[dict[str, Raw]]) -> None:
        for row in rows:
            for key, value in row.items():
                if self._is_text.get(key, True):
                    self._is_text[key] = self._wanted(key) and memoryview(value)[0] in b'"n'
        keys = list(self._is_text)
        if len(keys) > _MOST_KEYS or re.search(r'["\\\x00-\x1f]', "".join(keys)):  # no struct fits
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

    def _from_structs(self, rows: list[Any]) -> tuple[dict[str, pa.Array], int]:
        columns = {}
        for index, (key, is_text) in enumerate(self._is_text.items()):
            if self._wanted(key):
                values = list(map(attrgetter(f"f{index}"), rows))
                columns[key] = _from_strings(values) if is_text else _from_json(values)
        return columns, len(rows)

    def _from_dicts(self, rows: list[dict[str, Raw]]) -> tuple[dict[str, pa.Array], int]:
        # Rows may each have keys of their own, so not all of those can become columns.
        nested = {key for row in rows for key, raw in row.items() if memoryview(raw)[0] in b"[{"}
        keys = list(filter(self._wanted, dict.fromkeys(chain.from_iterable(rows))))
        keys = sorted(keys, key=lambda k: (not known_column(k), k not in nested))[:_MOST_COLUMNS]
        return {key: _from_json([row.get(key, _ABSENT) for row in rows]) for key in keys}, len(rows)


def _from_strings(values: list[Any]) -> pa.Array:
    try:
        return texts(values)
    except TypeError:  # some are null
        return texts([value or "" for value in values])


def _from_json(values: Sequence[Any]) -> pa.Array:
    """Return raw JSON values as text. All but strings keep their spelling: 1.10 is not 1.1."""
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
    """Cut JSON Lines into chunks of whole lines."""
    with source.open() as file:
        for start, end, first, _ in source.stretches or [WHOLE]:
            file.seek(start)
            done, unfinished = first - 1, False
            # Whatever a writer adds after an unfinished line is the rest of that line.
            while not unfinished and (chunk := file.read(min(BATCH_BYTES, end - file.tell()))):
                chunk += (rest := file.readline(min(MAX_RECORD_BYTES + 1, end - file.tell())))
                unfinished = not chunk.endswith(b"\n")
                last = done + line_breaks(chunk) + unfinished
                check_record_size(len(rest), f"{source.name}, {Places().name(last)}")
                places = Places(unfinished_line=last if unfinished else None)
                yield chunk, np.arange(done, last) + 1, places
                done = last
                source.advance(file.tell())


def _other_chunks(source: Source, wrapper: str | None) -> Iterator[_Chunk]:
    """Put the rows of an array, or of indented objects, on a line each."""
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
    """Refuse each bad line of a chunk, and return the others as strict JSON with their numbers."""
    kept = {}
    for line, content in zip(lines.tolist(), chunk.split(b"\n"), strict=False):
        if content := content.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\x1a"):
            try:
                content.decode()
                row = json_documents.decode(content, dict[str, Raw])
                kept[line] = msgspec.json.encode({key: _mended(raw) for key, raw in row.items()})
            except json_documents.FAULTS as fault:
                places.refuse(source, line, json_documents.problem_of(fault))
    return b"\n".join(kept.values()), np.array(list(kept), int)


def _mended(value: Raw) -> Any:
    """Decode a string, which mends half an emoji in it. Other values keep their spelling."""
    return json_documents.decode(bytes(value)) if memoryview(value)[0] in b'"' else value
