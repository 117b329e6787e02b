"""Ingesting a synthetic plain table, beside the script that one would write to load it."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.timing import Bench

CITIES = ["Ghent", "Lyon", "Porto", "Graz", "Turku", "Kraków", "杭州", "成都", "Leeds", "Bari"]
TOOLS = ["search_transport", "search_hotels", "get_weather", "book_hotel", "get_booking", "think"]
QUERIES = [
    "Any trains from {origin} to {city} on {day}?",
    "I need a hotel in {city} for {day}, under {price} a night.",
    "What will the weather be like in {city} on {day}?",
    "Please move my booking B{price}{price} to {day}.",
]
PERSONAL_SHARE = 0.03
CALLS = 1_000_000
_GIGABYTE = 2**30


def run(bench: Bench) -> None:
    calls = CALLS * bench.scale
    log, start = bench.folder / "log.jsonl", bench.folder / "start.jsonl"
    write_plain(log, calls, bench.seed)
    size = log.stat().st_size
    what = f"{calls:,} calls"
    if bench.scale == 1:  # it takes 2 GB for each million calls
        bench.function(f"json + pandas, {what}", "baseline", plain_baseline, log)
    _ingest(bench, f"{what} of JSON Lines, as production", calls, log, "--production")
    _ingest(bench, f"{what} of JSON Lines, as a run", calls, log, "--run", "nightly")
    if size > _GIGABYTE:
        _write_start(log, start, _GIGABYTE)
        _ingest(bench, "1 GB of JSON Lines", None, start, "--production")
    _write_start(log, start, size * 99 // 100)
    _ingest(bench, "the first 99% of the log", None, start, "--production")
    _ingest(bench, "the log again, now whole", calls, log, "--production", afresh=False)
    start.unlink()
    _write_other_containers(log)
    _ingest(bench, f"{what} of CSV", calls, log.with_suffix(".csv"), "--production")
    _ingest(bench, f"{what} of partitioned Parquet", calls, log.with_suffix(""), "--production")


def _ingest(
    bench: Bench, work: str, calls: int | None, *arguments: object, afresh: bool = True
) -> None:
    """`calls` is how many the database must hold afterwards."""
    import duckdb

    database = bench.folder / "coverage.duckdb"
    if afresh:
        database.unlink(missing_ok=True)
    bench.skillcov(f"ingest {work}", "ingest", *arguments, "--db", database)
    with duckdb.connect(database, read_only=True) as db:
        [(stored,)] = db.execute("SELECT count(*) FROM stored_calls").fetchall()
    if calls not in (None, stored):
        raise RuntimeError(f"{work}: {stored:,} calls were stored")


def write_plain(path: Path, calls: int, seed: int) -> None:
    """Traces of one to eight calls. A few of them carry an e-mail address or a phone number."""
    rng = random.Random(seed)
    moment = datetime(2026, 1, 5, tzinfo=UTC)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        while calls:
            trace_id = f"{rng.getrandbits(128):032x}"
            query, arguments = _request(rng, moment)
            for _ in range(min(calls, rng.randint(1, 8))):
                moment += timedelta(milliseconds=rng.randint(1, 4000))
                row = {
                    "trace_id": trace_id,
                    "tool": rng.choice(TOOLS),
                    "args": arguments | {"page": rng.randint(1, 5)},
                    "status": "error" if rng.random() < 0.04 else "ok",
                    "timestamp": moment.isoformat(timespec="milliseconds"),
                    "query": query,
                }
                file.write(json.dumps(row, ensure_ascii=False) + "\n")
                calls -= 1


def plain_baseline(path: str | Path) -> dict[str, int]:
    """Load with `json`, group with pandas. It masks nothing and stores nothing."""
    import pandas as pd

    with Path(path).open(encoding="utf-8") as file:
        frame = pd.DataFrame([json.loads(line) for line in file])
    by_tool = frame.groupby("tool").agg(calls=("trace_id", "size"), traces=("trace_id", "nunique"))
    return {"calls": int(by_tool["calls"].sum()), "traces": int(frame["trace_id"].nunique())}


def _request(rng: random.Random, moment: datetime) -> tuple[str, dict[str, object]]:
    origin, city = rng.sample(CITIES, 2)
    day = (moment + timedelta(days=rng.randint(1, 90))).date().isoformat()
    price = rng.randint(40, 400)
    query = rng.choice(QUERIES).format(origin=origin, city=city, day=day, price=price)
    arguments: dict[str, object] = {"city": city, "date": day, "max_price": price}
    if rng.random() < PERSONAL_SHARE:
        email = f"guest{rng.randint(1, 99_999)}@example.com"
        contact = rng.choice([email, f"+1 202 555 01{rng.randint(10, 99)}"])
        return f"{query} You can reach me at {contact}.", arguments | {"contact": contact}
    return query, arguments


def _write_other_containers(path: Path) -> None:
    import duckdb

    columns = dict.fromkeys(["trace_id", "tool", "args", "status", "timestamp", "query"], "VARCHAR")
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        db.read_json(str(path), columns=columns).create_view("log")
        db.execute("COPY log TO ?", [str(path.with_suffix(".csv"))])
        db.execute(
            "COPY (SELECT *, timestamp[:7] AS month FROM log) TO ? "
            "(FORMAT parquet, PARTITION_BY month)",
            [str(path.with_suffix(""))],
        )


def _write_start(path: Path, start: Path, size: int) -> None:
    """About the first `size` bytes, in whole lines."""
    with path.open("rb") as whole, start.open("wb") as part:
        while part.tell() < size and (lines := whole.readlines(2**20)):
            part.writelines(lines)
