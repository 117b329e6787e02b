"""Asks git about the repository that a folder lies in."""

import subprocess
from pathlib import Path


def ask_git(folder: Path, *arguments: str) -> list[str]:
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
    found = ask_git(folder, "symbolic-ref", "refs/remotes/origin/HEAD")
    return found[0].removeprefix("refs/remotes/origin/") if found else None
