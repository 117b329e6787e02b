import subprocess
from pathlib import Path

import pytest

from coverage_core import Project

MAP = "skills: [{id: a}, {id: b}]\n"


@pytest.fixture
def store(write, tmp_path, monkeypatch):
    """`store("w1", "03-02", "a b", "develop")` stores a run in which the skills a and b pass."""
    monkeypatch.chdir(tmp_path)
    write("skills.yaml", MAP)

    def run(name, day, passing="a", branch=None):
        rows = [f"t{s},{'passed' if s in passing.split() else 'failed'},{s}\n" for s in "ab"]
        file = write("run.csv", "test_id,outcome,skills\n" + "".join(rows))
        labels = {"branch": branch} if branch else {}
        Project().ingest(file, run=name, at=f"2026-{day}", labels=labels)

    return run


def line():
    return [run.name for run in Project().main_line()]


def test_nightly_runs_do_not_hide_what_the_week_lost(store, skillcov):
    store("friday", "03-06", "a b")
    store("monday", "03-09")
    store("tuesday", "03-10")
    diff = Project().meeting().diff
    assert (diff.old.name, diff.figures["basic"].change) == ("friday", -50)
    pack = skillcov("report", "--format", "html").out
    assert "since friday" in pack
    assert pack.index("What changed") < pack.index("Next tests") < pack.index("Tests that changed")
    assert [point.run.name for point in Project().meeting("monday").trend] == ["friday", "monday"]
    store("request", "03-11", branch="fix-b")
    assert Project().meeting().diff.old.name == "tuesday"


def test_the_main_line_is_found_from_the_runs_the_repository_or_the_map(store):
    store("early", "02-02", "")
    store("d1", "03-02", "a b", "develop")
    for hour in (1, 2, 3):
        store(f"f{hour}", f"03-03 0{hour}:00", branch="feature")
    store("d2", "03-09", "a", "develop")
    assert line() == ["early", "d1", "d2"]
    assert Project().meeting().diff.figures["basic"].change == -50
    store("m", "03-10", branch="master")
    assert line() == ["early", "m"]
    subprocess.run(["git", "init", "-q"], check=True)
    origin = "refs/remotes/origin"
    subprocess.run(["git", "symbolic-ref", f"{origin}/HEAD", f"{origin}/develop"], check=True)
    assert line() == ["early", "d1", "d2"]
    Path("skills.yaml").write_text(f"main_branch: feature\n{MAP}")
    assert line() == ["early", "f1", "f2", "f3"]
    assert Project().meeting().diff.map_edits == []


def test_an_old_week_lists_only_the_map_edits_of_its_time(store):
    store("w1", "03-02", "a b")
    Path("skills.yaml").write_text("skills: [{id: a}, {id: b}, {id: then}]")
    store("w2", "03-09")
    Path("skills.yaml").write_text("skills: [{id: a}, {id: b}, {id: then}, {id: later}]")
    assert [edit.tag for edit in Project().meeting().diff.map_edits] == ["then", "later"]
    store("w3", "03-16")
    diff = Project().meeting("w2").diff
    assert [edit.tag for edit in diff.map_edits] == ["then"]
    assert (diff.figures["basic"].old, diff.figures["basic"].new) == (50, 25)
