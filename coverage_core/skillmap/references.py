"""Checks that ids are unique, that references lead somewhere, and that none goes in a circle.

These work on the plain data, so that they are reported together with mistakes of shape.
"""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from coverage_core.errors import did_you_mean
from coverage_core.language import tr
from coverage_core.skillmap.document import Document, Place
from coverage_core.skillmap.fields import as_list

Entry = tuple[Place, str, dict[str, Any]]


def check_references(document: Document) -> None:
    """Note each mistake among the ids of a map's skills, scenarios and paths."""
    skills = list(_entries(document.data, (), "skills"))
    paths = list(_entries(document.data, (), "paths"))
    _check_unique(document, skills + paths)
    steps = {skill_id for _, skill_id, _ in skills}
    _check_prerequisites(document, skills)
    for place, skill_id, skill in skills:
        scenarios = list(_entries(skill, place, "scenarios"))
        _check_unique(document, scenarios)
        steps |= {f"{skill_id}/{scenario_id}" for _, scenario_id, _ in scenarios}
    for place, _, path in paths:
        if "steps" in path and len(as_list(path["steps"])) < 2:
            document.complain((*place, "steps"), tr("A path needs at least two steps."))
        for index, step in enumerate(as_list(path.get("steps"))):
            if isinstance(step, str) and step not in steps:
                document.complain((*place, "steps", index), _unknown(step, steps))


def _entries(parent: dict[str, Any], place: Place, key: str) -> Iterator[Entry]:
    for index, item in enumerate(as_list(parent.get(key))):
        fields = item if isinstance(item, dict) else {"id": item}
        if isinstance(fields.get("id"), str):
            yield (*place, key, index), fields["id"].strip(), fields


def _check_unique(document: Document, entries: list[Entry]) -> None:
    first: dict[str, Place] = {}
    for place, item_id, _ in entries:
        if first.setdefault(item_id, place) != place:
            line = document.line_of((*first[item_id], "id"))
            document.complain(
                (*place, "id"),
                tr("The id “{id}” is already on line {line}.", id=item_id, line=line),
            )


def _check_prerequisites(document: Document, skills: list[Entry]) -> None:
    needs: dict[str, list[str]] = {skill_id: [] for _, skill_id, _ in skills}
    for place, skill_id, skill in skills:
        for index, group in enumerate(as_list(skill.get("depends_on"))):
            if not as_list(group):
                document.complain((*place, "depends_on", index), tr("A prerequisite is empty."))
            for needed in (item for item in as_list(group) if isinstance(item, str)):
                if needed in needs:
                    needs[skill_id].append(needed)
                else:
                    document.complain((*place, "depends_on", index), _unknown(needed, set(needs)))
    places = {skill_id: place for place, skill_id, _ in skills}
    while cycle := _a_cycle(needs):
        document.complain(
            (*places[cycle[0]], "depends_on"),
            tr("Prerequisites form a cycle: {cycle}. Remove one.", cycle=" → ".join(cycle)),
        )
        needs[cycle[0]] = [needed for needed in needs[cycle[0]] if needed != cycle[1]]


def _a_cycle(needs: dict[str, list[str]]) -> list[str]:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _unknown(skill_id: str, known: set[str]) -> str:
    return tr("No skill has the id “{id}”.", id=skill_id) + did_you_mean(skill_id, sorted(known))
