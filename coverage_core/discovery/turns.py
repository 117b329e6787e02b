"""Which of a user's turns ask for something. The word lists are English and Chinese."""

import re
from collections.abc import Sequence

from coverage_core.discovery.naming import phrases_in
from coverage_core.discovery.terms import LONGEST
from coverage_core.ingest.masking import MASK, kind_of_mask

_MOST_TURNS = 30
_MOST_READ = 5 * LONGEST
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_LEAD_IN = re.compile(r"[^,:，]{1,20}[,:，](?=.{4})")
_SMALL_TALK = re.compile(
    r"""(?:\b(?:hi|hello|hey|hiya|howdy|there|good|morning|afternoon|evening|night|day|bye|goodbye
    |thanks?|thx|cheers|you|so|very|much|a\ lot|for\ (?:your|the)\ help|yes|yeah|yep|no|nope|ok|okay
    |sure|alright|fine|great|perfect|cool|nice|please|sorry|got\ it|i\ see|sounds|that['’]?s\ all
    |that\ is\ all|go\ ahead|correct|right|lol|hm+|haha|how\ are|anyone|see|quick\ question)\b
    |[你您]好|哈喽|早上好|下午好|晚上好|在吗|在不在|谢谢[你您]?|多谢|感谢|非常|再见|拜拜|好的|是的|对的|可以
    |不用|没有了|没事|知道|明白|收到|[嗯哦噢好对行是啊呀哈啦了嗨喂]|[\W_])*+""",
    re.IGNORECASE | re.VERBOSE,
)
_ASKS = re.compile(
    r"""[?？]|\b(?:i|we)(?:['’]d|\ would)?\ (?:also\ |just\ |really\ )?(?:like|want|need)\b
    |\b(?:can|could|would)\ you\b|\bhelp\ me\b
    |^(?:(?:and|also|now|please),?\ )*(?:add|book|cancel|change|check|find|give|make|send|set|show
    |tell|transfer|update|what|when|where|which|who|why|how)\b
    |请|帮|我想|我要|我还|麻烦|吗|怎么|多少|哪|什么""",
    re.IGNORECASE | re.VERBOSE,
)
_ANSWERS = re.compile(
    r"""\b(?:proceed|go\ ahead|go\ with|i\ confirm|(?:like|want)\ to\ (?:use|pay)|prefer)\b
    |^(?:yes|no)\b|确认|就这样""",
    re.IGNORECASE | re.VERBOSE,
)
_VAGUE = re.compile(
    r"\b(?:(?:double-)?check|verify|confirm|else|(?:an)?other|options?|do(?:ne)?|ways?|available)\b"
)
_CODE = re.compile(
    r"\b(?=[\w-]{0,40}\d{4}|(?=[A-Z]{0,40}\d)(?=\d{0,40}[A-Z])[A-Z\d]{5})[\w-]+", re.A
)


def is_small_talk(text: str) -> bool:
    return bool(_SMALL_TALK.fullmatch(text[:LONGEST]))


def asking_turns(turns: Sequence[str]) -> list[str]:
    """The first turn of any substance, and the parts of later ones that ask for more."""
    if len(turns) < 2:
        return list(turns)
    asked: list[str] = []
    for turn in turns[:_MOST_TURNS]:
        sentences = _substance(turn[:_MOST_READ])
        if kept := list(filter(_asks_for_more, sentences)) if asked else sentences:
            asked.append(" ".join(kept))
    return list(dict.fromkeys(asked)) or [turns[0]]


def gist(text: str) -> str:
    """Requests that differ only in greetings, ids and masked values are the same request."""
    if len(text) > LONGEST:  # around pasted material, the request stands first or last
        text = f"{text[: LONGEST // 2]} {text[-LONGEST // 2 + 1 :]}"
    text = " ".join(_substance(text)) or text
    if (lead := _LEAD_IN.match(text)) and is_small_talk(lead[0]):
        text = text[lead.end() :]
    text = MASK.sub(lambda mask: kind_of_mask(mask[0]), text)
    return " ".join(_CODE.sub("0", text).lower().split())


def _substance(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE.split(text) if not is_small_talk(sentence)]


def _asks_for_more(sentence: str) -> bool:
    """“Can you check that again?” asks, but names nothing."""
    if not _ASKS.search(sentence) or _ANSWERS.search(sentence):
        return False
    phrases = phrases_in(_VAGUE.sub("", sentence.lower()))
    return len(phrases) > 1 or not "".join(phrases).isascii()
