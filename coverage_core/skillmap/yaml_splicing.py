"""Writes YAML. It edits a list in YAML text, and leaves every other character where it is.

ruamel.yaml 0.19 keeps comments, but writes the whole file in one indentation and spacing of its
own, so adding one skill to a map in another style would change every line.
"""

import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from coverage_core.skillmap.yaml_document import JSON_SCALAR, LOADER


@dataclass
class _Node:
    """A YAML value, with its place in the text."""

    event: Any
    end: int  # of its last character, not of the comments after it
    children: list["_Node"] = field(default_factory=list)  # a mapping's keys and values in turn

    @property
    def start(self) -> int:
        return int(self.event.start_mark.index)

    @property
    def is_block(self) -> bool:
        return isinstance(self.event, yaml.CollectionStartEvent) and not self.event.flow_style

    def child(self, step: str | int) -> "_Node | None":
        if isinstance(step, int):
            return self.children[step] if step < len(self.children) else None
        pairs = zip(self.children[::2], self.children[1::2], strict=True)
        return next((value for key, value in pairs if key.event.value == step), None)


class _Dumper(yaml.SafeDumper):
    """Indents lists, writes a tuple on one line, and uses no aliases."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # The map reads 1e5 in a schema as a number, so as text it needs quotes.
        needs_quotes = JSON_SCALAR.fullmatch(text.lower()) or not text.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_quotes else None)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(
    tuple, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)


def as_yaml(value: object, indent: int = 0, width: int = 2**20) -> str:
    """Return a value as indented YAML lines."""
    text = yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=width)
    return textwrap.indent(text.rstrip("\n"), " " * indent)


def one_line(text: str) -> str:
    """Put text on one line, and remove what cannot be printed."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def with_items(text: str, place: Sequence[str | int], key: str, items: list[Any]) -> str:
    """Append to the list under `key` in the mapping at `place`, starting one if there is none."""
    mapping = _root(text)
    for step in place:
        mapping = mapping.child(step) or mapping
    if not mapping.children:  # an alias
        return text
    found, indent = mapping.child(key), mapping.children[0].event.start_mark.column
    if found is None and mapping.is_block:
        return _below(text, mapping.end, as_yaml({key: items}, indent))
    if found is None:
        return _at(text, mapping.children[-1].end, f", {key}: {_flow(items)}")
    if found.is_block:
        spaced = "\n\n" in text[found.start : found.end] and isinstance(items[0], dict)
        return _below(text, found.end, "\n" * spaced + as_yaml(items, _dash_column(found, text)))
    if found.children:
        return _at(text, found.children[-1].end, ", " + _flow(items)[1:-1])
    value = getattr(found.event, "value", "")  # one item needs no brackets
    items = items if value in ("", "~", "null") else [value, *items]
    if not mapping.is_block:
        return f"{text[: found.start]} {_flow(items)}{text[found.end :]}"
    before = text[: found.start].rstrip(" ")
    return _below(before + text[found.end :], len(before), as_yaml(items, indent + 2))


class ListItem(NamedTuple):
    """One mapping of a list that is being replaced."""

    value: dict[str, Any]
    position: int | None  # in the old list, if it was there
    changed: Collection[str]  # the keys that were added, changed or removed


def with_list_replaced(text: str, key: str, items: Sequence[ListItem]) -> str:
    """Replace the block list under a top-level key. Text without one comes back as it is.

    What has not changed keeps its text, and each item keeps the comments above it.
    """
    root = _root(text)
    found = root.child(key) if root.is_block else None
    if not (found and found.is_block):
        return text
    start, dashes = text.rfind("\n", 0, found.start), _dash_column(found, text)
    while _line_at(text, start).lstrip()[:1] in ("#", "") and start > 0:
        start = text.rfind("\n", 0, start)
    ends = [start, *(_end_of_line(text, child.end) for child in found.children)]
    parts = [
        "\n" + as_yaml([item.value], dashes)
        if (at := item.position) is None
        else _edited(text, ends[at], found.children[at], item)
        for item in items
    ]
    return text[:start] + "".join(parts) + text[ends[-1] :]


def _edited(text: str, start: int, node: _Node, item: ListItem) -> str:
    """Return an item's text from `start`, with its changed keys written anew."""
    end = _end_of_line(text, node.end)
    if not item.changed:
        return text[start:end]
    if not node.is_block:
        return f"{text[start : node.start]}{_flow([item.value])[1:-1]}{text[node.end : end]}"
    pairs = list(zip(node.children[::2], node.children[1::2], strict=True))
    indent = pairs[0][0].event.start_mark.column
    fresh = {k: as_yaml({k: v}, indent) for k, v in item.value.items() if k in item.changed}
    parts, dash, start = [], text[start : pairs[0][0].start], pairs[0][0].start
    for key, value in pairs:
        name, end = key.event.value, _end_of_line(text, value.end)
        if name in fresh:
            remark = text[value.end : end]
            parts += [text[start : key.start], fresh.pop(name).lstrip(" "), remark]
        elif name not in item.changed:
            parts.append(text[start:end])
        start = end
    return dash + "\n".join(["".join(parts), *fresh.values()]).lstrip()


def _root(text: str) -> _Node:
    events = yaml.parse(text, Loader=LOADER)
    first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
    return _read(first, events, text) if first else _Node(None, 0)


def _dash_column(items: _Node, text: str) -> int:
    line = _line_at(text, items.event.end_mark.index)
    if not line.lstrip().startswith("-"):  # the list has an anchor
        line = _line_at(text, items.children[0].start)
    return max(line.find("-"), 0)


def _read(event: Any, events: Iterator[Any], text: str) -> _Node:
    node = _Node(event, event.end_mark.index)
    if isinstance(event, yaml.CollectionStartEvent):
        inner: Any
        while type(inner := next(events)) not in (yaml.SequenceEndEvent, yaml.MappingEndEvent):
            node.children.append(_read(inner, events, text))
        node.end = node.children[-1].end if node.is_block else inner.end_mark.index
    elif getattr(event, "style", None) in ("|", ">"):  # these end at the next line's start
        node.end = node.start + len(text[node.start : node.end].rstrip())
    return node


def _flow(items: list[Any]) -> str:
    return as_yaml(tuple(items))


def _line_at(text: str, index: int) -> str:
    return text[text.rfind("\n", 0, index) + 1 :].partition("\n")[0]


def _at(text: str, index: int, addition: str) -> str:
    return text[:index] + addition + text[index:]


def _below(text: str, index: int, lines: str) -> str:
    return _at(text, _end_of_line(text, index), "\n" + lines)


def _end_of_line(text: str, index: int) -> int:
    return end if (end := text.find("\n", index)) >= 0 else len(text)
