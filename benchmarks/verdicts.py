"""How often the gate is wrong about a noisy agent, and what `--skillcov-trials auto` saves.

Runs are drawn at random from a suite, and judged by the product's own code, without a database.
The airline suite needs SKILLCOV_REAL_DATA. The other suites are synthetic.
"""

import gc
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import count, pairwise
from pathlib import Path
from random import Random
from statistics import fmean

from msgspec import structs

from benchmarks.timing import ROOT, Bench
from coverage_core import Project
from coverage_core.coverage.evaluation import evaluate
from coverage_core.coverage.intervals import pass_interval
from coverage_core.coverage.report import Report, RunHeading
from coverage_core.coverage.targets import Targets
from coverage_core.review.chance import Recent
from coverage_core.review.gate import judge_gate
from coverage_core.review.recent import MAIN_LINE_RUNS
from coverage_core.review.repeats import FULL_COUNT, next_trials
from coverage_core.review.tallies import Tally
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.facts import Facts, load_facts
from coverage_core.store.results import Result
from coverage_core.store.traces import CallSummary

RUNS = 100
_BASELINES = 5  # Each run is gated against so many others, since gating is cheaper than drawing.
_DAYS = count()
Draw = Callable[[str, int], Result]  # A test and the number of a trial give how that trial went.

# Each kind of synthetic suite gives the pass rates of one skill's tests.
MIXES: dict[str, Callable[[Random], list[float]]] = {
    "mixed": lambda rng: [
        rng.choices([1, rng.uniform(0.8, 1), rng.uniform(0.4, 0.8)], [6, 3, 1])[0]
        for _ in range(rng.randint(1, 4))
    ],
    "one test at 90%": lambda rng: [0.9],
    "three tests at 80%": lambda rng: [0.8] * 3,
    "one test, a tenth at 70%": lambda rng: rng.choices([1, 0.7], [9, 1]),
    "one test at 50–100%": lambda rng: [rng.uniform(0.5, 1)],
}


@dataclass
class Suite:
    """A suite holds the ways in which each test can go, and how likely each way is."""

    name: str
    targets: Targets
    ways: dict[str, tuple[list[Result], list[float]]]
    steps: dict[str, list[CallSummary]]

    def agent(self, rng: Random) -> Draw:
        """Return one run's luck. A trial goes the same way however often it is asked for."""
        drawn: dict[tuple[str, int], Result] = {}

        def draw(test: str, number: int) -> Result:
            if (test, number) not in drawn:
                drawn[test, number] = structs.replace(
                    rng.choices(*self.ways[test])[0], number=number
                )
            return drawn[test, number]

        return draw

    def five_each(self, draw: Draw) -> Report:
        return self._report([draw(test, n + 1) for test in self.ways for n in range(FULL_COUNT)])

    def auto(self, draw: Draw, baseline: Report | None = None) -> Report:
        results: list[Result] = []
        ran: Counter[str] = Counter()
        wanted = dict.fromkeys(self.ways, 1)
        while wanted:
            for test in Counter(wanted).elements():
                ran[test] += 1
                trial = draw(test, ran[test])
                results.append(structs.replace(trial, chosen=ran[test] > 1, full_count=FULL_COUNT))
            report = self._report(results)
            wanted = next_trials(report, baseline)
        return report

    def broken(self, draw: Draw, skill: str) -> Draw:
        """Return the same agent, except that every trial which uses or claims a skill fails."""

        def failing(test: str, number: int) -> Result:
            trial = draw(test, number)
            touches = tuple(trial.traces) in self._touching[skill]
            return structs.replace(trial, outcome="failed") if touches else trial

        return failing

    @cached_property
    def _touching(self) -> dict[str, set[tuple[str, ...]]]:
        """Find, for each skill, the traces of the trials that bear on it."""
        touching = defaultdict(set)
        for trial in (way for ways, _ in self.ways.values() for way in ways):
            for skill in self._touched_by(trial):
                touching[skill].add(tuple(trial.traces))
        return touching

    def _touched_by(self, trial: Result) -> list[str]:
        return list(trial.tags) or [s.id for s in self._report([trial]).skills if s.tests]

    def _report(self, results: list[Result]) -> Report:
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=next(_DAYS))
        return evaluate(
            Facts(results, self.steps, []), self.targets, RunHeading(None, time, {}, [])
        )


def run(bench: Bench) -> None:
    if bench.scale != 1:
        print("These are error rates, so they are measured at scale 1 only.")
        return
    real = list(airline())
    gc.set_threshold(100_000)  # Collecting garbage would take longer than the work.
    gate_table(real, RUNS, Random(bench.seed))
    auto_table(real, RUNS, Random(bench.seed))
    interval_table(RUNS, Random(bench.seed))


def gate_table(real: list[Suite], runs: int, rng: Random) -> None:
    print("\n| suite | any drop | false alarms | with ten runs of history | broken skills caught |")
    print("|---" * 5 + "|")
    for suite in (*real, *(synthetic(n, mix, rng) for mix in MIXES for n in (50, 500))):
        _row(suite.name, *map(_share, gate_errors(suite, runs, rng)))


def auto_table(real: list[Suite], runs: int, rng: Random) -> None:
    print(
        "\n| suite | trials of auto | of five each | verdicts that differ: auto on the same draws"
        " | auto on others | five each on others | states that differ: the same three"
        " | false alarms | against a baseline of auto | broken skills caught |\n"
        + "|---" * 10
        + "|"
    )
    for suite in (*real, synthetic(50, "mixed", rng)):
        _row(suite.name, *auto_against_five(suite, runs, rng))


def interval_table(runs: int, rng: Random) -> None:
    print("\n| tests of five trials | intervals that hold the true pass rate |\n|---|---|")
    for tests in (1, 3, 10, 50):
        _row(tests, _share(list(_intervals_holding(tests, 10 * runs, rng))))


def gate_errors(suite: Suite, runs: int, rng: Random) -> list[list[bool]]:
    """Gate each run against the one before: as it is, with its history, and with a skill broken."""
    dropped, alarms, with_history, caught = [], [], [], []
    history: list[Tally] = []
    baselines: list[Report] = []
    for old, new in pairwise(suite.five_each(suite.agent(rng)) for _ in range(runs + 1)):
        baselines = [*baselines, old][-_BASELINES:]
        for verdict in (judge_gate(new, baseline) for baseline in baselines):
            dropped.append(bool(verdict.reasons or verdict.excused))
            alarms.append(not verdict.passed)
        with_history.append(not judge_gate(new, old, Recent(history)).passed)
        history = [*history, Tally.of(old)][1 - MAIN_LINE_RUNS :]
        skill = rng.choice([skill.id for skill in old.skills if skill.verified])
        caught.append(_names(suite.five_each(suite.broken(suite.agent(rng), skill)), old, skill))
    return [dropped, alarms, with_history, caught]


def auto_against_five(suite: Suite, runs: int, rng: Random) -> list[str]:
    """Measure how far auto's verdicts lie from a full run's, beside a second full run's."""
    trials, verdicts, states, alarms, auto_alarms, caught = [], [], [], [], [], []
    for _ in range(runs):
        draw, other = suite.agent(rng), suite.agent(rng)
        full = suite.five_each(draw)
        rivals = suite.auto(draw), suite.auto(other), suite.five_each(other)
        trials.append(sum(test.ran for test in rivals[0].test_results))
        pairs = [list(zip(full.targets(), rival.targets(), strict=True)) for rival in rivals]
        verdicts.append([sum(a.verified != b.verified for a, b in pair) for pair in pairs])
        states.append([sum(a.state != b.state for a, b in pair) for pair in pairs])
        alarms.append(not judge_gate(suite.auto(other, full), full).passed)
        auto_alarms.append(not judge_gate(suite.auto(other, rivals[0]), rivals[0]).passed)
        skill = rng.choice([skill.id for skill in full.skills if skill.verified])
        caught.append(_names(suite.auto(suite.broken(other, skill), full), full, skill))

    def means(rows: list[list[int]]) -> list[str]:
        return [f"{fmean(column):.2f}" for column in zip(*rows, strict=True)]

    spent = f"{fmean(trials):.0f} ({min(trials)}–{max(trials)})"
    whole = str(FULL_COUNT * len(suite.ways))
    return [
        spent,
        whole,
        *means(verdicts),
        ", ".join(means(states)),
        _share(alarms),
        _share(auto_alarms),
        _share(caught),
    ]


def airline() -> Iterator[Suite]:
    """Yield the real run, if it is at hand. A trial is one of the four recorded for its test."""
    if not (folder := os.environ.get("SKILLCOV_REAL_DATA")):
        print("SKILLCOV_REAL_DATA is not set, so the airline run is left out.")
        return
    project = Project(ROOT / "skill_maps/tau-airline.yaml").in_memory()
    project.ingest(Path(folder) / "logs/tau-bench/gpt-4o-airline.json")
    with project.store.reading() as db:
        facts = load_facts(db, project.run().run_id, project.skill_map)
    ways = {test: (trials, [1.0] * len(trials)) for test, trials in facts.tests().items()}
    fields = project.skill_map.model_dump(exclude_defaults=True)
    yield Suite("airline (real)", _targets(fields), ways, facts.steps)


def synthetic(skills: int, mix: str, rng: Random) -> Suite:
    ways, steps = {}, {}
    for skill in (f"S{n}" for n in range(skills)):
        steps[skill] = [CallSummary(skill, None, "ok", None)]
        for n, rate in enumerate(MIXES[mix](rng)):
            test = f"{skill}-{n}"
            passed = Result(test, "passed", tags=[skill], test=test, traces=[skill], link="joined")
            ways[test] = [passed, structs.replace(passed, outcome="failed")], [rate, 1 - rate]
    fields = {"skills": [{"id": skill, "tools": [skill]} for skill in steps]}
    return Suite(f"{skills} skills, {mix}", _targets(fields), ways, steps)


def _targets(fields: dict[str, object]) -> Targets:
    """Only drops are to fail this gate. Chance has no say in thresholds or in new tools."""
    gate = {"basic": 0, "p0": 0, "allow_new_tools": True}
    return Targets(SkillMap.model_validate(fields | {"gate": gate}))


def _names(report: Report, baseline: Report, skill: str) -> bool:
    return any(reason.startswith(f"{skill} ") for reason in judge_gate(report, baseline).reasons)


def _intervals_holding(tests: int, runs: int, rng: Random) -> Iterator[bool]:
    """Tests differ in their pass rates about as much as the airline's do. Their mean is 60%."""
    for _ in range(runs):
        rates = [rng.betavariate(0.9, 0.6) for _ in range(tests)]
        passes = [sum(rng.random() < rate for _ in range(FULL_COUNT)) for rate in rates]
        low, high = pass_interval((passed, FULL_COUNT) for passed in passes) or (0, 0)
        yield low <= 60 <= high


def _share(cases: list[bool]) -> str:
    return f"{fmean(cases):.1%}"


def _row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
