"""Where things are when the user does not say."""

import os
from pathlib import Path

from coverage_core.errors import not_in_the_core

UNCOMMITTED = "changes"  # A run with this label ran other code than that of its commit.
DEFAULT_MAP = "skills.yaml"
DEFAULT_DB = ".skillcov/coverage.duckdb"


def named_map(given: str | Path | None = None) -> str | Path | None:
    """A map that was named must be there; the default one need not."""
    return given or os.environ.get("SKILLCOV_MAP") or None


def map_path(given: str | Path | None = None) -> Path:
    return Path(named_map(given) or DEFAULT_MAP)


def db_path(given: str | Path | None = None) -> Path:
    return Path(given or os.environ.get("SKILLCOV_DB") or DEFAULT_DB)


def bundled(folder: str) -> Path:
    """`dashboard`, `skill_maps` or `data`: inside an installed package, or beside a checkout's."""
    package = Path(__file__).parent
    installed = package / "_bundled" / folder
    if installed.is_dir():
        return installed
    if not (package / "pyproject.toml").is_file():  # Only a checkout has this file.
        raise not_in_the_core(folder)
    return package.parent / folder
