"""Push, pull and `--baseline`, which work alike in a folder, a bucket and a branch."""

import gzip
import json
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from coverage_core.api import Project
from coverage_core.store.runs import RUN_TABLES

CI = "--db", "ci.duckdb"


def names(db=None):
    return [run.name for run in Project(db=db).runs()]


def test_a_pulled_run_gives_the_pushed_run_s_report(skillcov, store_run, location, write):
    store_run("monday", 2, failing=["hotels"])
    assert "Pushed run monday" in skillcov("push", location, *CI).out
    assert "Nothing new" in skillcov("push", location, *CI).out
    pushed = Project(db="ci.duckdb").report("monday", as_measured=True)

    write("skills.yaml", "skills: [{id: visas}]")  # the puller's own map is another
    store_run("mine", 1, db=".skillcov/coverage.duckdb")
    assert "1 (monday)" in skillcov("pull", location).out
    assert Project().report("monday", as_measured=True) == pushed
    assert "Nothing new" in skillcov("pull", location).out
    assert "Nothing new" in skillcov("pull", location, *CI).out
    assert (names(), names("ci.duckdb")) == (["mine", "monday"], ["monday"])


def test_the_baseline_is_the_main_line_s_latest_complete_run(skillcov, store_run, location, write):
    def gate():
        return skillcov("gate", "results-9.jsonl", "--baseline", location)

    store_run("lost", 9, failing=["hotels"], db="other.duckdb")
    assert gate().code == 0
    assert "no baseline yet" in gate().out

    write("bad.jsonl", '{"test_id": "t", "outcome": "passed"}\n{oops\n{"test_id": "u"}\n')
    store_run("good", 3)
    store_run("older", 2, failing=["hotels"])
    store_run("feature", 4, failing=["hotels"], branch="feature")
    store_run("partial", 5, "bad.jsonl", "--skip-bad", failing=["hotels"])
    for name in ("good", "older", "feature", "partial"):
        assert skillcov("push", location, "--run", name, *CI).code == 0
    failed = gate()
    assert (failed.code, "hotels" in failed.out, "no baseline" in failed.out) == (1, True, False)
    report = skillcov("report", "results-9.jsonl", "--baseline", location, "--format", "markdown")
    assert "Changes are since good" in report.out
    assert not Project().has_database

    skillcov("pull", location)
    assert [run.name for run in Project().runs() if run.partial] == ["partial"]


def test_pushes_from_many_machines_at_once_lose_nothing(skillcov, store_run, location, git):
    days = range(1, 6)
    for day in days:
        store_run("nightly", day, db=f"{day}.duckdb")
    pushes = [
        subprocess.Popen(
            [sys.executable, "-m", "coverage_core", "push", location, "--db", f"{day}.duckdb"]
        )
        for day in (*days, 1)
    ]
    assert [push.wait() for push in pushes] == [0] * 6
    assert skillcov("pull", location).code == 0
    runs = Project().runs()
    assert [run.labels["commit"] for run in runs] == [f"c{day}" for day in days]
    assert len(set(names())) == 5
    assert {Project().report(run).tests.trials for run in runs} == {2}


def test_every_column_of_every_table_arrives(skillcov, repository):
    example = "--map", repository / "skill_maps/travel.yaml"
    results = repository / "skill_maps/travel-run.csv"
    assert skillcov("ingest", results, *example, *CI).code == 0
    assert skillcov("push", "shared", *example, *CI).code == 0
    assert skillcov("pull", "shared").code == 0
    for table in (*RUN_TABLES, "stored_maps"):
        rows = Project(db="ci.duckdb").query(f"FROM {table}")
        assert rows[1]
        assert Project().query(f"FROM {table}") == rows


def test_the_files_are_masked(skillcov, store_run, tmp_path):
    store_run("monday", 2)
    skillcov("push", "shared", *CI)
    text = str([pq.read_table(f).to_pylist() for f in tmp_path.glob("shared/*/*/*.parquet")])
    assert "trains for" in text
    assert "ann@example.com" not in text


def test_files_are_pushed_as_one_run_without_a_database(skillcov, store_run):
    store_run("unused", 2)
    done = skillcov("push", "shared", "results-2.jsonl", "--run", "r", "--label", "branch=x")
    assert (done.code, Project().has_database) == (0, False)
    skillcov("pull", "shared")
    assert [(run.name, run.labels) for run in Project().runs()] == [("r", {"branch": "x"})]


def test_a_run_that_grew_replaces_its_earlier_state(skillcov, store_run, write, trial):
    store_run("monday", 2)
    skillcov("push", "shared", *CI)
    skillcov("pull", "shared")
    skillcov("ingest", write("more.jsonl", trial("test_more")), "--run", "monday", *CI)
    skillcov("push", "shared", *CI)
    for db in (".skillcov/coverage.duckdb", "late.duckdb", "ci.duckdb"):
        assert skillcov("pull", "shared", "--db", db).code == 0
        assert (names(db), Project(db=db).report().tests.trials) == (["monday"], 3)


def test_a_corrected_label_reaches_the_team_and_the_baseline(skillcov, store_run):
    store_run("good", 1)
    skillcov("push", "shared", *CI)
    for branch in ("main", "feature"):
        store_run("monday", 2, failing=["hotels"], branch=branch)
        skillcov("push", "shared", *CI)
        skillcov("pull", "shared")
    assert [run.labels["branch"] for run in Project().runs()] == ["main", "feature"]
    assert skillcov("gate", "results-2.jsonl", "--baseline", "shared").code == 1


def test_a_namesake_stays_apart_and_does_not_travel_back(skillcov, store_run):
    store_run("nightly", 2)
    skillcov("push", "shared", *CI)
    store_run("nightly", 1, failing=["hotels"], db=".skillcov/coverage.duckdb")
    own = Project().report("nightly")
    skillcov("pull", "shared")
    mine, theirs = names()
    assert (Project().report(mine), theirs[:8]) == (own, "nightly-")
    assert "Nothing new" in skillcov("push", "shared", "--run", theirs).out
    assert "Pushed run nightly to" in skillcov("push", "shared").out  # not the newer, pulled one


def test_a_deleted_run_does_not_come_back(skillcov, store_run):
    store_run("monday", 2)
    skillcov("push", "shared", *CI)
    skillcov("pull", "shared")
    skillcov("runs", "--delete", "monday")
    assert (skillcov("pull", "shared").code, names()) == (0, [])


def test_a_run_stored_without_a_map_is_pushed_with_the_one_at_hand(skillcov, store_run, tmp_path):
    (tmp_path / "skills.yaml").rename("map.yaml")
    store_run("monday", 2)
    assert "no skill map" in skillcov("push", "shared", *CI).err
    skillcov("push", "shared", "--map", "map.yaml", *CI)
    skillcov("pull", "shared")
    assert [s.id for s in Project().report(as_measured=True).skills] == ["trains", "hotels"]


def test_a_run_from_a_database_of_the_first_release_travels(skillcov, repository, tmp_path):
    packed = repository / "tests/store/released/format-1.duckdb.gz"
    (tmp_path / "ci.duckdb").write_bytes(gzip.decompress(packed.read_bytes()))
    old = Project(db="ci.duckdb")
    runs = [run for run in old.runs() if run.map_digest]
    for run in runs:
        old.push("shared", run)
    skillcov("pull", "shared")
    assert runs
    for run in runs:
        assert Project().report(run.name, as_measured=True) == old.report(run, as_measured=True)


def edit_manifest(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_tables_of_an_older_storage_format_are_upgraded(skillcov, store_run, tmp_path):
    store_run("monday", 2)
    skillcov("push", "shared", *CI)
    edit_manifest(next(tmp_path.glob("shared/runs/*")), storage=1)
    assert skillcov("pull", "shared").code == 0
    assert Project().report().coverage == Project(db="ci.duckdb").report().coverage


@pytest.mark.parametrize(
    ("files", "harm", "message"),
    [
        ("runs/*0303T*", lambda file: file.write_text("{"), "damaged"),
        ("runs/*0303T*", lambda f: f.write_text(f.read_text().replace("main", "x")), "damaged"),
        ("runs/*0303T*", lambda file: edit_manifest(file, format=99), "newer skillcov"),
        ("runs/*0303T*", lambda file: edit_manifest(file, storage=99), "newer skillcov"),
        ("*/*0303T*/stored_trials*", lambda file: file.write_text("x"), "damaged"),
        ("*/*0303T*/stored_calls*", lambda file: file.unlink(), "missing"),
    ],
)
def test_an_unreadable_run_stops_the_gate_but_not_the_other_runs(
    skillcov, store_run, tmp_path, files, harm, message
):
    for day in (2, 3):
        store_run(f"day-{day}", day)
        skillcov("push", "shared", *CI)
    shutil.copytree("shared", "intact")
    harm(next((tmp_path / "shared").glob(files)))
    for done in (skillcov("gate", "--baseline", "shared", *CI), skillcov("pull", "shared")):
        assert (done.code, message in done.err) == (2, True)
    assert names() == ["day-2"]
    assert (skillcov("pull", "intact").code, names()) == (0, ["day-2", "day-3"])


def test_a_wrong_place_is_not_an_empty_history(skillcov, store_run, write):
    store_run("monday", 2)
    write("results/junit.xml", "<testsuite/>")
    for place, message in {
        "results": "holds other files, such as junit.xml",
        "https://user:hunter2@127.0.0.1:0/x": "takes no keys",
        "ftp://127.0.0.1:0/x": "is not a bucket",
        "git:": "names no branch",
    }.items():
        for command in (["push", place], ["pull", place], ["gate", "--baseline", place]):
            done = skillcov(*command, *CI)
            assert (done.code, message in done.err, "hunter2" in done.err) == (2, True, False)
    assert "no such folder" in skillcov("pull", "not/mounted").err
    assert not Project().has_database
    assert skillcov("gate", "--baseline", "not/mounted", *CI).code == 2


def test_a_history_is_not_ingested_as_one_run(skillcov, store_run):
    store_run("monday", 2)
    skillcov("push", "shared", *CI)
    for command in ("ingest", "gate"):
        done = skillcov(command, "shared")
        assert (done.code, "skillcov pull" in done.err) == (2, True)


def test_files_of_different_commits_are_not_one_run(skillcov, store_run, write):
    for commit in ("abc", "def"):
        run = {"type": "run", "labels": {"commit": commit}}
        trial = {"type": "trial", "test_id": commit, "outcome": "passed"}
        lines = [{"type": "skillcov", "version": 2}, run, trial, {"type": "end", "records": 2}]
        write(f"results/{commit}.jsonl", lines)
    for command in (["push", "shared"], ["ingest"], ["gate"]):
        done = skillcov(*command, "results")
        assert (done.code, "different runs (abc, def)" in done.err) == (2, True)


def test_an_open_project_sees_a_later_push(store_run, tmp_path):
    (tmp_path / "shared").mkdir()
    store_run("good", 2)
    store_run("bad", 3, failing=["hotels"])
    project = Project(db="ci.duckdb")
    assert project.gate("bad", "shared").no_baseline_yet
    project.push("shared", "good")
    assert not project.gate("bad", "shared").passed


def test_a_history_of_format_1_still_opens(skillcov, repository):
    assert skillcov("pull", repository / "tests/sharing/format-1").code == 0
    report = Project().report("monday", as_measured=True)
    assert [(skill.id, skill.verified) for skill in report.skills] == [
        ("trains", True),
        ("hotels", False),
    ]


def test_a_stored_run_wins_over_a_folder_of_its_name(skillcov, store_run, tmp_path):
    store_run("main", 2)
    store_run("next", 3, failing=["hotels"])
    (tmp_path / "main").mkdir()
    assert skillcov("gate", "--baseline", "main", *CI).code == 1


def test_the_plugin_takes_a_history_as_its_baseline(inner_pytest, skillcov, store_run, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "test_trains.py").write_text(
        "import pytest\n@pytest.mark.skill('trains')\n"
        "def test_trains(skill_trace): skill_trace.record('search_trains')"
    )
    arguments = "-p", "skillcov", "--skillcov-baseline=shared"
    first = inner_pytest.runpytest(*arguments)
    assert (first.ret, "no baseline yet" in first.stdout.str()) == (0, True)
    store_run("monday", 2)
    skillcov("push", "shared", *CI)
    second = inner_pytest.runpytest(*arguments)
    assert (second.ret, "hotels was verified in the baseline" in second.stdout.str()) == (1, True)


def test_a_run_is_not_pushed_with_text_that_a_newer_mask_hides(skillcov, write, tmp_path):
    write("skills.yaml", "skills: [{id: doors, tools: [open]}]")
    write("a.csv", "test_id,tool,result,outcome\nt,open,code DOOR-4471,passed\n")
    assert skillcov("ingest", "a.csv").code == 0
    write("skills.yaml", "skills: [{id: doors, tools: [open]}]\nmask: ['DOOR-\\d+']")
    refusal = skillcov("push", "shared")
    assert refusal.code == 2 and "is not pushed" in refusal.err
    assert not list(tmp_path.rglob("*.parquet"))
    assert skillcov("push", "shared", "a.csv").code == 0
    write("skills.yaml", "skills: [{id: doors, tools: [open]}]\nmask: ['GATE-\\d+']")
    assert skillcov("push", "other").code == 0
