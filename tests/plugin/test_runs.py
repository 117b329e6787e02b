import json
import shutil
import subprocess

import pytest

from coverage_core.errors import SkillcovError
from coverage_core.sharing.repository import git_labels

PASSING = """
    @skill("S1")
    def test_a(): ...
    @skill("S2")
    def test_b(skill_trace): skill_trace.record("search")
"""
SELECTIONS = [
    ["-k", "test_a"],
    ["-m", "skill"],
    ["--lf"],
    ["--skillcov-skill", "S1"],
    ["test_it.py"],
    ["test_it.py::test_a"],
    ["--deselect", "test_it.py::test_b"],
    ["--ignore=test_other.py"],
]


def test_a_run_is_stored_printed_and_labelled(suite):
    suite.write(PASSING)
    result = suite.run("--skillcov-run", "nightly", "--skillcov-label", "model=small", ".")
    result.stdout.fnmatch_lines(["*skill coverage*", "Basic coverage*66.7%*", "*run nightly*"])
    run = suite.project.run()
    assert (result.ret, run.name, run.labels["model"]) == (0, "nightly", "small")


def test_running_again_makes_a_new_run_or_adds_trials_to_a_named_one(suite):
    suite.write(PASSING)
    for arguments in ([], [], ["--skillcov-run=same"], ["--skillcov-run=same"]):
        suite.record(*arguments)
    assert [suite.project.report(run).tests.trials for run in suite.project.runs()] == [2, 2, 4]


@pytest.mark.parametrize("selection", SELECTIONS, ids=" ".join)
def test_a_selection_is_partial_unless_it_is_named(suite, selection):
    suite.write(PASSING)
    assert suite.run("--skillcov-gate", *selection).ret == 2
    assert suite.last_run().partial
    suite.run("--skillcov-run=part", *selection)
    assert not suite.last_run().partial


@pytest.mark.parametrize(
    ("second", "arguments", "code"),
    [
        ("def test_x(): assert 0\ndef test_y(): ...", ["-x"], 1),
        ("def test_x(): pytest.exit('enough', returncode=0)", [], 0),
        ("import no_such_module", ["--continue-on-collection-errors"], 1),
        ("import no_such_module", [], 2),
        ("def test_x(): raise KeyboardInterrupt", [], 2),
    ],
)
def test_a_run_that_was_cut_short_is_partial_even_if_named(suite, second, arguments, code):
    suite.write(PASSING)
    suite.write(second, "test_second")
    process = "KeyboardInterrupt" in second
    result = suite.run("--skillcov-run=cut", "--junitxml=out.xml", *arguments, process=process)
    assert result.ret == code
    assert suite.project.run("cut").partial
    assert suite.project.ingest("out.xml", run="junit").run.partial


@pytest.mark.parametrize("named", [[], ["--skillcov-run=sharded"]])
def test_a_run_is_partial_until_all_its_shards_have_arrived(suite, named):
    suite.write(PASSING)
    assert suite.run("--skillcov-shard=2/2", "--skillcov-gate", "-ktest_b", *named).ret == 2
    assert suite.run("--skillcov-shard=1/2", "--skillcov-gate", "-ktest_a", *named).ret == 0
    assert len(suite.project.runs()) == 1
    assert suite.states() == {"S1": "verified", "S2": "verified"}


def test_portable_shards_meet_in_one_run_even_if_one_is_empty(suite):
    suite.write(PASSING)
    for shard, keyword in enumerate(["test_a", "test_b", "nothing"], 1):
        suite.run(f"--skillcov-shard={shard}/3", f"--skillcov-out=out/{shard}.jsonl", "-k", keyword)
    assert not suite.project.store.exists
    assert suite.project.ingest("out/[12].jsonl", run="ci").run.partial
    assert not suite.project.ingest("out", run="ci").run.partial
    assert suite.report().tests.trials == 2


def test_the_portable_file_is_masked_and_rules_still_match(suite):
    suite.map("""
        mask: ['GUEST-\\d+']
        skills: [{id: S1, tools: [{name: mail, args: {to: ann@example.com}}]}]
    """)
    suite.write("""
        @pytest.mark.parametrize("to", ["ann@example.com"])
        def test_mail(skill_trace, to):
            skill_trace.query, skill_trace.reply = "I am GUEST-77", "Card 4111 1111 1111 1111"
            skill_trace.record("mail", {"to": to}, result={"sent": to})
        def test_fails(): raise ValueError("no mail for ann@example.com")
    """)
    suite.run("--skillcov-out=out.jsonl", "--junitxml=out.xml")
    content = (suite.path / "out.jsonl").read_text(encoding="utf-8")
    assert not [secret for secret in ("ann@", "GUEST-77", "4111 1111") if secret in content]
    suite.project.ingest(["out.jsonl", "out.xml"])
    assert (suite.states(), suite.report().tests.trials) == ({"S1": "verified"}, 2)


def test_without_a_map_the_portable_file_has_the_masks_that_the_database_remembers(suite):
    suite.map("mask: ['GUEST-\\d+']\nskills: [{id: S1}]")
    suite.write("def test_a(skill_trace): skill_trace.query = 'I am GUEST-77'")
    suite.run("--skillcov")
    (suite.path / "skills.yaml").unlink()
    suite.run("--skillcov-out=out.jsonl")
    assert "I am <" in (suite.path / "out.jsonl").read_text(encoding="utf-8")


def test_a_portable_file_that_lost_a_line_is_refused(suite):
    suite.write(PASSING)
    suite.run("--skillcov-out=out.jsonl")
    lines = (suite.path / "out.jsonl").read_bytes().splitlines(keepends=True)
    for kept in (lines[:-1], lines[:2] + lines[3:]):
        (suite.path / "cut.jsonl").write_bytes(b"".join(kept))
        with pytest.raises(SkillcovError, match=r"cut\.jsonl.*cut off"):
            suite.project.ingest("cut.jsonl")
    assert not suite.project.runs()


def test_a_broken_map_stops_the_run_and_leaves_no_stale_file(suite):
    suite.write(PASSING)
    suite.run("--skillcov-out=out.jsonl")
    suite.map("skills: [{id: S1, tool: [x]}]")
    result = suite.run("--skillcov-out=out.jsonl")
    assert result.ret == 2
    assert "skills.yaml" in result.stderr.str()
    assert not (suite.path / "out.jsonl").exists()


def test_without_a_map_the_run_is_stored_but_cannot_be_gated(suite):
    suite.write(PASSING)
    (suite.path / "skills.yaml").unlink()
    result = suite.record()
    result.stdout.fnmatch_lines(["*skillcov init*"])
    assert (result.ret, len(suite.project.runs())) == (0, 1)
    assert suite.run("--skillcov-gate").ret == 2


def test_an_unusable_database_is_exit_2_with_a_message(suite):
    suite.write(PASSING)
    (suite.path / "notes.txt").write_text("mine")
    result = suite.run("--skillcov-db=notes.txt")
    result.stdout.fnmatch_lines(["*notes.txt*not a*database*"])
    assert (result.ret, (suite.path / "notes.txt").read_text()) == (2, "mine")


def test_a_path_outside_the_project_does_not_change_test_ids(suite, monkeypatch):
    suite.write(PASSING, "project/test_it")
    monkeypatch.chdir(suite.path / "project")
    ids = []
    for _ in range(2):  # the second time, the file exists and pytest takes it for a test path
        suite.run("--skillcov-out", "../out.jsonl", "-pno:cacheprovider")
        lines = (suite.path / "out.jsonl").read_text(encoding="utf-8").splitlines()
        ids.append({json.loads(line).get("test_id") for line in lines} - {None})
    assert ids == [{"test_it.py::test_a", "test_it.py::test_b"}] * 2


@pytest.mark.parametrize(
    ("gate", "extra", "code"),
    [
        ("{basic: 60}", "", 0),
        ("{basic: 70}", "", 1),
        ("{basic: 60}", "def test_c(): assert 0", 1),
    ],
)
def test_the_gate_is_part_of_the_exit_code(suite, gate, extra, code):
    suite.map(f"gate: {gate}\nskills: [{{id: S1}}, {{id: S2}}, {{id: S3}}]")
    suite.write(PASSING)
    suite.write(extra, "test_extra")
    assert suite.run("--skillcov-gate").ret == code
    assert suite.run("--skillcov-gate", "--skillcov-out=out.jsonl").ret == code
    assert suite.record().ret == bool(extra)


@pytest.mark.parametrize("source", ["", '@skill("S1")\ndef test_a(): pytest.skip()'])
def test_the_gate_never_passes_without_trials(suite, source):
    suite.write(source)
    assert suite.run("--skillcov-gate").ret == 2


def test_a_baseline_catches_an_agent_that_stopped_calling_its_tool(suite):
    suite.write(PASSING)
    suite.run("--skillcov-run=main")
    suite.write(PASSING.replace('skill_trace.record("search")', "pass"))
    result = suite.run("--skillcov-baseline=main")
    result.stdout.fnmatch_lines(["*S2*verified in the baseline*unconfirmed*"])
    assert result.ret == 1
    assert suite.run("--skillcov-baseline=missing.json").ret == 2


def test_deselecting_a_failing_safety_test_does_not_pass_the_gate(suite):
    suite.map("skills: [{id: S1, scenarios: [{id: leak, kind: safety}]}]")
    suite.write('pytestmark = skill("S1/leak")\ndef test_a(): ...\ndef test_b(): assert 0')
    result = suite.run("--skillcov-gate", "--skillcov-run=named", "-ktest_a")
    result.stdout.fnmatch_lines(["*deselected*test_b*"])
    assert result.ret == 2


@pytest.mark.parametrize("option", ["trials=0", "trials=1001", "shard=3/2", "shard=0/2", "label=x"])
def test_a_wrong_option_is_a_usage_error(suite, option):
    assert suite.run(f"--skillcov-{option}").ret == pytest.ExitCode.USAGE_ERROR


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_branch_and_commit_come_from_git_or_else_from_ci(tmp_path, monkeypatch):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    monkeypatch.setenv("GITHUB_HEAD_REF", "pull-request")
    git("init", "-q", "-b", "feature/x")
    git("commit", "-q", "--allow-empty", "-m", "First")
    assert git_labels(tmp_path) == {"branch": "feature/x", "commit": git("rev-parse", "HEAD")}
    (tmp_path / "agent.py").write_text("edited")
    git("add", "agent.py")
    assert git_labels(tmp_path)["changes"] == "uncommitted"
    git("checkout", "-q", "--detach")
    assert git_labels(tmp_path)["branch"] == "pull-request"
