"""What a test's `skill` marks say."""

from enum import Enum
from typing import Any, NamedTuple

import pytest

from coverage_core.errors import did_you_mean
from coverage_core.language import tr

LAYERS = ("unit", "integration", "e2e")


class Claim(NamedTuple):
    """What a test says that it proves, and which of its trials this is."""

    test_id: str
    tags: list[str]
    confirm: bool = True
    layer: Any = None
    trial: int | None = None
    skip_reason: str | None = None  # of a module that skipped itself


def claim_of(item: pytest.Item) -> Claim:
    """Read an item's marks. Its user property `test_id`, if any, replaces the node id."""
    return claim_from(str(dict(item.user_properties).get("test_id") or item.nodeid), _marks(item))


def claim_from(test_id: str, marks: list[pytest.Mark]) -> Claim:
    """Tags add up; for `confirm` and `layer`, the last mark that states one wins."""
    tags: list[str] = []
    stated: dict[str, Any] = {}
    for mark in marks:
        tags += (str(tag).strip() for tag in _flat(mark.args))
        stated |= mark.kwargs
    return Claim(
        test_id=test_id,
        tags=list(dict.fromkeys(tags)),
        confirm=stated.get("confirm") is not False,
        layer=stated["layer"] if stated.get("layer") in LAYERS else None,
    )


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str | None:
    """Return the reason that a skip gave, without the words that pytest puts around it."""
    said = report.longrepr[-1] if isinstance(report.longrepr, tuple) else ""
    reason = said.removeprefix("Skipped").removeprefix(":").strip()
    return None if reason in ("", "unconditional skip", "<Skipped instance>") else reason


def mistakes_in(item: pytest.Item) -> list[str]:
    """Describe each wrong use of the `skill` mark on an item."""
    found = []
    for mark in _marks(item):
        if not (mark.args or mark.kwargs) or not all(map(_is_tag, _flat(mark.args))):
            found.append(tr('Give the skill mark its tags as text: skill("S1", "S2/timeout").'))
        for name, value in mark.kwargs.items():
            if name not in ("confirm", "layer"):
                sentence = tr("The skill mark has no option “{name}”.", name=name)
                found.append(sentence + did_you_mean(name, ("confirm", "layer")))
            elif name == "confirm" and not isinstance(value, bool):
                found.append(tr("In the skill mark, confirm must be True or False."))
            elif name == "layer" and value not in (*LAYERS, None):
                found.append(tr("In the skill mark, layer must be unit, integration or e2e."))
    return found


def _marks(item: pytest.Item) -> list[pytest.Mark]:
    """List the `skill` marks, from the module's down to those of a `pytest.param`."""
    return [mark for node in item.listchain() for mark in node.own_markers if mark.name == "skill"]


def _flat(args: tuple[Any, ...]) -> list[Any]:
    tags = (tag for arg in args for tag in (arg if isinstance(arg, list | tuple) else [arg]))
    return [tag.value if isinstance(tag, Enum) else tag for tag in tags]


def _is_tag(tag: object) -> bool:
    """Accept text and whole numbers. A float would turn the id 1.10 into 1.1."""
    return isinstance(tag, str | int) and bool(str(tag).strip())
