"""The branch and the commit that are being tested."""

import os
from pathlib import Path

from coverage_core.settings import UNCOMMITTED
from coverage_core.sharing.repository import ask_git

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


def git_labels(folder: Path) -> dict[str, str]:
    """A commit on no branch is labelled HEAD, so that it stays out of the main branch's trend."""
    commit, branch = ask_git(folder, "rev-parse", "HEAD", "--abbrev-ref", "HEAD") or (None, None)
    if branch in (None, "HEAD") and (named := _first_set(_BRANCH_VARIABLES)):
        branch = named.removeprefix("refs/heads/").removeprefix("origin/")
    labels = {"branch": branch, "commit": commit or _first_set(_COMMIT_VARIABLES)}
    if commit and ask_git(folder, "diff", "--name-only", "HEAD"):
        labels[UNCOMMITTED] = "uncommitted"
    return {name: value for name, value in labels.items() if value}


def _first_set(names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
