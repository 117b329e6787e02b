"""Building blocks for the models of hand-written files."""

from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from coverage_core.ingest.masking import Masker
from coverage_core.ingest.regexes import timed_regex
from coverage_core.language import tr

Item = TypeVar("Item")


class Section(BaseModel):
    """Unknown keys are mistakes, and a key left empty takes its default."""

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
