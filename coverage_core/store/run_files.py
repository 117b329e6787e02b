"""One run as Parquet files, one for each table, so that it can move to another database.

The rows move as they are. Only `run_id` changes, so a `source_id` is unique within its run alone.
"""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from coverage_core.ingest.masking import Masker
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.database import VERSION, Connection, Store, literal
from coverage_core.store.runs import PRODUCTION, RUN_TABLES, Run

TABLES_OF_A_RUN = (*RUN_TABLES, "stored_maps")


def run_files(store: Store, run: Run, skill_map: SkillMap) -> dict[str, bytes]:
    """Return a run's files by table. `skill_map` is the one that it was measured under."""
    with store.reading() as db:
        return _files(db, run.run_id, skill_map)


def would_hide_more(store: Store, run: Run, masker: Masker, than: Masker) -> bool:
    """Tell whether a run holds text that one masker hides, and another does not."""
    from coverage_core.store.masked_columns import masked_table

    with store.reading() as db:
        tables = (
            db.sql(f"FROM {table} WHERE run_id = {run.run_id}").to_arrow_table()
            for table in ("stored_traces", "stored_calls", "stored_trials")
        )
        return any(masked_table(rows, masker) != masked_table(rows, than) for rows in tables)


def add_run(
    db: Connection, files: Mapping[str, bytes], version: int, name: str, replacing: Run | None
) -> int:
    """Store the files of storage format `version` as a run of its own, and return its id."""
    if version < VERSION:
        files = _upgraded(files, version)
    [(run_id,)] = db.execute(
        f"SELECT coalesce(max(run_id), {PRODUCTION}) + 1 FROM stored_runs"
    ).fetchall()
    if replacing:
        run_id = replacing.run_id
        for table in RUN_TABLES:
            db.execute(f"DELETE FROM {table} WHERE run_id = {run_id}")
    with TemporaryDirectory(prefix="skillcov-") as folder:
        for table, file in _written(files, folder).items():
            known = db.table(table).columns
            columns = [f'"{c}"' for c in db.sql(f"FROM {file}").columns if c in known]
            rows = f"(SELECT {', '.join(columns)} FROM {file})"
            if table in RUN_TABLES:
                rows = f"SELECT * REPLACE ({run_id} AS run_id) FROM {rows}"
            else:
                rows = f"FROM {rows} WHERE digest NOT IN (SELECT digest FROM stored_maps)"
            db.execute(f"INSERT INTO {table} BY NAME {rows}")
    db.execute("UPDATE stored_runs SET name = ? WHERE run_id = ?", [name, run_id])
    return int(run_id)


def _files(db: Connection, run_id: int, skill_map: SkillMap | None) -> dict[str, bytes]:
    queries = {table: f"FROM {table} WHERE run_id = {run_id}" for table in RUN_TABLES}
    queries["stored_maps"] = "FROM stored_maps"
    if skill_map:
        digest = f"coalesce(map_digest, {literal(skill_map.digest)})"
        queries["stored_runs"] = (
            f"SELECT * REPLACE ({digest} AS map_digest) " + queries["stored_runs"]
        )
        queries["stored_maps"] = (
            f"SELECT map_digest AS digest, {literal(skill_map.json_text)} AS content "
            f"FROM ({queries['stored_runs']})"
        )
    with TemporaryDirectory(prefix="skillcov-") as folder:
        for table, query in queries.items():
            file = literal(Path(folder, table))
            db.execute(f"COPY ({query}) TO {file} (FORMAT parquet, COMPRESSION zstd)")
        return {table: Path(folder, table).read_bytes() for table in queries}


def _upgraded(files: Mapping[str, bytes], version: int) -> dict[str, bytes]:
    """Run the migrations on a database that holds only this run."""
    from coverage_core.store.migrations import copy_upgraded

    with TemporaryDirectory(prefix="skillcov-") as folder, Store().workspace() as db:
        written = _written(files, folder)
        copy_upgraded(db, lambda table: written.get(table, f"store.{table}"), "store", version)
        db.execute("USE store")
        [(run_id,)] = db.execute("SELECT run_id FROM stored_runs").fetchall()
        return _files(db, run_id, None)


def _written(files: Mapping[str, bytes], folder: str) -> dict[str, str]:
    """Put the files where DuckDB can read them, and return each one's name in SQL."""
    paths = {table: Path(folder, f"{table}.parquet") for table in TABLES_OF_A_RUN if table in files}
    for table, path in paths.items():
        path.write_bytes(files[table])
    return {table: literal(path) for table, path in paths.items()}
