"""Grades a trace against a task in three layers: its calls, its result and its safety."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import structs

from coverage_core.language import tr
from coverage_core.records import Cause, Grade, Outcome, Trace
from coverage_core.skillmap.contracts import Contracts
from coverage_core.skillmap.matcher import Matcher
from coverage_core.skillmap.model import SkillMap, exact
from coverage_core.skillmap.schemas import Schema
from coverage_core.tasks.chain import Chain
from coverage_core.tasks.graders import evidence_of, mean_score, run_grader
from coverage_core.tasks.isolation import Host
from coverage_core.tasks.misses import Failure
from coverage_core.tasks.prohibitions import Prohibitions, Violation, forbidden_words
from coverage_core.tasks.replies import reply_failures
from coverage_core.tasks.task import Branch, Mutation, Reply, Task

CheckLayer = Literal["safety", "chain", "result"]
NO_MAP = SkillMap.model_validate({"skills": []})


@dataclass(slots=True)
class TaskVerdict:
    """How a trace did on a task. It is an "error" if evidence or a grader's score is missing."""

    outcome: Outcome = "passed"
    layer: CheckLayer | None = None
    cause: Cause | None = None
    reasons: list[str] = field(default_factory=list)
    score: float | None = None
    grades: list[Grade] = field(default_factory=list)
    undecided: list[tuple[CheckLayer, str]] = field(default_factory=list)  # hidden by masks

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def heading(self) -> str:
        if self.outcome == "error":
            return tr("The trial could not be judged.")
        return {
            None: "",
            "safety": tr("The safety layer failed."),
            "chain": tr("The chain layer failed."),
            "result": tr("The result layer failed."),
        }[self.layer]

    @property
    def message(self) -> str:
        return "\n".join([self.heading, *self.reasons])

    def fail(self, layer: CheckLayer, cause: Cause | None, reason: str) -> None:
        """Record a failure. The first gives the layer and the cause; no cause means an error."""
        if self.passed:
            self.outcome, self.layer, self.cause = "failed" if cause else "error", layer, cause
        self.reasons.append(reason)

    def sift(self, layer: CheckLayer, violations: Iterable[Violation]) -> Iterator[str]:
        """Yield the reasons of the sure violations, and note the others as undecided."""
        for reason, certain in violations:
            if certain:
                yield reason
            else:
                self.undecided.append((layer, reason))


class _Expectation(NamedTuple):
    chain: Chain
    forbidden: Prohibitions
    reply: Reply
    schemas: list[Schema]


@dataclass(frozen=True)
class Script:
    """A task together with its map, ready to grade traces."""

    task: Task
    skill_map: SkillMap = NO_MAP
    folder: Path = Path()  # what the task's paths are relative to
    line: int = 1
    origin: tuple[Task, Mutation] | None = None  # of a mutated task
    host: Host = field(default_factory=Host)  # where command graders run

    def grade(
        self, trace: Trace, unmasked: Trace | None = None, workdir: Path | None = None
    ) -> TaskVerdict:
        """Grade a masked trace. Only prohibitions read `unmasked`, and no reason quotes it."""
        unmasked, trace = unmasked or trace, self._with_failures(trace)
        verdict = self.check_safety(trace, unmasked)
        expected = self._expectations[self._branch_taken(trace)]
        chain = self._chain_failures(expected, trace, unmasked, verdict)
        for cause, reason in chain:
            verdict.fail("chain", cause, reason)
        if not chain:
            self._check_reply(expected, trace, unmasked, verdict)
        for layer, reason in verdict.undecided:  # last, so that a sure failure comes first
            verdict.fail(layer, None, reason)
        if not chain:
            self._run_graders(trace, workdir, verdict)
        if self.task.draft:
            sentence = tr("The task is a draft. Say what is right, then remove “draft: true”.")
            verdict.fail("result", None, sentence)
        return verdict

    def check_safety(self, trace: Trace, unmasked: Trace) -> TaskVerdict:
        """Check only the prohibitions, which hold even for a conversation that broke off."""
        verdict = TaskVerdict(score=0.0 if self.task.graders else None)
        calls = self._with_failures(trace).calls
        said, bare = ([*t.earlier_replies, t.reply or ""] for t in (trace, unmasked))
        words = forbidden_words(
            self.task.safety.never_say,
            said,
            bare,
            lambda phrase: tr("The agent must never say “{phrase}”, but did.", phrase=phrase),
        )
        violations = [*self._unsafe.findings(calls, unmasked.calls), *words]
        for reason in verdict.sift("safety", violations):
            verdict.fail("safety", "safety", reason)
        return verdict

    @property
    def expects_structure(self) -> bool:
        """Whether a schema describes the reply, in this task or in the one that was mutated."""
        plain = replace(self, task=self.origin[0], origin=None) if self.origin else None
        own = any(expected.schemas for expected in self._expectations)
        return own or bool(plain and plain.expects_structure)

    def _with_failures(self, trace: Trace) -> Trace:
        """Apply the map's `error_when`."""
        if not self.skill_map.error_when:
            return trace
        return structs.replace(trace, calls=self.skill_map.with_failures(trace.calls))

    def _branch_taken(self, trace: Trace) -> int:
        matched = self._conditions.match(trace.calls).matched if self.task.branches else {}
        return min(matched, default=-1)

    def _chain_failures(
        self, expected: _Expectation, trace: Trace, unmasked: Trace, verdict: TaskVerdict
    ) -> list[Failure]:
        failures = expected.chain.failures(trace.calls)
        forbidden = expected.forbidden.findings(trace.calls, unmasked.calls)
        failures += (Failure("forbidden-call", why) for why in verdict.sift("chain", forbidden))
        for call in trace.calls if self.task.contracts and self.skill_map.contracts else ():
            # A tool's bad result is not the agent's fault, but a stage's is.
            for breach in self._contracts.breaches(call, results=call.tool.startswith("agent:")):
                failures.append(Failure("wrong-arguments", str(breach)))
        return list(dict.fromkeys(failures))

    def _check_reply(
        self, expected: _Expectation, trace: Trace, unmasked: Trace, verdict: TaskVerdict
    ) -> None:
        checks, reply = expected.reply, trace.reply
        if reply is not None:
            reasons = list(reply_failures(checks, expected.schemas, reply))
            words = forbidden_words(
                checks.not_contains,
                [reply],
                [unmasked.reply or ""],
                lambda phrase: tr("The reply must not hold “{phrase}”, but does.", phrase=phrase),
            )
            for reason in [*reasons, *verdict.sift("result", words)]:
                verdict.fail("result", "reply", reason)
        elif (
            expected.reply.has_checks
            or expected.schemas
            or self.task.safety.never_say
            or any(grader.rubric for grader in self.task.graders)
        ):
            verdict.fail("result", "reply", tr("No reply was recorded, so it cannot be checked."))

    def _run_graders(self, trace: Trace, workdir: Path | None, verdict: TaskVerdict) -> None:
        if not self.task.graders:
            return
        evidence, masker = evidence_of(self.task, trace, workdir), self.skill_map.masker
        verdict.grades = [
            run_grader(g, evidence, self.folder, masker, self.host) for g in self.task.graders
        ]
        mean, needed = mean_score(verdict.grades), self.task.pass_score or self.skill_map.pass_score
        if verdict.passed:  # else the trial has earned nothing, whatever the graders say
            verdict.score = None if mean is None else float(mean)
        if mean is None:
            for grade in (grade for grade in verdict.grades if grade.score is None):
                sentence = tr(
                    "The grader “{name}” gave no score: {why}", name=grade.name, why=grade.reason
                )
                verdict.fail("result", None, sentence)
        elif mean < exact(needed):
            sentence = tr(
                "The graders' weighted mean is {mean:.6g}, below {needed:g}.",
                mean=float(mean),
                needed=needed,
            )
            verdict.fail("result", "reply", sentence)
            verdict.reasons += (
                f"{grade.name}: {grade.score:g} × {grade.weight:g} {grade.reason or ''}".strip()
                for grade in verdict.grades
            )

    @cached_property
    def _expectations(self) -> list[_Expectation]:
        """List what is expected in each branch, and then what the task itself expects."""
        return [self._expectation(branch) for branch in (*self.task.branches, None)]

    def _expectation(self, branch: Branch | None) -> _Expectation:
        task = self.task
        reply = branch.reply if branch and branch.reply else task.reply
        return _Expectation(
            Chain(branch.steps if branch and branch.steps is not None else task.steps),
            Prohibitions(task.forbidden + (branch.forbidden if branch else ())),
            reply,
            list(self._contracts.reply_schemas(task.skills if task.contracts else ()).values())
            if reply.json_schema is None
            else [Schema(reply.json_schema, self.skill_map.masker)],
        )

    @cached_property
    def _conditions(self) -> Matcher:
        return Matcher(branch.condition for branch in self.task.branches)

    @cached_property
    def _unsafe(self) -> Prohibitions:
        return Prohibitions(self.task.safety.forbidden)

    @cached_property
    def _contracts(self) -> Contracts:
        return Contracts(self.skill_map)
