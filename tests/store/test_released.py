"""`released/` holds a synthetic database of each released format. Never write one again."""

import gzip
import json
from pathlib import Path

import pytest

from coverage_core import Project
from coverage_core.meeting import GapAssignment, Meeting

RELEASED = Path(__file__).with_name("released")


@pytest.fixture(params=["format-1"])
def released(request, tmp_path, monkeypatch, repository):
    """Unpacks the database, and gives the rows that its views had."""
    content = gzip.decompress((RELEASED / f"{request.param}.duckdb.gz").read_bytes())
    (tmp_path / "old.duckdb").write_bytes(content)
    monkeypatch.setenv("SKILLCOV_DB", str(tmp_path / "old.duckdb"))
    monkeypatch.setenv("SKILLCOV_MAP", str(repository / "skill_maps/travel.yaml"))
    return json.loads((RELEASED / f"{request.param}.views.json").read_text(encoding="utf-8"))


def test_every_row_is_still_there(released, skillcov):
    for view, rows in released.items():
        query = f"SELECT {', '.join(rows[0])} FROM {view} ORDER BY ALL"
        assert skillcov("sql", query, "--format", "json").json() == rows


def test_its_maps_and_notes_are_still_read(released):
    project = Project()
    assert project.report("first", as_measured=True).coverage.depth == 34.375
    assert [change.tag for change in project.diff("first", "second").lost][:2] == [
        "S1",
        "S1/standard",
    ]
    meeting = Meeting(project, project.run())
    assert meeting.assignments() == {"S4": GapAssignment("stays-team", "Due on Friday")}
    assert meeting.demand.covered == 0  # its one call fits S2 and S3 alike, and S3 is not verified


def test_it_can_be_added_to(released, ingest, repository, write, trial, sql):
    assert "Nothing new" in ingest(repository / "skill_maps/travel-run.csv", "--run", "first")
    ingest(write("more.jsonl", trial("test_new", calls=["search_hotels"])), "--run", "second")
    assert sql("SELECT count(*) FROM trials") == [len(released["trials"]) + 1]
