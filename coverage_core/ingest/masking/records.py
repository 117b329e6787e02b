"""Masks the records. How each field is masked follows from its type in `records.py`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct, structs

from coverage_core.ingest.masking import Masker
from coverage_core.records import text_fields

Record = TypeVar("Record", bound=Struct)
MaskOfField = Callable[[str], str]

# A stored trace keeps its turns in these two columns.
_KINDS = text_fields() | {"query": "text", "later_turns": "text"}
_BUILT_IN = Masker()


@lru_cache(maxsize=8)
def field_masks(masker: Masker) -> dict[str, MaskOfField]:
    """Return the function that masks each text field, by the field's name."""
    # The map refers to tools and tags by name, so its own patterns spare them.
    by_kind = {"text": masker.text, "id": masker.trace_id, "name": _BUILT_IN.trace_id}
    masks = {name: by_kind[kind] for name, kind in _KINDS.items() if kind != "digest"}
    return masks | {"test_id": masker.test_id}


def masked(record: Record, masker: Masker) -> Record:
    """Return a copy of a trace or a trial that is safe to store."""
    masks = field_masks(masker)
    changes: dict[str, Any] = {}
    for name, value in structs.asdict(record).items():
        if value and (mask := masks.get(name)):
            changes[name] = mask(value) if isinstance(value, str) else list(map(mask, value))
        elif value and isinstance(value, list | tuple) and isinstance(value[0], Struct):
            changes[name] = [masked(item, masker) for item in value]
    return structs.replace(record, **changes)
