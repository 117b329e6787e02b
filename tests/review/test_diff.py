from fractions import Fraction

import pytest

from coverage_core import Project

MAP = "skills: [{id: S1, tools: [search]}, {id: S2, priority: P0, tools: [book]}]"


@pytest.fixture
def diff(skillcov, write):
    def between(old, new, old_map=MAP, new_map=MAP):
        for name, rows, skills in (("old", old, old_map), ("new", new, new_map)):
            write("skills.yaml", skills)
            assert skillcov("ingest", write(f"{name}.jsonl", rows), "--run", name).code == 0
        return Project().diff("old", "new")

    return between


@pytest.mark.parametrize(
    ("now", "kind"),
    [
        ([("failed", "S1", ["search"])], "broke"),
        ([], "vanished"),
        ([("skipped", "S1", None)], "skipped"),
        ([("passed", "S1", ["search"]), ("failed", "S1", ["search"])], "flaky"),
        ([("passed", "S1", [])], "stopped-calling"),
        ([("passed", "", None)], "untagged"),
    ],
)
def test_a_loss_names_its_test_and_cause(diff, trial, now, kind):
    other = trial("test_other", calls=["book"])
    rows = [row for n, made in enumerate(now, 1) for row in trial("test_a", *made, n)]
    found = diff(trial("test_a", skills="S1", calls=["search"]) + other, rows + other)
    [lost] = found.lost
    assert (lost.tag, [(cause.kind, cause.test_id) for cause in lost.causes]) == (
        "S1",
        [(kind, "test_a")],
    )
    [gained] = Project().diff("new", "old").gained
    assert [cause.test_id for cause in gained.causes] == ["test_a"]


def test_a_failing_tagged_test_is_blamed_for_silencing_an_untagged_one(diff, trial):
    untagged = trial("test_untagged", calls=["search"])
    [lost] = diff(untagged, untagged + trial("test_new", "failed", "S1")).lost
    assert [cause.test_id for cause in lost.causes] == ["test_new"]


def test_changes_are_split_between_tests_and_map_exactly(diff, trial, skillcov):
    old = trial("test_a", calls=["search"])
    stricter = "skills: [{id: S1, tools: [find]}, {id: S2, priority: P0, tools: [book]}, {id: S3}]"
    found = diff(old, old + trial("test_b", calls=["book"]), new_map=stricter)
    basic = found.figures["basic"]
    assert (basic.from_tests, basic.from_map) == (Fraction(100, 3), -50)
    assert basic.from_tests + basic.from_map == basic.new - basic.old
    assert [c.text for c in found.lost[0].causes] == ["Map edit: S1: tools [search] → [find]"]
    assert [c.text for c in found.gained[0].causes] == ["test_b is new."]
    assert "+33.3 from tests, -50.0 from the map" in skillcov("diff", "old", "new").out


def test_editing_the_map_never_rewrites_history(diff, trial, write):
    rows = trial("test_a", calls=["search"])
    before = diff(rows, rows + trial("test_b", calls=["book"]))
    write("skills.yaml", "skills: [{id: S9}]")
    project = Project()
    assert project.diff("old", "new").figures == before.figures
    assert [point.summary.coverage.basic for point in project.trend()] == [50, 100]
    assert [p.summary.coverage.basic for p in project.trend(as_measured=False)] == [0, 0]
    assert project.report().coverage.basic == 0


def test_a_changed_tool_path_is_listed(diff, trial):
    found = diff(trial("test", calls=["search", "book"]), trial("test", calls=["book", "search"]))
    assert [test.test_id for test in found.changed_path] == ["test"]
    assert not found.lost


@pytest.mark.parametrize(
    ("counts", "certainty"),
    [((1, 1, 0, 1), "too-few"), ((5, 5, 3, 5), "noise"), ((5, 5, 0, 5), "real")],
)
def test_noise(diff, trial, counts, certainty):
    def run(passed, trials):
        outcomes = ["passed"] * passed + ["failed"] * (trials - passed)
        return [row for n, how in enumerate(outcomes, 1) for row in trial("a", how, "S1", None, n)]

    found = diff(run(*counts[:2]), run(*counts[2:]))
    assert found.regressed[0].certainty == found.lost[0].causes[0].certainty == certainty
    assert found.figures["basic"].certainty == certainty


@pytest.mark.parametrize("format_", ["text", "json", "csv", "markdown", "html"])
def test_every_format_names_the_cause(diff, trial, skillcov, format_):
    diff(trial("broken", calls=["search"]), trial("broken", "failed", calls=["search"]))
    assert "broken broke." in skillcov("diff", "old", "new", "--format", format_).out


def test_the_two_real_airline_runs(skillcov, real_data, repository, monkeypatch):
    monkeypatch.setenv("SKILLCOV_MAP", str(repository / "skill_maps/tau-airline.yaml"))
    base, head = sorted(
        (real_data / "logs/tau2-bench").glob("airline-*"), key=lambda p: "finetuned" in p.name
    )
    skillcov("ingest", base, "--run", "base")
    skillcov("ingest", head, "--run", "head")
    found = skillcov("diff", "base", "head", "--format", "json").json()
    assert {test["test_id"] for test in found["regressed"]} == {f"task-{n}" for n in (18, 29, 45)}
    assert {test["test_id"] for test in found["fixed"]} == {
        f"task-{n}" for n in (2, 24, 26, 37, 44, 48)
    }
