"""Graders score a trial from 0 to 1. One that errs, is late or answers nonsense gives no score."""

import asyncio
import inspect
import json
import pkgutil
import sys
from collections.abc import Callable, Sequence
from copy import deepcopy
from fractions import Fraction
from functools import cache
from importlib.machinery import SourceFileLoader
from numbers import Real
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking import Masker
from coverage_core.language import tr
from coverage_core.records import Grade, Trace
from coverage_core.skillmap.model import exact
from coverage_core.skillmap.rules import MISSING, parse_arguments
from coverage_core.skillmap.schemas import shortened
from coverage_core.tasks.isolation import Command, Host
from coverage_core.tasks.limits import within
from coverage_core.tasks.task import Grader, Task

Evidence = dict[str, Any]

_importing = Lock()


def evidence_of(task: Task, trace: Trace, workdir: Path | None) -> Evidence:
    """Build what a grader is given: a command reads it as JSON, and a function takes it."""
    return {
        "task_id": task.id,
        "query": next(iter(trace.turns), None),
        "turns": trace.turns,
        "earlier_replies": trace.earlier_replies,
        "reply": trace.reply,
        "calls": [
            {
                "tool": call.tool,
                "args": decoded(call.args),
                "status": call.status,
                "result": decoded(call.result),
            }
            for call in trace.calls
        ],
        "now": task.now,
        "workdir": workdir and str(workdir),
    }


def decoded(text: str | None) -> Any:
    """Return the value that a text spells as JSON, or else the text itself."""
    value = parse_arguments(text)
    return text if value is MISSING else value


def run_grader(
    grader: Grader, evidence: Evidence, folder: Path, masker: Masker, host: Host | None = None
) -> Grade:
    """Return one grader's score. A command runs where the agent did, which is `host`."""
    score: float | None = None
    try:
        score, reason = _score_in(_answer(grader, evidence, folder, host or Host()), masker)
    except SkillcovError as error:
        reason = str(error)
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
    return Grade(grader.title, score, grader.weight, reason and masker.text(reason))


def mean_score(grades: Sequence[Grade]) -> Fraction | None:
    """Average the scores exactly, so that 0.7 + 0.1 reaches 0.8."""
    if any(grade.score is None for grade in grades):
        return None
    total = sum((exact(grade.weight) * exact(grade.score or 0) for grade in grades), Fraction(0))
    return total / sum(exact(grade.weight) for grade in grades)


def _answer(grader: Grader, evidence: Evidence, folder: Path, host: Host) -> Any:
    if grader.rubric:
        from coverage_core.tasks.judge import Judge

        return Judge.configured().assess(grader.rubric, evidence, grader.timeout)._asdict()
    if name := grader.function:
        return within(grader.timeout, lambda: _call(_function(name, folder), deepcopy(evidence)))
    env = {"SKILLCOV_WORKDIR": evidence["workdir"] or ""}
    # ASCII, because a script on Windows reads its input in a legacy code page.
    given = json.dumps(evidence).encode()
    folder = folder.absolute()
    command = Command(grader.command, given, folder, env, grader.timeout)
    output, fault = host.showing(folder).run(command, folder)
    if fault:
        raise SkillcovError(fault)
    printed = output.decode("utf-8-sig", errors="replace").strip()
    whole = decoded(printed)
    return whole if isinstance(whole, dict) else _number_or_json(printed.rpartition("\n")[2])


def _number_or_json(line: str) -> Any:
    try:
        return float(line)  # bc prints .5, which is not JSON
    except ValueError:
        return decoded(line)


def _call(function: Callable[[Evidence], Any], evidence: Evidence) -> Any:
    answer = function(evidence)
    return asyncio.run(answer) if inspect.iscoroutine(answer) else answer


def _function(name: str, folder: Path) -> Any:
    home, _, attribute = name.rpartition(":")
    file = folder / (home if home.endswith(".py") else f"{home}.py")
    if not (home.endswith(".py") or file.is_file()):
        return pkgutil.resolve_name(name)
    with _importing:
        return getattr(_module_at(file.resolve()), attribute)


@cache
def _module_at(file: Path) -> ModuleType:
    """Import a file, which may import its neighbours. Many are called graders.py, so use paths."""
    loader = SourceFileLoader(f"skillcov_grader_{abs(hash(file))}", str(file))
    module = sys.modules[loader.name] = ModuleType(loader.name)
    module.__file__ = str(file)
    sys.path.append(str(file.parent))
    loader.exec_module(module)
    return module


def _score_in(answer: Any, masker: Masker) -> tuple[float, str | None]:
    fields = answer if isinstance(answer, dict) else {"score": answer}
    score, reason = fields.get("score"), fields.get("reason")
    if not (isinstance(score, Real) and 0 <= float(score) <= 1):
        shown = shortened(masker.text(str(answer)))
        raise SkillcovError(tr("It answered “{answer}”, not a score from 0 to 1.", answer=shown))
    return float(score), None if reason is None else str(reason)
