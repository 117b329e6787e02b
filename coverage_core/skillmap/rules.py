"""Defines a rule, and decides whether one call satisfies it."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from coverage_core.errors import did_you_mean
from coverage_core.ingest.masking import MASK, stands_for
from coverage_core.ingest.regexes import timed_regex
from coverage_core.language import tr
from coverage_core.skillmap.fields import LowerCase, Section, checked_regex, masker_of

OPERATORS = ("in", "exists", "matches", "gt", "lt")
_MISTAKEN_OPERATORS = {"exist", "match", "regex", "contains", "gte", "lte", "ge", "le", "eq", "not"}
STEP_PREFIXES = ("agent:", "skill:")
_PLAIN_PATTERN = re.compile(r"\^?(\\\W|[^\\.*+?()\[\]{}|<])+")  # It spells out one text.
MISSING: Any = object()
WHOLE = ""  # This path stands for a whole result, which may be plain text.


def _checked_condition(condition: Any) -> Any:
    if not isinstance(condition, dict) or not condition.keys() & {*OPERATORS, *_MISTAKEN_OPERATORS}:
        return condition
    for operator, operand in condition.items():
        if operator not in OPERATORS:
            raise ValueError(
                tr("Unknown test “{key}”: use in, exists, matches, gt or lt.", key=operator)
                + did_you_mean(operator, OPERATORS)
            )
        if operator == "in" and not isinstance(operand, list):
            raise ValueError(tr("“in” takes a list, such as [a, b]."))
        if operator == "exists" and not isinstance(operand, bool):
            raise ValueError(tr("“exists” takes true or false."))
        if operator in ("gt", "lt") and not _is_number(operand):
            raise ValueError(
                tr("“{key}” must be a number, not “{value}”.", key=operator, value=operand)
            )
        if operator == "matches":
            checked_regex(str(operand))
    return condition


def _by_path(result: Any) -> Any:
    """Give a condition on the whole result, such as `{matches: done}`, a path like any other."""
    names_fields = isinstance(result, dict) and not (
        _is_test(result) and not any(isinstance(operand, dict) for operand in result.values())
    )
    return result if names_fields else {WHOLE: result}


_Conditions = dict[str, Annotated[Any, AfterValidator(_checked_condition)]]


class Rule(Section):
    """A rule names calls of a tool, perhaps with certain arguments, results or a status."""

    short_form = "name"

    name: str = Field(min_length=1, description="The tool's name, or a glob.")
    args: _Conditions = Field(
        {}, description="Dotted path → a value, or {in|exists|matches|gt|lt: …}."
    )
    result: Annotated[_Conditions, BeforeValidator(_by_path, json_schema_input_type=Any)] = Field(
        {}, description="The same for what the tool answered, or one condition on all of it."
    )
    status: Annotated[Literal["ok", "error", "any"] | None, LowerCase] = None
    min_calls: int = Field(1, ge=1)

    @field_validator("args", "result")
    @classmethod
    def _mask_literals(cls, args: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Mask the values that a rule spells out, because it is compared with masked logs."""
        masker = masker_of(info)

        def masked(path: str, operator: str, operand: Any) -> Any:
            if operator == "matches":
                literal = re.sub(r"\\(\W)", r"\1", str(operand)).strip("^$")
                plain = _PLAIN_PATTERN.fullmatch(str(operand))
                hidden = str(masker.value(literal, path)) if plain else masker.text(literal)
                return str(operand) if hidden == literal else re.escape(hidden)
            return masker.value(operand, path) if operator == "in" else operand

        return {
            path: {op: masked(path, op, operand) for op, operand in condition.items()}
            if _is_test(condition)
            else masked(path, "in", condition)
            for path, condition in args.items()
        }

    @cached_property
    def identity(self) -> str:
        """Return a text that is equal for rules that match the same calls, however spelled."""
        tests = [
            {path: _canonical_tests(condition) for path, condition in conditions.items()}
            for conditions in (self.args, self.result)
        ]
        return _json([self.name, tests, self.status or "ok", self.min_calls])

    def names(self, tool: str) -> bool:
        return names_tool(self.name, tool)

    def implies(self, other: "Rule") -> bool:
        """Tell whether a trace that matches this rule is sure to match the other too."""
        return (
            other.names(self.name)
            and (other.status or "ok") in ("any", self.status or "ok")
            and all(self.args.get(path, MISSING) == test for path, test in other.args.items())
            and all(self.result.get(path, MISSING) == test for path, test in other.result.items())
            and self.min_calls >= other.min_calls
        )

    def accepts_status(self, status: str | None) -> bool:
        return self.status == "any" or (status == "error") == (self.status == "error")

    def unmet(self, arguments: Any) -> Iterator[tuple[str, Any]]:
        """Yield each argument whose condition does not hold, with its value or `MISSING`."""
        return _unmet(self.args, arguments)

    def unmet_result(self, text: str | None) -> Iterator[tuple[str, Any]]:
        """Yield each path of a result whose condition does not hold, with the value there."""
        if text is None and self.result.keys() != {WHOLE}:
            # A result that was not recorded cannot show that a field is absent from it.
            return ((path, MISSING) for path in self.result)
        value = parse_arguments(text)
        return _unmet(self.result, text if value is MISSING and text is not None else value)

    def __str__(self) -> str:
        details = [f"{path}={_json(condition)}" for path, condition in self.args.items()]
        details += [f"{result_path(path)}={_json(test)}" for path, test in self.result.items()]
        if self.status:
            details.append(f"status: {self.status}")
        if self.min_calls > 1:
            details.append(f"×{self.min_calls}")
        return f"{self.name}({', '.join(details)})" if details else self.name


def names_tool(glob: str, tool: str) -> bool:
    """Tell whether a name or glob fits a tool. `*_search` fits no hand-off or loaded skill."""
    if tool.startswith(STEP_PREFIXES) and not glob.startswith(STEP_PREFIXES):
        return False
    return glob == tool or fnmatchcase(tool, glob)


def parse_arguments(text: str | None) -> Any:
    """Decode the JSON text of a call's arguments, so that rules can look into them."""
    try:
        return MISSING if text is None else msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return MISSING


def result_path(path: str) -> str:
    """Name a part of a result in a message, so that nobody takes it for an argument."""
    return "result" if path == WHOLE else f"result.{path}"


def _unmet(conditions: dict[str, Any], whole: Any) -> Iterator[tuple[str, Any]]:
    for path, condition in conditions.items():
        value = _at(whole, path)
        if not all(_holds(op, operand, value, path) for op, operand in _tests(condition).items()):
            yield path, value


def _at(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    if path == WHOLE:
        return value
    for key in path.split("."):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return MISSING
    return value


def _is_test(condition: Any) -> bool:
    return isinstance(condition, dict) and any(key in OPERATORS for key in condition)


def _tests(condition: Any) -> dict[str, Any]:
    return condition if _is_test(condition) else {"in": [condition]}


def _holds(operator: str, operand: Any, value: Any, path: str) -> bool:
    if operator == "exists":
        return bool(operand == (value is not MISSING))
    if value is MISSING:
        return False
    if operator == "in":
        return any(stands_for(value, choice, path) for choice in operand)
    if operator == "matches":
        text = value if isinstance(value, str) else _json(value)
        # The letters of a mask are not the agent's, so only a pattern with “<” sees them.
        if "<" in text and "<" not in str(operand):
            text = MASK.sub("\ufffc", text)
        return timed_regex(str(operand)).found_in(text)
    return _is_number(value) and bool(value > operand if operator == "gt" else value < operand)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _canonical_tests(condition: Any) -> dict[str, Any]:
    def spelled(value: Any) -> str:
        return _json(int(value) if isinstance(value, float) and value.is_integer() else value)

    return {
        operator: sorted(set(map(spelled, operand))) if operator == "in" else spelled(operand)
        for operator, operand in _tests(condition).items()
    }


def _json(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()
