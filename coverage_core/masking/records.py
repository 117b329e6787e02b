"""Which fields of the records are masked, and how."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct, structs

from coverage_core.masking import Masker

Record = TypeVar("Record", bound=Struct)

TEXT_FIELDS = (
    "args",
    "result",
    "query",
    "turns",
    "later_turns",
    "reply",
    "earlier_replies",
    "test_id",
    "message",
    "reason",
)
_IDS = ("trace_id", "call_id")
_NAMES = ("tool", "tags", "model", "name")  # the map refers to these, so its `mask:` spares them
_NESTED = ("calls", "grades")
_PLAIN_MASKER = Masker()


def field_masks(masker: Masker) -> dict[str, Callable[[str], str]]:
    return {
        **dict.fromkeys(TEXT_FIELDS, masker.text),
        "test_id": masker.test_id,
        **dict.fromkeys(_IDS, masker.trace_id),
        **dict.fromkeys(_NAMES, _PLAIN_MASKER.trace_id),
    }


def masked(record: Record, masker: Masker) -> Record:
    """A copy of a trace or a trial that is safe to store."""
    return _masked(record, field_masks(masker))


def _masked(record: Record, masks: dict[str, Callable[[str], str]]) -> Record:
    changes: dict[str, Any] = {}
    for name, value in structs.asdict(record).items():
        if value and name in _NESTED:
            changes[name] = [_masked(item, masks) for item in value]
        elif value and (mask := masks.get(name)):
            changes[name] = mask(value) if isinstance(value, str) else list(map(mask, value))
    return structs.replace(record, **changes)
