"""The store as a whole: export, restore, and deletion that leaves nothing on the disk."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.store.database import VERSION, Connection, Store, literal
from coverage_core.store.notes import DISMISSED, notes_in, replace_notes
from coverage_core.store.rows import count
from coverage_core.store.runs import PRODUCTION, RUN_TABLES, TABLES, list_runs, pick_run


def export_store(store: Store, folder: Path) -> None:
    """Write each table as Parquet into a new folder."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise SkillcovError(tr("{folder} is not empty. Name a new folder.", folder=folder))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with store.reading() as db:
            for table in (*TABLES, "meta"):  # meta comes last, and so marks a finished export
                db.execute(f"COPY {table} TO {_file(folder, table)} (FORMAT parquet)")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def restore_store(store: Store, folder: Path) -> None:
    from coverage_core.store.migrations import copy_upgraded

    with store.rewriting() as db:
        if store.exists:
            raise SkillcovError(
                tr("{file} exists already. Restore into a new file, with --db.", file=store.path)
            )
        try:
            [(version,)] = db.execute(
                f"SELECT max(version) FROM {_file(folder, 'meta')}"
            ).fetchall()
            if version not in range(1, VERSION + 1):
                raise SkillcovError(
                    tr("{folder} was exported by a newer skillcov. Upgrade.", folder=folder)
                )
            copy_upgraded(db, lambda table: _file(folder, table), "fresh", version)
        except duckdb.Error as error:
            raise SkillcovError(
                tr(
                    "{folder} cannot be restored ({problem}). Name a folder that “skillcov "
                    "export” wrote.",
                    folder=folder,
                    problem=str(error).splitlines()[0],
                )
            ) from None


def delete_run(store: Store, name: str) -> None:
    with store.reading() as db:
        pick_run(list_runs(db), name)
    with store.rewriting() as db:
        db.execute("USE store")
        kept = f"run_id <> {pick_run(list_runs(db), name).run_id}"
        maps = f"digest IN (SELECT map_digest FROM store.stored_runs WHERE {kept})"
        _copy(db, dict.fromkeys(RUN_TABLES, kept) | {"stored_maps": maps})


def rename_run(store: Store, name: str, new_name: str) -> None:
    """Give a run a name that no other run has."""
    with store.writing() as db:
        runs = list_runs(db)
        run = pick_run(runs, name)
        if not new_name or any(other.name == new_name for other in runs if other is not run):
            raise SkillcovError(tr("Give the run a name that no other run has."))
        db.execute("UPDATE stored_runs SET name = ? WHERE run_id = ?", [new_name, run.run_id])


def delete_production(store: Store, before: float) -> int:
    """Delete the traces that began before a time, and the dismissed queries that they held."""
    with store.rewriting() as db:
        db.execute("USE store")
        dismissed = notes_in(db, DISMISSED)
        db.execute(
            f"""CREATE TEMP TABLE old AS SELECT trace_id FROM store.stored_traces
            WHERE run_id = {PRODUCTION} AND started < ?""",
            [before],
        )
        kept = f"run_id <> {PRODUCTION} OR trace_id NOT IN (FROM old)"
        notes = f"topic <> '{DISMISSED}'"
        _copy(db, {"stored_traces": kept, "stored_calls": kept, "stored_notes": notes})
        deleted = count(db, "old")
        db.execute("USE fresh")
        replace_notes(db, DISMISSED, _still_asked(db, dismissed) if deleted else dismissed)
        return deleted


def _still_asked(db: Connection, dismissed: dict[str, Any]) -> dict[str, Any]:
    """A dismissed candidate keeps only the queries that production still holds."""
    kept = {}
    for key, candidate in dismissed.items():
        found = db.execute(
            f"""SELECT DISTINCT asked FROM (SELECT unnest(?::VARCHAR[]) AS asked) JOIN (
                SELECT unnest(list_prepend(query, later_turns)) AS turn
                FROM stored_traces WHERE run_id = {PRODUCTION}
            ) ON contains(regexp_replace(turn, '\\s+', ' ', 'g'), asked)""",
            [candidate["queries"]],
        ).fetchall()
        if queries := [query for query in candidate["queries"] if (query,) in found]:
            said = " ".join(queries).casefold()
            phrases = [phrase for phrase in candidate["phrases"] if phrase.casefold() in said]
            kept[key] = candidate | {"queries": queries, "phrases": phrases}
    return kept


def _copy(db: Connection, kept: Mapping[str, str]) -> None:
    for table in TABLES:
        db.execute(f"INSERT INTO fresh.{table} FROM store.{table} WHERE {kept.get(table, 'true')}")


def _file(folder: Path, table: str) -> str:
    return literal(folder.resolve() / f"{table}.parquet")
