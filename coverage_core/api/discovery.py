"""The methods of `Project` that find the skills which the map lacks, and decide on them."""

import glob
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import UTC
from functools import cached_property
from threading import RLock
from typing import TYPE_CHECKING, Any, get_args

from msgspec import convert
from msgspec.structs import replace

from coverage_core.api.base import Progress
from coverage_core.api.ingesting import Ingesting
from coverage_core.discovery.candidates import (
    EXAMPLES,
    RULES_VERSION,
    Candidate,
    Discovery,
    Knowledge,
    Mode,
    QueryFate,
    Sorting,
)
from coverage_core.discovery.decisions import fate_of, knowledge_of, summarise, with_decisions
from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.ingest.source import Reading, ReadOptions
from coverage_core.language import tr
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.cache import read_slot, write_slot
from coverage_core.store.conversations import count_conversations
from coverage_core.store.database import require_writable
from coverage_core.store.ingesting import Destination
from coverage_core.store.notes import DISMISSED, read_notes, write_note
from coverage_core.store.traffic import production_weeks

if TYPE_CHECKING:
    from coverage_core.discovery.requests import Traffic

_LAST_SHOWN = "candidates"
_ONE_AT_A_TIME = RLock()  # viewers who want the same sorting wait for the first one's


class Discovering(Ingesting):
    """Sorts users' requests into known skills and candidates for new ones."""

    def discover(
        self,
        files: Sequence[str] = (),
        *,
        model: Mode | None = None,
        columns: Mapping[str, str] | None = None,
        skip_bad: bool = False,
        progress: Progress | None = None,
    ) -> Discovery:
        """Find candidate skills in files or, without any, in the stored production traces."""
        return self.discover_rows(files, model, columns, skip_bad, progress)[0]

    def discover_rows(
        self,
        files: Sequence[str],
        model: Mode | None,
        columns: Mapping[str, str] | None,
        skip_bad: bool,
        progress: Progress | None,
    ) -> tuple[Discovery, Callable[[], list[QueryFate]]]:
        """Discover, and also return a function that tells where each row of the input went."""
        traffic = None
        if files:
            from coverage_core.discovery.sorting import sort_requests

            options = ReadOptions(self.zone, columns or {}, skip_bad, progress=progress)
            traffic = self._traffic_in(files, options)
            mode = _mode(model, traffic.latin_share, download=True)
            where: dict[str, Any] = {"cache": self.store.cache_folder, "progress": progress}
            sorting = _named(sort_requests(traffic, self._map, self._knowledge(), mode, **where))
        else:
            sorting = self._stored_sorting(model, True, progress, with_names=True)
        found = summarise(sorting)
        write_slot(self.store, _LAST_SHOWN, "", found.candidates)

        def fates() -> list[QueryFate]:
            return [fate_of(sorting, text) for _, text in (traffic or self._stored_traffic()).rows]

        return replace(
            found, warnings=[*(traffic.notes if traffic else ()), *found.warnings]
        ), fates

    def sorting(self, model: Mode | None = None, progress: Progress | None = None) -> Sorting:
        """Return the stored requests by topic. It is `offline` until the model is downloaded."""
        return self._stored_sorting(model, False, progress, with_names=True)

    def model_to_download(self) -> Mode | None:
        """Name the model that would suit the stored requests, if it has yet to be downloaded."""
        latin_share = self._stored_sorting(None, False, None).latin_share
        best = _mode(None, latin_share, download=True)
        return None if best == _mode(None, latin_share, download=False) else best

    def download_model(self, model: Mode, progress: Progress | None = None) -> None:
        """Fetch a sentence model. From then on, the requests are sorted with it."""
        from coverage_core.discovery.models import download

        download(model, progress)
        self._memory.clear()

    def candidate(self, candidate_id: str) -> Candidate:
        """Return a candidate exactly as the last `discover` showed it."""
        shown = {c.id: c for c in read_slot(self.store, _LAST_SHOWN, "", list[Candidate]) or ()}
        if candidate_id not in shown:
            raise SkillcovError(
                tr("The last “skillcov discover” showed no candidate “{id}”.", id=candidate_id)
                + did_you_mean(candidate_id, shown)
            )
        return shown[candidate_id]

    def accept_candidate(
        self,
        candidate: Candidate,
        skill_id: str | None = None,
        name: str | None = None,
        priority: str = "P1",
        tools: Sequence[str] = (),
    ) -> str | None:
        """Add a skill to the map. Return the row to paste, if the map is a spreadsheet.

        It gets only the `tools` that are named, as any test that calls one would verify it.
        """
        from coverage_core.skillmap import editing

        require_writable(self.store)
        skill: dict[str, Any] = {"id": skill_id or candidate.id, "name": name or candidate.name}
        skill |= {"priority": priority} | ({"tools": [*map(glob.escape, tools)]} if tools else {})
        return editing.add_skill(self.map_path, skill | {"examples": candidate.queries[:EXAMPLES]})

    def merge_candidate(
        self, candidate: Candidate, skill_id: str, scenario_id: str | None = None
    ) -> str | None:
        """Add its queries to a skill, as examples or a new scenario. Return any row to paste."""
        from coverage_core.skillmap import editing

        require_writable(self.store)
        examples = candidate.queries[:EXAMPLES]
        if scenario_id is None:
            return editing.extend_skill(self.map_path, skill_id, "examples", examples)
        scenario = {"id": scenario_id, "name": candidate.name, "examples": examples}
        return editing.extend_skill(self.map_path, skill_id, "scenarios", [scenario])

    def dismiss_candidate(self, candidate: Candidate) -> None:
        """Keep its queries, which claim their like in every later discovery."""
        taken, key = self.dismissed_candidates(), candidate.id
        while taken.get(key, candidate) != candidate:
            key += "+"
        write_note(self.store, DISMISSED, key, candidate)

    def dismissed_candidates(self) -> dict[str, Candidate]:
        """Return the dismissed candidates, each by the key that restores it."""
        notes = read_notes(self.store, DISMISSED)
        return {key: convert(notes[key], Candidate) for key in sorted(notes)}

    def restore_candidate(self, key: str) -> None:
        """Undo a dismissal."""
        if key not in (known := self.dismissed_candidates()):
            raise SkillcovError(tr("“{id}” was not dismissed.", id=key) + did_you_mean(key, known))
        write_note(self.store, DISMISSED, key, None)

    @cached_property
    def _map(self) -> SkillMap:
        return self.optional_map or SkillMap.model_validate({"skills": []})

    def _knowledge(self) -> Knowledge:
        return knowledge_of(self._map, self.dismissed_candidates())

    def _stored_sorting(
        self,
        model: Mode | None,
        download: bool,
        progress: Progress | None,
        older: Collection[str] = (),
        with_names: bool = False,
    ) -> Sorting:
        """Return the one sorting that serves discovery and demand. It is kept on disk."""
        with _ONE_AT_A_TIME:
            name, key = f"sorting-{model or 'default'}", self.remembered("traffic", self._revision)
            slot = self.remembered(name, lambda: [read_slot(self.store, name, key, Sorting)])
            kept, knowledge, current = slot[0], self._knowledge(), None
            if kept and kept.model == _mode(model, kept.latin_share, download):
                current = with_decisions(kept, knowledge)
            if not (kept and current and all(text in kept.topic_of for text in older)):
                kept = self._sort_stored(model, download, progress, older, knowledge)
            if with_names and (download or not kept.naming_problem):  # only `discover` asks again
                kept = _named(kept)
            if kept is not slot[0]:
                write_slot(self.store, name, key, kept)
                slot[0], current = kept, with_decisions(kept, knowledge)
            return current or kept

    def _sort_stored(
        self,
        model: Mode | None,
        download: bool,
        progress: Progress | None,
        older: Collection[str],
        knowledge: Knowledge,
    ) -> Sorting:
        if progress:
            progress(tr("Reading production traces"), 0, 3)
        from coverage_core.discovery.sorting import sort_requests

        traffic = self._stored_traffic()
        return sort_requests(
            *(traffic, self._map, knowledge, _mode(model, traffic.latin_share, download)),
            older=older,
            with_picture=True,
            cache=self.store.cache_folder,
            progress=progress,
        )

    def _revision(self) -> str:
        with self.store.reading() as db:
            if not count_conversations(db):
                raise SkillcovError(
                    tr(
                        "No production queries are stored. Name a file of queries or logs, or "
                        "store some with “skillcov ingest FILES --production”."
                    )
                )
            return f"{RULES_VERSION} {[week.revision for week in production_weeks(db, UTC)]}"

    def _stored_traffic(self) -> "Traffic":
        from coverage_core.discovery import requests

        with self.store.reading() as db:
            return requests.stored_traffic(db, self._map, requests.MOST_STORED)

    def _traffic_in(self, files: Sequence[str], options: ReadOptions) -> "Traffic":
        from coverage_core.discovery.requests import MOST_IN_FILES, stored_traffic, traffic_in_files
        from coverage_core.ingest.inputs import read_inputs

        def read_logs(readings: Iterator[Reading]) -> "Traffic":
            scratch = self.in_memory()
            scratch.ingest_readings(readings, Destination(production=True))
            with scratch.store.reading() as db:
                return stored_traffic(db, self._map, MOST_IN_FILES)

        return traffic_in_files(read_inputs(files, options), self._map.masker, read_logs)


def _mode(named: Mode | None, latin_share: float, download: bool) -> Mode:
    from coverage_core.discovery.models import best_mode, is_at_hand

    preset = (mode for mode in get_args(Mode) if mode == os.environ.get("SKILLCOV_MODEL"))
    mode = named or next(preset, None) or best_mode(latin_share)
    return mode if download or is_at_hand(mode) else "offline"


def _named(sorting: Sorting) -> Sorting:
    """Let the judge's model name the candidates, if one is configured and has not done so."""
    model = os.environ.get("SKILLCOV_JUDGE_MODEL", "").strip()
    if not model or (model == sorting.named_by and not sorting.naming_problem):
        return sorting
    from coverage_core.discovery.naming import named_by_model
    from coverage_core.tasks.judge import Judge

    try:
        topics = named_by_model(sorting.topics, Judge.configured().ask)
    except SkillcovError as error:
        problem = tr("Candidates are named in users' own words. {problem}", problem=error)
        return replace(sorting, named_by=model, naming_problem=problem)
    return replace(sorting, topics=topics, named_by=model, naming_problem="")
