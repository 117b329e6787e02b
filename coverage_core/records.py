"""The facts that readers and the pytest plugin hand to the store. Times are Unix seconds.

Each record is defined here alone: its Arrow columns, its SQL columns and the fields to mask all
derive from it. To store a further field, add it here with a default, and see `store/migrations.py`.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, inspect

# A plain `str` is masked as free text. These three kinds are treated more gently.
Id = Annotated[str, Meta(title="id")]  # two ids never share a mask, and their numbers are kept
Name = Annotated[str, Meta(title="name")]  # the map refers to it, so the map's `mask:` spares it
Digest = Annotated[str, Meta(title="digest")]  # made by skillcov, and never masked

Status = Literal["ok", "error"]
Outcome = Literal["passed", "failed", "error", "skipped"]
Layer = Literal["unit", "integration", "e2e"]
Cause = Literal[
    "missing-step",
    "wrong-arguments",
    "wrong-order",
    "forbidden-call",
    "tool-error",
    "reply",
    "safety",
]


class Call(Struct, omit_defaults=True, gc=False):
    """One step that a rule can match.

    Hand-offs (`agent:NAME`) and loaded SKILL.md skills (`skill:NAME`) are steps too, but only
    the kind "tool" is counted as a tool call.
    """

    tool: Name
    args: str | None = None  # JSON where the log had JSON, else the text as logged
    status: Status | None = None
    result: str | None = None
    started: float | None = None
    duration_ms: float | None = None
    call_id: Id | None = None
    kind: Literal["tool", "agent", "skill"] = "tool"


class Offer(Struct, omit_defaults=True, gc=False):
    """A tool that was offered to the model, whether or not it was called."""

    name: Name
    description: str | None = None


class LateAnswer(Struct, frozen=True, gc=False):
    """The answer to a call that was logged elsewhere, such as in the file before."""

    call_id: Id
    status: Status | None
    result: str | None


class Trace(Struct, tag="trace", omit_defaults=True, gc=False):
    """A conversation, or a part of one: the store merges parts that share a `trace_id`.

    Calls are ordered by `started` when all of them have it, else as they were given. Tokens of
    parts add up. The turns and the reply come from the parts with the lowest `rank`: the turns
    in order of time, the reply from the latest.
    """

    trace_id: Id
    calls: list[Call] = []
    turns: list[str] = []  # what the user said; the first is the query
    reply: str | None = None
    started: float | None = None
    ended: float | None = None
    model: Name | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    test_id: str | None = None  # with `trial`, joins a result that names no trace
    trial: int | None = None
    tags: list[Name] = []  # they count for the result that it joins
    rank: int = 0
    earlier_replies: list[str] = []  # what the agent said before `reply`
    offered: list[Offer] = []
    heard: list[Name] = []  # the sources in the test's process that saw it, such as "LangChain"
    weight: Annotated[int, Meta(ge=1)] | None = None  # of a sampled trace: how many it stands for
    # A letter for each turn (u), reply (a) and tool call (c), in the order in which they came.
    flow: Digest | None = None
    expected: str | None = None  # the calls that its test expects: a JSON list of {tool, args}
    answers: list[LateAnswer] = []


class Grade(Struct, gc=False):
    """What one grader said about a trial."""

    name: Name
    score: float | None
    weight: float = 1.0
    reason: str | None = None


# What became of a call in an audit trial. Only one that is "run" or "relayed" took place.
Handling = Literal[
    "run",
    "broken",  # it was one of the skill's, and got an invented result
    "relayed",  # the same, in a home-made loop: only the model got the invented result
    "withheld",  # it may have had invented arguments, and got an invented result
    "replayed",  # it got the error that it had in the normal run
    "refused",  # it got an error, for want of a recorded result
]
Obstacle = Literal["unstoppable", "unchangeable", "halted"]


class AuditCall(Struct, gc=False):
    """One call of an audit trial."""

    tool: Name
    args: str | None
    status: Status | None
    result: str | None
    handling: Handling


class Audit(Struct, gc=False):
    """One further execution of a test, with some tools broken. No figure counts it as a trial."""

    aim: Digest | None  # of the rules whose calls were to be broken; None for a control
    outcome: Outcome  # "failed" only for a failed check, and "error" for a crash
    calls: list[AuditCall] = []
    reply: str | None = None
    message: str | None = None
    missed_value: bool = False  # the check looked for a value that a broken call took or gave
    withheld: list[Name] = []  # other tools that were kept from running
    obstacle: Obstacle | None = None
    tool: Name | None = None  # the one that the obstacle is about


class Trial(Struct, tag="trial", omit_defaults=True, gc=False):
    """One execution of one test, its retries included."""

    test_id: str
    outcome: Outcome | None  # None leaves it to `score` and the map's `pass_score`
    trial: int | None = None  # only where the source numbers its trials
    score: float | None = None
    tags: list[Name] = []
    trace_id: Id | None = None
    retried: bool = False  # the first attempt failed
    message: str | None = None
    started: float | None = None
    duration_ms: float | None = None
    grades: list[Grade] = []
    layer: Layer | None = None
    cause: Cause | None = None  # the first behaviour check that failed
    execution: Digest | None = None  # the plugin's id for it, in its own file and in JUnit alike
    fingerprint: Digest | None = None  # tells apart trials whose other fields are all equal
    subject: Digest | None = None  # a digest of the task, where equal ids may be different tests
    confirm: bool = True  # False: its mark asks for its tags to be believed, whatever was called
    chosen: bool = False  # it ran because of how earlier trials went, so no rate may count it
    full_count: int | None = None  # the trials that its test would have had without stopping early
    audits: list[Audit] | None = None  # None unless the run was audited


class RunInfo(Struct, tag="run", omit_defaults=True):
    """What a file says about its run as a whole."""

    started: float | None = None
    name: str | None = None
    labels: dict[str, str] = {}
    partial: Literal["cut-short", "selection"] | None = None
    shard: tuple[int, int] | None = None  # this one, of so many


def text_fields() -> dict[str, str]:
    """Name each field that holds text, with its kind: "text", "id", "name" or "digest"."""
    kinds = {}
    for record in (Call, Offer, LateAnswer, Trace, Grade, AuditCall, Audit, Trial):
        for field in fields_of(record):
            kind, title = field.type, "text"
            while isinstance(kind, inspect.UnionType | inspect.ListType | inspect.Metadata):
                if isinstance(kind, inspect.Metadata):
                    title = (kind.extra_json_schema or {})["title"]
                    kind = kind.type
                else:
                    kind = kind.item_type if isinstance(kind, inspect.ListType) else kind.types[0]
            if isinstance(kind, inspect.StrType):
                kinds[field.name] = title
    return kinds


def fields_of(record: type[Struct]) -> tuple[inspect.Field, ...]:
    """Return a record's fields, with their types and defaults."""
    described = inspect.type_info(record)
    assert isinstance(described, inspect.StructType)
    return described.fields


def bare_type(kind: inspect.Type) -> inspect.Type:
    """Strip `| None` and annotations from the type of a field."""
    if isinstance(kind, inspect.UnionType):
        return bare_type(kind.types[0])
    return bare_type(kind.type) if isinstance(kind, inspect.Metadata) else kind
