"""Reads users' words without a model: what asks for something, and what is only small talk.

The word lists are English and Chinese.
"""

import re
from collections.abc import Iterator, Sequence

from coverage_core.ingest.masking import MASK, kind_of_mask

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Japanese, Chinese, Korean
LONGEST = 400  # characters of a query that are read
_MOST_TURNS = 30
_MOST_READ = 5 * LONGEST
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_LEAD_IN = re.compile(r"[^,:，]{1,20}[,:，](?=.{4})")
_SMALL_TALK = re.compile(
    r"""(?:\b(?:hi|hello|hey|hiya|howdy|there|good|morning|afternoon|evening|night|day|bye|goodbye
    |thanks?|thx|cheers|you|so|very|much|a\ lot|for\ (?:your|the)\ help|yes|yeah|yep|nope|ok|okay
    |sure|alright|fine|great|perfect|cool|nice|please|sorry|got\ it|i\ see|sounds|that['’]?s\ all
    |that\ is\ all|go\ ahead|correct|right|lol|hm+|haha|how\ are|anyone|see|quick\ question
    |no\ (?:problem|worries|(?:more|other|further)\ questions?)|nothing\ (?:else|more)|never\ ?mind
    |that(?:['’]s|\ is|\ was|\ will\ be)\ (?:it|everything|helpful)|(?:for\ )?(?:now|today)|again
    |(?:i\ )?(?:really\ )?appreciate\ (?:it|that|your\ help)|have\ a|awesome|understood|take\ care
    |no)\b
    |[你您]好|哈喽|早上好|下午好|晚上好|在吗|在不在|谢谢|多谢|感谢|非常|十分|再见|拜拜|可以|不用|不需要
    |(?:暂时)?没有?(?:什么|啥)?(?:其[他它]|别)?的?(?:问题|疑问|事情?|需要|要问的)?|知道|明白|清楚|了解|收到
    |辛苦|麻烦|不客气|[你您]的(?:帮助|服务|回答|解答|推荐|建议|耐心)|就这[样些]|不错|真是|记[住下]|谢
    |[你您我太很那先的吧嘞哒呢嗯哦噢好对行是啊呀哈啦了嗨喂]|[\W_])*+""",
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
_CLAUSE = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|['’ -])+)")
_WORDS = """a about actually after again all also am an and any anything are as assist assistance at
    be because been before being but by can can't cannot could did didn't do does doesn't don't for
    from get go going got had has have haven't he hello help her here hey hi him his hoping how i
    i'd i'll i'm i've if in instead into is isn't it it's its just kindly know let let's like look
    looking many may me might more much must my need needs no not now of ok okay on one or our out
    please possible really she should so some still sure tell than thank thanks that that's the
    their them then there there's these they this those to too us very want wanted was way we were
    what what's whats when where which who why will with won't wondering would yes you you're
    your"""
FILLERS = frozenset(_WORDS.split())
UNSPACED_FILLERS = re.compile(
    "[你您]好|请问|麻烦|谢谢|[一这那][下个家]|什么|怎么[样办]?|多少|可以|知道|告诉|有没有"
    "|哪[里些儿个]?|(?<![没所])有|(?<![现正])在"
    "|[我你您它的了吗呢吧啊呀么啥请帮想给是和再就都还也那这把从]"
)
_ARTICLES = frozenset(["a", "an", "the", "my", "our", "some", "this"])
_LATIN = re.compile("[A-Za-z\u00c0-\u024f]")
_OTHER = re.compile(f"[\u0370-\u1dff{UNSPACED}]")


def is_latin(text: str) -> bool:
    """Tell whether most of a text is in the Latin alphabet. A Chinese character counts as three."""
    return text.isascii() or len(_LATIN.findall(text)) >= 3 * len(_OTHER.findall(text))


def is_small_talk(text: str) -> bool:
    """Tell whether a text only greets, thanks or agrees."""
    return bool(_SMALL_TALK.fullmatch(text[:LONGEST]))


def asking_turns(turns: Sequence[str]) -> list[str]:
    """Return the first turn of any substance, and the parts of later ones that ask for more."""
    if len(turns) < 2:
        return list(turns)
    asked: list[str] = []
    for turn in turns[:_MOST_TURNS]:
        sentences = _substance(turn[:_MOST_READ])
        if kept := list(filter(_asks_for_more, sentences)) if asked else sentences:
            asked.append(" ".join(kept))
    return list(dict.fromkeys(asked)) or [turns[0]]


def gist(text: str) -> str:
    """Return a form in which requests are equal if only greetings, ids and masks differ."""
    if len(text) > LONGEST:  # around pasted material, the request stands first or last
        text = f"{text[: LONGEST // 2]} {text[-LONGEST // 2 + 1 :]}"
    text = " ".join(_substance(text)) or text
    if (lead := _LEAD_IN.match(text)) and is_small_talk(lead[0]):
        text = text[lead.end() :]
    text = MASK.sub(lambda mask: kind_of_mask(mask[0]), text)
    return " ".join(_CODE.sub("0", text).lower().split())


def phrases_in(text: str) -> set[str]:
    """Find the short runs of words in a lower-case text that have no filler at either end."""
    found: set[str] = set()
    for characters, words in _CLAUSE.findall(text.replace("’", "'")):
        for run in UNSPACED_FILLERS.split(characters):
            found.update(run[start:end] for start, end in _spans(len(run), 2, 6))
        parts = [word.strip("'-") for word in words.split() if word not in _ARTICLES]
        solid = [len(word) > 1 and word not in FILLERS and not word.isdigit() for word in parts]
        spans = _spans(len(parts), 1, 3)
        found.update(" ".join(parts[a:b]) for a, b in spans if solid[a] and solid[b - 1])
    return found


def _spans(length: int, shortest: int, longest: int) -> Iterator[tuple[int, int]]:
    for size in range(shortest, longest + 1):
        yield from ((start, start + size) for start in range(length - size + 1))


def _substance(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE.split(text) if not is_small_talk(sentence)]


def _asks_for_more(sentence: str) -> bool:
    """“Can you check that again?” asks, but names nothing."""
    if not _ASKS.search(sentence) or _ANSWERS.search(sentence):
        return False
    phrases = phrases_in(_VAGUE.sub("", sentence.lower()))
    return len(phrases) > 1 or not "".join(phrases).isascii()
