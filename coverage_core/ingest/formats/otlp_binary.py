"""OTLP as protobuf: export requests one after another, bare or each behind its length."""

from collections.abc import Iterator
from typing import BinaryIO

from coverage_core.ingest.formats import Format, Head
from coverage_core.ingest.limits import check_record_size
from coverage_core.ingest.source import Record, Source
from coverage_core.ingest.spans.conventions import Span
from coverage_core.ingest.spans.tree import if_no_calls, traces_of_spans
from coverage_core.ingest.unpacking import is_binary_otlp
from coverage_core.language import tr

_RESOURCE = b"\n"  # protobuf's tag for the only field of a request
_LENGTH_BYTES = 4  # the Collector's file exporter puts each request's length before it


def _recognises(head: Head) -> bool:
    with head.source.open() as file:
        return is_binary_otlp(file)


def _read(source: Source) -> Iterator[Record]:
    return traces_of_spans(source, _spans(source))


def _spans(source: Source) -> Iterator[Span]:
    from google.protobuf.message import DecodeError

    with source.open() as file:
        is_bare = file.read(1) == _RESOURCE
        size = file.seek(0, 2)
        file.seek(0)
        while (position := file.tell()) < size:
            source.advance(position)
            try:
                yield from _next_resource(file) if is_bare else _next_request(file, source)
            except (DecodeError, ValueError, OverflowError, MemoryError):
                # A log that is still being written ends in half a request, which can wait.
                place = tr("byte {number}", number=position)
                problem = tr("the spans from here on are damaged or cut off.")
                if source.options.growing and file.tell() >= size and position:
                    source.notes.append(f"{place}: {problem}")
                else:
                    source.bad_record(place, problem)
                return


def _next_resource(file: BinaryIO) -> list[Span]:
    """Read one resource at a time, so that a file of any size fits in memory."""
    from google.protobuf.proto import parse_length_prefixed
    from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

    from coverage_core.ingest.spans.protobuf import spans_of_resource

    resource = parse_length_prefixed(ResourceSpans, file) if file.read(1) == _RESOURCE else None  # type: ignore[arg-type]
    if resource is None:
        raise ValueError
    return spans_of_resource(resource)


def _next_request(file: BinaryIO, source: Source) -> list[Span]:
    from coverage_core.ingest.spans.protobuf import spans_in_export

    prefix = file.read(_LENGTH_BYTES)
    check_record_size(length := int.from_bytes(prefix), source.name)
    content = file.read(length)
    if len(prefix + content) < _LENGTH_BYTES + length:
        raise ValueError
    return spans_in_export(content)


FORMAT = Format("otel", 0, _recognises, _read, if_no_calls)
