"""Bubblewrap is tested for real. Container engines are played by a script that notes its calls."""

import json
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from coverage_core import CommandAgent, SkillcovError

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is missing")
ENGINE = f"""#!{sys.executable} -S
import json, os, sys, time
with open(os.path.join(os.path.dirname(sys.argv[0]), "calls"), "a") as file:
    print(json.dumps([sys.argv[1:], os.environ.get("API_KEY"), os.environ["HOME"]]), file=file)
if sys.argv[1] == "run":
    said = sys.stdin.read()
    time.sleep(30 * (said == "hang"))
    print(said)
"""


@pytest.fixture
def workdir(tmp_path):
    (folder := tmp_path / "trial, one").mkdir()
    return folder


@pytest.fixture
def run(workdir):
    def run_agent(command, request="", seconds=20, **options):
        agent = CommandAgent(command, **options)
        output, fault = agent.run(
            request, True, workdir, {"SKILLCOV_CONVERSATION_ID": "c"}, seconds
        )
        return output.decode().strip(), fault

    return run_agent


def python(source):
    return [sys.executable, "-S", "-c", source]


@needs_bubblewrap
def test_a_sandbox_shows_only_its_folder_and_what_was_named(run, tmp_path, workdir, monkeypatch):
    monkeypatch.setenv("UNNAMED", "private")
    for name in ("private.txt", "shared.txt"):
        (tmp_path / name).write_text(name)
    (script := tmp_path / "agent.py").write_text(f"""
import json, os, sys
open("made.txt", "w").write(sys.stdin.read())
seen = sorted(os.listdir({str(tmp_path)!r}))
writable = [p for p in ({str(tmp_path / "shared.txt")!r}, "/usr", "/") if os.access(p, os.W_OK)]
others = [p for p in os.listdir("/proc") if p.isdecimal() and int(p) > os.getpid()]
print(json.dumps([seen, writable, others, os.environ.get("UNNAMED"), os.environ["NAMED"]]))
""")
    named = {"env": {"NAMED": "yes"}, "mounts": [tmp_path / "shared.txt"]}
    output, fault = run([sys.executable, "-S", script], "hello", sandbox=True, **named)
    assert fault is None
    assert json.loads(output) == [["agent.py", "shared.txt", "trial, one"], [], [], None, "yes"]
    assert (workdir / "made.txt").read_text() == "hello"


@needs_bubblewrap
def test_a_sandbox_ends_with_all_that_it_started(run):
    mark = f"600.{os.getpid()}"
    _, fault = run(["sh", "-c", f"setsid sleep {mark} & sleep 600"], seconds=0.5, sandbox=True)
    assert "did not finish" in fault
    left = [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]
    assert psutil.wait_procs(left, timeout=5)[1] == []


@needs_bubblewrap
def test_memory_is_counted_over_all_processes(run):
    hungry = python("import os, time; os.fork(); held = b'x' * (60 << 20); time.sleep(15)")
    assert "more than its 100 MB" in run(hungry, sandbox=True, memory_mb=100)[1]


def test_a_log_may_not_lead_out_of_the_folder(workdir, tmp_path):
    (tmp_path / "other.json").write_text("[]")
    (workdir / "log.json").symlink_to(tmp_path / "other.json")
    with pytest.raises(SkillcovError, match="leads out"):
        CommandAgent("agent", log="*.json", sandbox=True).logged(b"", workdir, None)


@pytest.mark.parametrize(
    ("options", "missing"), [({"sandbox": True}, "bubblewrap"), ({"image": "x"}, "Docker")]
)
def test_missing_isolation_runs_nothing(run, workdir, monkeypatch, options, missing):
    monkeypatch.setenv("PATH", str(workdir))
    with pytest.raises(SkillcovError, match=missing):
        run(python("open('ran', 'w')"), **options)
    assert list(workdir.iterdir()) == []


@pytest.mark.parametrize(
    "options", [{"image": ""}, {"image": "x", "sandbox": True}, {"memory_mb": 100}]
)
def test_options_that_would_isolate_nothing(options):
    with pytest.raises(SkillcovError):
        CommandAgent("agent", **options)


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")
@pytest.mark.parametrize(("engine", "request_"), [("docker", "hello"), ("podman", "hang")])
def test_the_command_line_of_an_engine(run, tmp_path, workdir, monkeypatch, engine, request_):
    (tmp_path / engine).write_text(ENGINE)
    (tmp_path / engine).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    output, fault = run(
        ["python", Path(__file__), "--fast"],
        request_,
        seconds=1 if request_ == "hang" else 20,
        image="agent:1",
        memory_mb=512,
        env={"API_KEY": "plum-tree"},
    )
    assert output == "hello" if request_ == "hello" else "did not finish" in fault
    (words, key, home), (removal, *_) = map(json.loads, (tmp_path / "calls").open())
    assert words[-3:] == ["agent:1", __file__, "--fast"]
    assert {"--rm", "--memory=512m", "--entrypoint=python", f"--workdir={workdir}"} <= set(words)
    assert [word for word in words if word.startswith("--mount")] == [
        f'--mount=type=bind,"source={__file__}","target={__file__}",readonly',
        f'--mount=type=bind,"source={workdir}","target={workdir}"',
    ]
    assert [word.removeprefix("--env=") for word in words if word.startswith("--env")] == [
        f"HOME={workdir}",
        "LANG",
        "SKILLCOV_CONVERSATION_ID",
        "API_KEY",
    ]
    assert (key, home) == ("plum-tree", os.environ["HOME"])
    assert removal[:2] == ["rm", "--force"]
    assert f"--name={removal[2]}" in words


@needs_bubblewrap
def test_a_command_grader_runs_inside_too(pytester, run_suite, monkeypatch):
    monkeypatch.setenv("UNNAMED", "private")
    pytester.makeconftest("""
        import pytest
        from coverage_core import CommandAgent
        @pytest.fixture
        def agent():
            return CommandAgent("tee made.txt", sandbox=True)
    """)
    pytester.makefile(
        ".sh",
        grade='touch escaped; test -z "$UNNAMED" && cat "$SKILLCOV_WORKDIR/made.txt"',
    )
    pytester.makefile(".yaml", skills="skills: [{id: S1}]")
    pytester.makefile(".task.yaml", a="{id: t, query: '0.75', graders: [{command: sh grade.sh}]}")
    assert [(t["outcome"], t["score"]) for t in run_suite().trials] == [("passed", 0.75)]
    assert not (pytester.path / "escaped").exists()
