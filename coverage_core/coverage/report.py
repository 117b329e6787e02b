"""Defines the report that every output draws. As JSON, it is `skillcov report --format json`."""

from collections.abc import Iterator
from datetime import datetime
from fractions import Fraction
from math import inf
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from coverage_core.records import Audit
from coverage_core.skillmap.model import SkillMap

State = Literal["verified", "flaky", "failing", "unconfirmed", "exercised", "skipped", "untested"]
STATES: tuple[State, ...] = get_args(State)

# What one trial did for one target. "retried" showed it, but passed only on a retry;
# "contradicted" claimed it and passed, without the calls; "absent" passed without touching it.
Role = Literal["supports", "retried", "failed", "contradicted", "absent", "skipped"]


# A verified target is proved by a tag that calls confirm, by calls alone, or by tags alone.
Proof = Literal["tag-and-calls", "calls", "tags"]
TESTED: tuple[State, ...] = ("verified", "flaky", "failing")  # Some test really ran it.
PROOFS: tuple[Proof, ...] = get_args(Proof)

MismatchCause = Literal[
    "spelling",
    "trace-missing",
    "trace-unclear",
    "no-trace",
    "errored",
    "no-error",
    "not-recorded",
    "masked",
    "other-value",
    "no-value",
    "too-few",
    "order",
    "similar-tool",
    "not-called",
]


# What an audit found. All but the first two leave `guarded` open.
AuditFinding = Literal[
    "noticed",
    "passed",
    "not-verified",
    "no-tools",
    "no-calls",
    "not-audited",
    "not-reached",
    "crashed",
    "fails-anyway",
    "needs-other-tool",
    "unstoppable",
    "unchangeable",
    "halted",
]


class Mismatch(Struct, frozen=True):
    """A mismatch says why the calls of a passing trial do not bear out its tag."""

    test_id: str
    expected: list[str]  # These are the rules.
    seen: list[str]  # These are the tools that it called.
    cause: MismatchCause
    tool: str = ""  # The cause is about a call of this tool.
    detail: str = ""  # This is the log's spelling, the trace's id, or the value at fault.


class TestEvidence(Struct, frozen=True, gc=False):
    """This is what one test shows about one target."""

    test_id: str
    trials: dict[int, Role]
    claims: bool
    left_out: bool  # It is untagged, and so may not outvote a tagged test.
    verifies: bool
    outvoted: bool = False  # It is stable, but its peers fail more often than they pass.
    skip_reason: str | None = None
    lead: float = 0  # Its peers' and its own supports less their failures, under its best tag.

    def count(self, role: Role) -> int:
        return sum(played == role for played in self.trials.values())

    @property
    def ran(self) -> int:
        return len(self.trials) - self.count("skipped")


class TargetReport(Struct, frozen=True, kw_only=True):
    """This is the verdict on a skill, a scenario or a path.

    Here and below, fields with a default are those that a JSON report of 0.1.0 lacks.
    """

    id: str
    tag: str  # S2, or S2/timeout
    name: str
    kind: str  # "skill", or the kind of the scenario or path
    state: State
    tags_only: bool  # verified, but no call confirms it
    failed_trials: int
    layers: list[str]  # of the tests that verify it
    tests: list[TestEvidence]
    traces_without_result: int
    sample_traces: list[str]  # some of those
    proof: Proof | None = None
    passed_trials: int = 0  # These support it.
    trials: int = 0  # These ran and bear on it.
    mismatch: Mismatch | None = None
    pass_interval: tuple[float, float] | None = None  # The pass rate lies here, in percent.

    @property
    def tested(self) -> bool:
        return self.state in TESTED

    @property
    def verified(self) -> bool:
        return self.state == "verified"

    @property
    def is_gap(self) -> bool:
        """Tell whether it belongs among the next tests."""
        return not self.verified


class TestAudit(Struct, frozen=True, gc=False):
    """This is what the audit found for one test that calls a skill's tools."""

    test_id: str
    finding: AuditFinding


class SkillAudit(Struct, frozen=True):
    """This says why a skill is guarded, is not, or could not be audited."""

    finding: AuditFinding
    tests: list[TestAudit]
    tools: list[str] = []  # These were broken.
    test_id: str | None = None  # The finding is this test's.
    trial: Audit | None = None  # This trial of it shows the finding.


class SkillReport(TargetReport, frozen=True, kw_only=True):
    priority: str
    weight: Fraction
    owner: str | None
    at_risk: bool
    unmet: list[list[str]]  # the prerequisites that do not hold; of an inner list, one would do
    scenarios: list[TargetReport]
    guarded: bool | None = None  # Some test fails when its tools are broken.
    audit: SkillAudit | None = None  # It is None unless the run was audited.

    @property
    def is_gap(self) -> bool:
        return not self.verified or self.guarded is False


class Coverage(Struct, frozen=True):
    """The figures are exact percentages, or None where there is nothing to measure."""

    basic: Fraction | None
    weighted: Fraction | None
    depth: Fraction | None
    p0: Fraction | None
    paths: Fraction | None
    tested: Fraction | None = None
    guarded: Fraction | None = None


class Spending(Struct, frozen=True):
    """This is what a run that stopped early cost, and saved against the full count of each test."""

    trials: int
    trials_saved: int  # It is negative if settling drops took more than was saved.
    tokens: int | None
    tokens_saved: int | None  # This is estimated from each test's own trials.


class TestTotals(Struct, frozen=True):
    """Trials that were chosen by the outcome of others count only in `spending`."""

    tests: int
    trials: int  # without skipped ones
    passed: int  # at the first attempt
    retried: int
    skipped: int
    mean_score: float | None
    pass_at_k: dict[int, Fraction]
    pass_hat_k: dict[int, Fraction]
    needs_pass_score: bool = False  # Scores lie outside 0 to 1, and the map gives no pass mark.
    pass_interval: tuple[float, float] | None = None
    spending: Spending | None = None
    audit_trials: int | None = None  # They count nowhere else. It is None without an audit.


class TestResult(Struct, frozen=True, gc=False):
    test_id: str
    trials: int
    passed: int
    skipped: int
    tool_paths: list[list[str]]  # the distinct ones, the most frequent first
    skip_reason: str | None = None
    chosen: int = 0  # So many more ran because of how others went. `trials` leaves them out.

    @property
    def ran(self) -> int:
        return self.trials + self.chosen


class Joining(Struct, frozen=True):
    traces: int
    calls: int
    traces_without_result: int
    missing_traces: list[str]  # named by a result, but never arrived
    results_without_trace: int  # their test is logged, but no trace is clearly theirs


class Case(Struct, frozen=True, gc=False):
    """A case points to a trial, a trace, or both."""

    test_id: str | None
    trial: int | None
    trace_id: str | None


class Metric(Struct, frozen=True):
    value: Fraction | None  # a percentage; None when the denominator is 0
    denominator: int
    behind: list[Case] = []  # some of the cases that count against it


class Metrics(Struct, frozen=True):
    """These are the five weekly metrics."""

    task_success: Metric
    call_validity: Metric
    path_reproducibility: Metric
    fallback_rate: Metric
    errors: dict[str, Metric]  # each cause's share of the failed trials


class RunHeading(Struct, frozen=True):
    name: str | None  # None for files that were reported without being stored
    time: datetime
    labels: dict[str, str]
    why_partial: list[str]


class Report(Struct, frozen=True):
    run: RunHeading
    partial: bool
    draft: bool
    coverage: Coverage
    skills: list[SkillReport]
    paths: list[TargetReport]
    tests: TestTotals
    metrics: Metrics
    unmapped_tools: list[str]
    unknown_tags: list[str]
    safety_breaches: list[str]  # test ids
    joining: Joining
    tools_called: dict[str, int]
    test_results: list[TestResult]
    map: SkillMap
    heard: list[str] = []  # the sources that saw calls in the tests' process
    tools_offered: list[str] = []  # to the model, as far as the run says
    uncalled_tools: list[str] = []  # those of them that nothing called

    @property
    def pass_score(self) -> float:
        """Return the score from which a trial without an outcome passes in this run."""
        return inf if self.tests.needs_pass_score else self.map.pass_score

    def targets(self) -> Iterator[TargetReport]:
        for skill in self.skills:
            yield skill
            yield from skill.scenarios
        yield from self.paths


def to_json(value: object) -> bytes:
    """Encode a report, or anything made of the same parts. Percentages become numbers."""
    return msgspec.json.Encoder(enc_hook=_encode, decimal_format="number").encode(value)


def from_json(content: str | bytes, kind: Any) -> Any:
    return msgspec.json.decode(content, type=kind, dec_hook=_decode)


def _encode(value: object) -> object:
    if isinstance(value, SkillMap):
        return msgspec.json.decode(value.json_text)
    return float(value) if isinstance(value, Fraction) else str(value)


def _decode(kind: type, value: Any) -> object:
    return SkillMap.model_validate(value) if kind is SkillMap else Fraction(value)
