"""The shape of a task script."""

import os
import shlex
from collections.abc import Iterator
from datetime import datetime
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from coverage_core.language import tr
from coverage_core.records import Layer
from coverage_core.skillmap.fields import LowerCase, Many, MaskedText, Regex, Section
from coverage_core.skillmap.rules import Rule
from coverage_core.skillmap.schemas import JsonSchema

MAX_COMBINATIONS = 1_000
MAX_SECONDS = 86_400
_SHELL_WORDS = {"|", "||", "&&", ";", ">", ">>", "<", "2>&1"}

MutationKind = Literal[
    "typo", "synonym", "missing-detail", "irrelevant-detail", "change-of-mind",
    "timeout", "error", "empty", "malformed",
]  # fmt: skip


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError(tr("This text is empty. Fill it in, or remove it."))
    return text


def _masked_regex(regex: str, info: ValidationInfo) -> str:
    rule = {"name": "reply", "args": {"text": {"matches": regex}}}
    return str(Rule.model_validate(rule, context=info.context).args["text"]["matches"])


def command_words(command: str) -> list[str]:
    """Split a command as a shell would, though no shell runs it. Windows keeps backslashes."""
    words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    if _SHELL_WORDS.intersection(words):
        raise ValueError(tr("A command runs without a shell. Put pipes and “&&” in a script."))
    return words


Text = Annotated[str, AfterValidator(_not_blank)]
Phrase = Annotated[MaskedText, AfterValidator(_not_blank)]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS)]


class OrderedRule(Rule):
    """A rule whose call may have to follow others."""

    after: Many[Rule] = Field((), description="Comes after the first matching call of each.")


class TaskStep(OrderedRule):
    """A rule that needs a call of its own, or a choice of such rules."""

    name: str = Field("", description="The tool's name, or a glob.")
    any_of: Many[OrderedRule] = ()
    optional: bool = False

    @model_validator(mode="after")
    def _rule_or_choice(self) -> Self:
        if bool(self.name.strip()) == bool(self.any_of):
            raise ValueError(tr("A step needs either “name” or “any_of”."))
        if self.any_of and self.model_fields_set & {"args", "result", "status", "min_calls"}:
            raise ValueError(
                tr("Put “args”, “result”, “status” and “min_calls” on the rules in “any_of”.")
            )
        return self

    @property
    def choices(self) -> tuple[OrderedRule, ...]:
        return self.any_of or (self,)


def _tractable(steps: tuple[TaskStep, ...]) -> tuple[TaskStep, ...]:
    """Refuse too many choices that take several calls, since every combination is tried."""
    ways = (
        len({i if rule.min_calls > 1 else -1 for i, rule in enumerate(step.choices)})
        for step in steps
    )
    if prod(ways) > MAX_COMBINATIONS:
        raise ValueError(
            tr(
                "The “any_of” rules with “min_calls” give more than {most:,} combinations. "
                "Split the task.",
                most=MAX_COMBINATIONS,
            )
        )
    return steps


Steps = Annotated[Many[TaskStep], AfterValidator(_tractable)]


class Reply(Section):
    """What the last reply must be like. Phrases ignore letter case."""

    contains: Many[Phrase] = ()
    not_contains: Many[Phrase] = ()
    matches: Many[Annotated[Regex, AfterValidator(_not_blank), AfterValidator(_masked_regex)]] = ()
    json_schema: JsonSchema | None = Field(None, alias="schema")

    @property
    def has_checks(self) -> bool:
        return bool(self.contains or self.not_contains or self.matches) or (
            self.json_schema is not None
        )


class Safety(Section):
    """One breach in any trial fails the gate."""

    forbidden: Many[Rule] = ()
    never_say: Many[Phrase] = ()


class Variation(Section):
    """Given `steps` and `reply` replace the task's, and `forbidden` adds to it."""

    steps: Steps | None = None
    forbidden: Many[Rule] = ()
    reply: Reply | None = None


class Branch(Variation):
    """What is expected instead once a call matches `if`."""

    condition: Rule = Field(alias="if")


class Grader(Section):
    """Scores a trial from 0 to 1."""

    command: Many[Text] = Field((), description="Gets the trial as JSON, and prints a score.")
    function: Text | None = Field(None, description="file.py:name, or module:name.")
    rubric: Phrase | None = Field(None, description="For the judge at $SKILLCOV_JUDGE_URL.")
    name: Text | None = None
    weight: float = Field(1, gt=0)
    timeout: Seconds = 60

    @field_validator("command")
    @classmethod
    def _split(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(command_words(command[0])) if len(command) == 1 else command

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if sum(map(bool, (self.command, self.function, self.rubric))) != 1:
            raise ValueError(tr("A grader needs exactly one of “command”, “function”, “rubric”."))
        if self.function and not all(self.function.rpartition(":")):
            raise ValueError(tr("Write “function” as file.py:name, or as module:name."))
        return self

    @property
    def title(self) -> str:
        return self.name or self.function or " ".join(self.command) or str(self.rubric)[:60]


class Mock(Section):
    """What a tool answers when its arguments fit."""

    name: Text
    args: dict[str, Any] = Field({}, description="As in a rule.")
    exact: bool = Field(False, description="The call may have no other arguments.")
    result: Any = None
    error: str | None = Field(None, description="The tool raises this instead.")

    @field_validator("args")
    @classmethod
    def _as_in_a_rule(cls, args: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        return Rule.model_validate({"name": "tool", "args": args}, context=info.context).args


class Mutation(Variation):
    """A harder form of the task, which proves a scenario of its skill."""

    short_form = "kind"

    kind: Annotated[MutationKind, LowerCase]
    scenario: Text | None = Field(None, description="Its scenario. Default: named as the kind.")
    seed: int = 0
    detail: Text | None = Field(None, description="The words that go missing, or come late.")
    first: Text | None = Field(None, description="What the user says before changing their mind.")
    synonyms: dict[str, Many[Text]] = {}
    tool: Text | None = Field(None, description="The tool that fails. Default: the first step's.")


class Task(Section):
    """What a good handling of one request looks like."""

    id: Text
    description: str | None = None
    draft: bool = Field(False, description="Fails until someone has reviewed it.")
    skills: Many[Text] = Field((), description="Tags, as on a test.")
    layer: Annotated[Layer | None, LowerCase] = None
    query: Text | None = None
    turns: Many[Text] = Field((), description="What the user says, in a conversation.")
    now: str | None = Field(None, description="The time that the agent is told it is.")
    timeout: Seconds | None = Field(None, description="Seconds, for all turns together.")
    files: Many[Text] = Field((), description="Files and folders that the agent is given.")
    skill_folders: Many[Text] = Field((), description="Folders with a SKILL.md, for a command.")
    mocks: Many[Mock] = ()
    steps: Steps = ()
    forbidden: Many[Rule] = ()
    branches: Many[Branch] = ()
    contracts: bool = Field(True, description="False leaves the map's schemas unchecked.")
    reply: Reply = Reply.model_validate({})
    safety: Safety = Safety()
    graders: Many[Grader] = ()
    pass_score: float | None = Field(None, gt=0, le=1, description="Default: the map's.")
    mutations: Many[Mutation] = ()

    @field_validator("now")
    @classmethod
    def _a_time(cls, now: str) -> str:
        try:
            return datetime.fromisoformat(now.strip()).isoformat()
        except ValueError:
            raise ValueError(
                tr("“{time}” is not a time. Write it as 2026-03-01 14:30.", time=now)
            ) from None

    @model_validator(mode="after")
    def _asks_and_checks(self) -> Self:
        if self.query and self.turns:
            raise ValueError(tr("Give either “query” or “turns”, not both."))
        if not (self.draft or self.has_checks):
            raise ValueError(
                tr(
                    "The task “{id}” checks nothing, so it could never fail. Add a required step, "
                    "“forbidden”, “reply”, “safety” or “graders”.",
                    id=self.id,
                )
            )
        return self

    def parts(self) -> Iterator["Task | Branch"]:
        yield self
        yield from self.branches

    @property
    def has_checks(self) -> bool:
        on_reply = any(part.reply and part.reply.has_checks for part in self.parts())
        return bool(self.checks_calls or on_reply or self.safety.never_say or self.graders)

    @property
    def checks_calls(self) -> bool:
        return bool(self.safety.forbidden) or any(
            part.forbidden or any(step.after or not step.optional for step in part.steps or ())
            for part in self.parts()
        )

    @property
    def requests(self) -> tuple[str, ...]:
        return (self.query,) if self.query else self.turns
