"""Pulling one new run onto a history of 200, beside the same run alone. The runs are synthetic."""

import random

from benchmarks.history import RUNS, add_run, map_text
from benchmarks.timing import Bench


def run(bench: Bench) -> None:
    from coverage_core import Project

    rng, skills, folder = random.Random(bench.seed), 50 * bench.scale, bench.folder
    (folder / "skills.yaml").write_text(map_text(skills), encoding="utf-8")
    for number in range(RUNS + 1):
        ci = Project(folder / "skills.yaml").in_memory()
        add_run(ci, number, skills, rng)
        if number == RUNS:
            bench.skillcov(f"pull {RUNS} runs", "pull", "long", "--db", "long.duckdb")
            bench.skillcov("pull, nothing new", "pull", "long", "--db", "long.duckdb")
            ci.push(folder / "short")
        ci.push(folder / "long")
    bench.skillcov("pull one run alone", "pull", "short", "--db", "short.duckdb")
    bench.skillcov(f"pull one run onto {RUNS}", "pull", "long", "--db", "long.duckdb")
    bench.skillcov("push one run", "push", "new", "--db", "short.duckdb")
    for history, size in (("short", 1), ("long", RUNS + 1)):
        gate = "gate", "--baseline", history, "--db", "short.duckdb"
        bench.skillcov(f"gate against a history of {size}", *gate, codes=(0, 1))
