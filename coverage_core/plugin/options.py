"""The plugin's command-line options."""

import re
from argparse import ArgumentTypeError
from dataclasses import dataclass
from pathlib import Path

import pytest

from coverage_core import settings
from coverage_core.language import tr

MAX_TRIALS = 1_000

# With `--skillcov-trials auto`, these properties of a test travel to the main process and to JUnit.
CHOSEN, FULL_COUNT, SAFETY_CHECK = "skillcov_chosen", "skillcov_full_count", "skillcov_safety_check"


def add_options(parser: pytest.Parser) -> None:
    title = "skill coverage (all but --skillcov-skill imply --skillcov)"
    add = parser.getgroup("skillcov", title).addoption
    add("--skillcov", action="store_true", help="Store the run and print its skill coverage.")
    add("--skillcov-run", metavar="NAME", help="Name the run, or add to the run of that name.")
    add(
        "--skillcov-trials",
        metavar="N|auto",
        type=_trials,
        help="Run each tagged test N times. auto: repeat only the tests that decide something.",
    )
    add("--skillcov-audit", action="store_true", help="Break tools, and see if a test notices.")
    add("--skillcov-gate", action="store_true", help="Exit 1 if the gate fails, 2 if undecided.")
    add("--skillcov-baseline", metavar="BASELINE", help="Gate against a run, report or history.")
    add("--skillcov-out", metavar="FILE", help="Write a portable file instead of storing the run.")
    add("--skillcov-collect", action="store_true", help="Receive spans from other processes.")
    add("--skillcov-port", metavar="N", type=_port, help="Receive them on this port.")
    add("--skillcov-shard", metavar="I/N", type=_shard, help="Label this job as one of N.")
    add("--skillcov-label", metavar="K=V", type=_label, action="append", help="Label the run.")
    add("--skillcov-map", metavar="FILE", help="Default: $SKILLCOV_MAP, or nearest skills.yaml.")
    add("--skillcov-db", metavar="FILE", help=f"Default: $SKILLCOV_DB, else {settings.DEFAULT_DB}.")
    add("--skillcov-skill", metavar="TAG", action="append", help="Run only tests with this tag.")


@dataclass(frozen=True)
class Options:
    """The options of one session. Paths and variables are resolved once, as tests change both."""

    record: bool
    junit: Path | None  # the file of --junitxml, if tags are to be written into it
    skills: list[str]
    run: str | None
    trials: int
    auto_trials: bool
    audit: bool
    gate: bool
    baseline: str | None
    out: Path | None
    collect: bool
    port: int  # 0: any free one
    shard: tuple[int, int] | None
    labels: dict[str, str]
    map: Path | None  # None: none was named, and the default one is not there
    db: Path

    @classmethod
    def of(cls, config: pytest.Config) -> "Options":
        given, folder = config.option, config.invocation_params.dir
        ours = {
            name for name, value in vars(given).items() if name.startswith("skillcov") and value
        }
        auto = given.skillcov_trials == "auto"
        # A shard cannot be gated, but it can settle its own drops.
        only_settling = auto and given.skillcov_shard
        gate = bool(given.skillcov_gate or (given.skillcov_baseline and not only_settling))
        named = settings.named_map(given.skillcov_map)
        map_path = folder / Path(named).expanduser() if named else _nearest_map(config)
        skills = [tag for tags in given.skillcov_skill or () for tag in re.split("[,;]", tags)]
        xml = getattr(given, "xmlpath", None)
        own_mark = xml and map_path is None and _declares_skill_mark(config)
        return cls(
            record=bool(ours - {"skillcov_skill"}),
            junit=folder / Path(xml).expanduser() if xml and (ours or not own_mark) else None,
            skills=[tag.strip() for tag in skills],
            run=given.skillcov_run or None,
            trials=1 if auto else given.skillcov_trials or 1,
            auto_trials=auto,
            audit=given.skillcov_audit,
            gate=gate,
            baseline=given.skillcov_baseline or None,
            out=folder / Path(given.skillcov_out).expanduser() if given.skillcov_out else None,
            collect=bool(given.skillcov_collect or given.skillcov_port),
            port=given.skillcov_port or 0,
            shard=given.skillcov_shard,
            labels=dict(given.skillcov_label or ()),
            map=map_path or (folder / settings.DEFAULT_MAP if gate else None),
            db=folder / settings.db_path(given.skillcov_db).expanduser(),
        )


def _nearest_map(config: pytest.Config) -> Path | None:
    """Look in the current folder and above it, then from pytest's root; never above a repository.

    Without the map, a run from a subfolder would be stored without the map's own masks.
    """
    for start in (config.invocation_params.dir, config.rootpath):
        for folder in (start, *start.parents):
            if (folder / settings.DEFAULT_MAP).is_file():
                return folder / settings.DEFAULT_MAP
            if (folder / ".git").exists():
                break
    return None


def _declares_skill_mark(config: pytest.Config) -> bool:
    """Whether the project declares a `skill` mark. Without a map, that mark is not ours."""
    return any(re.match(r"skill *(?:[:(]|$)", line) for line in config.getini("markers"))


def _trials(text: str) -> int | str:
    if text.lower() == "auto":
        return "auto"
    if not text.isdecimal() or not 1 <= int(text) <= MAX_TRIALS:
        raise ArgumentTypeError(tr("Give a number from 1 to {most:,}, or auto.", most=MAX_TRIALS))
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) < 2**16:
        raise ArgumentTypeError(tr("Give a number from 1 to {most:,}.", most=2**16 - 1))
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d{1,4}) */ *(\d{1,4})", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise ArgumentTypeError(tr("Write it as I/N, counting from 1, such as 2/4."))
    return int(parts[1]), int(parts[2])


def _label(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ArgumentTypeError(tr("“{text}” must be written as KEY=VALUE.", text=text))
    return key, value
