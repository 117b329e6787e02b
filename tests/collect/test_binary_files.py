import gzip
from pathlib import Path

import pytest


def framed(request):
    return len(request).to_bytes(4) + request


@pytest.mark.parametrize("wrap", [bytes, framed, gzip.compress])
def test_a_binary_file_gives_what_its_json_gives(skillcov, otlp, stored, wrap):
    spans = otlp.conversation(1, "去杭州的火车") + otlp.conversation(2)
    Path("spans.json").write_bytes(otlp.json(spans))
    Path("spans.pb").write_bytes(wrap(otlp.protobuf(spans[:3])) + wrap(otlp.protobuf(spans[3:])))
    assert skillcov("ingest", "spans.json", "--db", "json.duckdb").code == 0
    assert "(otel): 2 traces, 4 tool calls" in skillcov("ingest", "spans.pb").out
    assert stored() == stored("json.duckdb")


@pytest.mark.parametrize("wrap", [bytes, framed])
def test_a_file_that_is_cut_off_is_refused_with_its_place(skillcov, otlp, wrap):
    first, second = (wrap(otlp.protobuf(otlp.conversation(trace))) for trace in (1, 2))
    Path("spans.pb").write_bytes(first + second[:-9])
    refused = skillcov("ingest", "spans.pb")
    assert refused.code == 2 and f"spans.pb, byte {len(first)}" in refused.err
    assert "This run is partial" in skillcov("ingest", "spans.pb", "--skip-bad").out
    assert "1 traces" in skillcov("ingest", "spans.pb", "--production").out
