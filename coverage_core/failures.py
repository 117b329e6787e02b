"""Decides whether a tool call failed, for every log format and for the decorator alike."""

from coverage_core.records import Status


def call_status(reported: Status | None, result: str | None) -> Status | None:
    """Return a call's status, given what its producer reported and what the tool answered."""
    return "error" if result and result.startswith("Error") else reported
