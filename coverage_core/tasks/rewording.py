"""Seeded changes to a request, in English or Chinese, that leave its key details alone."""

import re
from collections.abc import Iterator, Mapping, Sequence
from random import Random

from coverage_core.ingest.masking import MASK

_HAN = re.compile("[\u4e00-\u9fff]")
# Not a name, an id, or part of an address. The first word of a sentence is no name.
_PLAIN_WORD = re.compile(r"(?:(?<![^\s(])[a-z]|^[A-Z])[a-z]{3,}(?![\w@/-]|\.\w)")
_LEAD_IN = re.compile(r"(?: (?:in|to|for|at|from|on|of|with))? $")

# Characters that sound alike, as a pinyin keyboard offers them.
_HOMOPHONES = (
    "的得 在再 订定 单丹 查察 票漂 退褪 款宽 帮邦 请清 气汽 店电 车彻 消销 号好 到道 么吗 "
    "是事 我窝 想像 要药 有又 天添 哪那 预遇 班般 账帐 需须 以已 做作 问闻 看刊 改该 换唤 付副"
)
_SYNONYMS = (
    "find,look for|show,display|book,reserve|booking,reservation|cancel,call off|change,modify|"
    "buy,purchase|need,require|want,would like|help,assist|cheap,inexpensive|price,cost|"
    "cheapest,least expensive|refund,reimbursement|tell me,let me know|check,look up|"
    "hotel,place to stay|trip,journey|weather,forecast|delete,remove|create,make|fix,repair|"
    "problem,issue|send,dispatch|start,begin|can you,could you|where is,where's|what is,what's|"
    "查询,查找|查一下,看一下|帮我,替我|预订,预约|取消,撤销|修改,更改|购买,选购|便宜,实惠|"
    "价格,价钱|退款,退钱|酒店,宾馆|怎么样,如何|哪里,哪儿|多少钱,什么价|删除,删掉|需要,想要|"
    "告诉我,跟我说|有没有,是否有|什么时候,何时|火车,列车"
)
_ASIDES = {
    "en": (
        "Sorry if this is long, my cat kept me awake.",
        "By the way, my sister recommended you.",
        "I am typing this with one hand, as I am carrying the shopping.",
        "My neighbour is drilling again, so I can hardly think.",
    ),
    "zh": (
        "不好意思，我家猫闹得我没睡好。",
        "对了，是我姐姐推荐我来的。",
        "我正拎着东西，打字有点慢。",
    ),
}
_CORRECTIONS = {
    "en": ("Sorry, I changed my mind: make that {new}.", "Wait, I meant {new}."),
    "zh": ("不好意思，我改主意了，换成{new}。", "等一下，我说错了，应该是{new}。"),
}


def with_typo(text: str, keep: Sequence[str], rng: Random) -> str | None:
    """Make one typo outside the words to keep. Return None if no word is fit for one."""
    sounds = {pair[0]: pair[1] for pair in _HOMOPHONES.split()}
    changes = [(i, i + 1, sounds[letter]) for i, letter in enumerate(text) if letter in sounds]
    for word in _PLAIN_WORD.finditer(text):
        for i in range(word.start() + 1, word.end() - 1):
            changes += [(i, i + 2, text[i + 1] + text[i]), (i, i + 1, "")]
    doubled = [(*han.span(), han[0] * 2) for han in _HAN.finditer(text)]
    return _one_of(changes, text, keep, rng) or _one_of(doubled, text, keep, rng)


def with_synonym(
    text: str, keep: Sequence[str], rng: Random, own: Mapping[str, Sequence[str]]
) -> str | None:
    """Replace a word by a synonym. The user's own, if any, replace the built-in ones."""
    pairs = [(word, other) for word, others in own.items() for other in others]
    for first, second in (pair.split(",") for pair in ([] if own else _SYNONYMS.split("|"))):
        pairs += [(first, second), (second, first)]
    changes = [
        (*found.span(), other.capitalize() if found[0][0].isupper() else other)
        for word, other in pairs
        for found in _occurrences(word, text)
    ]
    return _one_of(changes, text, () if own else keep, rng)


def with_aside(text: str, rng: Random) -> str:
    """Add a sentence that has nothing to do with the request."""
    language = _language_of(text)
    parts = [text, rng.choice(_ASIDES[language])]
    rng.shuffle(parts)
    return ("" if language == "zh" else " ").join(parts)


def correction(text: str, new: str, rng: Random) -> str:
    """Write the turn in which the user changes a detail to `new`."""
    return rng.choice(_CORRECTIONS[_language_of(text)]).format(new=new)


def mentions(text: str, detail: str) -> bool:
    return any(_occurrences(detail, text))


def replaced(text: str, detail: str, other: str) -> str:
    """Replace a detail. If `other` is empty, a preposition before it goes too."""
    for found in reversed(list(_occurrences(detail, text))):
        start, end = found.span()
        text = (text[:start] if other else _LEAD_IN.sub("", text[:start])) + other + text[end:]
    return text.strip()


def _occurrences(words: str, text: str) -> Iterator[re.Match[str]]:
    """Find a phrase as whole words, except in Chinese, which has no spaces."""
    before = r"(?<![A-Za-z0-9])" if words[0].isascii() else ""
    after = r"(?![A-Za-z0-9])" if words[-1].isascii() else ""
    return re.finditer(before + re.escape(words) + after, text, re.IGNORECASE)


def _one_of(
    changes: list[tuple[int, int, str]], text: str, keep: Sequence[str], rng: Random
) -> str | None:
    kept = [found.span() for detail in keep for found in _occurrences(detail, text)]
    kept += (found.span() for found in MASK.finditer(text))
    free = [
        (start, end, new)
        for start, end, new in changes
        if text[start:end] != new and not any(start < to and since < end for since, to in kept)
    ]
    if not free:
        return None
    start, end, new = rng.choice(free)
    return text[:start] + new + text[end:]


def _language_of(text: str) -> str:
    return "zh" if _HAN.search(text) else "en"
