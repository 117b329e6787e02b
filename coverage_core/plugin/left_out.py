"""Finds out whether running a folder left out tests that the last complete run had."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import pytest

from coverage_core.errors import SkillcovError
from coverage_core.plugin.options import Options
from coverage_core.tasks import TASK_SUFFIXES


def left_out_test(config: pytest.Config, options: Options) -> str | None:
    """Return a test of the last complete run that still exists outside the folders that ran."""
    if config.args_source is pytest.Config.ArgsSource.TESTPATHS or not options.db.is_file():
        return None
    here = config.invocation_params.dir
    folders = [(here / name).resolve() for name in config.args]
    if not all(folder.is_dir() for folder in folders):  # modules, named with --pyargs
        return None

    def outside(path: Path) -> bool:
        return not any(map(path.resolve().is_relative_to, folders))

    # Ids are relative to pytest's root, which moves with the current folder if there is no ini.
    roots = list(filter(outside, {config.rootpath, options.map.parent if options.map else here}))
    if not roots:
        return None
    test_ids = _last_complete_run(options.db)
    tasks = {test_id.partition("[")[0] for test_id in test_ids if "::" not in test_id}
    for root in roots:
        for test_id in {test_id.partition("[")[0] for test_id in test_ids if "::" in test_id}:
            file, name = _place_of(test_id, root)
            if file and outside(file) and re.search(rb"\b%b\b" % name, file.read_bytes()):
                return test_id
        for file in filter(outside, _task_files(root, config) if tasks else ()):
            if found := tasks.intersection(_task_ids(file)):
                return min(found)
    return None


def _last_complete_run(db: Path) -> list[str]:
    """List its tests. A database that cannot be read is reported when the run is stored."""
    from coverage_core.api import Project

    with suppress(SkillcovError):
        project = Project(db=db)
        for run in reversed(project.runs()):
            if not run.partial and any(source.trials for source in run.sources):
                return project.test_ids(run)
    return []


def _place_of(test_id: str, root: Path) -> tuple[Path | None, bytes]:
    """Return a test's file, and a pattern for its function or class. JUnit writes “/” as “.”."""
    module, name, *_ = test_id.split("::")
    parts = [module[:-3], name] if module.endswith(".py") else [*module.split("."), name]
    for length in range(1, len(parts)):
        file = root / f"{'/'.join(parts[:length])}.py"
        if os.path.isfile(file):  # noqa: PTH113 (a name that is too long is no error here)
            return file, re.escape(parts[length]).encode()
    return None, b""


def _task_files(root: Path, config: pytest.Config) -> Iterator[Path]:
    never = config.getini("norecursedirs")
    for folder, inner, files in os.walk(root):
        is_environment = "pyvenv.cfg" in files
        inner[:] = [d for d in inner if not (is_environment or any(fnmatch(d, n) for n in never))]
        yield from (Path(folder, name) for name in files if name.lower().endswith(TASK_SUFFIXES))


def _task_ids(file: Path) -> Iterator[str]:
    from coverage_core.skillmap.fields import as_list
    from coverage_core.skillmap.yaml_document import read_yaml

    with suppress(SkillcovError, OSError):
        yield from (str(t.get("id")) for t in as_list(read_yaml(file).data) if isinstance(t, dict))
