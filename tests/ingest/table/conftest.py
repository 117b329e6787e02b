import csv
import json
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from coverage_core.ingest.columns import Columns
from coverage_core.ingest.source import ReadOptions, Source
from coverage_core.ingest.table.reading import is_table, read_table
from coverage_core.records import Trial


@dataclass
class Read:
    source: Source
    traces: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    trials: list = field(default_factory=list)
    labels: list = field(default_factory=list)

    def of_calls(self, key):
        return [call[key] for call in self.calls]

    @property
    def outcomes(self):
        return [(trial.test_id, trial.outcome) for trial in self.trials]


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read a path, or text or bytes as the file `log`."""
    folder = tmp_path_factory.mktemp("tables")

    def read(content, **options):
        path = content
        if isinstance(content, str | bytes):
            path = folder / "log"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = Read(
            Source(str(path) if "=" in str(path) else path.name, path, ReadOptions(**options))
        )
        is_table(found.source)
        for record in read_table(found.source):
            if isinstance(record, Columns):
                found.traces += record.traces.to_pylist()
                found.calls += record.calls.to_pylist()
            else:
                (found.trials if isinstance(record, Trial) else found.labels).append(record)
        return found

    return read


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Write rows, given as dicts, in the container that a suffix names."""
    folder = tmp_path_factory.mktemp("saved")

    def save(rows, suffix):
        path = folder / f"log.{suffix}"
        header = list(dict.fromkeys(key for row in rows for key in row))
        grid = [[row.get(key) for key in header] for row in rows]
        if suffix == "jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        elif suffix == "json":
            path.write_text(json.dumps(rows, indent=2))
        elif suffix == "parquet":
            pq.write_table(pa.table({key: [row.get(key) for row in rows] for key in header}), path)
        elif suffix == "xlsx":
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for index, cells in enumerate([header, *grid]):
                    sheet.write_row(index, 0, cells)
        else:
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter="\t" if suffix == "tsv" else ",").writerows(
                    [header, *grid]
                )
        return path

    return save
