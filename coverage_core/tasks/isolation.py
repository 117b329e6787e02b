"""Where a trial's commands run: on this machine, in a bubblewrap sandbox, or in a container.

Inside a sandbox or a container, every file has the same path as outside. So the paths in a
command, in a log and in a grader's input need no translation.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.tasks.limits import Finished, program_path, run_command

# What programs need in order to start and to reach their model. The rest of /etc stays hidden.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/group"),
    *("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf"),
    *("/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/ca-trust"),
)
_INSTALLED = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")
_ENGINE_SETTINGS = ("PATH", "HOME", "DOCKER_", "CONTAINER", "XDG_")
_REMOVAL_SECONDS = 60


@dataclass(frozen=True)
class Command:
    """A program with its arguments and input, and the folder that it starts in."""

    words: Sequence[str]
    text: bytes
    folder: Path
    env: Mapping[str, str]
    seconds: float


class Host:
    """Runs a command with the user's own rights and environment."""

    def run(self, command: Command, origin: Path) -> Finished:
        """Run it to its end. A program that is given as a relative path starts from `origin`."""
        words = [program_path(command.words[0], origin), *command.words[1:]]
        env = {**os.environ, **command.env}
        return run_command(words, command.text, command.folder, env, command.seconds)

    def showing(self, *paths: Path) -> "Host":
        """Return the same place, from which these paths can be read as well."""
        return self


@dataclass(frozen=True)
class _Isolated(Host):
    workdir: Path  # the only folder that outlives a command, and also its home
    memory_mb: int
    readable: Sequence[Path] = field(default=(), kw_only=True)

    def showing(self, *paths: Path) -> Host:
        return replace(self, readable=[*self.readable, *paths])

    def _variables(self, command: Command) -> dict[str, str]:
        return {"HOME": str(self.workdir), "LANG": "C.UTF-8", **command.env}


class Sandbox(_Isolated):
    """Runs a command under bubblewrap, with this machine's programs and none of its data."""

    def run(self, command: Command, origin: Path) -> Finished:
        if not (bwrap := shutil.which("bwrap")):
            raise SkillcovError(tr("sandbox=True needs bubblewrap on Linux. Install it."))
        program = Path(program_path(command.words[0], origin))
        words = [bwrap, "--unshare-all", "--share-net", "--die-with-parent", "--new-session"]
        words += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
        for scratch in ("/tmp", "/dev/shm"):  # Files in these take memory too.
            words += ["--size", str(self.memory_mb << 20), "--tmpfs", scratch]
        installed = _installations(program, Path(sys.executable))
        for path in dict.fromkeys(map(str, (*_SYSTEM, *installed, *self.readable))):
            words += ["--ro-bind-try", path, path]
        words += ["--bind", str(self.workdir), str(self.workdir), "--remount-ro", "/"]
        words += ["--chdir", str(command.folder), "--", str(program), *command.words[1:]]
        env = {"PATH": os.environ.get("PATH", os.defpath), **self._variables(command)}
        return run_command(words, command.text, origin, env, command.seconds, self.memory_mb)


@dataclass(frozen=True)
class Container(_Isolated):
    """Runs a command in a new Docker or Podman container, and removes that afterwards."""

    image: str

    def run(self, command: Command, origin: Path) -> Finished:
        if not (engine := shutil.which("docker") or shutil.which("podman")):
            raise SkillcovError(
                tr("image= needs Docker or Podman. Install one, or use sandbox=True.")
            )
        name, memory = f"skillcov-{os.urandom(8).hex()}", f"{self.memory_mb}m"
        words = [engine, "run", "--rm", "--interactive", "--init", f"--name={name}"]
        words += [f"--memory={memory}", f"--memory-swap={memory}", "--cap-drop=ALL"]
        words += ["--security-opt=no-new-privileges", *_as_this_user(engine)]
        program, readable = command.words[0], list(self.readable)
        if Path(program).name != program and not Path(program).is_absolute():
            # A script of the project's comes along. Any other program is the image's own.
            program = program_path(program, origin)
            readable.append(Path(program))
        words += [_mount(path) + ",readonly" for path in dict.fromkeys(readable)]
        words += [_mount(self.workdir), f"--workdir={command.folder}", f"--entrypoint={program}"]
        env = dict(os.environ)
        for key, value in self._variables(command).items():
            if key.startswith(_ENGINE_SETTINGS):  # These would redirect the engine itself.
                words.append(f"--env={key}={value}")
            else:  # Other users can read a command line, so keys do not go there.
                words.append(f"--env={key}")
                env[key] = value
        words += ["--", self.image, *command.words[1:]]
        try:
            return run_command(words, command.text, origin, env, command.seconds)
        finally:  # A container outlives the client that started it.
            with suppress(OSError, subprocess.TimeoutExpired):
                removal = [engine, "rm", "--force", name]
                subprocess.run(removal, capture_output=True, timeout=_REMOVAL_SECONDS)


def _installations(*programs: Path) -> Iterator[Path]:
    """Yield each program and the libraries installed beside it, following its links."""
    for program in programs:
        chain = [program]
        while chain[-1].is_symlink() and len(chain) < 40:
            chain.append(Path(os.path.normpath(chain[-1].parent / chain[-1].readlink())))
        for link in chain:
            if link.is_relative_to("/etc/alternatives"):
                continue
            if link.parent.name in ("bin", "sbin"):
                yield from (link.parent.parent / name for name in _INSTALLED)
            elif not any(map(link.is_relative_to, _SYSTEM)):
                yield link


def _as_this_user(engine: str) -> list[str]:
    """Run as this user, because files that root wrote could not be removed afterwards."""
    if sys.platform == "win32" or os.getuid() == 0:
        return []
    if Path(engine).stem == "podman":
        return ["--userns=keep-id"]
    return [f"--user={os.getuid()}:{os.getgid()}"]


def _mount(path: Path) -> str:
    """Write a mount option, which Docker and Podman read as a line of CSV."""
    quoted = str(path).replace('"', '""')
    return f'--mount=type=bind,"source={quoted}","target={quoted}"'
