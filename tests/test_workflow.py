"""Plays the recipes of docs/how-to/ci.md and action.yml: their commands run as written.

The runner, GitHub's own actions and the `gh` command are stand-ins.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
import yaml

from coverage_core.api import Project

pytestmark = pytest.mark.skipif(
    os.name == "nt" or not (shutil.which("bash") and shutil.which("git")),
    reason="the workflow is for a runner with bash and git",
)

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/how-to/ci.md").read_text(encoding="utf-8")
SIMPLE, SHARDED, GITLAB = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
MAP = """
gate: {basic: 30, p0: 0}
skills:
  - {id: trains, tools: [search_trains]}
  - {id: hotels, tools: [search_hotels]}
"""
AGENT = """
def answer(topic, record):
    record("search_" + topic)
    return "Here you are."
"""
TEST = """
@pytest.mark.skill("{0}")
def test_{0}(skill_trace):
    assert answer("{0}", skill_trace.record)
"""
SUITE = "import pytest\nfrom agent import answer\n" + TEST.format("trains") + TEST.format("hotels")
GUESSES = AGENT.replace("    record(", "    topic == 'hotels' or record(")
CAUSE = "test_agent.py::test_hotels passes, but stopped calling"
# It keeps comments as files in $COMMENTS, and answers only the four requests of the action.
GH = """#!/bin/bash
case "$*" in
  "api repos/o/r/pulls/7 "*) echo "$HEAD_OF_PULL" ;;
  "api --paginate repos/o/r/issues/7/comments "*) cd "$COMMENTS"; grep -lF -- "$MARK" * || true ;;
  *"POST repos/o/r/issues/7/comments -F body=@"*) cp "${7#body=@}" "$COMMENTS/$$" ;;
  *"PATCH repos/o/r/issues/comments/"*) cp "${7#body=@}" "$COMMENTS/${5##*/}" ;;
  *) exit 1 ;;
esac
"""


def shell(script, folder, check=True, **variables):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "-p skillcov -p pytest-split",
        "GIT_CONFIG_GLOBAL": os.devnull,
        **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"), "t@example.com"),
    }
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=environment | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert not (check and done.returncode), done.stdout
    return done


def value_of(expression, context):
    """Evaluate the little that these workflows use of GitHub's expressions."""

    def in_python(word):
        name = word[0]
        operators = {"&&": " and ", "||": " or ", "!": " not ", "format": "str.format"}
        if name in operators or name.startswith(("'", "!=")):
            return operators.get(name, name)
        return repr(context[name])

    code = re.sub(r"'[^']*'|&&|\|\||!=?|[a-z][\w.-]*(?:\(\))?", in_python, expression)
    return eval(f"({code})")


def filled(text, context):
    return re.sub(r"(?s)\$\{\{(.*?)\}\}", lambda found: str(value_of(found[1], context)), str(text))


class Forge:
    """Every job starts in an empty folder: only the repository and the artifacts outlive it."""

    def __init__(self, folder):
        self.folder, self.clone, self._numbers = folder, folder / "clone", count(1)
        shell("git init -q --bare -b main origin; git clone -q origin clone", folder)
        shell("mkdir bin comments; echo 'A reviewer says hello' > comments/1", folder)
        (folder / "bin/gh").write_text(GH)
        (folder / "bin/gh").chmod(0o755)
        self.commit("main", **{"skills.yaml": MAP, "agent.py": AGENT, "test_agent.py": SUITE})

    def commit(self, branch, **files):
        for name, text in files.items():
            (self.clone / name).write_text(text)
        script = f"git switch -qC {branch}; git add .; git commit -qm Edit; git push -q origin HEAD"
        shell(script, self.clone)

    def comments(self):
        return [file.read_text() for file in self.folder.glob("comments/*") if file.name != "1"]

    def checkout(self, branch, runner):
        shell(f"git clone -q --depth 1 -b {branch} {self.folder.as_uri()}/origin {runner}", "/")

    def play(self, workflow, branch, shards=(1, 2)):
        """Return the exit code and the output of the last job."""
        number = next(self._numbers)
        commit = shell(f"git rev-parse {branch}", self.clone).stdout.strip()
        pull = branch != "main"
        context = {
            "cancelled()": False,
            "strategy.job-total": 2,
            "github.token": "",
            "github.ref": "refs/pull/7/merge" if pull else "refs/heads/main",
            "github.event.repository.default_branch": "main",
            "github.event.pull_request": pull,
            "github.event.pull_request.number": 7 if pull else "",
            "github.event.pull_request.head.sha": commit,
        }
        for name, job in yaml.safe_load(workflow)["jobs"].items():
            for shard in shards if "strategy" in job else [None]:
                temp = self.folder / f"{number}-{name}-{shard}"
                temp.mkdir()
                self.checkout(branch, temp / "work")
                variables = {
                    "RUNNER_TEMP": str(temp),
                    "GITHUB_OUTPUT": str(temp / "output"),
                    "GITHUB_STEP_SUMMARY": str(temp / "summary"),
                    "GITHUB_RUN_NUMBER": str(number),
                    "GITHUB_REPOSITORY": "o/r",
                    "GITHUB_REF_NAME": "7/merge" if pull else branch,
                    "GITHUB_SHA": commit,
                    "HEAD_OF_PULL": commit,
                    "COMMENTS": str(self.folder / "comments"),
                }
                context["matrix.shard"] = shard
                variables |= {k: filled(v, context) for k, v in job.get("env", {}).items()}
                end = self._steps(job["steps"], temp, context, variables)
        return end

    def _steps(self, steps, temp, context, variables):
        code, output = 0, ""
        artifacts = self.folder / f"artifacts-{variables['GITHUB_RUN_NUMBER']}"
        for step in steps:
            action, condition = step.get("uses", ""), step.get("if", "${{ !cancelled() }}")
            if (code and "cancelled" not in step.get("if", "")) or filled(condition, context) in (
                "",
                "False",
            ):
                continue
            if "upload-artifact" in action:
                shutil.copytree(temp / "work/results", artifacts, dirs_exist_ok=True)
            elif "download-artifact" in action:
                shutil.copytree(artifacts, temp / "work/results")
            elif "skillcov" in action:
                given = {name: each["default"] for name, each in ACTION["inputs"].items()}
                for name, value in (given | step.get("with", {})).items():
                    context[f"inputs.{name}"] = filled(value, context)
                own, said = self._steps(ACTION["runs"]["steps"], temp, context, variables)
                code, output = code or own, output + said
            elif not (action or step["run"].startswith("pip install")):
                own = {name: filled(value, context) for name, value in step.get("env", {}).items()}
                script = f'PATH="{self.folder}/bin:$PATH"\n{step["run"]}'
                done = shell(script, temp / "work", check=False, **variables, **own)
                code, output = done.returncode, output + done.stdout
                for line in (temp / "output").read_text().split() if "id" in step else ():
                    name, value = line.split("=")
                    context[f"steps.{step['id']}.outputs.{name}"] = value
        return code, output


def test_a_pull_request_that_loses_a_skill_gets_one_comment_that_is_kept_up_to_date(tmp_path):
    github = Forge(tmp_path)
    code, output = github.play(SIMPLE, "main")
    assert (code, "no baseline yet" in output, github.comments()) == (0, True, []), output

    github.commit("guess", **{"agent.py": GUESSES})
    code, output = github.play(SIMPLE, "guess")
    assert (code, CAUSE in output) == (1, True), output  # though every test still passes
    [comment] = github.comments()
    assert CAUSE in comment.replace("\\", "")

    github.commit("guess", **{"skills.yaml": "skills: ["})
    assert github.play(SIMPLE, "guess")[0]
    [comment] = github.comments()
    assert "could not judge" in comment

    project = Project(db=tmp_path / "team.duckdb")
    project.pull(f"git:{tmp_path / 'origin'}#skillcov-history")
    assert [(run.name, run.labels["branch"]) for run in project.runs()] == [("main-1", "main")]


def test_shards_are_one_run_and_a_lost_shard_stays_out_of_the_history(tmp_path):
    github = Forge(tmp_path)
    assert [github.play(SHARDED, "main", shards)[0] for shards in ([1, 2], [1])] == [0, 2]
    project = Project(db=tmp_path / "team.duckdb")
    project.pull(f"git:{tmp_path / 'origin'}#skillcov-history")
    [run] = project.runs()
    assert (run.name, project.report(run, as_measured=True).tests.trials) == ("main-1", 10)


def test_the_gitlab_recipe(tmp_path):
    gitlab, script = Forge(tmp_path), "\n".join(yaml.safe_load(GITLAB)["skills"]["script"][1:])
    gitlab.commit("guess", **{"agent.py": GUESSES})
    (history := tmp_path / "history").mkdir()
    for branch, code in (("main", 0), ("guess", 1)):
        gitlab.checkout(branch, runner := tmp_path / branch)
        variables = {"CI_DEFAULT_BRANCH": "main", "CI_PIPELINE_IID": "1", "HISTORY": str(history)}
        own_branch = "main" if branch == "main" else ""  # a merge request's pipeline has none
        done = shell(script, runner, check=False, CI_COMMIT_BRANCH=own_branch, **variables)
        assert (done.returncode, (runner / "skills.html").exists()) == (code, True), done.stdout
    manifests = history.glob("runs/*")
    assert [json.loads(file.read_text())["run"]["name"] for file in manifests] == ["main-1"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="no actionlint; .ci/run installs it")
def test_actionlint_accepts_the_workflows_and_the_action(tmp_path):
    shell("git init -q; mkdir -p .github/workflows vendor/skillcov", tmp_path)
    shutil.copy(ROOT / "action.yml", tmp_path / "vendor/skillcov")
    head = SIMPLE.partition("jobs:")[0]
    # It looks inside no action's steps, so they are given to it as a workflow too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})
    for name, text in {"simple": SIMPLE, "sharded": head + SHARDED, "steps": steps}.items():
        (tmp_path / f".github/workflows/{name}.yml").write_text(text)
    shell("actionlint", tmp_path)
