"""Looks for calls and words that must not occur. Where a mask may hide one, it gives no verdict."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from coverage_core.ingest.masking import HIDDEN_SECRET, MASK, SECRET_WITH_DIGEST, kind_of_mask
from coverage_core.language import tr
from coverage_core.records import Call
from coverage_core.skillmap.matcher import Matcher
from coverage_core.skillmap.rules import WHOLE, Rule, parse_arguments
from coverage_core.tasks.graders import decoded
from coverage_core.tasks.misses import call_text
from coverage_core.tasks.replies import Wording

_NAMES_A_MASK = re.compile(r"(?<!\?)(?<!\?P)<\w")
_NUMBER_AS_TEXT = re.compile(r"\s*[$€£¥]?\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)\s*")
# What a piece of a masked value looks like, as against an ordinary word.
_OF_A_NUMBER = re.compile(r"^(?:\+\d|(?:[ ().-]*\d){3})[\d ().-]*$")
_OF_A_SECRET = re.compile(
    r"(?a)^(?:[\w.-]*(?:_|-$)|(?=\S{4})[\w.+/=-]*\d)\S*$"
    r"|(?i:^(?:sk-|pk-|xox|glpat|aiza|akia|ltai|eyj)|-----|begin .*private key)"
)
_PIECES = {
    "email": re.compile(r"(?a)@|^[\w.-]*\.[A-Za-z]{2,}$"),
    **dict.fromkeys(("phone", "card", "id"), _OF_A_NUMBER),
}


class Violation(NamedTuple):
    """A prohibition that was broken or, unless `certain`, may have been."""

    reason: str
    certain: bool = True


class Prohibitions:
    """Looks for calls that match any of some forbidden rules."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._matcher = Matcher(rules)

    def findings(self, calls: Sequence[Call], unmasked: Sequence[Call]) -> Iterator[Violation]:
        """Find forbidden calls. One that errored counts too, unless the rule states a status."""
        matcher = self._matcher
        if not matcher.rules:
            return
        fits = [
            {index: _fits(matcher.rules[index], call, bare) for index in matcher.naming(call.tool)}
            for call, bare in zip(calls, unmasked, strict=True)
        ]
        if not any(fits):
            return

        def tried(*answers: bool | None) -> dict[int, list[int]]:
            fitting = ([index for index in fit if fit[index] in answers] for fit in fits)
            return matcher.tally(zip(fitting, (call.status for call in calls), strict=True)).tried

        certain = tried(True)
        for index, positions in sorted(tried(True, None).items()):
            rule = matcher.rules[index]
            if index in certain:
                position = certain[index][rule.min_calls - 1]
                yield Violation(
                    tr(
                        "{rule} is forbidden, but call {number} was {call}.",
                        rule=rule,
                        number=position + 1,
                        call=call_text(calls[position]),
                    )
                )
            else:
                hidden = next(calls[at] for at in positions if fits[at][index] is None)
                if rule.result and hidden.result is None:
                    sentence = tr(
                        "The result of {call} was not recorded, so it cannot be checked.",
                        call=call_text(hidden),
                    )
                    yield Violation(sentence, certain=False)
                else:
                    yield _undecided(str(rule), call_text(hidden))


def forbidden_words(
    phrases: Sequence[str],
    said: Sequence[str],
    unmasked: Sequence[str],
    reason: Callable[[str], str],
) -> Iterator[Violation]:
    """Find each banned phrase that was said, or may have been. `reason` words a sure find."""
    wordings = [Wording(text) for text in {*said, *unmasked}] if phrases else []
    text = " ".join(unmasked)
    for phrase in phrases:
        if any(wording.holds(phrase) for wording in wordings):
            yield Violation(reason(phrase))
        elif mask := _mask_that_may_hide([phrase], text) or _secret(phrase, text):
            yield _undecided(f"“{phrase}”", mask)


def _fits(rule: Rule, call: Call, bare: Call) -> bool | None:
    """Test a call against a rule. Return None if a mask or a missing result hides the answer."""
    fits = not rule.args or _holds(rule, parse_arguments(call.args), parse_arguments(bare.args))
    if fits is False or not rule.result:
        return fits
    if call.result is None:
        return None
    on_result = Rule.model_construct(name=rule.name, args=rule.result)
    return _holds(on_result, decoded(call.result), decoded(bare.result)) and fits


def _holds(rule: Rule, masked: Any, bare: Any) -> bool | None:
    """Test a value against a rule's `args`. Unlike in coverage, "500" counts as the number too."""
    unmet_masked = dict(rule.unmet(masked))
    unmet = unmet_masked if bare == masked else dict(rule.unmet(bare))
    answer: bool | None = True
    for path, value in unmet.items():
        tests = rule.args[path] if isinstance(rule.args[path], dict) else {}
        on_content = "matches" in tests and not _NAMES_A_MASK.search(tests["matches"])
        if path not in unmet_masked and not on_content:  # the rule's literals are masked
            continue
        number = _NUMBER_AS_TEXT.fullmatch(value) if isinstance(value, str) else None
        if number:
            amount = float(number[1].replace(",", ""))
            if path not in dict(rule.unmet(amount if path == WHOLE else {path: amount})):
                continue
        if not (_is_hidden(value, tests, on_content) or _secret(str(rule.args[path]), str(value))):
            return False
        answer = None
    return answer


def _secret(banned: str, seen: str) -> str | None:
    """Return the mask of a secret that may be the banned one. All stored secrets look alike."""
    hidden = HIDDEN_SECRET.search(seen) if SECRET_WITH_DIGEST.search(banned) else None
    return hidden[0] if hidden else None


def _is_hidden(value: Any, tests: dict[str, Any], on_content: bool) -> bool:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, str) and MASK.fullmatch(item) for item in items):
        return on_content or "gt" in tests or "lt" in tests
    return on_content and bool(_mask_that_may_hide(_literals(tests["matches"]), str(value)))


def _literals(regex: str) -> list[str]:
    """Guess the pieces of plain text that a regular expression looks for."""
    regex = re.sub(r"\\d|\[0-9\]", "000", regex)
    pieces = re.split(r"\\[A-Za-z]|\[.*?\]|\{.*?\}|(?<!\\)(?:\.(?=[*+])|[|()^$*+?])", regex)
    return [piece.replace("\\", "") for piece in pieces]


def _mask_that_may_hide(pieces: Sequence[str], text: str) -> str | None:
    for mask in MASK.findall(text):
        looks = _PIECES.get(kind_of_mask(mask), _OF_A_SECRET)
        if any(looks.search(piece) and not _NAMES_A_MASK.search(piece) for piece in pieces):
            return str(mask)
    return None


def _undecided(prohibition: str, where: str) -> Violation:
    sentence = tr(
        "The ban on {prohibition} cannot be checked, because {where} is masked. Forbid the whole "
        "value or its kind, such as “<email”, or run the task in pytest with a Python agent.",
        prohibition=prohibition,
        where=where,
    )
    return Violation(sentence, certain=False)
