"""The methods of `Project` that store logs and test results."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path

from coverage_core.api.base import Progress
from coverage_core.api.reports import Reporting
from coverage_core.api.uploads import Upload, UploadPreview, saved_uploads
from coverage_core.errors import SkillcovError
from coverage_core.ingest.source import Reading, ReadOptions
from coverage_core.store.database import require_writable
from coverage_core.store.ingesting import Destination, Ingested, store_readings
from coverage_core.store.runs import Run

Files = str | Path | Sequence[str | Path]

_QUICK_TO_SUMMARISE = 100_000  # trials and calls


class Ingesting(Reporting):
    """Stores files, uploads and records."""

    def ingest(
        self,
        files: Files,
        *,
        run: str | None = None,
        production: bool = False,
        at: str | datetime | None = None,
        labels: Mapping[str, str] | None = None,
        trial: int | None = None,
        replace: bool = False,
        columns: Mapping[str, str] | None = None,
        skip_bad: bool = False,
        progress: Progress | None = None,
    ) -> Ingested:
        """Store files, folders or globs: all of them or, after an error, nothing."""
        from coverage_core.ingest.inputs import read_inputs

        to = Destination(run, production, self.seconds(at), labels or {}, trial, replace)
        options = ReadOptions(self.zone, columns or {}, skip_bad, production, progress)
        inputs = [files] if isinstance(files, str | Path) else files
        return self.ingest_readings(read_inputs(inputs, options), to)

    def ingest_readings(self, readings: Iterable[Reading], to: Destination) -> Ingested:
        """Store records that are at hand already, as the pytest plugin's are."""
        ingested = store_readings(self.store, readings, to, self.optional_map)
        if ingested.run:
            self._summarise_ahead(ingested.run)
        return ingested

    def _summarise_ahead(self, run: Run) -> None:
        if run.map_digest and self.store.path and not run.partial:
            rows = sum(source.trials + source.calls for source in run.sources)
            if any(source.trials for source in run.sources) and rows <= _QUICK_TO_SUMMARISE:
                self.summary(run)  # now, so that no trend has to catch up on the whole history
                self.tally(run)

    def ingest_uploads(
        self, uploads: Sequence[Upload], to: Destination, skip_bad: bool = False
    ) -> Ingested:
        """Store files from a browser. Messages use the names that the user knows."""
        from coverage_core.ingest.inputs import read_inputs

        require_writable(self.store)

        def readings(paths: list[Path], folder: Path) -> Iterator[Reading]:
            for columns, alike in groupby(zip(uploads, paths, strict=True), lambda u: u[0].columns):
                options = ReadOptions(self.zone, columns, skip_bad, to.production)
                for reading in read_inputs([path for _, path in alike], options):
                    reading.source.name = reading.source.name.removeprefix(f"{folder}{os.sep}")
                    yield reading

        with saved_uploads(uploads) as (paths, folder):
            return self.ingest_readings(readings(paths, folder), to)

    def preview_upload(self, upload: Upload, production: bool, skip_bad: bool) -> UploadPreview:
        """Read one file as storing it would, and say what it holds. Nothing is stored."""
        from coverage_core.ingest.inputs import table_header

        try:
            read = self.in_memory().ingest_uploads(
                [upload], Destination(None, production), skip_bad
            )
        except SkillcovError as error:
            preview = UploadPreview(None, str(error))
        else:
            preview = UploadPreview(read)
        if preview.read and any(file.source.format != "table" for file in preview.read.files):
            return preview
        with saved_uploads([upload]) as ([path], _):
            return preview._replace(header=table_header(path))
