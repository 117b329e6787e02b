"""Calls the example's tests directly: starting pytest for every week would take a minute."""

import inspect
import runpy
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import pytest
from travel_agent import Agent

from coverage_core.capture.recording import recording_to
from coverage_core.plugin.marks import Claim, claim_from
from coverage_core.plugin.trace import SkillTrace
from coverage_core.records import Trace, Trial
from coverage_core.tasks.loading import inline_script

TESTS = Path(__file__).parent.parent / "tests"


class Case(NamedTuple):
    claim: Claim
    function: Callable[..., None]


def cases() -> Iterator[Case]:
    for path in sorted(TESTS.glob("test_*.py")):
        module = runpy.run_path(str(path))
        for name, function in module.items():
            if name.startswith("test_"):
                marks = [module["pytestmark"].mark, *function.pytestmark]
                yield Case(claim_from(f"tests/{path.name}::{name}", marks), function)


def run(case: Case, agent: Agent, number: int, at: float, rng: Random) -> list[Trace | Trial]:
    claim, noted = case.claim, SkillTrace()
    noted.checker = _check
    fixtures = {"agent": agent, "ask": noted.talking_to(agent), "skill_trace": noted}
    trial = Trial(claim.test_id, "passed", number, tags=claim.tags, started=at, layer=claim.layer)
    trial.confirm = claim.confirm
    try:
        with recording_to(noted):
            case.function(*map(fixtures.get, inspect.signature(case.function).parameters))
    except AssertionError as failure:
        trial.outcome = "failed"
        trial.message = traceback.extract_tb(failure.__traceback__)[-1].line
    except pytest.skip.Exception as skip:
        trial.outcome, trial.message = "skipped", skip.msg
    if trial.outcome == "skipped" or not claim.confirm:
        return [trial]
    trace = as_if_by_a_model(noted.trace, at, rng)
    trial.trace_id, trial.duration_ms = trace.trace_id, (trace.ended - at) * 1000
    return [trace, trial]


def _check(noted: SkillTrace, checks: dict) -> None:
    """Do what `skill_trace.check` does under pytest."""
    verdict = inline_script(checks, None, TESTS).grade(noted.trace)
    if not verdict.passed:
        raise AssertionError(verdict.message)


def as_if_by_a_model(trace: Trace, at: float, rng: Random) -> Trace:
    """Adds an id, and invented times and token counts."""
    trace.trace_id, trace.model = f"synthetic-{rng.getrandbits(40):010x}", "synthetic"
    for call in trace.calls:
        call.duration_ms = rng.randint(40, 600)
    steps = len(trace.calls) + len(trace.turns)
    trace.started, trace.ended = at, at + steps * rng.uniform(0.7, 1.3)
    trace.input_tokens, trace.output_tokens = steps * rng.randint(400, 520), rng.randint(40, 160)
    return trace
