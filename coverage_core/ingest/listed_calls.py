"""Reads a call that an eval result or a table's cell lists as a small object."""

from collections.abc import Iterable
from functools import lru_cache

from coverage_core.ingest.failures import reported_status, tells_of_error
from coverage_core.ingest.source import BadRecord
from coverage_core.ingest.table.words import column_names
from coverage_core.ingest.values import first, mapping, text
from coverage_core.language import tr
from coverage_core.records import Call


@lru_cache(maxsize=256)
def _columns(keys: tuple[str, ...]) -> dict[str, list[str]]:
    return column_names(keys, {}, has_calls=True)


def listed_call(listed: object) -> Call:
    """Return the call for a name, or for an object whose fields are named like columns."""
    fields = listed if isinstance(listed, dict) else {"name": listed}
    if function := mapping(fields.get("function")):
        fields = {key: value for key, value in fields.items() if key != "function"} | function
    names = _columns(tuple(fields))

    def values(column: str) -> list[object]:
        return [fields[name] for name in names.get(column, ()) if fields[name] is not None]

    tool = first(fields, *names.get("tool", ()), "name")
    if not isinstance(tool, str) or "{" in tool:
        raise BadRecord(tr("The calls must be tool names, or JSON objects with a name."))
    errors = list(filter(tells_of_error, values("error")))
    statuses = {reported_status(said) for said in values("status")}
    statuses |= {"ok" if said == 1 else reported_status(said) for said in values("success")}
    result = text(first(fields, *names.get("result", ())))
    call = Call(tool, text(first(fields, *names.get("args", ()))), result=result)
    call.call_id = text(first(fields, *names.get("call_id", ()), "id"))
    if errors or "error" in statuses:
        call.status = "error"
        call.result = result or next((text(error) for error in errors if error is not True), None)
    elif "ok" in statuses or result is not None:
        call.status = "ok"
    return call


def expected_calls(calls: Iterable[tuple[object, object]]) -> str | None:
    """Return `Trace.expected` for pairs of a tool's name and its arguments."""
    return text([{"tool": tool, "args": args} for tool, args in calls])
