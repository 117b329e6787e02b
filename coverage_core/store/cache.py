"""The two caches: one in memory for a project's life, and one on disk beside the database.

A key names all that its value depends on, so a change of the data or the map makes a new key.
"""

import hashlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import msgspec

from coverage_core.files import write_whole
from coverage_core.store.database import Store

Value = TypeVar("Value")

# This code brings data in or shows results. An upgrade that changes nothing else keeps the cache.
_NOT_JUDGING = (
    *("_bundled", "capture", "cli", "language", "outputs", "plugin", "sharing", "tasks"),
    *("ingest/formats", "ingest/spans", "ingest/table", "skillmap/drafting"),
)


class MemoryCache:
    """Keeps the values that were last used. Threads that want the same one compute it once."""

    def __init__(self, size: int = 24) -> None:
        self._slot = lru_cache(size)(lambda key: (Lock(), list[Any]()))

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        lock, found = self._slot(key)
        with lock:
            if not found:
                found.append(compute())
        value: Value = found[0]
        return value

    def clear(self) -> None:
        """Forget everything, after a change that no key names."""
        self._slot.cache_clear()


def file_stamp(path: Path) -> tuple[int, int] | None:
    """Return something that changes whenever the file does."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size


def cached(store: Store, key: str, kind: type[Value], compute: Callable[[], Value]) -> Value:
    """Keep a small value on disk. A missing or damaged entry is computed again."""
    if store.cache_folder is None:
        return compute()
    name = _digest(f"{code_digest(_NOT_JUDGING)} {key}")[:32]
    path = store.cache_folder / f"{name}.json"
    with suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=kind, dec_hook=_fraction)
    value = compute()
    with suppress(OSError):  # a read-only folder only costs time
        write_whole(path, msgspec.json.encode(value, enc_hook=str))
    return value


def read_slot(store: Store, name: str, key: str, kind: type[Value]) -> Value | None:
    """Return what `write_slot` left under this name, if it was for the same key.

    A slot outlasts an upgrade, so its key must hold a version. It takes one value at a time.
    """
    with suppress(OSError, ValueError):
        if store.cache_folder:
            kept, _, content = (store.cache_folder / f"{name}.slot").read_bytes().partition(b"\n")
            if kept == _digest(key).encode():
                return msgspec.json.decode(content, type=kind, dec_hook=_fraction)
    return None


def write_slot(store: Store, name: str, key: str, value: object) -> None:
    """Keep a large value in place of the last one of this name."""
    with suppress(OSError):  # a read-only folder only costs time
        if store.cache_folder:
            content = f"{_digest(key)}\n".encode() + msgspec.json.encode(value, enc_hook=str)
            write_whole(store.cache_folder / f"{name}.slot", content)


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _fraction(kind: type, text: str) -> Fraction:
    return Fraction(text)


@cache
def code_digest(leaving_out: tuple[str, ...]) -> str:
    """Digest our code but for some folders, so that no result outlives the code that reached it."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        if not any(map(path.relative_to(root).is_relative_to, leaving_out)):
            digest.update(path.read_bytes())
    return digest.hexdigest()
