"""A history on a branch leaves the checkout alone, and says why a remote cannot be used."""

import socket

from coverage_core.api import Project
from coverage_core.sharing import git_branch

CI = "--db", "ci.duckdb"


def test_the_checkout_and_the_index_stay_as_they_are(
    skillcov, store_run, branch, git, tmp_path, monkeypatch
):
    store_run("monday", 2)
    git("add", "skills.yaml")
    (tmp_path / "tests").mkdir()
    git("remote", "set-url", "origin", tmp_path / "origin.git")
    before = git("status", "--porcelain", "--branch"), git("branch")
    monkeypatch.chdir("tests")
    assert skillcov("push", branch, "--db", "../ci.duckdb").code == 0
    assert (git("status", "--porcelain", "--branch"), git("branch")) == before
    assert git("-C", "origin.git", "ls-tree", "--name-only", "skillcov-history").split() == [
        "run-tables",
        "runs",
    ]
    assert "monday" in skillcov("pull", branch).out


def test_a_fetch_does_not_compete_with_a_push(skillcov, store_run, branch, git, tmp_path):
    store_run("monday", 2)
    assert skillcov("push", branch, *CI).code == 0
    git("update-ref", "-d", "refs/remotes/origin/skillcov-history")
    held_by_a_push = tmp_path / ".git/refs/remotes/origin/skillcov-history.lock"
    held_by_a_push.parent.mkdir(parents=True, exist_ok=True)
    held_by_a_push.touch()
    assert "monday" in skillcov("pull", branch).out


def test_a_url_needs_no_checkout(skillcov, store_run, git, tmp_path):
    git("init", "-q", "--bare", "origin.git")
    store_run("monday", 2)
    assert skillcov("push", "git:./origin.git#kept", "results-2.jsonl", "--run", "r").code == 0
    assert skillcov("pull", f"git:{(tmp_path / 'origin.git').as_uri()}#kept").code == 0
    assert [run.name for run in Project().runs()] == ["r"]


def test_a_branch_of_code_is_refused(skillcov, store_run, branch, git):
    store_run("monday", 2)
    git("add", "skills.yaml")
    git("commit", "-qm", "Start")
    git("push", "-q", "origin", "main")
    assert "holds other files" in skillcov("push", "git:main", *CI).err


def test_a_refused_push_gives_the_remote_s_reason(skillcov, store_run, branch, tmp_path):
    store_run("monday", 2)
    hook = tmp_path / "origin.git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho protected branch; exit 1\n")
    hook.chmod(0o755)
    done = skillcov("push", branch, *CI)
    assert (done.code, "protected branch" in done.err) == (2, True)


def test_a_lost_remote_is_not_an_empty_history(skillcov, store_run, branch, tmp_path):
    store_run("monday", 2)
    (tmp_path / "origin.git").rename("moved.git")
    done = skillcov("gate", "--baseline", branch, *CI)
    assert (done.code, "cannot be reached" in done.err) == (2, True)


def test_a_remote_that_hangs_is_given_up(skillcov, git, write, monkeypatch):
    monkeypatch.setattr(git_branch, "PATIENCE_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://me:hunter2@127.0.0.1:{silent.getsockname()[1]}/r"
        write("skills.yaml", f"history: git:{url}#b\nskills: [{{id: a}}]")
        done = skillcov("pull")
    assert (done.code, "no answer in 1 s" in done.err) == (2, True)
    assert "hunter2" not in done.err + str(Project().query("FROM stored_notes"))
