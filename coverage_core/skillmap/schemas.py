"""Checks masked values against JSON Schemas, field by field, without using the network."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, ValidationInfo

from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking import MASK, Masker
from coverage_core.ingest.regexes import timed_regex
from coverage_core.language import tr
from coverage_core.skillmap.rules import MISSING, parse_arguments

_NUMBER_MASKS = ("<phone:", "<card:", "<id:", "<key:", "<address:")
_LONGEST_VALUE = 80


class Problem(NamedTuple):
    """One way in which a field breaks its schema."""

    field: str  # a dotted path with * for any index; empty for the value as a whole
    keyword: str  # of the schema: required, type, enum…
    text: str

    def __str__(self) -> str:
        return f"{self.field}: {self.text}" if self.field else self.text


class Schema:
    """A JSON Schema that is ready to check values, some of which may be masked."""

    def __init__(self, schema: dict[str, Any], masker: Masker) -> None:
        from referencing import Registry

        self._masker = masker
        # With `$schema`, a $ref to the root would lead back to a validator without time limits.
        bare = {key: value for key, value in schema.items() if key != "$schema"}
        # An empty registry, because the default one downloads what a $ref names.
        self._validator = _with_time_limits(_dialect_of(schema))(bare, registry=Registry())

    def problems(self, value: Any) -> list[Problem]:
        from referencing.exceptions import Unresolvable

        try:
            errors = [e for e in self._validator.iter_errors(value) if not self._masks_explain(e)]
        except RecursionError:
            return [Problem("", "depth", tr("it is nested too deeply to check"))]
        except Unresolvable as fault:
            raise SkillcovError(_foreign_reference(fault.ref)) from None
        return list(dict.fromkeys(found for error in errors for found in _problems(error)))

    def problems_in(self, text: str) -> list[Problem]:
        value = parse_arguments(text)
        if value is MISSING:
            return [Problem("", "json", tr("it is not JSON"))]
        return self.problems(value)

    def _masks_explain(self, error: Any) -> bool:
        """Tell whether masking caused an error. A mask lacks the shape and type of its value."""
        value, wanted = error.instance, error.validator_value
        if error.context:  # anyOf or oneOf
            ways = {part.relative_schema_path[0] for part in error.context}
            broken = (part for part in error.context if not self._masks_explain(part))
            return ways != {part.relative_schema_path[0] for part in broken}
        if not (isinstance(value, str) and MASK.search(value)):
            return False
        field = next((key for key in reversed(error.absolute_path) if isinstance(key, str)), "")
        match error.validator:
            case "enum" | "const":
                choices = wanted if error.validator == "enum" else [wanted]
                return value in self._masker.digests.value(choices, field)
            case "type":
                numeric = "integer" in wanted or "number" in wanted
                return numeric and value.startswith(_NUMBER_MASKS) and bool(MASK.fullmatch(value))
        return error.validator in ("pattern", "minLength", "maxLength")


def _checked(schema: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    if not info.context:  # a map that a run or a report kept was checked when it was loaded
        return schema
    from jsonschema import SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        _dialect_of(schema).check_schema(schema)
    except SchemaError as error:
        raise ValueError(
            tr("This is not a JSON Schema: {problem}.", problem=error.message)
        ) from None
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(_foreign_reference(reference)) from None
    return schema


JsonSchema = Annotated[dict[str, Any], AfterValidator(_checked)]


def _foreign_reference(reference: str) -> str:
    return tr(
        "The $ref “{ref}” is not inside its schema, and nothing is downloaded. Copy what it names "
        "into “$defs”.",
        ref=reference,
    )


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("$ref"), str):
        yield value["$ref"]
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _references(inner)


def _dialect_of(schema: dict[str, Any]) -> Any:
    """Return the dialect that a schema names, or else the latest, or draft 7 if only that fits."""
    from jsonschema import Draft7Validator, SchemaError, validators
    from jsonschema import Draft202012Validator as Latest

    if isinstance(schema.get("$schema"), str):
        return validators.validator_for(schema, default=Latest)
    try:
        Latest.check_schema(schema)
    except SchemaError:
        return Draft7Validator
    return Latest


@cache
def _with_time_limits(dialect: Any) -> Any:
    """Replace the keywords that jsonschema runs with `re`, which cannot be stopped."""
    from jsonschema import ValidationError, validators

    def pattern(validator: Any, regex: str, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not timed_regex(regex).found_in(value):
            yield ValidationError(f"{value!r} does not match {regex!r}")

    def by_pattern(validator: Any, by_regex: Any, value: Any, schema: Any) -> Iterator[Any]:
        for regex, inner in by_regex.items():
            for key in filter(timed_regex(regex).found_in, value if type(value) is dict else ()):
                yield from validator.descend(value[key], inner, path=key, schema_path=regex)

    def additional(validator: Any, allowed: Any, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, dict) and (regexes := schema.get("patternProperties")):
            matched = {key for key in value for r in regexes if timed_regex(r).found_in(key)}
            schema = {"properties": {*schema.get("properties", ()), *matched}}
        yield from dialect.VALIDATORS["additionalProperties"](validator, allowed, value, schema)

    ours = {"pattern": pattern, "patternProperties": by_pattern, "additionalProperties": additional}
    return validators.extend(dialect, ours)  # type: ignore[no-untyped-call]


def _problems(error: Any) -> Iterator[Problem]:
    path = ["*" if isinstance(key, int) else key for key in error.absolute_path]
    keyword, value = str(error.validator), error.instance
    if keyword == "required":
        for key in error.validator_value:
            if key not in value:
                yield Problem(".".join([*path, key]), keyword, tr("it is missing"))
    elif keyword == "additionalProperties" and "patternProperties" not in error.schema:
        for key in value:
            if key not in error.schema.get("properties", ()):
                yield Problem(".".join([*path, key]), keyword, tr("it is not allowed"))
    else:
        shown = repr(value)
        text = error.message.replace(shown, shortened(shown))
        yield Problem(".".join(path), keyword, text)


def shortened(text: str) -> str:
    """Cut a long text, so that it fits into a message."""
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
