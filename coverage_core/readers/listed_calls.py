"""Reads a call that an eval result or a table's cell lists as a small object."""

from coverage_core.failures import reported_status, tells_of_error
from coverage_core.language import tr
from coverage_core.readers.source import BadRecord
from coverage_core.readers.table.words import column_names
from coverage_core.readers.values import Json, first, mapping, text
from coverage_core.records import Call


def listed_call(listed: Json) -> Call:
    """Return the call. Its fields may have any name that a table's column may have."""
    fields = listed
    if function := mapping(listed.get("function")):
        fields = {key: value for key, value in listed.items() if key != "function"} | function
    names = column_names(fields, {}, has_calls=True)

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
