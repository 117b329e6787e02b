"""Parts and copies of a trace, and the one place where they become one."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile
from math import inf
from typing import Any, TypeVar

from msgspec import Struct, inspect, structs

from coverage_core.records import Call, Trace, fields_of
from coverage_core.store import identity

Record = TypeVar("Record", bound=Struct)

# Every list of a trace is a set, but for the three that have an order.
_SETS = [
    field.name
    for field in fields_of(Trace)
    if isinstance(field.type, inspect.ListType)
    and field.name not in ("calls", "turns", "earlier_replies")
]


class PlacedCall(Call, gc=False):
    """A call, with where it was logged."""

    part: int = 0
    source_id: int = 0
    position: int = 0


class Part(Trace, tag=False, gc=False):
    """What one file, or the store, says about a trace."""

    part: int = 0  # positive while it is staged, negative if it is stored
    source_id: int = 0
    logged_id: str = ""
    updated_by: int | None = None
    ingested: float | None = None  # the time that a stored trace was given for want of its own

    def row(self) -> dict[str, Any]:
        """Return its columns."""
        turns = {"query": next(iter(self.turns), None), "later_turns": self.turns[1:]}
        row = structs.asdict(self) | turns | {"calls": None}
        return {name: value for name, value in row.items() if value != []}


def merged(parts: Sequence[Part], restated: bool = False) -> Part:
    """Merge all but the calls, as `Trace` describes. Tokens that are `restated` do not add up."""
    whole = parts[0]
    for part in parts[1:]:
        whole = _filled(whole, part)
    in_order = sorted(parts, key=lambda part: part.started or inf)
    lead = min((part.rank for part in parts if part.turns), default=0)
    answered = [part for part in parts if part.reply]
    last = max(answered[::-1], key=lambda p: (-p.rank, identity.end_of(p) or 0), default=whole)
    turns: list[str] = []
    replies: list[str] = []
    for part in in_order:
        _extend(turns, part.turns if part.rank == lead else [])
        _extend(replies, identity.replies_of(part))
    if restated and last.reply and not identity.same_text(last.reply, replies[-1]):
        last = max(answered, key=lambda part: (-part.rank, len(identity.replies_of(part))))

    def tokens(name: str) -> int | None:
        known = [count for part in parts if (count := getattr(part, name)) is not None]
        return None if not known else max(known) if restated else sum(known)

    return structs.replace(
        whole,
        turns=turns,
        reply=last.reply,
        earlier_replies=[r for r in replies if not identity.same_text(r, last.reply or "")],
        flow=max((part.flow or "" for part in parts), key=len) or None,  # the fullest copy's
        started=in_order[0].started,
        ended=max((part.ended for part in parts if part.ended), default=None),
        input_tokens=tokens("input_tokens"),
        output_tokens=tokens("output_tokens"),
        **{name: _union(getattr(part, name) for part in parts) for name in _SETS},
        rank=min(part.rank for part in parts),
        # A larger sample holds the smaller one, so the trace now stands for fewer others.
        weight=min(part.weight or 0 for part in parts) or None,
    )


def with_copy(held: Part, offered: Part) -> Part:
    """Add to a trace what another file says about it, without doubling what both say."""
    pairs = identity.repeated_calls(held.calls, offered.calls)
    if len(pairs) == len(held.calls) < len(offered.calls):  # the fuller list knows the order
        calls = [
            _one_call(call, held.calls[pairs[place]]) if place in pairs else call
            for place, call in enumerate(offered.calls)
        ]
    else:
        calls = held.calls + [c for place, c in enumerate(offered.calls) if place not in pairs]
        for new, old in pairs.items():
            calls[old] = _one_call(calls[old], offered.calls[new])
    follows = (identity.pause_between(held, offered) or 0) > 0
    whole = structs.replace(merged([held, offered], restated=not follows), calls=calls)
    if identity.same_text(whole.reply, held.reply or ""):
        whole.reply = held.reply or whole.reply
    return whole if whole == held else structs.replace(whole, updated_by=offered.source_id)


def _filled(record: Record, other: Record) -> Record:
    """Take from `other` each field that `record` lacks."""
    lacking = [name for name in record.__struct_fields__ if getattr(record, name) is None]
    return structs.replace(record, **{name: getattr(other, name) for name in lacking})


def _one_call(call: Call, copy: Call) -> Call:
    """A copy without a result may be from before the answer came. Otherwise an error stands."""
    first, second = sorted((call, copy), key=lambda each: round(each.started or 1e12, 3))
    one = _filled(first, second) if first.started != second.started else _filled(call, copy)
    same_end = None in (call.started, copy.started) or call.started == copy.started
    statuses = [each.status for each in (call, copy) if each.result is not None or not same_end]
    one.status = "error" if "error" in statuses else next(filter(None, statuses), one.status)
    return one


def _extend(said: list[str], more: list[str]) -> None:
    """Append the texts that do not restate earlier ones."""
    if all(map(identity.same_text, said, more)):
        said += more[len(said) :]
    else:
        said += list(dropwhile(lambda text: identity.among(text, said), more))


def _union(lists: Iterable[list[Any]]) -> list[Any]:
    """Records in such a list are told apart by their names."""
    found: dict[object, Any] = {}
    for item in (item for items in lists for item in items):
        found.setdefault(getattr(item, "name", item), item)
    return list(found.values())
