"""Reads YAML into a `Document`, keeping words as they were typed (`1.10`, `007`, `no`).

ruamel.yaml 0.19 also keeps lines, but its round-trip loader is pure Python: it took 0.72 s for a
map of 1,000 skills, against 0.03 s here, and every command reads the map.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml

from coverage_core.errors import SkillcovError
from coverage_core.files import read_text
from coverage_core.language import tr
from coverage_core.skillmap.document import Document, Place

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
MAX_DEPTH = 60
MAX_VALUES = 1_000_000  # once aliases are expanded

# Below these keys stands JSON, in which 2 and "2" differ. Elsewhere the model gives the type.
JSON_KEYS = {"args", "result", "schema", "reply_schema", "contracts"}
_LOOK_ALIKE = re.compile(r"(?m)^[ -]*(?:[a-z_]+:?)?[\xa0\u3000]|^[ -]*[a-z_]+：")
JSON_SCALAR = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?|true|false|null")


def read_yaml(path: Path) -> Document:
    """Read a YAML file."""
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, name: str) -> Document:
    """Read YAML text, under the file name that messages will show."""
    document = Document(name)
    try:
        events = yaml.parse(text, Loader=LOADER)
        builder = _Builder(document, events)
        for event in events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            if document.data is None:
                document.data = builder.value(event, ())
            elif builder.value(event, ()) is not None:
                document.mistakes.append((_line(event), tr("Remove the “---” above this line.")))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark and (odd := _LOOK_ALIKE.search("\n".join(text.split("\n")[: mark.line + 1]))):
            raise SkillcovError(
                tr(
                    "{file}:{line}: This is not valid YAML. Retype the no-break space or the "
                    "full-width character here as a plain one.",
                    file=name,
                    line=text.count("\n", 0, odd.start()) + 1,
                )
            ) from None
        raise SkillcovError(
            tr(
                "{file}:{line}: This is not valid YAML ({problem}). Check the indentation "
                "(spaces, not tabs), and quote text that holds “: ” or starts with * [ or @.",
                file=name,
                line=mark.line + 1 if mark else 1,
                problem=getattr(error, "problem", None) or getattr(error, "reason", ""),
            )
        ) from None
    return document


class _Builder:
    """Builds from parser events, so that depth and alias limits apply before the cost is paid."""

    def __init__(self, document: Document, events: Iterator[yaml.Event]) -> None:
        self.document = document
        self.events = events
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
        self.values = 0
        self.deepest = 0

    def value(self, event: Any, place: Place) -> Any:
        self.document.lines.setdefault(place, _line(event))
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, place)
        first, deepest_outside, self.deepest = self.values, self.deepest, 0
        self._count(event, 1, len(place))
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, place)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*place, i)) for i, item in enumerate(self._children())]
        else:
            value = self._mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - first, self.deepest - len(place)
        self.deepest = max(self.deepest, deepest_outside)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._refusal(event, tr("A key must be plain text."))
            key = event.value
            if key in own:
                self.document.mistakes.append((_line(event), tr("“{key}” is repeated.", key=key)))
            self.document.lines[*place, key] = _line(event)
            value = self.value(next(self.events), (*place, key))
            bases = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(base, dict) for base in bases):
                inherited = {k: v for base in reversed(bases) for k, v in base.items()}
            else:
                own[key] = value
        return inherited | own

    def _alias(self, event: Any, place: Place) -> Any:
        if event.anchor not in self.anchors:
            raise self._refusal(event, tr("Put text that starts with * in quotes."))
        value, size, height = self.anchors[event.anchor]
        self._count(event, size, len(place) + height)
        return value

    def _count(self, event: Any, size: int, depth: int) -> None:
        self.values += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise self._refusal(event, tr("Nested more than {n} levels deep.", n=MAX_DEPTH))
        if self.values > MAX_VALUES:
            raise self._refusal(event, tr("More than {n:,} values, with aliases.", n=MAX_VALUES))

    def _refusal(self, event: Any, sentence: str) -> SkillcovError:
        return SkillcovError(f"{self.document.name}:{_line(event)}: {sentence}")


def _scalar(event: yaml.ScalarEvent, place: Place) -> Any:
    text = event.value
    if event.style or event.tag:  # quoted, a block, or !!str
        return text
    if text in ("", "~") or (text == "null" and place[-1:] != ("id",)):
        return None
    if JSON_KEYS.intersection(place) and JSON_SCALAR.fullmatch(text.lower()):
        try:
            return msgspec.json.decode(text.lower())
        except ValueError:  # an id such as 12e4567 is too large to be a number
            return text
    return text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
