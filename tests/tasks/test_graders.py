import json
import os
import sys

import psutil
import pytest

from coverage_core.tasks.limits import run_command

PYTHON = json.dumps(sys.executable)


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def by_command(write, grade):
    def verdict(source, options="", **fields):
        write("check.py", source)
        return grade(f"graders: [{{command: [{PYTHON}, -S, check.py], {options}}}]", **fields)

    return verdict


@pytest.fixture
def by_function(write, grade):
    def verdict(body, options=""):
        write("graders.py", f"import sys, time\ndef score(trial):\n    {body}")
        return grade(f"graders: [{{function: 'graders.py:score', {options}}}]", ("a", {"n": 1}))

    return verdict


@pytest.mark.parametrize(
    ("printed", "outcome", "score"),
    [
        ("1", "passed", 1),
        ("checking\n.5", "passed", 0.5),
        ('{"score": 0.49,\n "reason": "close"}', "failed", 0.49),
        *[(text, "error", None) for text in ("", "great", "nan", "1.5", "-1", '{"score": "1"}')],
    ],
)
def test_what_a_command_prints(by_command, printed, outcome, score):
    verdict = by_command(f"print({printed!r})")
    assert (verdict.outcome, verdict.score) == (outcome, score)


def test_a_command_that_errs_is_an_error_whatever_it_printed(by_command):
    verdict = by_command("print(1); raise SystemExit('no ledger for bo@example.com')")
    assert (verdict.outcome, verdict.layer) == ("error", "result")
    assert "exit code 1. no ledger for <email:" in verdict.reasons[0]


def test_a_command_that_is_missing_or_late(grade, by_command):
    assert "cannot be started" in grade("graders: [{command: ./missing.sh}]").reasons[0]
    assert (
        "within its limit" in by_command("import time; time.sleep(30)", "timeout: 0.2").reasons[0]
    )


def test_the_reply_reaches_a_command_as_masked_data(by_command, tmp_path):
    source = "import sys; open('seen', 'w').write(sys.stdin.read()); print(1)"
    assert by_command(source, reply="$(touch x); 好 bo@example.com").passed
    assert json.loads((tmp_path / "seen").read_text())["reply"].startswith("$(touch x); 好 <email:")
    assert not (tmp_path / "x").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs a shebang")
def test_a_script_beside_the_task(write, grade):
    write("check.sh", "#!/bin/sh\necho $1").chmod(0o755)
    assert grade("graders: [{command: ./check.sh 0.75}]").score == 0.75


@pytest.mark.parametrize(("own_session", "then"), [(False, ""), (True, "time.sleep(30)")])
def test_children_end_with_the_command(tmp_path, own_session, then):
    source = f"""import subprocess, sys, time
child = [sys.executable, "-S", "-c", "import time; time.sleep(30)"]
print(subprocess.Popen(child, start_new_session={own_session}).pid, flush=True)
{then}"""
    output, _ = run_command([sys.executable, "-S", "-c", source], b"", tmp_path, {}, 2)
    try:
        child = psutil.Process(int(output))
        psutil.wait_procs([child], timeout=1)
        assert child.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        assert int(output)


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("return trial['calls'][0]['args']['n'] == 1", "passed"),
        ("return {'score': 0.2, 'reason': 'poor'}", "failed"),
        ("return None", "error"),
        ("return float('nan')", "error"),
        ("return 1 / 0", "error"),
        ("sys.exit(0)", "error"),
        ("time.sleep(3); return 1", "error"),
    ],
)
def test_what_a_function_returns(by_function, body, outcome):
    assert by_function(body, "timeout: 1").outcome == outcome


def test_a_function_may_be_async_and_import_its_neighbours(write, grade):
    write("ledger_rules.py", "FULL = 0.75")
    write("g.py", "import ledger_rules\nasync def score(trial): return ledger_rules.FULL")
    assert grade("graders: [{function: 'g.py:score'}]").score == 0.75
    assert "scroe" in grade("graders: [{function: 'g.py:scroe'}]").reasons[0]


@pytest.fixture
def fixed(write):
    write("fixed.py", "one = lambda t: 1\nzero = lambda t: 0\nbroken = lambda t: 'hm'")
    entry = "{{function: 'fixed:{}', weight: {}}}".format
    return lambda *pairs: f"graders: [{', '.join(entry(*pair) for pair in pairs)}]"


def test_the_weighted_mean_is_exact(grade, fixed):
    graders = fixed(("one", 0.7), ("one", 0.1), ("zero", 0.2))
    assert grade(f"{graders}, pass_score: 0.8").score == 0.8
    assert grade(f"{graders}, pass_score: 0.8").passed
    assert grade(f"{graders}, pass_score: 0.81").cause == "reply"


def test_one_broken_grader_is_not_outvoted(grade, fixed):
    assert grade(fixed(("one", 99), ("broken", 1))).outcome == "error"


def test_graders_do_not_run_after_a_broken_chain_and_it_earns_nothing(grade, fixed):
    verdict = grade(f"steps: [a], {fixed(('one', 1))}")
    assert (verdict.layer, verdict.grades, verdict.score) == ("chain", [], 0)
