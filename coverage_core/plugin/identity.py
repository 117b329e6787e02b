"""A test's id must be the same in every run and every repeat, which its node id is not."""

import os
import re
from itertools import pairwise
from pathlib import Path

import pytest

from coverage_core.plugin.internals import repeat_step
from coverage_core.plugin.marks import Claim

_PATH_OPTIONS = ("--skillcov-map", "--skillcov-db", "--skillcov-out", "--skillcov-baseline")


class Identities:
    """Turns pytest's node ids into test ids."""

    def __init__(self, config: pytest.Config) -> None:
        self._prefix = _stray_prefix(config)

    def of_node(self, node_id: str) -> str:
        return node_id.removeprefix(self._prefix)

    def of(self, item: pytest.Item, claim: Claim, collected_as: str) -> Claim:
        """Give a claim its test id. `collected_as` is the node id before xdist added an @group."""
        if claim.test_id != item.nodeid:  # its collector named it
            return claim
        test_id = self.of_node(collected_as)
        step = repeat_step(item)
        if step is None:
            return claim._replace(test_id=test_id)
        # Left as separate tests, one lucky repeat of pytest-repeat's would verify the skill.
        test_id = re.sub(rf"(?<=\[){step + 1}-\d+(?=\]$)|-{step + 1}-\d+(?=\]$)", "", test_id)
        return claim._replace(test_id=test_id.removesuffix("[]"), trial=step + 1)


def _stray_prefix(config: pytest.Config) -> str:
    """Return what pytest adds to node ids when it takes `--skillcov-db ../x` for a test path.

    It chooses its rootdir before it knows any plugin's options, from whatever paths exist.
    """
    folder, root = config.invocation_params.dir, config.rootpath
    if config.inipath or config.getoption("rootdir") or root not in folder.parents:
        return ""
    typed = pairwise(map(str, config.invocation_params.args))
    ours = [value for option, value in typed if option in _PATH_OPTIONS]

    def outside(path: str) -> bool:
        target = Path(os.path.normpath(folder / path.partition("::")[0]))
        return target.exists() and not target.is_relative_to(folder)

    misled = any(map(outside, ours)) and not any(map(outside, config.args))
    return f"{folder.relative_to(root).as_posix()}/" if misled else ""
