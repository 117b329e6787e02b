"""An agent that is a program, such as a coding agent, run in a fresh folder for each trial."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.records import Trace
from coverage_core.skillmap.model import SkillMap
from coverage_core.tasks.isolation import Command, Container, Host, Sandbox
from coverage_core.tasks.limits import Finished
from coverage_core.tasks.task import command_words

# Claude Code reads the first; Codex, Gemini CLI, Copilot and Cursor share the second.
SKILL_HOMES = (".claude/skills", ".agents/skills")
_USUAL_MEMORY_MB = 2048

Words = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class CommandAgent:
    """The request comes on standard input. `{conversation_id}` in a command is filled in.

    `log` is a glob for the log that it writes in its folder; without one, it prints its log.
    `resume` is the command for the later turns of a conversation.

    With `image` or `sandbox`, a trial sees only its own folder, the variables in `env`, and
    read-only copies of `mounts` and of each `Path` in its command.
    """

    command: Words
    log: str | None = None
    resume: Words | None = None
    skill_folders: Sequence[str | Path] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float = 300
    image: str | None = None
    sandbox: bool = False
    memory_mb: int | None = None
    mounts: Sequence[str | Path] = ()

    def __post_init__(self) -> None:
        if self.image is not None and (self.sandbox or not self.image.strip()):
            raise SkillcovError(
                tr("Give CommandAgent either the name of an image or sandbox=True.")
            )
        if (self.memory_mb is not None or self.mounts) and not (self.image or self.sandbox):
            raise SkillcovError(tr("memory_mb and mounts need image= or sandbox=True."))
        if self.memory_mb is not None and self.memory_mb < 1:
            raise SkillcovError(tr("memory_mb must be 1 or more."))

    def host(self, workdir: Path) -> Host:
        """Return the place where the commands of one trial run, its graders included."""
        if not (self.image or self.sandbox):
            return Host()
        commands = (_parts(self.command), _parts(self.resume or ()))
        named = [part for parts in commands for part in parts if isinstance(part, Path)]
        readable = [Path(path).absolute() for path in (*named, *self.mounts)]
        for missing in (path for path in readable if not path.exists()):
            raise SkillcovError(tr("{file} cannot be mounted: it does not exist.", file=missing))
        memory_mb = int(self.memory_mb or _USUAL_MEMORY_MB)
        if self.image:
            return Container(workdir, memory_mb, self.image, readable=readable)
        return Sandbox(workdir, memory_mb, readable=readable)

    def install_skills(self, more: Iterable[Path], workdir: Path) -> None:
        for folder in (Path(folder).resolve() for folder in (*self.skill_folders, *more)):
            if not (folder / "SKILL.md").is_file():
                raise SkillcovError(tr("There is no SKILL.md in “{file}”.", file=folder))
            for home in SKILL_HOMES:
                shutil.copytree(folder, workdir / home / folder.name, dirs_exist_ok=True)

    def run(
        self, request: str, first: bool, workdir: Path, env: Mapping[str, str], seconds: float
    ) -> Finished:
        program, *arguments = _words(self.command if first else self.resume or self.command)
        filled = (
            word.replace("{conversation_id}", env["SKILLCOV_CONVERSATION_ID"]) for word in arguments
        )
        variables = {**env, **self.env}
        command = Command([program, *filled], request.encode(), workdir, variables, seconds)
        return self.host(workdir).run(command, Path.cwd())

    def logged(self, output: bytes, workdir: Path, skill_map: SkillMap) -> list[Trace]:
        """Read the traces that the program logged. Without a log, there are none."""
        from coverage_core.store.logs import traces_in

        if self.log:
            files = sorted(workdir.glob(self.log))
            if self.image or self.sandbox:
                _refuse_links_out(files, workdir)
            return traces_in(files, skill_map) if files else []
        with TemporaryDirectory(prefix="skillcov-") as folder, suppress(SkillcovError):
            (printed := Path(folder) / "output").write_bytes(output)
            return traces_in([printed], skill_map)
        return []


def _words(command: Words) -> list[str]:
    """Split a command into words. A `Path` is made absolute, as the command runs elsewhere."""
    if isinstance(command, str):
        return command_words(command)
    parts = _parts(command)
    return [os.fspath(part.absolute()) if isinstance(part, Path) else str(part) for part in parts]


def _parts(command: Words) -> Sequence[str | Path]:
    return [command] if isinstance(command, str | Path) else command


def _refuse_links_out(logs: Iterable[Path], workdir: Path) -> None:
    """Refuse links that leave the folder. Through them, we would read what the trial may not."""
    for path in (path for log in logs for path in (log, *log.rglob("*"))):
        if not path.resolve().is_relative_to(workdir.resolve()):
            raise SkillcovError(
                tr("The log {file} leads out of the trial's folder.", file=path.name)
            )


def copy_files(names: Iterable[str], folder: Path, workdir: Path) -> list[Path]:
    """Copy files under their relative paths. One from outside `folder` keeps only its name."""
    copies = []
    for name in map(Path, names):
        source = folder / name
        outside = name.is_absolute() or ".." in name.parts
        copies.append(copy := workdir / (source.resolve().name if outside else name))
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, dirs_exist_ok=True)
        else:
            shutil.copy(source, copy)
    return copies
