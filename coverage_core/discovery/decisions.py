"""What becomes of a candidate: a new skill, part of a known one, or nothing."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from coverage_core.discovery.candidates import Candidate, Discovery
from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.files import write_whole
from coverage_core.language import tr
from coverage_core.skillmap import editing
from coverage_core.store.database import Store, require_writable
from coverage_core.store.notes import read_notes, write_note

if TYPE_CHECKING:
    from coverage_core.api import Project

EXAMPLES = 6
_DISMISSED = "dismissed candidates"


def accept(
    project: "Project",
    candidate: Candidate,
    skill_id: str | None = None,
    name: str | None = None,
    priority: str = "P1",
) -> str | None:
    """Returns the row to paste, if the map is a spreadsheet.

    The skill gets no rules: with the tools that were seen, tests of other skills would verify it.
    """
    require_writable(project.store)
    skill = {"id": skill_id or candidate.id, "name": name or candidate.name, "priority": priority}
    return editing.add_skill(project.map_path, skill | {"examples": candidate.queries[:EXAMPLES]})


def merge(
    project: "Project", candidate: Candidate, skill_id: str, scenario_id: str | None = None
) -> str | None:
    """As examples of the skill, or as a new scenario of it. Returns the same as `accept`."""
    require_writable(project.store)
    examples = candidate.queries[:EXAMPLES]
    if scenario_id is None:
        return editing.extend_skill(project.map_path, skill_id, "examples", examples)
    scenario = {"id": scenario_id, "name": candidate.name, "examples": examples}
    return editing.extend_skill(project.map_path, skill_id, "scenarios", [scenario])


def dismiss(store: Store, candidate: Candidate) -> None:
    """Its queries are kept, and claim their like in every later discovery."""
    taken, key = dismissed(store), candidate.id
    while taken.get(key, candidate) != candidate:
        key += "+"
    write_note(store, _DISMISSED, key, candidate)


def dismissed(store: Store) -> dict[str, Candidate]:
    notes = read_notes(store, _DISMISSED) if store.exists else {}
    return {key: msgspec.convert(notes[key], Candidate) for key in sorted(notes)}


def restore(store: Store, key: str) -> None:
    if key not in (known := dismissed(store)):
        raise SkillcovError(tr("“{id}” was not dismissed.", id=key) + did_you_mean(key, known))
    write_note(store, _DISMISSED, key, None)


def remember(store: Store, discovery: Discovery) -> None:
    """So that a later command decides on exactly what was shown."""
    with suppress(OSError):  # a read-only folder still shows the candidates
        write_whole(_last_shown(store), msgspec.json.encode(discovery.candidates))


def recall(store: Store, candidate_id: str) -> Candidate:
    shown: dict[str, Candidate] = {}
    with suppress(OSError, ValueError):
        content = _last_shown(store).read_bytes()
        shown = {c.id: c for c in msgspec.json.decode(content, type=list[Candidate])}
    if candidate_id not in shown:
        raise SkillcovError(
            tr("The last “skillcov discover” showed no candidate “{id}”.", id=candidate_id)
            + did_you_mean(candidate_id, shown)
        )
    return shown[candidate_id]


def _last_shown(store: Store) -> Path:
    assert store.cache_folder
    return store.cache_folder / "candidates.json"
