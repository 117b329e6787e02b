"""`skillcov report` on one very large synthetic run, and under a map with many regex rules."""

import json
import random

from benchmarks.history import RUNS, TESTS_PER_SKILL, add_run, map_text
from benchmarks.timing import Bench

USUAL_TRIALS = 20_000
SKILLS = 500
USUAL_REGEX_SKILLS = 200
REGEX_CALLS = 500


def run(bench: Bench) -> None:
    from coverage_core import Project

    trials = USUAL_TRIALS * bench.scale
    (bench.folder / "skills.yaml").write_text(map_text(SKILLS), encoding="utf-8")
    project = Project(bench.folder / "skills.yaml", bench.folder / "large.duckdb")
    each = trials // (SKILLS * TESTS_PER_SKILL)
    add_run(project, RUNS, SKILLS, random.Random(bench.seed), trials_per_test=each)
    bench.skillcov(f"report on {trials:,} trials", "report", "--db", "large.duckdb")
    _regex_rules(bench)


def _regex_rules(bench: Bench) -> None:
    """All the rules name one tool, so every call is tried against every rule."""
    count, rng = USUAL_REGEX_SKILLS * bench.scale, random.Random(bench.seed)
    skills = [
        {"id": f"S{n}", "tools": [{"name": "shell", "args": {"line": {"matches": rf"^job{n}\b"}}}]}
        for n in range(count)
    ]
    rows = (
        {"test_id": f"test_{n}", "outcome": "passed", "tool": "shell"}
        | {"args": {"line": f"job{rng.randrange(count)} --attempt {n}"}}
        for n in range(REGEX_CALLS)
    )
    (bench.folder / "regex.yaml").write_text(json.dumps({"skills": skills}), encoding="utf-8")
    (bench.folder / "regex.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    work = f"report on {REGEX_CALLS} calls, {count:,} skills with a regex each"
    bench.skillcov(work, "report", "regex.jsonl", "--map", "regex.yaml")
