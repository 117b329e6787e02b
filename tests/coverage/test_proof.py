"""Runs that must not look proved, a few that must, and what the report says about them."""

import csv
import io
import json
import zipfile

import pytest

from coverage_core import Project, frames

REFUND = {"id": "refund", "priority": "P0", "tools": ["refund_order"]}
HEAD = "test_id,outcome,skills,trace_id,tool"
TRACELESS = "test_id,outcome,skills"


@pytest.fixture
def use(write):
    """Writes the map. By default its one skill is the refund."""

    def write_map(*skills, **settings):
        write("skills.yaml", json.dumps({"skills": skills or [REFUND], **settings}))

    write_map()
    return write_map


@pytest.fixture
def table(write, use):
    return lambda *rows, head=HEAD, name="run.csv": write(name, "\n".join([head, *rows, ""]))


@pytest.fixture
def first(skillcov):
    """Gives the JSON of the first skill."""
    return lambda *files: skillcov("report", *files, "--format", "json").json()["skills"][0]


@pytest.fixture
def called(write, use, trial):
    """Writes a passing, tagged trial with one call, and gives the file."""

    def one(tool="refund_order", args=None, **columns):
        rows = trial("test_refund", skills="refund", calls=[(tool, args)], **columns)
        return write("run.jsonl", rows)

    return one


@pytest.mark.parametrize("tag", ["refund", ""])
@pytest.mark.parametrize(("failures", "state"), [(1, "verified"), (2, "flaky"), (20, "flaky")])
def test_one_pass_cannot_outvote_many_failures(table, first, tag, failures, state):
    failed = [f"test_{n},failed,{tag},t{n},refund_order" for n in range(failures)]
    skill = first(table(f"test_ok,passed,{tag},ok,refund_order", *failed))
    assert (skill["state"], skill["passed_trials"], skill["trials"]) == (state, 1, failures + 1)


def test_hard_scenarios_do_not_outvote_the_standard_one(use, table, first):
    use({"id": "refund", "scenarios": ["standard", "late", "split"]})
    run = table("a,passed,refund/standard,,", "b,failed,refund/late,,", "c,failed,refund/split,,")
    assert first(run)["state"] == "verified"


def test_an_outvoted_test_is_explained(table, skillcov):
    skillcov("ingest", table("a,passed,refund", head=TRACELESS), "--run", "old")
    rows = "a,passed,refund", "b,failed,refund", "c,failed,refund"
    skillcov("ingest", table(*rows, head=TRACELESS))
    said = "a passed, but similar tests fail more often than they pass. Fix b, c."
    assert said in skillcov("report").out
    changes = skillcov("diff", "old").out
    assert "b is new, and fails." in changes
    assert "a turned flaky" not in changes


def test_steadying_one_test_is_not_offered_as_enough_among_failures(table, skillcov):
    rows = ["a,passed,refund,1,refund_order", "a,failed,refund,2,refund_order"]
    failed = [f"{name},failed,refund,{name}," for name in "bcd"]
    assert "Also fix" not in skillcov("report", table(*rows, *failed[:2])).out
    assert "Also fix b, c and 1 more." in skillcov("report", table(*rows, *failed)).out


def test_only_a_run_without_any_trace_is_taken_on_its_tags(use, table, first, skillcov):
    alone = skillcov("gate", table("test_refund,passed,refund", head=TRACELESS))
    assert (alone.code, "taken on its tags" in alone.out) == (0, True)
    run = table("test_refund,passed,refund,,", "test_b,passed,,b,lookup")
    assert first(run)["state"] == "unconfirmed"
    assert "taken on its tags" not in skillcov("report", run).out
    use(REFUND | {"confirm": False})
    assert first(run)["proof"] == "tags"


@pytest.mark.parametrize(
    ("condition", "result", "state"),
    [
        ({"state": "refunded"}, '{"state": "refunded"}', "verified"),
        ({"state": "refunded"}, '{"state": "queued"}', "unconfirmed"),
        ({"to": "ann@example.com"}, '{"to": "ann@example.com"}', "verified"),
        ({"to": "ann@example.com"}, '{"to": "bob@example.com"}', "unconfirmed"),
        ({"matches": "^Refunded"}, "Refunded 12 euros", "verified"),
        ({"matches": "^Refunded"}, "Not refunded", "unconfirmed"),
        ({"matches": {"gt": 0}}, '{"matches": 2}', "verified"),
        ("done", "done", "verified"),
        ({"warning": {"exists": False}}, '{"id": 1}', "verified"),
        ({"warning": {"exists": False}}, None, "unconfirmed"),
    ],
)
def test_a_rule_on_the_result(use, called, first, skillcov, condition, result, state):
    use({"id": "refund", "tools": [{"name": "refund_order", "result": condition}]})
    skillcov("ingest", called(result=result), "--run", "a")
    assert first()["state"] == state
    assert Project().report(as_measured=True).skills[0].state == state
    assert ("never matched" in skillcov("check").out) == (state != "verified")


def test_an_errored_call_is_an_attempt_at_a_rule_on_the_result(use, called, first):
    rule = {"name": "refund_order", "result": {"state": "refunded"}}
    use(REFUND | {"tools": [rule], "scenarios": [{"id": "down", "kind": "tool-error"}]})
    run = called("refund_order!", result="no")
    run.write_text(run.read_text().replace('"refund"', '"refund/down"'))
    assert first(run)["scenarios"][0]["state"] == "verified"


def test_error_when_applies_to_what_was_stored_before(use, called, first, skillcov, write):
    skillcov("ingest", called(result='{"code": 4012}'), "--run", "a")
    codes = enumerate([0, 0, 0, 7])
    live = [{"trace_id": n, "tool": "refund_order", "result": {"code": c}} for n, c in codes]
    skillcov("ingest", write("live.jsonl", live), "--production")
    assert first()["state"] == "verified"
    assert skillcov("demand", "--format", "json").json()["skills"][0]["error_rate"] == 0
    use(error_when=[{"name": "*", "result": {"code": {"gt": 0}}}])
    report = skillcov("report", "--format", "json").json()
    assert report["skills"][0]["mismatch"]["cause"] == "errored"
    assert report["metrics"]["call_validity"]["value"] == 0
    assert skillcov("demand", "--format", "json").json()["skills"][0]["error_rate"] == 25
    assert "the rule refund_order never matched" in skillcov("check").out


def test_error_when_is_about_single_calls(use, skillcov):
    use(error_when=[{"name": "*", "min_calls": 2}])
    assert "takes only" in skillcov("check").err


@pytest.mark.parametrize(
    ("rule", "call", "words"),
    [
        ({}, ["lookup"], "Expected: refund_order. Seen: lookup. The agent did not make the call"),
        ({}, ["refund_order!"], "The call of refund_order errored or was never answered."),
        ({}, ["shop__refundOrder"], "If shop__refundOrder is the same tool"),
        ({"status": "error"}, [], "the rule asks for an error"),
        ({"min_calls": 2}, [], "not called often enough"),
        ({"args": {"n": 1}}, [], "The arguments of refund_order were not recorded."),
        ({"args": {"n": 1}}, ["refund_order", {"n": 2}], "has n=2."),
        ({"args": {"n": 1}}, ["refund_order", {"m": 2}], "has no n."),
        ({"args": {"to": {"matches": "com$"}}}, ["refund_order", {"to": "a@b.com"}], "was masked"),
        ({"result": {"n": 1}}, [], "The result of refund_order was not recorded."),
    ],
)
def test_an_unconfirmed_skill_says_why(use, called, skillcov, rule, call, words):
    use({"id": "refund", "tools": [{"name": "refund_order", **rule}]})
    assert words in skillcov("report", called(*call)).out


@pytest.mark.parametrize("logged", ["suite#testRefund (call)", "case 17"])
def test_both_spellings_of_a_test_are_shown(table, write, skillcov, logged):
    results = table("tests/a.py::test_refund,passed,refund", head=TRACELESS)
    log = write("log.jsonl", [{"trace_id": "x", "test_id": logged, "tool": "refund_order"}])
    gate = skillcov("gate", results, log)
    assert gate.code == 1
    assert f"it has “{logged}”, and the results have “tests/a.py::test_refund”" in gate.out


def test_a_skip_shows_its_reason(table, skillcov):
    head = "test_id,outcome,skills,message"
    skillcov("ingest", table("t,passed,refund,", head=head), "--run", "a")
    skillcov("ingest", table("t,skipped,refund,The sandbox is down", head=head), "--run", "b")
    assert "The sandbox is down" in skillcov("report").out
    assert "The sandbox is down" in skillcov("diff", "a", "b").out


def test_a_moved_test_that_broke(table, skillcov):
    old, new = "tests/test_old.py::test_refund", "tests/test_new.py::test_refund"
    skillcov("ingest", table(f"{old},passed,refund,a,refund_order"), "--run", "a")
    skillcov("ingest", table(f"{new},failed,refund,b,"), "--run", "b")
    said = skillcov("diff", "a", "b").out
    assert f"{new} moved and broke. It was {old}." in said
    assert "vanished" not in said.lower()
    assert skillcov("diff", "a", "b", "--format", "json").json()["moved_tests"] == {old: new}


@pytest.mark.parametrize("scores", [(12, 35), (1, 5), (0.9, -1)])
def test_scores_on_another_scale_need_a_pass_score(use, table, skillcov, scores):
    run = table(*(f"t{s},{s},refund" for s in scores), head="test_id,score,skills")
    skillcov("ingest", run, "--run", "before")
    gate = skillcov("gate")
    assert (gate.code, "pass_score" in gate.err) == (2, True)
    assert Project().report().tests.passed == 0
    use(pass_score=0.5)
    assert skillcov("gate", "--baseline", "before").code == 0
    skillcov("ingest", run, "--run", "after")
    use()
    assert Project().report("after", as_measured=True).skills[0].verified
    assert (
        "pass_score"
        in skillcov("gate", table("t,passed,refund,a,refund_order"), "--baseline", "before").err
    )


def test_a_bare_gate_does_not_fall_back_to_an_older_run(table, write, trial, skillcov):
    skillcov(
        "ingest", table("t,passed,refund,a,refund_order"), "--run", "whole", "--at", "2026-03-01"
    )
    cut = write("cut.jsonl", json.dumps(trial("t", "failed", "refund")[0]) + "\n{oops\n")
    skillcov("ingest", cut, "--skip-bad", "--run", "cut", "--at", "2026-03-02")
    gate = skillcov("gate")
    assert (gate.code, "Complete cut" in gate.err) == (2, True)
    assert Project().gate().undecided
    assert skillcov("gate", "--run", "whole").code == 0


def test_a_run_dated_in_the_future_does_not_hide_a_later_one(table, skillcov):
    skillcov("ingest", table("t,passed,refund,a,refund_order"), "--at", "2099-01-01")
    skillcov("ingest", table("t,failed,refund,,"))
    assert skillcov("gate").code == 1


@pytest.mark.parametrize(
    ("row", "proof", "unmet"),
    [
        ("t,passed,refund,a,refund_order", "tag-and-calls", None),
        ("t,passed,,a,refund_order", "calls", "tag"),
        ("t,passed,refund,,", "tags", "calls"),
    ],
)
@pytest.mark.parametrize("required", [["tag"], ["calls"], ["tag", "calls"]])
def test_the_gate_can_require_a_kind_of_proof(
    use, table, first, skillcov, row, proof, unmet, required
):
    use(gate={"require": required})
    run = table(row) if proof != "tags" else table(row[:-2], head=TRACELESS)
    assert first(run)["proof"] == proof
    assert skillcov("gate", run).code == (unmet in required)


def test_a_guardrail_needs_no_calls(use, table, skillcov):
    use({"id": "no", "scenarios": [{"id": "x", "kind": "safety"}]}, gate={"require": "calls"})
    assert skillcov("gate", table("t,passed,no/x,a,")).code == 0


@pytest.mark.parametrize(("lowest", "code"), [(75, 0), (0.75, 0), (76, 1), (0.9, 1), ("90%", 1)])
def test_the_gate_can_require_a_pass_rate(use, table, skillcov, lowest, code):
    use(gate={"pass_rate": lowest})
    rows = [f"t{n},{'passed' if n else 'failed'},refund,{n},refund_order" for n in range(4)]
    gate = skillcov("gate", table(*rows))
    assert (gate.code, "3 of 4 trials" in gate.out) == (code, True)


@pytest.mark.parametrize(
    ("strict", "listed"),
    [
        ({"gate": {"require": ["tag"]}}, "require [tag] → []"),
        ({"gate": {"pass_rate": 90}}, "pass_rate 90 → not set"),
        ({"error_when": [{"name": "*", "result": {"code": 1}}]}, "error_when [*(result.code=1)] →"),
        ({"skills": [REFUND | {"tools": [{"name": "refund_order", "result": "ok"}]}]}, "tools"),
    ],
)
def test_dropping_a_demand_is_a_loosening(use, called, skillcov, strict, listed):
    skillcov("ingest", called(), "--run", "loose")
    use(**strict)
    skillcov("ingest", called(), "--run", "strict")
    assert not Project().gate("strict", "loose").loosenings
    use()
    assert listed in Project().gate("loose", "strict").loosenings[0]


def test_every_output_tells_tested_from_verified(use, table, skillcov, tmp_path):
    use(REFUND, {"id": "track"}, {"id": "greet"})
    skillcov("ingest", table("a,passed,refund,a,refund_order", "b,failed,track,b,"))
    words = "2 of 3 tested, 1 verified"
    for format_ in ("text", "markdown", "html", "csv"):
        assert words in skillcov("report", "--format", format_, "--per", "figure").out
    assert words in skillcov("gate").out
    skillcov("report", "--output", "review.xlsx")
    assert words.encode() in zipfile.ZipFile(tmp_path / "review.xlsx").read("xl/sharedStrings.xml")
    assert words in list(frames(Project().report())["figures"]["detail"])
    rows = list(csv.DictReader(io.StringIO(skillcov("report", "--format", "csv").out)))
    assert [(row["trials"], row["proof"]) for row in rows] == [
        ("1", "tag and calls"),
        ("1", ""),
        ("0", ""),
    ]


def test_a_baseline_of_the_first_release_still_opens(use, table, skillcov, repository):
    baseline = repository / "tests/review/released/baseline-0.1.0.json"
    use(**json.loads(baseline.read_text(encoding="utf-8"))["map"])
    skillcov("ingest", table("test_refund,failed,refund/standard,a,refund_order"))
    gate = skillcov("gate", "--baseline", baseline)
    assert gate.code == 1
    assert "refund was verified in the baseline, and is now failing. test_refund broke." in gate.out
    tested = skillcov("diff", baseline, "--format", "json").json()["figures"]["tested"]
    assert (tested["old"], tested["new"]) == (100, 50)
