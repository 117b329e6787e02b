"""Spans through `skillcov collect`, from the first request until they are in the database."""

import base64
import http.client
import os
import random
import re
import sys
import time
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.logs import Json, synthetic_spans
from benchmarks.timing import Bench

USUAL_SPANS = 100_000
SPANS_PER_REQUEST = 512  # the default of the SDKs
_IDS = ("traceId", "spanId", "parentSpanId")


def run(bench: Bench) -> None:
    count = USUAL_SPANS * bench.scale
    for kind, encode in (("x-protobuf", as_protobuf), ("json", _json)):
        spans, calls = islice(synthetic_spans(random.Random(bench.seed)), count), 0
        with (requests := bench.folder / "requests").open("wb") as file:
            while batch := list(islice(spans, SPANS_PER_REQUEST)):
                calls += sum(span["name"].startswith("execute_tool") for span in batch)
                file.write(len(body := encode(batch)).to_bytes(4) + body)
        sender = f"from benchmarks.collect import send; send({str(requests)!r}, {kind!r})"
        work = f"collect {count:,} spans, {kind.removeprefix('x-')}"
        options = ["--production", "--db", f"{kind}.duckdb"]
        row = bench.skillcov(work, "collect", *options, "--", sys.executable, "-c", sender)
        added = re.findall(r"([\d,]+) tool calls", row.output)
        if sum(int(number.replace(",", "")) for number in added) != calls:
            raise RuntimeError(f"{work}: {calls} calls were sent, but: {row.output}")
        [sending] = map(float, re.findall(r"sent in ([\d.]+)", row.output))
        rates = f"{count / sending:,.0f} acknowledged, {count / row.seconds:,.0f} stored"
        print(f"| spans a second: {rates} | | | | |")


def send(path: str, kind: str) -> None:
    """Post the prepared requests one after another, as an exporter does."""
    url = urlsplit(os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"])
    connection, began = http.client.HTTPConnection(url.netloc), time.perf_counter()
    with Path(path).open("rb") as file:
        while length := int.from_bytes(file.read(4)):
            headers = {"content-type": f"application/{kind}"}
            connection.request("POST", url.path, file.read(length), headers)
            connection.getresponse().read()
    print(f"sent in {time.perf_counter() - began:.3f}")


def _json(spans: list[Json]) -> bytes:
    return msgspec.json.encode({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def as_protobuf(spans: list[Json]) -> bytes:
    """Return the body of one request."""
    for span in spans:
        span |= {k: base64.b64encode(bytes.fromhex(span[k])).decode() for k in _IDS if k in span}
    return ParseDict(msgspec.json.decode(_json(spans)), TracesData()).SerializeToString()
