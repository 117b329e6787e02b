"""A folder with one synthetic conversation in each file."""

import json
import random
from itertools import islice

from benchmarks.logs import synthetic_chats
from benchmarks.timing import Bench

USUAL_FILES = 1_000


def run(bench: Bench) -> None:
    count = USUAL_FILES * bench.scale
    (folder := bench.folder / "chats").mkdir()
    for number, chat in enumerate(islice(synthetic_chats(random.Random(bench.seed)), count)):
        (folder / f"{number}.json").write_text(json.dumps(chat), encoding="utf-8")
    row = bench.skillcov(f"ingest {count:,} files", "ingest", folder, "--production")
    if f"{count:,} traces" not in row.output:
        raise RuntimeError(f"Not every file was stored: {row.output[-300:]}")
