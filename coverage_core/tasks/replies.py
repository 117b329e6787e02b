"""Checks what the agent said against what a task expects."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgspec

from coverage_core.ingest.masking import MASK
from coverage_core.ingest.regexes import timed_regex
from coverage_core.language import tr
from coverage_core.skillmap.rules import MISSING, parse_arguments
from coverage_core.skillmap.schemas import Schema, shortened
from coverage_core.tasks.task import Reply

# Emphasis, and characters that take no room, do not change what a reader sees.
_UNSEEN = re.compile("[*\u00ad\u200b-\u200d\u2060\ufeff]")
_GAP_IN_CHINESE = re.compile(" (?<=[一-鿿] )(?=[一-鿿])")
_COMMA_OF_A_SENTENCE = re.compile(r"，(?<=\d，)(?=\d)(?!000)")
# More digits, decimals other than zero, a group of thousands, or a word for one.
_NUMBER_GOES_ON = (
    r"\d|\.0*[1-9]|[.']\d{3}(?!\d)|,(?!00?(?!\d))\d{1,3}(?!\d)"
    r"|k\b| ?(?:[百万亿]|千(?![克米瓦]))| (?:thousand|million|billion)\b"
)


class Wording:
    """A text in which phrases are found whatever their letter case, width or spacing."""

    def __init__(self, text: str) -> None:
        if "\\" in text and (decoded := parse_arguments(text)) is not MISSING:
            text = msgspec.json.encode(decoded).decode().replace("\\n", " ")  # undoes \u escapes
        self._folded = _folded(text)
        self._seen = _UNSEEN.sub("", self._folded)

    def holds(self, phrase: str) -> bool:
        return _folded_phrase(phrase) in self._text_for(phrase)

    def states(self, phrase: str) -> bool:
        """Do as `holds` does, but match whole numbers only: “€240” does not state “€24”."""
        return _whole(phrase).search(self._text_for(phrase)) is not None

    def _text_for(self, phrase: str) -> str:
        return _unless_asked(self._folded if _UNSEEN.search(phrase) else self._seen, phrase)


def reply_failures(checks: Reply, schemas: Sequence[Schema], reply: str) -> Iterator[str]:
    """Say how a reply falls short. One fitting schema is enough; bans are checked elsewhere."""
    wording, shown = Wording(reply), shortened(reply)
    for phrase in checks.contains:
        if not wording.states(phrase):
            yield tr("The reply lacks “{phrase}”. It was: {reply}", phrase=phrase, reply=shown)
    for regex in checks.matches:
        if not timed_regex(regex).found_in(_unless_asked(reply, regex)):
            yield tr("The reply does not match {regex}. It was: {reply}", regex=regex, reply=shown)
    for problem in min((schema.problems_in(reply) for schema in schemas), key=len, default=()):
        yield tr("The reply breaks its schema: {problem}.", problem=problem)


def _unless_asked(text: str, sought: str) -> str:
    """Remove masks, whose letters are not the agent's words, unless a “<” asks for one."""
    return text if "<" in sought else MASK.sub("\ufffc", text)


def _folded(text: str) -> str:
    text = _COMMA_OF_A_SENTENCE.sub(", ", text)
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return _GAP_IN_CHINESE.sub("", re.sub(r"\s+", " ", text))


@lru_cache(maxsize=10_000)
def _whole(phrase: str) -> re.Pattern[str]:
    phrase = _folded(phrase)
    before = after = ""
    if first := re.match(r"\d+", phrase):
        separators = {1: ".,", 2: ".,", 3: ".,'"}.get(len(first[0]), ".")
        before = rf"(?<!\d)(?<!\d[{separators}])"
        if len(first[0]) == 3:  # 1 240
            before += "".join(rf"(?<!(?<![a-z\d.,:-])\d{{{n}}} )" for n in (1, 2, 3))
    if phrase[-1].isdecimal():
        may_be_grouped = re.search(r"(?<![a-z\d.,:-])\d{1,3}$", phrase)
        after = f"(?!{_NUMBER_GOES_ON})" + (r"(?! \d{3}(?!\d))" if may_be_grouped else "")
    return re.compile(before + re.escape(phrase) + after)


_folded_phrase = lru_cache(maxsize=10_000)(_folded)
