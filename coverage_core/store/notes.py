"""Small things that people decided, kept from week to week as JSON under a topic and a key."""

from collections.abc import Mapping
from typing import Any

import msgspec

from coverage_core.store.database import Connection, Store
from coverage_core.store.rows import insert

MASKS = "masks"  # the `mask:` of the map that was last at hand
DISMISSED = "dismissed candidates"


def read_notes(store: Store, topic: str) -> dict[str, Any]:
    """Return the notes on a topic, by key."""
    if not store.exists:
        return {}
    with store.reading() as db:
        return notes_in(db, topic)


def notes_in(db: Connection, topic: str) -> dict[str, Any]:
    """Return the notes on a topic from a database that is open already."""
    rows = db.execute("SELECT key, value FROM stored_notes WHERE topic = ?", [topic]).fetchall()
    return {key: msgspec.json.decode(value) for key, value in rows}


def write_note(store: Store, topic: str, key: str, value: object) -> None:
    """Set a note, or remove it with None."""
    with store.writing() as db:
        db.execute("DELETE FROM stored_notes WHERE topic = ? AND key = ?", [topic, key])
        if value is not None:
            text = msgspec.json.encode(value).decode()
            db.execute("INSERT INTO stored_notes VALUES (?, ?, ?)", [topic, key, text])


def replace_notes(db: Connection, topic: str, notes: Mapping[str, object]) -> None:
    """Set all the notes on a topic, in a database that is open for writing."""
    db.execute("DELETE FROM stored_notes WHERE topic = ?", [topic])
    texts = {key: msgspec.json.encode(value).decode() for key, value in notes.items()}
    insert(db, "stored_notes", [{"topic": topic, "key": k, "value": v} for k, v in texts.items()])
