"""`skillcov discover` beside BERTopic: 10,000 synthetic queries at scale 1.

BERTopic runs if this Python can import it, or the one named in SKILLCOV_BERTOPIC_PYTHON. With
SKILLCOV_REAL_DATA naming a folder that holds intents/banking77.csv, the two are compared on that.
"""

import csv
import os
import random
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from benchmarks.timing import Bench, Row

_DOWNLOAD = """
from sentence_transformers import SentenceTransformer
SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
"""
_BERTOPIC = """
import csv, sys
from bertopic import BERTopic
with open(sys.argv[1], encoding="utf-8", newline="") as file:
    BERTopic().fit_transform([row["query"] for row in csv.DictReader(file)])
"""
_OPENINGS = "I want to|how do I|can you|please|is it possible to|help me|I need to|could I"
_ACTIONS = "cancel|renew|track|pay for|upgrade|return|insure|share|pause|get a receipt for"
_THINGS = "order|subscription|train ticket|hotel room|rental car|gift card|parcel|phone plan"
_DETAILS = "from last week|for my sister|that I bought online|in Lisbon|on the family account|"
_DETAILS += (
    "|from the spring sale|under my old name|at the airport|for work|from your shop|in euros"
)
_TIMES = "today|before Friday|right now|next month|this evening||by tomorrow|soon|in June|at once"
_ENDINGS = "|thanks|it is urgent|the app will not let me|I am abroad|if that is free|by phone"


def run(bench: Bench) -> None:
    size = 10_000 * bench.scale
    queries = _queries(size + size // 100, bench.seed)

    def discover(work: str, some: list[str], db: str, *options: str) -> None:
        path = _write(bench.folder / "queries.csv", some)
        bench.skillcov(f"Discover in {work}", "discover", path, "--db", db, *options)

    discover("200 queries, with any download", queries[:200], "few")
    discover(f"{size:,} queries", queries[:size], "many")
    discover("those again, and 1% new ones", queries, "many")
    discover(f"{size:,} queries, offline", queries[:size], "many", "--model", "offline")
    if bench.scale == 1:
        _decide(bench, _queries(30_000, bench.seed))
        _beside_bertopic(bench, queries[:3_000])


def _decide(bench: Bench, queries: list[str]) -> None:
    """A decision costs the same with any model, so the quickest one does the sorting."""
    from coverage_core import Project

    files = bench.folder / "decided.yaml", bench.folder / "decided.duckdb"
    Project(db=files[1]).ingest(_write(bench.folder / "live.csv", queries), production=True)
    files[0].write_text("skills: [{id: S1, examples: [Track my parcel]}]\n", encoding="utf-8")
    found = Project(*files).discover(model="offline").candidates
    for decide, candidate in zip(("accept", "dismiss"), found, strict=False):
        started, cpu = time.perf_counter(), time.process_time()
        getattr(Project(*files), f"{decide}_candidate")(candidate)
        Project(*files).discover(model="offline")
        spent = time.perf_counter() - started, time.process_time() - cpu
        bench.record(Row(f"{decide} a candidate, and list the rest", "library", *spent))


def _beside_bertopic(bench: Bench, synthetic: list[str]) -> None:
    path = Path(os.environ.get("SKILLCOV_REAL_DATA", ""), "intents", "banking77.csv").resolve()
    name = "BANKING77"
    if not path.is_file():
        name, path = f"{len(synthetic):,} queries", _write(bench.folder / "some.csv", synthetic)
    bench.skillcov(f"Discover in {name}", "discover", path, "--db", "compared")
    python = os.environ.get("SKILLCOV_BERTOPIC_PYTHON") or (
        find_spec("bertopic") and sys.executable
    )
    if not python:
        print("BERTopic was NOT run: install it, or set SKILLCOV_BERTOPIC_PYTHON.", flush=True)
        return
    subprocess.run([python, "-c", _DOWNLOAD], check=True, capture_output=True)
    bench.command(f"BERTopic on {name}", "baseline", [python, "-c", _BERTOPIC, path])


def _queries(count: int, seed: int) -> list[str]:
    """All different, about 80 topics."""
    rng = random.Random(seed)
    slots = [
        s.split("|") for s in (_OPENINGS, _ACTIONS, "my|the", _THINGS, _DETAILS, _TIMES, _ENDINGS)
    ]
    found: dict[str, None] = {}
    while len(found) < count:
        found[" ".join(filter(None, map(rng.choice, slots)))] = None
    return list(found)


def _write(path: Path, queries: list[str]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([query] for query in ["query", *queries])
    return path
