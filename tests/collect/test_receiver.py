import gzip
import random
import time
from pathlib import Path

import pytest

from coverage_core.api import Destination, Project
from coverage_core.capture.receiver import server
from coverage_core.capture.receiver.environment import exporter_variables, override_notice
from coverage_core.capture.receiver.server import Receiver
from coverage_core.ingest.failures import call_status
from coverage_core.ingest.inputs import read_inputs
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.masking.records import masked
from coverage_core.ingest.source import ReadOptions
from coverage_core.ingest.spans import tree
from coverage_core.ingest.spans.gist import Gists
from coverage_core.store import spool as spools

PERSONAL = "I am ann@example.com, guest G-774411, key sk-abcdefghijklmnopqrstuvwxyz012345"


@pytest.fixture
def kept():
    return []


@pytest.fixture
def receiver(kept):
    with Receiver(lambda spans, origin: kept.extend(spans)) as listening:
        yield listening


def test_spans_in_any_order_and_twice_are_stored_as_one_file_of_them(project, otlp, stored):
    spans = [span for trace in range(1, 9) for span in otlp.conversation(trace, PERSONAL)]
    Path("spans.json").write_bytes(otlp.json(spans))
    Project(db="file.duckdb").ingest("spans.json", run="a")
    sent = spans + spans[::2]
    random.Random(1).shuffle(sent)
    with project.spool(Destination("a")) as spool:
        with Receiver(spool.add) as receiver:
            for start in range(0, len(sent), 3):
                body = (otlp.json if start % 2 else otlp.protobuf)(sent[start : start + 3])
                assert otlp.post(receiver.url, body) == 200
        project.store_spool(spool)
    assert stored() == stored("file.duckdb")
    assert [(s["tool"], s["status"]) for s in stored()[1]] == [
        ("search", "ok"),
        ("book", "error"),
    ] * 8


def test_production_waits_for_a_trace_to_end_and_takes_late_spans(
    project, otlp, stored, monkeypatch
):
    root, agent, search, inner, book = otlp.conversation()
    monkeypatch.setattr(spools, "QUIET_WHEN_ENDED", 0)
    with project.spool(Destination(production=True)) as spool, Receiver(spool.add) as receiver:
        for batch, tools in [
            ([agent, search], []),
            ([root], ["search"]),
            ([inner, book], ["search", "book"]),
            ([agent, inner], ["search", "book"]),
        ]:
            otlp.post(receiver.url, otlp.protobuf(batch))
            project.store_spool(spool, everything=False)
            assert [step["tool"] for step in stored()[1]] == tools
        assert not spool.has_traces()


def test_a_new_receiver_finishes_the_traces_of_one_that_crashed(project, otlp, stored):
    spans, to = otlp.conversation(), Destination(production=True)
    with project.spool(to) as spool, Receiver(spool.add) as receiver:
        otlp.post(receiver.url, otlp.protobuf([spans[1], spans[3]]))
    restarted = Project()
    with restarted.spool(to) as spool:
        with Receiver(spool.add) as receiver:
            otlp.post(receiver.url, otlp.protobuf(spans[::2]))
        restarted.store_spool(spool)
    assert [step["tool"] for step in stored()[1]] == ["search", "book"]


def test_an_error_is_known_before_a_mask_hides_it(otlp):
    body = otlp.json([otlp.span(1, 1, tool__name="pay", output__value="Error: declined")])
    [gist] = Gists(Masker({"word": "Error"})).of(server._spans_in(body, "application/json"))
    assert gist.call.status == "error" and "Error" not in gist.call.result


def test_a_span_that_comes_while_its_trace_is_stored_is_not_lost(project, otlp, monkeypatch):
    monkeypatch.setattr(spools, "QUIET_WHEN_ENDED", -60)
    spans = otlp.conversation()
    with project.spool(Destination(production=True)) as spool, Receiver(spool.add) as receiver:
        otlp.post(receiver.url, otlp.json(spans[:4]))
        with spool.taking(everything=False) as taken:
            assert len(list(taken)) == 1
            otlp.post(receiver.url, otlp.json(spans[4:]))
        assert spool.has_traces()


def test_stored_traces_leave_the_spool_in_time(project, otlp, monkeypatch):
    monkeypatch.setattr(spools, "QUIET_WHEN_ENDED", 0)
    monkeypatch.setattr(spools, "KEPT_WHEN_STORED", 0)
    with project.spool(Destination(production=True)) as spool, Receiver(spool.add) as receiver:
        otlp.post(receiver.url, otlp.protobuf(otlp.conversation()))
        time.sleep(0.01)
        project.store_spool(spool, everything=False)
        assert spool._db.execute("SELECT count(*) FROM parts").fetchone() == (0,)


def test_nothing_unmasked_is_written(project, otlp, write, tmp_path):
    write("skills.yaml", "mask: {guest: 'G-\\d{6}'}\nskills: [{id: S1, name: Search}]")
    spans = otlp.conversation(said=PERSONAL, test_id="test[ann@example.com]", other=PERSONAL)
    for span in spans:
        span["name"] = "for ann@example.com"
    spans[-1]["status"]["message"] = PERSONAL
    with project.spool(Destination("a", labels={"by": "ann@example.com"})) as spool:
        with Receiver(spool.add) as receiver:
            assert otlp.post(receiver.url, otlp.protobuf(spans)) == 200
        on_disk = b"".join(f.read_bytes() for f in tmp_path.rglob("*.spool/*"))
    assert b"I am <email:" in on_disk
    assert not [word for word in (b"ann@", b"774411", b"abcdefghij") if word in on_disk]


def test_gists_of_real_spans_make_the_same_traces(real_data, monkeypatch):
    groups, traces_in, masker = [], tree.traces_in, Masker()
    monkeypatch.setattr(tree, "traces_in", lambda spans: groups.append(spans) or [])
    for reading in read_inputs([real_data / "logs"], ReadOptions(skip_bad=True)):
        if reading.format in ("otel", "jaeger", "langfuse", "langsmith", "mlflow"):
            list(reading.records)

    def as_stored(spans):
        traces = traces_in(spans)
        for call in (call for trace in traces for call in trace.calls if call.kind == "tool"):
            call.status = call_status(call.status, call.result)
        return [masked(trace, masker) for trace in traces]

    assert len(groups) > 5
    for spans in groups:
        assert as_stored(Gists(masker).of(spans)) == as_stored(spans)


@pytest.mark.parametrize(
    "body, headers, status",
    [
        (b"\n\xff\xff", {}, 400),
        (b'{"resourceSpans": [', {}, 400),
        (b'{"resourceSpans": 3}', {}, 400),
        (b'{"messages": []}', {}, 400),
        (
            b'{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "x", "spanId": "y"}]}]}]}',
            {},
            400,
        ),
        (b"[" * 1_500, {"content_type": "application/json"}, 400),
        (b"not gzip", {"content_encoding": "gzip"}, 400),
        (gzip.compress(b"\n\0")[:-4], {"content_encoding": "gzip"}, 400),
        (b"{}", {"content_encoding": "br"}, 415),
        (b"{}", {"content_type": "text/plain"}, 415),
        (b"\n\0" * 1_001, {}, 413),
        (iter([b"\n\0" * 1_001]), {}, 413),
        (gzip.compress(b"\n\0" * 1_001), {"content_encoding": "gzip"}, 413),
    ],
    ids=range(13),
)
def test_a_bad_request_is_refused_and_the_next_is_served(
    receiver, kept, otlp, monkeypatch, body, headers, status
):
    monkeypatch.setattr(server, "MAX_REQUEST_BYTES", 2_000)
    assert otlp.post(receiver.url, body, **headers) == status
    assert (kept, receiver.lost_spans) == ([], True)
    good = gzip.compress(otlp.protobuf(otlp.conversation()))
    assert otlp.post(receiver.url, good, content_encoding="gzip") == 200
    assert len(kept) == 5


def test_web_pages_cannot_post(receiver, kept, otlp):
    body = otlp.json(otlp.conversation())
    for headers in ({"origin": "https://a.example"}, {"origin": "null"}, {"host": "a.example"}):
        assert otlp.post(receiver.url, body, **headers) == 403
    assert (kept, receiver.lost_spans) == ([], False)


def test_empty_requests_and_other_signals_are_acknowledged(receiver, kept, otlp):
    assert otlp.post(receiver.url, b"") == otlp.post(receiver.url, b"{}") == 200
    assert otlp.post(receiver.url, b"\n\0", "/v1/metrics") == 200
    assert otlp.post(receiver.url, b"{}", "/traces") == 404
    assert kept == []


def test_a_token_is_checked(otlp, kept):
    body = otlp.json(otlp.conversation())
    with Receiver(lambda spans, origin: kept.extend(spans), token="s3 cret") as receiver:
        assert otlp.post(receiver.url, body) == 401
        assert otlp.post(receiver.url, body, authorization="Bearer s3") == 401
        assert kept == []
        assert otlp.post(receiver.url, body, authorization="Bearer s3 cret") == 200


def test_spans_that_cannot_be_written_are_not_acknowledged(otlp):
    def keep(spans, origin):
        raise OSError("No space left on device")

    with Receiver(keep) as receiver:
        assert otlp.post(receiver.url, otlp.json(otlp.conversation())) == 503
    assert receiver.lost_spans


def test_only_the_teams_settings_for_traces_are_overridden():
    own = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": "https://team.example",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        "OTEL_TRACES_EXPORTER": "console",
        "OTEL_TRACES_SAMPLER": "traceidratio",
        "OTEL_BSP_SCHEDULE_DELAY": "700",
        "http_proxy": "http://proxy.example",
    }
    variables = exporter_variables("http://127.0.0.1:1", None, own)
    assert own | variables == own | {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:1/v1/traces",
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
        "OTEL_TRACES_EXPORTER": "console,otlp",
        "OTEL_TRACES_SAMPLER": "always_on",
        "OTEL_SDK_DISABLED": "false",
        "no_proxy": "127.0.0.1",
        "NO_PROXY": "127.0.0.1",
    }
    notice = override_notice(variables, own)
    assert "OTEL_TRACES_SAMPLER" in notice and "OTEL_EXPORTER_OTLP_ENDPOINT" in notice
    assert override_notice(exporter_variables("http://127.0.0.1:1", None, {}), {}) is None
