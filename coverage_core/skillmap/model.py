"""The shape of a skill map."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import cache, cached_property
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from pydantic import BeforeValidator, Field, field_validator

from coverage_core.errors import did_you_mean
from coverage_core.ingest.masking import Masker
from coverage_core.language import tr
from coverage_core.records import Call
from coverage_core.skillmap.fields import Id, LowerCase, Many, MaskedText, Regex, Section, as_list
from coverage_core.skillmap.matcher import CallLike, Matcher
from coverage_core.skillmap.rules import STEP_PREFIXES, Rule, names_tool
from coverage_core.skillmap.schemas import JsonSchema
from coverage_core.skillmap.sources import TrafficSource

PRIORITY_WEIGHTS = {"P0": 3, "P1": 2, "P2": 1}

_UpperCase = BeforeValidator(lambda word: word.upper() if isinstance(word, str) else word)
_Percent = Annotated[
    float,
    Field(ge=0, le=100),
    BeforeValidator(lambda value: value.removesuffix("%") if isinstance(value, str) else value),
]


def exact(number: float) -> Fraction:
    """Return the number as it was typed: 0.8 is 4/5, not the nearest binary fraction."""
    return Fraction(str(number))


class Claimable(Section):
    """Skills, scenarios and paths have these keys in common."""

    id: Id
    name: str | None = None
    description: str | None = None
    tests: Many[MaskedText] = Field((), description="Globs over test ids, which act as tags.")
    confirm: bool | None = Field(None, description="False believes a tag whatever was called.")

    @property
    def title(self) -> str:
        return self.name or self.id


class Scenario(Claimable):
    """One situation in which a skill must work."""

    short_form = "id"

    kind: Annotated[
        Literal["normal", "boundary", "tool-error", "regression", "safety"], LowerCase
    ] = "normal"
    tools: Many[Rule] = ()
    examples: Many[MaskedText] = ()


class Skill(Claimable):
    """Something that the agent can do for a user."""

    priority: Annotated[Literal["P0", "P1", "P2"], _UpperCase] = "P1"
    weight: float | None = Field(None, gt=0, description="Overrides the priority's 3, 2 or 1.")
    status: Annotated[Literal["active", "planned", "retired"], LowerCase] = "active"
    owner: str | None = None
    depends_on: Many[Many[str]] = Field((), description="All of these; of an inner list, any one.")
    tools: Many[Rule] = Field((), description="Rules; any one of them is enough.")
    examples: Many[MaskedText] = Field((), description="Typical requests, for discovery.")
    scenarios: Many[Scenario] = ()
    reply_schema: JsonSchema | None = Field(None, description="A JSON Schema for its replies.")

    @property
    def exact_weight(self) -> Fraction:
        return exact(self.weight or PRIORITY_WEIGHTS[self.priority])

    def all_rules(self) -> Iterator[Rule]:
        yield from self.tools
        for scenario in self.scenarios:
            yield from scenario.tools


class InteractionPath(Claimable):
    """Skills that must work together in one trial."""

    kind: Annotated[Literal["sequence", "branch", "conflict"], LowerCase] = "sequence"
    steps: Many[str]


class GateSettings(Section):
    """Thresholds in percent, and what a comparison with a baseline lets through."""

    basic: _Percent = 80
    p0: _Percent = 100
    weighted: _Percent | None = None
    depth: _Percent | None = None
    guarded: _Percent | None = Field(
        default=None, description="The lowest share of skills that an audit finds guarded."
    )
    pass_rate: _Percent | None = Field(
        default=None, description="The lowest pass rate of any skill."
    )
    require: Many[Annotated[Literal["tag", "calls"], LowerCase]] = Field(
        default=(), description="What the proof of every verified skill must have."
    )
    allow_drop: bool = False
    allow_new_tools: bool = False

    @field_validator("pass_rate")
    @classmethod
    def _in_percent(cls, rate: float) -> float:
        """Read 0.9 as 90%, like `stability`. As 0.9% it would let everything through."""
        return float(100 * exact(rate)) if rate <= 1 else rate


class Contract(Section):
    """JSON Schemas for what a tool, or a stage named `agent:NAME`, takes and gives."""

    args: JsonSchema | None = None
    result: JsonSchema | None = None


def _named_masks(value: Any) -> Any:
    """Give each pattern a kind. `kind: pattern` states one, and a bare pattern gets "custom"."""
    named: dict[str, Any] = {}
    for item in as_list(value):
        named |= item if isinstance(item, dict) else {f"custom{len(named) or ''}": item}
    return named


class Masks(Section):
    mask: Annotated[
        dict[Annotated[str, Field(pattern=r"^[\w-]+$")], Regex], BeforeValidator(_named_masks)
    ] = Field({}, description="More to mask: regular expressions, or kind: expression.")

    @cached_property
    def masker(self) -> Masker:
        return Masker(self.mask, stated=self.model_dump_json())


class SkillMap(Masks):
    """A skillcov skill map."""

    name: str | None = None
    description: str | None = None
    draft: bool = Field(False, description="Remove once someone has reviewed a drafted map.")
    timezone: str = Field("UTC", description="For days, weeks, and times that carry no zone.")
    # It says which runs are compared, not what they prove. So a change to it is no map edit.
    main_branch: str | None = Field(
        None, exclude=True, min_length=1, description="Default: found from git, or from the runs."
    )
    stability: float = Field(0.8, gt=0, le=1, description="Share of trials that must support.")
    pass_score: float = Field(0.5, description="A trial with only a score passes from here up.")
    confirm: bool = True
    ignore_tools: Many[str] = Field((), description="Never reported as unmapped.")
    fallback: Many[Rule] = Field((), description="Calls that mean the agent gave up.")
    error_when: Many[Rule] = Field((), description="Calls that failed, whatever the log says.")
    contracts: dict[str, Contract] = {}
    contract_files: Many[str] = Field((), description="MCP tools/list or OpenAI tool definitions.")
    gate: GateSettings = GateSettings()
    skills: Many[Skill]
    paths: Many[InteractionPath] = ()
    # These two say where data is, not what it means. So no run or report keeps them, and a change
    # to them is no map edit.
    history: str | None = Field(
        None, exclude=True, min_length=1, description="A folder, a bucket URL or git:BRANCH."
    )
    sources: Many[TrafficSource] = Field((), exclude=True, description="Of production traffic.")

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(
                tr("Unknown time zone “{name}”.", name=name)
                + did_you_mean(name, available_timezones())
            ) from None
        return name

    @field_validator("error_when")
    @classmethod
    def _about_one_call(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        if any(rule.status or rule.min_calls > 1 for rule in rules):
            raise ValueError(tr("A rule in “error_when” takes only “name”, “args” and “result”."))
        return rules

    @property
    def stated_pass_score(self) -> float | None:
        """Return `pass_score` if the map writes one. The default suits only scores from 0 to 1."""
        return self.pass_score if "pass_score" in self.model_fields_set else None

    def status_of(self, call: CallLike) -> str | None:
        """Return a call's status once `error_when` has had its say."""
        return "error" if self.error_when and self._errors.fitting(call) else call.status

    def with_failures(self, calls: Iterable[Call]) -> list[Call]:
        """Return the calls, each with the status that it has under this map."""
        return [msgspec.structs.replace(call, status=self.status_of(call)) for call in calls]

    @cached_property
    def _errors(self) -> Matcher:
        return Matcher(self.error_when)

    @cached_property
    def every_rule(self) -> Matcher:
        """Gather all rules in use, to tell which parts of a call are worth reading."""
        rules = [rule for skill in self.active for rule in skill.all_rules()]
        return Matcher([*rules, *self.fallback, *self.error_when])

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @cached_property
    def active(self) -> tuple[Skill, ...]:
        return tuple(skill for skill in self.skills if skill.status == "active")

    @cached_property
    def tags(self) -> frozenset[str]:
        """Return all that a tag may name, in planned and retired skills too."""
        return frozenset(
            [item.id for item in (*self.skills, *self.paths)]
            + [f"{skill.id}/{scenario.id}" for skill in self.skills for scenario in skill.scenarios]
        )

    @cached_property
    def ignores(self) -> Callable[[str], bool]:
        return cache(lambda tool: any(names_tool(glob, tool) for glob in self.ignore_tools))

    @cached_property
    def is_unmapped(self) -> Callable[[str], bool]:
        """Tell whether no rule names a tool, and it is not ignored. Hand-offs are not tools."""
        rules = [rule for skill in self.skills for rule in skill.all_rules()]
        naming = Matcher([*rules, *self.fallback]).naming
        return cache(
            lambda tool: not (tool.startswith(STEP_PREFIXES) or naming(tool) or self.ignores(tool))
        )

    def unmapped(self, tools: Iterable[str]) -> list[str]:
        return sorted(filter(self.is_unmapped, tools))

    @cached_property
    def json_text(self) -> str:
        """Return the form in which runs and reports keep the map."""
        text = self.model_dump_json(exclude_defaults=True)
        if self.stated_pass_score == SkillMap.model_fields["pass_score"].default:
            stated = msgspec.json.decode(text) | {"pass_score": self.pass_score}
            return msgspec.json.encode(stated).decode()
        return text

    @cached_property
    def digest(self) -> str:
        return map_digest(self.json_text)


def map_digest(json_text: str) -> str:
    """Return a short id for the content of a map."""
    return hashlib.sha256(json_text.encode()).hexdigest()[:16]
