"""The methods of `Project` about the database as a whole: queries, backups and deletion."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coverage_core.api.base import ProjectBase
from coverage_core.store import archive
from coverage_core.store.runs import PRODUCTION, SourceFile, list_sources, run_sizes
from coverage_core.store.sql import run_query

if TYPE_CHECKING:
    import pandas as pd


class Upkeep(ProjectBase):
    """Says what the database holds, copies it, and deletes from it."""

    def query(self, query: str) -> tuple[Sequence[str], Sequence[Sequence[Any]]]:
        """Run a read-only SQL query, and return its columns and its rows."""
        return run_query(self.store, query)

    def sql(self, query: str) -> "pd.DataFrame":
        """Run a read-only SQL query, and return a pandas frame."""
        import pandas as pd

        columns, rows = self.query(query)
        return pd.DataFrame(rows, columns=columns)

    def run_sizes(self) -> dict[int, tuple[int, int]]:
        """Count the trials and the tool calls of each run, by its id."""
        with self.store.reading() as db:
            return run_sizes(db)

    def production_files(self) -> list[SourceFile]:
        """List the files that were read into production, oldest first."""
        with self.store.reading() as db:
            return list_sources(db, PRODUCTION)

    def export(self, folder: str | Path) -> None:
        """Write the whole database as Parquet files into a new or empty folder."""
        archive.export_store(self.require_database().store, Path(folder))

    def restore(self, folder: str | Path) -> None:
        """Make a new database from an export."""
        archive.restore_store(self.store, Path(folder))

    def delete_run(self, name: str) -> None:
        """Delete a run, and its text from the disk."""
        archive.delete_run(self.require_database().store, name)

    def rename_run(self, name: str, new_name: str) -> None:
        """Give a run another name. Links to the old one stop working."""
        archive.rename_run(self.require_database().store, name, new_name.strip())

    def prune(self, before: str | datetime) -> int:
        """Delete the production traces that began before a time, and return their number."""
        return archive.delete_production(self.require_database().store, self.seconds(before) or 0)
