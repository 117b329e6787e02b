"""From the FILES of a command to readings: find them, unpack them, recognise them."""

import hashlib
import shutil
import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from coverage_core.errors import SkillcovError
from coverage_core.ingest.buckets import is_url
from coverage_core.ingest.downloads import BucketFiles, naming_urls, under_its_url
from coverage_core.ingest.foreign import foreign_format, is_eval_set, only_expected_calls
from coverage_core.ingest.formats import Format, Head, recognise
from coverage_core.ingest.limits import nesting_limit
from coverage_core.ingest.paths import files_under, refuse_a_history
from coverage_core.ingest.scratch import Scratch, scratch_space
from coverage_core.ingest.source import Reading, ReadOptions, Record, Source
from coverage_core.ingest.stretches import cut
from coverage_core.ingest.table.datasets import (
    Dataset,
    datasets_of,
    digest_in_partitions,
    is_side_file,
)
from coverage_core.ingest.unpacking import plain_copy
from coverage_core.ingest.xml_documents import root_name
from coverage_core.language import tr
from coverage_core.records import Call, RunInfo, Trace, Trial

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BINARY_SUFFIXES = (".eval", ".parquet", ".xlsx")
_SUFFIXES = (*_BINARY_SUFFIXES, ".xml", ".csv", ".tsv")
_STANDARD_INPUT = Path("-")


class _Input(NamedTuple):
    given: str | Path
    files: list[Path]
    named: bool  # the user named just that one file
    may_hold_nothing: bool  # as when its logs were all read before


def read_inputs(
    inputs: Sequence[str | Path], options: ReadOptions, seen: set[str] | None = None
) -> Iterator[Reading]:
    """Yield a reading for each file. Spend its records before asking for the next one.

    Files whose mark is in `seen` are left unread, and `seen` then holds the marks of all the files.
    A mark changes with the file's size and time.
    """
    with scratch_space() as scratch, naming_urls(scratch):
        marks: set[str] = set()
        found = [_input(given, scratch, seen, marks) for given in inputs]
        for reading in _readings(found, options):
            yield under_its_url(reading, scratch)
    if seen is not None:
        seen.clear()
        seen.update(marks)


def _input(given: str | Path, scratch: Scratch, seen: set[str] | None, marks: set[str]) -> _Input:
    def is_new(name: str, stamp: str) -> bool:
        marks.add(mark := hashlib.sha256(f"{name!r} {stamp}".encode()).hexdigest()[:16])
        # Without its table's old parts beside it, an aborted attempt would pass for a new part.
        return seen is None or not (mark in seen or is_side_file(Path(name)))

    if is_url(given):
        bucket = BucketFiles(str(given))
        refuse_a_history(given, bucket.stamps)
        urls = [url for url, stamp in bucket.stamps.items() if is_new(url, stamp)]
        files = bucket.download(urls, scratch)
        return _Input(given, files, bucket.named, len(urls) < len(bucket.stamps))
    path = Path(given)
    with _os_errors(path):
        named = path == _STANDARD_INPUT or (path.exists() and not path.is_dir())
        files = [path] if named else files_under(path)
        refuse_a_history(given, files)
        if seen is None:
            return _Input(path, files, named, may_hold_nothing=False)
        stats = ((file, file.stat()) for file in files)
        new = [f for f, s in stats if is_new(str(f.resolve()), f"{s.st_size} {s.st_mtime_ns}")]
    return _Input(path, new, named, len(new) < len(files) or not files)


def _readings(found: list[_Input], options: ReadOptions) -> Iterator[Reading]:
    known: dict[Path, bool] = {}  # the files read so far, and whether they were ours
    datasets = datasets_of(file for each in found for file in each.files)
    for given, files, named, may_hold_nothing in found:
        waiting = deque(files)
        while waiting:
            path = waiting.popleft()
            real = path.resolve()
            if real not in known and (dataset := datasets.get(path)):
                members = dataset.parts + dataset.side_files
                if whole := _dataset_reading(dataset, options):
                    known |= {member.resolve(): True for member in members}
                    yield whole
                datasets = {file: other for file, other in datasets.items() if other is not dataset}
            if real not in known:
                with _reading(path, options, named) as reading:
                    waits = bool(reading.source.notes) and options.growing
                    known[real] = bool(reading.format) or waits
                    if known[real] or not named:
                        yield reading
                waiting += reading.source.companions
        if not (may_hold_nothing or any(known[path.resolve()] for path in files)):
            raise SkillcovError(
                tr(
                    "{file}: found no log, test result or table in a format that skillcov reads. "
                    "docs/reference/sources.md lists them; for a table of your own, name its "
                    "columns with --column, as in --column tool=action_name.",
                    file=given,
                )
            )


def _dataset_reading(dataset: Dataset, options: ReadOptions) -> Reading | None:
    """None unless its parts are those of a plain table."""
    first = dataset.parts[0]
    with _os_errors(dataset.folder):
        found = _format_of(Source(str(first), first, options), named=True)
        if found is None or found.name != "table":
            return None
        source = Source(str(dataset.folder), first, options, parts=dataset.parts)
        digest = digest_in_partitions({part: _digest(part) for part in dataset.parts})
    return Reading(source, found.name, digest, _records(found, source))


@contextmanager
def _os_errors(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise SkillcovError(
            tr(
                "{file}: it cannot be read ({detail}). Check the path and its permissions.",
                file=path,
                detail=fault.strerror or fault,
            )
        ) from None


@contextmanager
def _reading(path: Path, options: ReadOptions, named: bool) -> Iterator[Reading]:
    with scratch_space() as scratch:
        name = tr("standard input") if path == _STANDARD_INPUT else str(path)
        with _os_errors(name), nesting_limit(name):
            plain = plain_copy(_rereadable(path, scratch), name, scratch)
            source = Source(name, plain, options)
            found = _format_of(source, named)
            stretches = cut(source, found.in_stretches) if found else []
            content = stretches[-1].digest if stretches else _digest(plain) if found else ""
        if found is None:
            yield Reading(source, None, "", [])
        else:
            digest = digest_in_partitions({path: content})
            with closing(_records(found, source)) as records:
                yield Reading(source, found.name, digest, records, stretches, found.read)


def table_header(path: Path) -> list[str]:
    """Return the names of a file's columns, or none if it cannot be read as a table."""
    from coverage_core.ingest.table.reading import tables
    from coverage_core.ingest.table.rows import containers

    with scratch_space() as scratch, suppress(SkillcovError), nesting_limit(path.name):
        source = Source(path.name, plain_copy(path, path.name, scratch))
        found = tables(source) or containers(source, any_header=True)
        names = (name for each in found for name in each.header)
        return list(dict.fromkeys(filter(None, names)))
    return []


def _rereadable(path: Path, scratch: Scratch) -> Path:
    if path != _STANDARD_INPUT and path.is_file():
        return path
    target = scratch.file("input")
    with target.open("wb") as copy:
        if path == _STANDARD_INPUT:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return target


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb", 0) as file:
        while chunk := file.read(2**16):  # `file_digest` clears a large buffer for each file
            digest.update(chunk)
    return digest.hexdigest()


def _format_of(source: Source, named: bool) -> Format | None:
    """A file that we can name but not read is refused or, in a folder, passed over with a note."""
    head = Head(source)
    if found := recognise(head):
        return found
    from coverage_core.ingest.table import reading as table  # it imports pyarrow

    refusal = foreign_format(head)
    if not refusal and head.start and table.is_table(source):
        # `discover` can use the queries of an eval set, so the table's reader refuses a named one.
        if named or not table.is_eval_table(source):
            return Format("table", 0, bool, table.read_table, table.if_no_calls, table.is_in_lines)
        refusal = only_expected_calls()
    _refuse_if_damaged(head)
    refusal = refusal or (only_expected_calls() if is_eval_set(head) else None)
    if refusal and named:
        raise SkillcovError(f"{source.name}: {refusal}")
    if refusal:
        source.notes.append(refusal)
    return None


def _refuse_if_damaged(head: Head) -> None:
    """A lost log must not pass for a file that is none of ours."""
    source = head.source
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    if suffix in _JSON_SUFFIXES or b"".join(head.start[:200].split()).startswith((b'{"', b'[{"')):
        head.check_intact()
        empty = not head.records or head.records == [{}] or _is_empty_export(head.records[0])
    else:
        empty = suffix in _SUFFIXES and not head.start.strip(b"\0")
    if empty and not source.notes:
        raise SkillcovError(
            tr("{file}: it holds no records. Export it again, or remove it.", file=source.name)
        )
    not_xml = suffix == ".xml" and not (head.start.startswith(b"<") and root_name(head.start))
    if not_xml or (suffix in _BINARY_SUFFIXES and not head.start.startswith((b"PK\3", b"PAR1"))):
        raise SkillcovError(
            tr("{file}: it is damaged. Export it again, or remove it.", file=source.name)
        )


def _is_empty_export(record: object) -> bool:
    keys = ("data", "spans", "messages", "observations", "runs", "traces")
    return isinstance(record, dict) and any(record.get(key) == [] for key in keys)


def _records(found: Format, source: Source) -> Generator[Record, None, None]:
    traces = calls = results = False
    with _os_errors(source.name), nesting_limit(source.name):
        for record in found.read(source):
            if isinstance(record, Trial):
                results = True
            elif not (calls or isinstance(record, RunInfo)):
                traces = True
                calls = (
                    _has_tools(record.calls) if isinstance(record, Trace) else bool(record.calls)
                )
            yield record
        source.advance(source.path.stat().st_size)
    if not calls and (traces or not (results or source.notes)):
        advice = " " + found.if_no_calls() if found.if_no_calls else ""
        source.notes.append(tr("It holds no tool calls.") + advice)


def _has_tools(calls: list[Call]) -> bool:
    return any(call.kind == "tool" for call in calls)
