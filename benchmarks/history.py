"""A large team's synthetic history, and the commands that look at it.

At scale 10: 500 skills, 200 runs of 5,000 trials, and 10,000,000 production calls.
"""

import json
import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.timing import Bench, Row

if TYPE_CHECKING:
    from coverage_core import Project
    from coverage_core.records import Trace, Trial

RUNS = 200
FIRST_DAY = 1_767_600_000  # Monday 5 January 2026
DAY = 86_400
PRODUCTION_DAYS = 84
SCENARIOS = {"standard": "normal", "edge": "boundary", "timeout": "tool-error"}
TESTS_PER_SKILL = 5
VERBS = ["find", "book", "cancel", "change", "price", "track", "refund", "share", "renew", "rate"]


def run(bench: Bench) -> None:
    project = build_history(bench.folder, bench.scale, bench.seed)
    where = ["--map", project.map_path, "--db", project.store.path]
    last, before = f"run-{RUNS - 1}", f"run-{RUNS - 2}"
    bench.skillcov("report", "report", *where)
    bench.skillcov("report, JSON", "report", "--format", "json", *where)
    bench.skillcov("report, CSV", "report", "--format", "csv", *where)
    bench.skillcov("gate", "gate", *where, codes=(0, 1))
    bench.skillcov("gate with a baseline", "gate", "--baseline", before, *where, codes=(0, 1))
    bench.skillcov("diff", "diff", before, last, *where)
    bench.skillcov("next", "next", *where)
    bench.skillcov("runs", "runs", *where)
    bench.skillcov("check", "check", *where)
    bench.skillcov("sql", "sql", "SELECT run, count(*) FROM trials GROUP BY run", *where)
    bench.skillcov("report, Markdown", "report", "--format", "markdown", *where)
    bench.skillcov("demand, first time", "demand", *where)
    bench.skillcov("demand", "demand", *where)
    day = bench.folder / "day.parquet"
    _write_traffic(day, 50 * bench.scale, 12_000 * bench.scale, bench.seed + 1, days=1)
    bench.skillcov("a further day of traffic", "ingest", day, "--production", *where)
    bench.skillcov("demand after that", "demand", *where)
    bench.skillcov("report, HTML", "report", "-o", "pack.html", *where)
    bench.skillcov("report, xlsx", "report", "-o", "pack.xlsx", *where)
    _time_library(bench, project)
    bench.skillcov("export", "export", "exported", "--db", project.store.path)
    bench.skillcov("restore", "restore", "exported", "--db", "restored.duckdb")
    bench.skillcov("delete a run", "runs", "--delete", "run-0", *where)


def _time_library(bench: Bench, project: "Project") -> None:
    from coverage_core import Project

    rng, skills = random.Random(bench.seed), len(project.skill_map.skills)
    empty = Project(project.map_path, bench.folder / "empty.duckdb")
    work = {
        "report": lambda p: p.report(),
        "diff": lambda p: p.diff(f"run-{RUNS - 2}"),
        "trend of every run": lambda p: p.trend(),
        "one run into an empty database": lambda p: add_run(empty, RUNS, skills, rng),
        "one more run on the history": lambda p: add_run(p, RUNS, skills, rng),
        "trend after one more run": lambda p: p.trend(),
    }
    work["trend of 26 runs under an edited map"] = _trend_after_an_edit
    for name, do in work.items():
        started = time.perf_counter()
        do(Project(project.map_path, project.store.path))
        bench.record(Row(name, "library", time.perf_counter() - started))


def _trend_after_an_edit(project: "Project") -> None:
    with project.map_path.open("a", encoding="utf-8") as file:
        file.write("  - {id: new}\n")
    project.trend(as_measured=False, last=26)


def build_history(folder: Path, scale: int, seed: int) -> "Project":
    from coverage_core import Project

    rng, skills = random.Random(seed), 50 * scale
    map_path, db_path = folder / "skills.yaml", folder / "coverage.duckdb"
    for number in range(RUNS):
        if number % 50 == 0:  # the map grows now and then
            mapped = skills - (RUNS - 50 - number) // 50 * scale
            map_path.write_text(map_text(mapped), encoding="utf-8")
            project = Project(map_path, db_path)
        add_run(project, number, mapped, rng)
    traffic = folder / "traffic.parquet"
    _write_traffic(traffic, skills, 1_000_000 * scale, seed)
    project.ingest(traffic, production=True)
    traffic.unlink()
    return project


def _tool(skill: int) -> str:
    return f"{VERBS[skill % 10]}_item{skill // 10}"


def map_text(skills: int) -> str:
    lines = ["name: Synthetic large team", "ignore_tools: [think]", "fallback: [hand_over]"]
    lines.append("skills:")
    for n in range(skills):
        rules = {
            "standard": [],
            "edge": [{"name": _tool(n), "args": {"count": {"gt": 5}}}],
            "timeout": [{"name": _tool(n), "status": "error"}],
        }
        skill = {
            "id": f"S{n}",
            "name": f"{VERBS[n % 10].title()} item {n // 10}",
            "priority": f"P{n % 3}",
            "owner": f"team-{n % 12}",
            "depends_on": [f"S{n - n % 10}"] if n % 10 else [],
            "tools": [_tool(n)],
            "examples": [f"Please {VERBS[n % 10]} item {n // 10} for me"],
            "scenarios": [{"id": s, "kind": k, "tools": rules[s]} for s, k in SCENARIOS.items()],
        }
        lines.append(f"  - {json.dumps(skill)}")
    return "\n".join(lines) + "\n"


def add_run(
    project: "Project", number: int, skills: int, rng: random.Random, trials_per_test: int = 2
) -> None:
    from coverage_core.ingest.source import Reading, Source
    from coverage_core.store.ingesting import Destination

    name = f"run-{number}"
    records = list(_records(number, skills, rng, trials_per_test))
    reading = Reading(Source(name, Path(name)), "synthetic", name, records)
    to = Destination(name, at=FIRST_DAY + number * DAY, labels={"branch": "main"})
    project.ingest_readings([reading], to)


def _records(
    number: int, skills: int, rng: random.Random, trials_per_test: int
) -> "Iterator[Trace | Trial]":
    """More skills get tested as the runs go by, and a few trials fail."""
    from coverage_core.records import Call, Trace, Trial

    tested = int(skills * (0.6 + 0.3 * number / RUNS))
    for test in range(skills * TESTS_PER_SKILL):
        skill, scenario = test % tested, list(SCENARIOS)[test // tested % 3]
        for trial in range(1, trials_per_test + 1):
            trace_id = f"{rng.getrandbits(96):024x}"
            args = {"id": rng.randrange(10**6), "count": 9 if scenario == "edge" else 1}
            status = "error" if scenario == "timeout" else "ok"
            calls = [Call("think", "{}", "ok") for _ in range(rng.randint(1, 3))]
            calls.append(Call(_tool(skill), json.dumps(args), status, '{"done": true}'))
            yield Trace(trace_id, calls, [f"Please {_tool(skill)} {args['id']}"], "It is done.")
            failed = rng.random() < 0.03
            yield Trial(
                f"tests/test_area{skill // 10}.py::test_{scenario}_{test}",
                "failed" if failed else "passed",
                trial,
                tags=[f"S{skill}/{scenario}"],
                trace_id=trace_id,
                message="AssertionError: wrong reply" if failed else None,
                layer="integration",
            )


def _write_traffic(
    path: Path, skills: int, calls: int, seed: int, days: int = PRODUCTION_DAYS
) -> None:
    """Four calls a request, with skewed demand. One request in twenty uses no mapped tool."""
    import duckdb

    first = FIRST_DAY + (RUNS - days) * DAY
    duckdb.execute("SET enable_progress_bar = false").execute(
        f"""COPY (
            SELECT md5(request || '-{seed}') AS trace_id,
                CASE WHEN i % 4 IN (1, 3) AND hash(request, 1, {seed}) % 20 > 0
                    THEN verb || '_item' || skill // 10 ELSE 'think' END AS tool,
                json_object('id', hash(request, 2) % 1000000, 'count', hash(i) % 8) AS args,
                CASE WHEN hash(i, 3, {seed}) % 50 = 0 THEN 'error' ELSE 'ok' END AS status,
                make_timestamp(({first} + i * {days * DAY} // {calls}) * 1000000)
                    AS timestamp,
                'Can you ' || verb || ' order ' || hash(request, 2) % 1000000 || '?' AS query
            FROM (
                SELECT i, i // 4 AS request,
                    floor(pow(hash(request, {seed}) % 10000 / 10000, 3) * {skills})::INT AS skill,
                    {VERBS}[skill % 10 + 1] AS verb
                FROM range({calls}) AS numbers(i)
            )
        ) TO ? (FORMAT parquet)""",
        [str(path)],
    )
