"""How fresh the data is, the Refresh button, and the label on sampled counts."""

from datetime import timedelta
from pathlib import Path

import pytest

from coverage_core.api import Destination, Project
from coverage_core.ingest.source import Reading, Source
from coverage_core.records import Call, Trace
from dashboard.widgets import freshness


def sidebar_text(drawn):
    return "".join(element.proto.body for element in drawn.app.sidebar.get("html"))


def test_refresh_pulls_each_source_and_says_how_fresh_it_is(write, draw, monkeypatch):
    write("skills.yaml", "sources: [logs, '![x](missing)']\nskills: [{id: a, tools: [search]}]")
    write("logs/calls.csv", "trace_id,tool,query\nt1,search,find a flight\n")
    before = draw("data")
    assert "Not pulled yet" in sidebar_text(before) and "logs Production Never" in before.text

    before.app.button(key="refresh").click()
    after = draw(before.app)
    assert "Added to production from logs: 1 traces" in after.text
    assert "logs Production just now" in after.text
    assert "![x](missing) Production Never" in after.text
    assert "The last pull failed" in sidebar_text(after)

    write("skills.yaml", "sources: [logs]\nskills: [{id: a, tools: [search]}]")
    write("logs/more.csv", "trace_id,tool,query\nt2,search,find a hotel\n")
    app = draw("data").app
    app.button(key="refresh").click()
    assert "Added to production from logs: 1 traces" in draw(app).text
    assert ">Pulled just now" in sidebar_text(draw("data"))
    monkeypatch.setattr(freshness, "_STALE", timedelta(0))
    assert "⚠ Pulled just now" in sidebar_text(draw("data"))

    monkeypatch.setenv("SKILLCOV_READ_ONLY", "1")
    assert not [button for button in draw("data").app.button if button.label == "Refresh"]


@pytest.mark.parametrize("target", ["demand", "candidates?model=offline", "metrics?of=production"])
def test_pages_label_counts_that_come_from_a_sample(write, draw, target):
    write("skills.yaml", "skills: [{id: a, tools: [search]}]")
    trace = Trace("t1", [Call("search")], ["find a flight"], weight=100)
    reading = Reading(Source("sample", Path()), "otel", "digest", [trace])
    Project().ingest_readings([reading], Destination(production=True))
    assert "scaled up from a sample" in draw(target).text
