import json
from itertools import chain

import pytest

MAP = """\
skills:
  - {id: S1, priority: P0, tools: [search]}
  - {id: S2, tools: [book], scenarios: [{id: no-refund, kind: safety}]}
"""


@pytest.fixture
def green(write, trial):
    """The rows of a run that passes the gate, by test."""
    write("skills.yaml", MAP)
    return {
        "search": trial("test_search", skills="S1", calls=["search"]),
        "book": trial("test_book", skills="S2", calls=["book"]),
        "safe": trial("test_safe", skills="S2/no-refund", calls=[]),
    }


@pytest.fixture
def gate(skillcov, write, green):
    """Gates the green run with some tests replaced. That run is stored as `base`."""
    skillcov("ingest", write("base.jsonl", chain(*green.values())), "--run", "base")
    return lambda *options, **changed: skillcov(
        "gate", write("run.jsonl", chain(*(green | changed).values())), *options
    )


def test_a_green_run_passes(gate):
    assert gate().code == gate("--baseline", "base").code == 0


def test_every_reason_is_listed(gate, trial):
    finished = gate(
        search=trial("test_search", "failed", "S1"),
        safe=trial("test_safe", "skipped", "S2/no-refund"),
        typo=trial("test_typo", skills="s2/norefund"),
    )
    assert finished.code == 1
    for reason in (
        "Basic coverage is 50.0%, below 80%. Not verified: S1.",
        "P0 coverage is 0.0%, below 100%.",
        "Safety scenario S2/no-refund is skipped.",
        "names nothing in the map. Did you mean “S2/no-refund”?",
        "A short way to pass",
    ):
        assert reason in finished.out


def test_skipping_a_tagged_test_cannot_turn_it_green(gate, trial):
    untagged = trial("test_other", calls=["search"])
    assert gate(search=untagged).code == 0
    assert gate(search=untagged + trial("test_search", "skipped", "S1")).code == 1


def test_a_figure_just_below_its_threshold_is_not_shown_as_reaching_it(skillcov, write, trial):
    write(
        "skills.yaml",
        "gate: {basic: 0, weighted: 80}\nskills: [{id: a, weight: 7996}, {id: b, weight: 2004}]",
    )
    run = write("run.jsonl", trial("test", skills="a"))
    assert "Weighted coverage is 79.96%, below 80%." in skillcov("gate", run).out
    for format_ in ("text", "markdown", "html"):
        shown = skillcov("report", run, "--format", format_).out
        assert "79.96%" in shown
        assert "80.0%" not in shown


def test_a_figure_exactly_at_its_threshold_passes(skillcov, write, trial):
    skills = "skills: [{id: a, weight: 0.1}, {id: b, weight: 0.7}, {id: c, weight: 0.2}]"
    write("skills.yaml", "gate: {basic: 0, weighted: 80}\n" + skills)
    assert skillcov("gate", write("run.jsonl", trial("test", skills="a;b"))).code == 0


@pytest.mark.parametrize("baseline", ["base", "base.json"])
def test_against_a_baseline(gate, skillcov, write, trial, baseline):
    skillcov("report", "--output", "base.json")
    believing = MAP.replace("id: S2,", "id: S2, confirm: false,")
    write("skills.yaml", "gate: {basic: 0, p0: 0}\n" + believing)
    changed = {
        "search": trial("test_search", skills="S1", calls=["guess"]),
        "book": trial("test_book", skills="S2"),
    }
    assert gate(**changed).code == 0
    finished = gate("--baseline", baseline, **changed)
    assert finished.code == 1
    for words in (
        "S1 was verified in the baseline, and is now unconfirmed.",
        "test_search passes, but stopped calling the tool.",
        "S2 was confirmed by calls, and now rests on tags alone.",
        "The tool guess is new",
        "basic 80 → 0",
    ):
        assert words in finished.out
    write("skills.yaml", "gate: {basic: 0, p0: 0, allow_drop: true, allow_new_tools: true}\n" + MAP)
    assert gate("--baseline", baseline, **changed).code == 0


@pytest.mark.parametrize(
    ("old", "new", "listed"),
    [
        ("  - {id: S1, priority: P0, tools: [search]}\n", "", "S1 was removed"),
        ("id: S1,", "id: S1, status: planned,", "S1: status active → planned"),
        ("priority: P0", "priority: P2", "S1: priority P0 → P2"),
        ("id: S1,", "id: S1, weight: 9,", "S1: weight not set → 9"),
        ("id: S1,", "id: S1, confirm: false,", "S1: confirm not set → false"),
        ("id: S1,", "id: S1, tests: ['*'],", "S1: tests [] → [*]"),
        ("[search]", "[search, 'b*']", "S1: tools [search] → [search, b*]"),
        ("[search]", "[]", "S1: tools [search] → []"),
        ("kind: safety", "kind: normal", "S2/no-refund: kind safety → normal"),
        ("{id: no-refund, kind: safety}", "other", "S2/no-refund was removed"),
        ("skills:", "stability: 0.5\nskills:", "stability 0.8 → 0.5"),
        ("skills:", "confirm: false\nskills:", "confirm true → false"),
        ("skills:", "ignore_tools: [x]\nskills:", "ignore_tools [] → [x]"),
    ],
)
def test_every_loosening_is_listed(gate, write, old, new, listed):
    write("skills.yaml", MAP.replace(old, new))
    assert listed in gate("--baseline", "base").out.partition("The map was loosened")[2]


def test_a_stricter_map_is_not_called_loosened(gate, write):
    write(
        "skills.yaml", "stability: 1\n" + MAP.replace("[search]", "[{name: search, min_calls: 2}]")
    )
    assert "loosened" not in gate("--baseline", "base").out


def test_it_never_passes_for_want_of_evidence(gate, skillcov, write, trial, tmp_path):
    def refused(finished):
        assert finished.code == 2
        return finished.err

    assert "no run named “bse”" in refused(gate("--baseline", "bse"))
    assert "lost.json" in refused(gate("--baseline", "lost.json"))
    assert "cannot be read as a report" in refused(gate("--baseline", write("x.json", "{}")))
    assert "No run is stored" in refused(skillcov("gate", "--db", "none.duckdb"))
    assert "lost.xml" in refused(skillcov("gate", "base.jsonl", "lost.xml"))
    skipped = write("skipped.jsonl", trial("test", "skipped"))
    assert "No trial ran" in refused(skillcov("gate", skipped))
    damaged = write("bad.jsonl", (tmp_path / "base.jsonl").read_text() + "{oops\n")
    assert "partial" in refused(skillcov("gate", damaged, "--skip-bad"))
    partial = skillcov("report", "--format", "json").json() | {"partial": True}
    assert "partial" in refused(gate("--baseline", write("p.json", json.dumps(partial))))
    write("skills.yaml", "draft: true\n" + MAP)
    assert "draft" in refused(gate())
    write("skills.yaml", "skills: [{id: S1, status: retired}]")
    assert "no active skills" in refused(gate())
