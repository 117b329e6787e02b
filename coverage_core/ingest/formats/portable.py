"""The file of `pytest --skillcov-out`: JSON Lines of records, between a first and a last line."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from coverage_core.errors import SkillcovError
from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.json_documents import records
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.masking.records import masked
from coverage_core.ingest.source import Record, Source
from coverage_core.ingest.values import dig
from coverage_core.language import tr
from coverage_core.records import RunInfo, Trace, Trial

NAME = "skillcov"
VERSION = 2
_RAN = ("passed", "failed")


class _Start(Struct, tag=NAME):
    version: int


class _End(Struct, tag="end"):
    records: int


def portable_file(run: RunInfo, results: Sequence[Trace | Trial], masker: Masker) -> bytes:
    """Return the file's content. It is masked, because it leaves the machine as a CI artifact."""
    run = msgspec.structs.replace(run, labels=masker.value(run.labels))
    body = [run, *(masked(record, masker) for record in results)]
    return msgspec.json.Encoder().encode_lines([_Start(VERSION), *body, _End(len(body))])


def _recognises(head: Head) -> bool:
    return bool(head.records) and dig(head.records[0], "type") == NAME


def _read(source: Source) -> Iterator[Record]:
    line, unconfirmed = 1, 0  # lines that no end mark has vouched for yet
    version, has_traces = VERSION, False
    older: list[Trial] = []
    for line, record in records(source, _Start | RunInfo | Trace | Trial | _End):  # noqa: B007
        if isinstance(record, _End):
            unconfirmed -= 1 + record.records
            continue
        unconfirmed += 1
        if isinstance(record, _Start):
            _check_version(version := record.version, source)
            continue
        has_traces |= isinstance(record, Trace)
        if version == 1 and isinstance(record, Trial):
            older.append(record)
        else:
            yield record
    # Format 1 shows `confirm=False` only as a test that ran and, unlike the others, has no trace.
    for trial in older:
        trial.confirm = not (has_traces and trial.outcome in _RAN and trial.trace_id is None)
        yield trial
    if unconfirmed:
        source.bad_record(
            tr("line {number}", number=line),
            tr("the file is cut off or has lost lines; fetch it again, or run the tests again."),
        )


def _check_version(version: int, source: Source) -> None:
    if version not in range(1, VERSION + 1):
        raise SkillcovError(
            tr(
                "{file} has result format {found}, and this skillcov reads format {known}. "
                "Upgrade skillcov.",
                file=source.name,
                found=version,
                known=VERSION,
            )
        )


FORMAT = Format(NAME, 1, _recognises, _read)
