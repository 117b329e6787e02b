"""Building blocks for the models of hand-written files, and their JSON Schemas for editors."""

import json
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import GenerateJsonSchema

from coverage_core.ingest.masking import Masker
from coverage_core.ingest.regexes import timed_regex
from coverage_core.language import tr

Item = TypeVar("Item")


class Section(BaseModel):
    """A mapping in a file. Unknown keys are mistakes, and a key left empty takes its default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )
    short_form: ClassVar[str | None] = None  # the key that a bare word stands for

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        if cls.short_form and isinstance(data, str):
            return {cls.short_form: data}
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


class _AsTyped(GenerateJsonSchema):
    """Allows the short forms that `Section` and `Many` accept."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        full = super().model_schema(schema)
        short = getattr(schema["cls"], "short_form", None)
        return {"anyOf": [{"type": ["string", "number"]}, full]} if short else full

    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        several = super().tuple_schema(schema)
        return {"anyOf": [several, several["items"]]} if "items" in several else several

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return super().str_schema(schema) | {"type": ["string", "number"]}  # an id such as 1.10

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text(model: type[Section]) -> str:
    """Return a model's JSON Schema as text, for an editor to check files with."""
    schema = {"$schema": _AsTyped.schema_dialect}
    schema |= model.model_json_schema(schema_generator=_AsTyped)
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


def as_list(value: Any) -> list[Any]:
    """Let a single value stand for a list that holds only it."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def masker_of(info: ValidationInfo) -> Masker:
    """Return the masker for a file's literals, which are masked like the logs that they meet."""
    return (info.context if isinstance(info.context, Masker) else _DEFAULT_MASKER).literals


def checked_regex(regex: str) -> str:
    """Return the expression, or raise a `ValueError` that says what is wrong with it."""
    timed_regex(regex)
    return regex


def _checked_id(text: str) -> str:
    if not text.strip() or "/" in text or ";" in text:
        raise ValueError(tr("The id “{id}” must not be empty, nor hold “/” or “;”.", id=text))
    return text.strip()


def _masked(text: str, info: ValidationInfo) -> str:
    return masker_of(info).text(text)


_DEFAULT_MASKER = Masker()

Many = Annotated[tuple[Item, ...], BeforeValidator(as_list)]  # one item needs no brackets
Id = Annotated[str, AfterValidator(_checked_id)]
Regex = Annotated[str, AfterValidator(checked_regex)]
MaskedText = Annotated[str, AfterValidator(_masked)]
LowerCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
