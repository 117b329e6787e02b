"""Opening the database: briefly, under a lock, and with every failure explained.

DuckDB lets one process write or many read, never both. So nobody keeps the file open: each use
attaches it to a private in-memory connection while holding a lock file.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import duckdb
from filelock import FileLock, Timeout

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.settings import DEFAULT_DB
from coverage_core.store.rows import Connection as Connection

VERSION = 2  # of the storage format; migrations.py says how to raise it
DUCKDB_FORMAT = "v1.4.0"  # pinned, so that the oldest DuckDB that we allow opens the file
LOCK_WAIT_SECONDS = 900


class Store:
    """A database file or, without a path, one that lives only as long as this object."""

    may_write = True

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = None if path is None else Path(path)
        self._memory: Connection | None = None
        self._upgraded: tuple[int, Store] | None = None  # by the file's time: its copy in memory
        if self.path and self.path.is_dir():
            raise SkillcovError(tr("{file} is a folder. Name a file with --db.", file=path))
        if path is None:
            self._spill = tempfile.TemporaryDirectory(prefix="skillcov-")
            self._memory = _connect(self._spill.name)
            self._memory.execute("ATTACH ':memory:' AS store")
            _create_schema(self._memory, "store")

    @property
    def exists(self) -> bool:
        return self.path is None or self.path.exists()

    @property
    def cache_folder(self) -> Path | None:
        """For what can be computed again. It is emptied whenever data is deleted."""
        return self.path and self._beside(".cache")

    @contextmanager
    def workspace(self) -> Iterator[Connection]:
        """A connection for work that needs no lock. Pass it on to `writing`."""
        with ExitStack() as stack:
            stack.enter_context(self._explaining_errors())
            if self._memory:
                db = self._memory.cursor()
            else:
                db = _connect(stack.enter_context(tempfile.TemporaryDirectory(prefix="skillcov-")))
            stack.callback(db.close)
            yield db

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Read what is stored. A database that does not exist yet is empty, and stays absent."""
        if not self.exists:
            with Store().reading() as db:
                yield db
            return
        with self._lock(optional=True), self.workspace() as db:
            if self._attach(db, "READ_ONLY") == VERSION:
                yield db
                return
            db.close()
            with self._readable_upgrade().reading() as upgraded:
                yield upgraded

    @contextmanager
    def writing(self, workspace: Connection | None = None) -> Iterator[Connection]:
        """One transaction, which lands whole or not at all."""
        with ExitStack() as stack:
            db = workspace or stack.enter_context(self.workspace())
            stack.enter_context(self._lock())
            stack.callback(db.close)  # before the lock goes; rolls back if not committed
            if self.path and not self.path.exists():
                with self._new_file(db):
                    pass
            elif self.path:
                self._upgrade()
            self._attach(db, "READ_WRITE")
            db.begin()
            yield db
            db.commit()

    @contextmanager
    def rewriting(self) -> Iterator[Connection]:
        """Fill the empty database `fresh`, which then replaces `store`.

        DELETE leaves text behind in the file's free blocks; a copy does not.
        """
        with self._lock(), self.workspace() as db:
            if self.exists:
                self._upgrade()
                self._attach(db, "READ_WRITE")
            with self._new_file(db):
                yield db
                shutil.rmtree(self._beside(".cache"), ignore_errors=True)

    def _upgrade(self) -> None:
        """Replace a file of an older format with an upgraded copy, and refuse a foreign one."""
        with self._lock(), self.workspace() as db:
            if self._attach(db, "READ_ONLY") < VERSION:
                db.execute("USE memory; DETACH store")
                version = self._attach(db, "READ_WRITE")
                with self._new_file(db):
                    _copy_upgraded(db, "store", "fresh", version)

    def _readable_upgrade(self) -> "Store":
        """Upgrade the file or, where it may not be changed, a copy of it in memory."""
        file = self._beside("")
        if self.may_write and os.access(file, os.W_OK) and os.access(file.parent, os.W_OK):
            self._upgrade()
            return self
        if not self._upgraded or self._upgraded[0] != file.stat().st_mtime_ns:
            copy = Store()
            with copy.workspace() as db:
                db.execute(f"ATTACH {literal(file)} AS older (TYPE duckdb, READ_ONLY)")
                [(version,)] = db.execute("SELECT max(version) FROM older.meta").fetchall()
                _copy_upgraded(db, "older", "store", version)
                db.execute("DETACH older")
            self._upgraded = file.stat().st_mtime_ns, copy
        return self._upgraded[1]

    @contextmanager
    def _new_file(self, db: Connection) -> Iterator[None]:
        """Built aside and moved into place, so that a crash never leaves half a database."""
        draft, draft_log = self._beside(".new"), self._beside(".new.wal")
        for leftover in (draft, draft_log):
            leftover.unlink(missing_ok=True)
        try:
            if self.exists:
                db.execute("CHECKPOINT store")  # no log of the old file may outlive it
            db.execute(f"ATTACH {literal(draft)} AS fresh (STORAGE_VERSION '{DUCKDB_FORMAT}')")
            _create_schema(db, "fresh")
            yield
            db.execute("CHECKPOINT fresh; USE memory; DETACH fresh")
            db.execute("DETACH DATABASE IF EXISTS store")
        except BaseException:
            db.close()
            for leftover in (draft, draft_log):
                leftover.unlink(missing_ok=True)
            raise
        if self.exists:
            shutil.copymode(self._beside(""), draft)
        self._beside(".wal").unlink(missing_ok=True)
        draft.replace(self._beside(""))

    def _attach(self, db: Connection, mode: str) -> int:
        """Attach the file as `store`, and return its storage format."""
        if self.path:
            db.execute(f"ATTACH {literal(self._beside(''))} AS store (TYPE duckdb, {mode})")
        db.execute("USE store")
        try:
            (version,) = db.execute("SELECT max(version) FROM meta").fetchall()[0]
        except (duckdb.CatalogException, duckdb.BinderException):
            raise SkillcovError(
                tr("{file} is not a skillcov database. Name another with --db.", file=self.path)
            ) from None
        if version not in range(1, VERSION + 1):
            raise SkillcovError(
                tr(
                    "{file} has storage format {found}, and this skillcov reads format {known}. "
                    "Upgrade skillcov; the file was left untouched.",
                    file=self.path,
                    found=version,
                    known=VERSION,
                )
            )
        return int(version)

    @contextmanager
    def _lock(self, optional: bool = False) -> Iterator[None]:
        with ExitStack() as stack:
            if self.path:
                try:
                    _make_folder(self._beside("").parent)
                    stack.enter_context(
                        FileLock(self._beside(".lock"), LOCK_WAIT_SECONDS, is_singleton=True)
                    )
                except Timeout:
                    raise self._busy() from None
                except OSError as error:
                    if not optional:  # a read-only folder can still be read
                        raise self._unwritable(error) from None
            yield

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except duckdb.ProgrammingError:
            raise  # says nothing about the file
        except (duckdb.Error, RuntimeError) as error:
            if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
                raise KeyboardInterrupt from None  # how DuckDB passes on Ctrl-C
            if isinstance(error, duckdb.DataError | RuntimeError):
                raise
            raise self._explained(str(error).splitlines()[0]) from None

    def _explained(self, problem: str) -> SkillcovError:
        def mentions(*phrases: str) -> bool:
            return any(phrase in problem.lower() for phrase in phrases)

        if mentions("set lock", "another process", "already open"):
            return self._busy()
        if mentions("could not write", "no space", "permission", "read-only", "denied", "quota"):
            return self._unwritable(problem)
        if mentions("out of memory"):
            return SkillcovError(
                tr("{problem}. Nothing was changed. Try fewer files at once.", problem=problem)
            )
        return SkillcovError(
            tr(
                "{file} is damaged, is not a database, or needs a newer DuckDB ({problem}). It "
                "was left as it is. Restore a copy, or move it away and ingest again.",
                file=self.path,
                problem=problem,
            )
        )

    def _busy(self) -> SkillcovError:
        return SkillcovError(
            tr("{file} is held open by another program. Close it, and try again.", file=self.path)
        )

    def _unwritable(self, problem: object) -> SkillcovError:
        return SkillcovError(
            tr(
                "{file} cannot be written ({problem}). Nothing was changed. Free some disk space, "
                "or name a writable place with --db.",
                file=self.path,
                problem=problem,
            )
        )

    def _beside(self, suffix: str) -> Path:
        assert self.path
        path = self.path.resolve()
        return path.with_name(path.name + suffix)


class ReadOnlyStore(Store):
    """A shared dashboard's store refuses every write, whichever buttons a page shows."""

    may_write = False

    def writing(self, workspace: Connection | None = None) -> NoReturn:
        raise _refusal()

    def rewriting(self) -> NoReturn:
        raise _refusal()


def require_writable(store: Store) -> None:
    """Refuse a change beside the database, such as to the map, if the store is read-only."""
    if isinstance(store, ReadOnlyStore):
        raise _refusal()


def _refusal() -> SkillcovError:
    return SkillcovError(tr("Read-only: nothing can be changed here."))


def literal(text: object) -> str:
    """Quote a path for the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def _connect(spill_folder: str) -> Connection:
    db = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,  # it would go to the network
            "autoload_known_extensions": False,
            "temp_directory": spill_folder,
            "memory_limit": "1GB",
        }
    )
    db.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
    return db


def _make_folder(folder: Path) -> None:
    """Keep skillcov's own folder out of git. Any other folder is the user's business."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.name == Path(DEFAULT_DB).parent.name and not (folder / ".gitignore").exists():
        with suppress(OSError):
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")


def _create_schema(db: Connection, name: str) -> None:
    from coverage_core.store.schema import schema_sql  # only a new database needs Arrow

    db.execute(f"USE {name}; BEGIN; {schema_sql()}")
    db.execute(f"INSERT INTO meta VALUES ({VERSION}); COMMIT; USE memory")


def _copy_upgraded(db: Connection, older: str, newer: str, version: int) -> None:
    from coverage_core.store.migrations import copy_upgraded

    copy_upgraded(db, lambda table: f"{older}.{table}", newer, version)
