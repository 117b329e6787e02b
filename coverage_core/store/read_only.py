"""The store of a shared dashboard."""

from typing import NoReturn

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.store.database import Connection, Store


class ReadOnlyStore(Store):
    """Refuses every write, so that safety does not hang on each page hiding its buttons."""

    may_write = False

    def writing(self, workspace: Connection | None = None) -> NoReturn:
        raise _refusal()

    def rewriting(self) -> NoReturn:
        raise _refusal()


def require_writable(store: Store) -> None:
    """For changes beside the database, such as to the map."""
    if isinstance(store, ReadOnlyStore):
        raise _refusal()


def _refusal() -> SkillcovError:
    return SkillcovError(tr("Read-only: nothing can be changed here."))
