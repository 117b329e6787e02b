"""A branch of a git remote, read and written without touching any checkout or index.

`git:BRANCH` is on the `origin` of the repository at hand, whose credentials it uses.
`git:REMOTE#BRANCH` names another remote, or a URL.
"""

import hashlib
import os
import random
import re
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from filelock import FileLock

from coverage_core.errors import SkillcovError
from coverage_core.ingest.buckets import without_passwords
from coverage_core.language import tr

PATIENCE_SECONDS = 30  # for the remote's first answer; a transfer may take 20 times as long
_ATTEMPTS = 50  # each lost attempt means that someone else's push has landed
_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "skillcov"), ("EMAIL", "skillcov@localhost"))
}


class GitBranch:
    """A `Location` on a branch, which the first push creates."""

    def __init__(self, name: str, folder: Path, cache: Path | None) -> None:
        self.name = without_passwords(name)
        remote, _, branch = name.removeprefix("git:").rpartition("#")
        self._remote, self._branch = remote or "origin", f"refs/heads/{branch}"
        self._copy = f"refs/skillcov/{hashlib.sha256(name.encode()).hexdigest()[:16]}"
        self._folder = folder.absolute()
        if not re.fullmatch(r"\w[^\s:*?\[\\^~]*", branch) or self._remote.startswith("-"):
            raise SkillcovError(
                tr("{place} names no branch. Write git:BRANCH or git:URL#BRANCH.", place=self.name)
            )
        if re.search(r"[/:\\]", remote):  # a URL or a path needs no checkout
            if (folder / remote).exists():
                self._remote = str((folder / remote).resolve())
            if cache is None:
                self._temporary = TemporaryDirectory(prefix="skillcov-", ignore_cleanup_errors=True)
                cache = Path(self._temporary.name)
            self._folder = (cache / "history.git").absolute()
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / "skillcov.lock"):
                self._git("init", "--bare", "--quiet")
        shared = self._folder / self._git("rev-parse", "--git-common-dir")
        self._lock = FileLock(shared / "skillcov.lock")

    def names(self, folder: str = "") -> list[str]:
        inside = [f"{folder}/"] if folder else []
        if not self._tip:
            return []
        listed = self._git("ls-tree", "--full-tree", "--name-only", "-z", self._tip, *inside)
        return [path.rpartition("/")[2] for path in listed.split("\0") if path]

    def read(self, paths: Iterable[str]) -> list[bytes | None]:
        asked = [f"{self._tip}:{path}\n" for path in paths]
        answers = BytesIO(self._run("cat-file", "--batch", given="".join(asked).encode()))

        def content() -> bytes | None:
            size = answers.readline().split()[-1]  # or the word "missing"
            return answers.read(int(size) + 1)[:-1] if size.isdigit() else None

        return [content() for _ in asked]

    def add(self, files: dict[str, bytes]) -> None:
        """Commit the files on the remote's tip, and again if another push gets there first."""
        blobs = {
            path: self._git("hash-object", "-w", "--stdin", given=content)
            for path, content in files.items()
        }
        unexplained = 0
        for attempt in range(1, _ATTEMPTS + 1):
            commit = self._commit(blobs)
            try:
                self._git("push", "--quiet", "--", self._remote, f"{commit}:{self._branch}")
            except SkillcovError:
                time.sleep(random.uniform(0, min(0.2 * attempt, 3)))
                before, self._tip = self._tip, self._fetch()
                unexplained += self._tip == before  # a rival may still have held the lock
                if unexplained == 3 or attempt == _ATTEMPTS:
                    raise
            else:
                self._tip = commit
                return

    @cached_property
    def _tip(self) -> str | None:
        return self._fetch()

    def _fetch(self) -> str | None:
        """Return the branch's last commit, or None if the remote answers that it has none."""
        listed = self._git("ls-remote", "--", self._remote, self._branch)
        if self._branch not in listed.split():
            return None
        # Without an empty refmap, git also moves origin/BRANCH, which a push may be holding.
        only_ours = "--refmap=", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"
        with self._lock:
            refspec = f"+{self._branch}:{self._copy}"
            self._git("fetch", "--quiet", *only_ours, "--", self._remote, refspec)
            return self._git("rev-parse", self._copy)

    def _commit(self, blobs: dict[str, str]) -> str:
        entries = "".join(f"100644 {blob}\t{path}\n" for path, blob in blobs.items())
        with TemporaryDirectory(prefix="skillcov-") as folder:
            index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
            self._git("read-tree", self._tip or "--empty", variables=index)
            self._git("update-index", "--index-info", given=entries.encode(), variables=index)
            tree = self._git("write-tree", variables=index)
        parent = ["-p", self._tip] if self._tip else []
        message = f"Add {list(blobs)[-1]} [skip ci]"
        return self._git("commit-tree", tree, *parent, "-m", message, variables=_AUTHOR)

    def _git(
        self, *arguments: str, given: bytes = b"", variables: dict[str, str] | None = None
    ) -> str:
        return os.fsdecode(self._run(*arguments, given=given, variables=variables)).strip()

    def _run(
        self, *arguments: str, given: bytes = b"", variables: dict[str, str] | None = None
    ) -> bytes:
        seconds = PATIENCE_SECONDS * (1 if arguments[0] == "ls-remote" else 20)
        try:
            process = subprocess.Popen(
                ["git", *arguments],
                cwd=self._folder,
                env={"GIT_TERMINAL_PROMPT": "0", **os.environ, **(variables or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            raise self._unreachable(str(error)) from None
        with process:
            try:
                output, complaint = process.communicate(given, seconds)
            except subprocess.TimeoutExpired:
                git = psutil.Process(process.pid)
                for member in [*git.children(recursive=True), git]:
                    with suppress(psutil.Error):  # git leaves the talking to helpers of its own
                        member.kill()
                problem = tr("no answer in {seconds} s", seconds=seconds)
                raise self._unreachable(problem) from None
        if process.returncode:
            lines = complaint.decode(errors="replace").strip().splitlines()
            raise self._unreachable(" ".join(" ".join(lines[:3]).split()))
        return output

    def _unreachable(self, problem: str) -> SkillcovError:
        return SkillcovError(
            tr(
                "{place} cannot be reached ({problem}). Check that git can fetch from that "
                "remote here, and push to it.",
                place=self.name,
                problem=without_passwords(problem),
            )
        )
