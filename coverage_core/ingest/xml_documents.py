"""Parses XML without ever expanding an entity."""

import re
from os import SEEK_END
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from coverage_core.errors import SkillcovError
from coverage_core.ingest.limits import MAX_XML_DEPTH, check_record_size
from coverage_core.ingest.source import Source
from coverage_core.language import tr

_COMMENT = re.compile(rb"<!--.*?(-->|\Z)", re.DOTALL)
_ROOT = re.compile(rb"<(?:!DOCTYPE\s+)?(?:[\w.-]+:)?([A-Za-z_][\w.-]*)[\s/>\[]")
_OUTPUT = ("system-out", "system-err")
_ATTACHMENT = re.compile(r"\[\[ATTACHMENT\|.*")
# XML forbids these, yet runners copy them from coloured output. A zero byte still means damage.
_CONTROLS = bytes(code for code in range(1, 32) if code not in b"\t\n\r")


def root_name(start: bytes) -> str | None:
    """Return the name of the root element, or None if the file ends before it."""
    root = _ROOT.search(_COMMENT.sub(b"", start))
    return root[1].decode() if root else None


def root_of(source: Source) -> Element:
    """Return the whole document. Damage is an error with its line."""
    # Whatever the declaration says, the file has been turned into UTF-8.
    parser = XMLParser(target=_XmlBuilder(source.name), encoding="utf-8")
    try:
        with source.open() as file:
            check_record_size(file.seek(0, SEEK_END), source.name)
            file.seek(0)
            parser.feed(file.read(2**16).lstrip().translate(None, _CONTROLS))
            while chunk := file.read(2**22):
                parser.feed(chunk.translate(None, _CONTROLS))
                source.advance(file.tell())
        root: Element = parser.close()
    except ParseError as fault:
        raise SkillcovError(
            tr(
                "{file}, line {number}: this XML is damaged or cut off ({detail}). "
                "Run the tests again.",
                file=source.name,
                number=fault.position[0],
                detail=str(fault).partition(":")[0],
            )
        ) from None
    except DefusedXmlException:
        raise SkillcovError(
            tr("{file}: XML entities are never expanded. Remove its DOCTYPE.", file=source.name)
        ) from None
    return root


class _XmlBuilder(TreeBuilder):
    """Drops namespaces and all captured output but the names of attachments, and limits nesting."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self._open: list[str] = []

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        self._open.append(tag.rpartition("}")[2])
        if len(self._open) > MAX_XML_DEPTH:
            raise SkillcovError(
                tr(
                    "{file}: it is nested deeper than the limit of {levels} levels.",
                    file=self._name,
                    levels=MAX_XML_DEPTH,
                )
            )
        return super().start(self._open[-1], attrs)

    def end(self, tag: str, /) -> Element:
        element = super().end(self._open.pop())
        if element.tag in _OUTPUT:
            element.text = "\n".join(_ATTACHMENT.findall(element.text or ""))
        return element
