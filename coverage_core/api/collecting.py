"""The methods of `Project` that keep and store the spans which a receiver takes in."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from coverage_core.api.ingesting import Ingesting
from coverage_core.ingest.source import Reading, ReadOptions, Record, Source
from coverage_core.records import RunInfo
from coverage_core.store.database import Store
from coverage_core.store.ingesting import Destination, Ingested

if TYPE_CHECKING:
    from coverage_core.store.spool import Spool as Spool


class Collecting(Ingesting):
    """Opens spools for received spans, and stores what is in them."""

    _has_recovered = False

    @property
    def store(self) -> Store:
        """The database. Its first use stores the spans that a killed receiver had acknowledged."""
        if not self._has_recovered:
            self._recover()
        return self._store

    def spool(self, to: Destination) -> "Spool":
        """Open a safe place for received spans, to be used in a `with` block."""
        from coverage_core.store.spool import Spool

        # After a crash, the rest of the traces that were under way may still come.
        resumed = self._recover(resume_production=to.production)
        with self.store.writing():
            pass  # a database that cannot be written is refused before any span is accepted
        assert self._spool_folder, "a database in memory has no spool"
        return resumed or Spool.create(self._spool_folder, to, self.masker)

    def store_spool(
        self,
        spool: "Spool",
        results: Sequence[str | Path] = (),
        *,
        cut_short: bool = False,
        everything: bool = True,
    ) -> Ingested | None:
        """Store a spool's traces, or only those that have gone quiet, with files of results."""
        from coverage_core.ingest.inputs import read_inputs

        if not (results or spool.has_traces(everything)):
            return None
        to = spool.destination
        marks = [RunInfo(partial="cut-short")] if cut_short and not to.production else []
        with spool.taking(everything) as taken:
            records: Iterable[Record] = chain(marks, (trace for _, trace in taken))
            spans = Reading(Source("collect", Path()), "otel", os.urandom(16).hex(), records)
            files = read_inputs(results, ReadOptions(self.zone))
            return self.ingest_readings(chain(files, [spans]), to)

    @property
    def _spool_folder(self) -> Path | None:
        path = self._store.path
        return path and Path(f"{path.resolve()}.spool")

    def _recover(self, resume_production: bool = False) -> "Spool | None":
        """Store the spools that have no owner, except one that is to be resumed."""
        self._has_recovered = True
        folder, resumed = self._spool_folder, None
        if not (folder and self._store.may_write and os.access(folder, os.W_OK)):
            return None
        if any(folder.iterdir()):
            from coverage_core.store.spool import Spool

            for spool in Spool.abandoned(folder, self.masker):
                if resume_production and resumed is None and spool.destination.production:
                    resumed = spool
                else:
                    with spool:
                        self.store_spool(spool, cut_short=True)
        return resumed
