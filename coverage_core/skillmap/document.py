"""Holds a hand-written file as plain data, with the line of each value and the mistakes found."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.ingest.masking import Masker
from coverage_core.language import tr

Place = tuple[str | int, ...]  # keys and indexes, from the top down
Model = TypeVar("Model", bound=BaseModel)


@dataclass
class Document:
    """The data of one file. It collects mistakes, so that one error can list them all."""

    name: str
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    mistakes: list[tuple[int, str]] = field(default_factory=list)  # line, sentence

    def line_of(self, place: Place) -> int:
        """Return the line of a value or, if it has none, that of the nearest thing around it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def complain(self, place: Place, sentence: str) -> None:
        self.mistakes.append((self.line_of(place), sentence))

    def build(self, model: type[Model], masker: Masker, at: Place = ()) -> Model | None:
        """Turn the data at a place into a model. If it is wrong, note why and return None."""
        data = self.data
        for step in at:
            data = data[step]
        try:
            return model.model_validate(data, context=masker)
        except ValidationError as error:
            for problem in error.errors():
                self.complain(at + problem["loc"], _explain(problem, model))
            return None

    def raise_mistakes(self) -> None:
        if self.mistakes:
            found = sorted(dict.fromkeys(self.mistakes), key=lambda mistake: mistake[0])
            raise SkillcovError("\n".join(f"{self.name}:{line}: {text}" for line, text in found))


def _explain(problem: ErrorDetails, model: type[BaseModel]) -> str:
    keys = [step for step in problem["loc"] if isinstance(step, str)]
    key, value, limits = keys[-1] if keys else "", problem["input"], problem.get("ctx", {})
    match problem["type"]:
        case "extra_forbidden":
            return tr("Unknown key “{key}”.", key=key) + did_you_mean(key, _keys(model, keys[:-1]))
        case "missing":
            return tr("“{key}” is missing.", key=key)
        case "value_error":
            return str(limits["error"])
        case "literal_error":
            choices = limits["expected"].replace(" or ", ", ").replace("'", "")
            return tr(
                "“{key}” is “{value}”, but must be one of: {choices}.",
                key=key,
                value=value,
                choices=choices,
            ) + did_you_mean(str(value), choices.split(", "))
        case "greater_than":
            return tr("“{key}” must be more than {limit:g}.", key=key, limit=limits["gt"])
        case "greater_than_equal":
            return tr("“{key}” must be at least {limit:g}.", key=key, limit=limits["ge"])
        case "less_than_equal":
            return tr("“{key}” must be at most {limit:g}.", key=key, limit=limits["le"])
        case "model_type" | "dict_type":
            return tr("Expected “key: value” lines here, not “{value}”.", value=str(value)[:60])
        case kind if kind.startswith(("float_", "int_", "finite_")):
            return tr("“{key}” must be a number, not “{value}”.", key=key, value=value)
        case kind if kind.startswith("bool_"):
            return tr("“{key}” must be true or false, not “{value}”.", key=key, value=value)
        case kind if kind.startswith("string_"):
            return tr("“{key}” must be text. Put it in quotes if it holds “: ”.", key=key)
    return f"{key}: {problem['msg']}"


def _keys(model: type[BaseModel], path: list[str]) -> list[str]:
    """Return the keys that are allowed at the end of a path of keys."""
    fields = {info.alias or name: info for name, info in model.model_fields.items()}
    if not path:
        return list(fields)
    if path[0] not in fields:  # a name that the user chose, as in `contracts`
        return _keys(model, path[1:])
    return [key for inner in _models(fields[path[0]].annotation) for key in _keys(inner, path[1:])]


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
