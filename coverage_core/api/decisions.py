"""The methods of `Project` that keep track of who decided what on a shared dashboard."""

import os
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct, convert

from coverage_core.api.base import ProjectBase
from coverage_core.store.notes import read_notes, write_note

DecisionKind = Literal[
    "assign", "unassign", "accept", "merge", "dismiss", "restore",
    "map", "upload", "rename", "delete",
]  # fmt: skip
_DECISIONS = "decisions"


class Decision(Struct, frozen=True):
    """Something that a person changed. These are the team's own words, so they are not masked."""

    time: datetime
    by: str  # their e-mail address
    kind: DecisionKind
    subject: str  # the gap, candidate, file or run


class DecisionKeeping(ProjectBase):
    """Keeps a list of decisions that only grows."""

    def record_decision(self, by: str, kind: DecisionKind, subject: str) -> None:
        """Note that someone has just decided something. Without a name, nothing is noted."""
        if by:
            decision = Decision(datetime.now(UTC), by, kind, subject)
            write_note(self.store, _DECISIONS, os.urandom(8).hex(), decision)

    def decisions(self) -> list[Decision]:
        """List who decided what, the latest first."""
        found = convert(list(read_notes(self.store, _DECISIONS).values()), list[Decision])
        return sorted(found, key=lambda decision: decision.time, reverse=True)
