"""The methods of `Project` that draft, check and replace the map."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from coverage_core.api.base import ProjectBase
from coverage_core.api.uploads import Upload, saved_uploads
from coverage_core.coverage.evaluation import uncalled
from coverage_core.errors import SkillcovError
from coverage_core.files import read_text, write_whole
from coverage_core.ingest.source import ReadOptions
from coverage_core.language import tr
from coverage_core.outputs.wording import uncalled_notes
from coverage_core.review.map_health import rule_notes, usage_notes
from coverage_core.skillmap.editing import locked
from coverage_core.skillmap.loading import build_map, load_map
from coverage_core.skillmap.model import SkillMap
from coverage_core.skillmap.yaml_document import parse_yaml
from coverage_core.store.database import require_writable
from coverage_core.store.runs import Run
from coverage_core.store.traces import tools_called
from coverage_core.store.usage import offered_tools, outline_of_run

if TYPE_CHECKING:
    from coverage_core.skillmap.drafting.draft import Draft

_YAML = (".yaml", ".yml")


class NewMap(NamedTuple):
    """An uploaded map that passed the check and is ready to be put in place."""

    map: SkillMap
    content: bytes  # in the format that the project's map file has
    replaces: bytes | None  # the map's file as it was when this one was checked


class MapKeeping(ProjectBase):
    """Looks after the map's file."""

    def draft_map(
        self, files: Sequence[str | Path] = (), columns: Mapping[str, str] | None = None
    ) -> "Draft":
        """Write a first map from files, or else from the stored run. It never overwrites one."""
        from coverage_core.skillmap.drafting import write_draft

        require_writable(self.store)
        options = ReadOptions(columns=columns or {}, growing=True)
        stored = []
        if not files and (run := self._latest_run()):
            with self.store.reading() as db:
                stored = list(outline_of_run(db, run.run_id))
        return write_draft(self.map_path, files, options, stored)

    def map_notes(self) -> list[str]:
        """Say where the map, though valid, may mislead or has drifted from the stored runs."""
        notes = list(rule_notes(self.skill_map))
        if self.skill_map.draft:
            notes.append(
                tr("The map is a draft, and covers itself. Review it, then remove “draft: true”.")
            )
        if self.has_database:
            with self.store.reading() as db:
                notes += usage_notes(self.skill_map, db)
        if run := self._latest_run():
            with self.store.reading() as db:
                offered = [offer.name for offer in offered_tools(db, run.run_id)]
                called = tools_called(db, run.run_id)
            notes += uncalled_notes(uncalled(offered, called, self.skill_map), self.skill_map)
        return notes

    def _latest_run(self) -> Run | None:
        """Return the latest whole run or, while there is none, the latest of any kind."""
        runs = self.runs() if self.has_database else []
        return next((run for run in reversed(runs) if not run.partial), runs[-1] if runs else None)

    def check_map(self, upload: Upload) -> NewMap:
        """Read an uploaded map, merging a spreadsheet into a YAML map. Nothing is changed yet."""
        from coverage_core.skillmap.drafting import write_draft
        from coverage_core.skillmap.sheet_merging import merged_map
        from coverage_core.skillmap.spreadsheet import is_spreadsheet

        home, current = self.map_path, _content(self.map_path)
        wanted = home.suffix.lower()
        with saved_uploads([upload]) as ([path], folder):
            if wanted in _YAML and is_spreadsheet(path):
                sheet, path = path, folder / "converted" / home.name
                if current is None:
                    write_draft(path, [sheet], ReadOptions())
                else:
                    write_whole(path, merged_map(home, sheet).encode())
            elif wanted not in _YAML and path.suffix.lower() != wanted:
                raise SkillcovError(
                    tr(
                        "{upload} cannot replace {file}. Upload a file of the same kind.",
                        upload=path.name,
                        file=home,
                    )
                )
            if is_spreadsheet(path):
                skill_map = load_map(path)
            else:  # read as if it lay beside the map, where its contract files are
                skill_map = build_map(parse_yaml(read_text(path), str(home.with_name(path.name))))
            return NewMap(skill_map, path.read_bytes(), current)

    def require_same_sources(self, new: NewMap) -> None:
        """Refuse a map that names other places to pull from.

        They may be any files of this machine, such as the secret that signs everybody in.
        """
        old = None
        with suppress(SkillcovError):  # a broken map names no places
            old = self.optional_map
        known = {old.history, *map(repr, old.sources)} if old else set()
        if {new.map.history, *map(repr, new.map.sources)} - known - {None}:
            raise SkillcovError(
                tr(
                    "This map changes `history` or `sources`. On a shared dashboard, those are "
                    "changed only in the file on the server."
                )
            )

    def replace_map(self, new: NewMap) -> Path | None:
        """Put a checked map in place, and return where the earlier one is kept."""
        require_writable(self.store)
        path, kept = self.map_path, None
        with locked(path):
            if _content(path) != new.replaces:
                raise SkillcovError(
                    tr("{file} has just been edited. Upload yours again.", file=path)
                )
            if new.replaces is not None:
                copies = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
                kept = next(copy for copy in copies if not copy.exists())
                write_whole(kept, new.replaces)
            write_whole(path, new.content)
        return kept


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
