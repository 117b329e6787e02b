"""Asks git about the repository that a folder lies in."""

import os
import subprocess
from pathlib import Path

from coverage_core.settings import UNCOMMITTED

# CI checks out a bare commit. For a pull request, its own branch comes before its target.
_BRANCH_VARIABLES = (
    "GITHUB_HEAD_REF",
    "GITHUB_REF_NAME",
    "CI_COMMIT_REF_NAME",  # GitLab
    "SYSTEM_PULLREQUEST_SOURCEBRANCH",  # Azure Pipelines
    "BUILD_SOURCEBRANCH",
    "CHANGE_BRANCH",  # Jenkins
    "BRANCH_NAME",
    "GIT_BRANCH",
    "CIRCLE_BRANCH",
    "BUILDKITE_BRANCH",
    "BITBUCKET_BRANCH",
)
_COMMIT_VARIABLES = ("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT")


def _ask_git(folder: Path, *arguments: str) -> list[str]:
    """Return the words that git prints, or none if there is no git or no repository."""
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            capture_output=True,
            encoding="utf-8",
            check=True,
            timeout=10,
        ).stdout.split()
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def default_branch(folder: Path) -> str | None:
    """Return the branch that a fresh clone checks out, if the repository knows it."""
    found = _ask_git(folder, "symbolic-ref", "refs/remotes/origin/HEAD")
    return found[0].removeprefix("refs/remotes/origin/") if found else None


def git_labels(folder: Path) -> dict[str, str]:
    """Label a run with its branch and commit. On no branch it gets HEAD, to stay out of trends."""
    commit, branch = _ask_git(folder, "rev-parse", "HEAD", "--abbrev-ref", "HEAD") or (None, None)
    if branch in (None, "HEAD") and (named := _first_set(_BRANCH_VARIABLES)):
        branch = named.removeprefix("refs/heads/").removeprefix("origin/")
    labels = {"branch": branch, "commit": commit or _first_set(_COMMIT_VARIABLES)}
    if commit and _ask_git(folder, "diff", "--name-only", "HEAD"):
        labels[UNCOMMITTED] = "uncommitted"
    return {name: value for name, value in labels.items() if value}


def _first_set(names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
