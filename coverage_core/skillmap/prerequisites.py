"""Prerequisites as people type them: `S1, (S2 or S3)`, `S1、S2`, `S1 + S2/S3`, `S1-S4`."""

import re
import unicodedata
from collections.abc import Mapping
from itertools import product

from coverage_core.language import tr

_SIGNS = {
    ",": r"[,;、\n]",
    "&": r"\band\b|&&?|\+|并且|以及|和|与|且|及",
    "|": r"\bor\b|\|\|?|/|或者|或",
    "(": r"[(\[【]",
    ")": r"[)\]】]",
}
_MOST_TOKENS = 400
_MOST_CLAUSES = 200

_Clauses = list[list[str]]  # all of these; of an inner list, any one
_Token = tuple[str, str]  # a sign or "id", and its text


class PrerequisiteParser:
    """Reads the prerequisites in a spreadsheet's cell, given the ids and names of its skills."""

    def __init__(self, names_by_id: Mapping[str, str | None]) -> None:
        self._ids = list(names_by_id)
        self._by_spelling = {_folded(name): id for id, name in names_by_id.items() if name}
        self._by_spelling |= {_folded(id): id for id in self._ids}
        # Names come before signs, because a name may hold "and" or "和".
        known = "|".join(map(re.escape, sorted(self._by_spelling, key=len, reverse=True)))
        self._pieces = re.compile(
            rf"((?<![\w.-])(?:{known or '$^'})(?![\w-]|\.\w)|{'|'.join(_SIGNS.values())})",
            re.IGNORECASE | re.ASCII,
        )

    def read(self, cell: str) -> list[str | list[str]]:
        """Return a cell as `depends_on`. Raise `ValueError` if it could mean two things."""
        tokens = self._tokens(cell)
        try:
            if len(tokens) > _MOST_TOKENS:
                raise ValueError
            clauses = _group(tokens)
            if tokens:
                raise ValueError
        except (ValueError, RecursionError):
            raise ValueError(
                tr(
                    "The prerequisites “{cell}” are not clear. Use brackets, as in "
                    "“S1, (S2 or S3)”.",
                    cell=cell[:100],
                )
            ) from None
        different = dict.fromkeys(tuple(dict.fromkeys(clause)) for clause in clauses)
        return [clause[0] if len(clause) == 1 else list(clause) for clause in different]

    def _tokens(self, cell: str) -> list[_Token]:
        tokens: list[_Token] = []
        for piece in self._pieces.split(unicodedata.normalize("NFKC", cell)):
            text = piece if piece == "\n" else piece.strip().strip(":.。")
            signs = (sign for sign, regex in _SIGNS.items() if re.fullmatch(regex, text, re.I))
            if sign := next(signs, None):
                tokens.append((sign, text))
            elif text:
                tokens += [("id", id) for id in self._meant(text)]
            if len(tokens) > 3 and tokens[-3:-1] == [("(", "("), tokens[-4]] and sign == ")":
                del tokens[-3:]  # an id, and its name in brackets
            elif len(tokens) > 1 and tokens[-1] == tokens[-2] and not sign:
                del tokens[-1]
        return tokens

    def _meant(self, text: str) -> list[str]:
        """Read an id, a name or a range of ids. Other text stays, for the map's check to report."""
        if text in self._ids or _folded(text) in self._by_spelling:
            return [text if text in self._ids else self._by_spelling[_folded(text)]]
        ends = [self._by_spelling.get(_folded(end)) for end in re.split(r"[-–]", text)]
        if len(ends) == 2 and ends[0] and ends[1]:
            return self._ids[self._ids.index(ends[0]) : self._ids.index(ends[1]) + 1] or [text]
        return [text]


def _group(tokens: list[_Token]) -> _Clauses:
    """Consume tokens up to a closing bracket. A comma binds less tightly than "and" and "or"."""
    clauses: _Clauses = []
    while tokens and tokens[0][0] != ")":
        if tokens[0][0] in (",", "&"):
            del tokens[0]
        else:
            clauses += _chain(tokens)
    return clauses


def _chain(tokens: list[_Token]) -> _Clauses:
    operands, signs = [_operand(tokens)], set()
    while tokens and tokens[0][0] in ("&", "|"):
        signs.add(tokens.pop(0)[0])
        operands.append(_operand(tokens))
    if len(signs) > 1:
        raise ValueError
    if "|" not in signs:
        return [clause for operand in operands for clause in operand]
    clauses: _Clauses = [[]]
    for operand in operands:  # (A and B) or C is (A or C) and (B or C)
        clauses = [left + right for left, right in product(clauses, operand)]
        if len(clauses) > _MOST_CLAUSES:
            raise ValueError
    return clauses


def _operand(tokens: list[_Token]) -> _Clauses:
    sign, text = tokens.pop(0) if tokens else ("", "")
    if sign == "id":
        return [[text]]
    clauses = _group(tokens) if sign == "(" else []
    if not clauses or not tokens:
        raise ValueError
    del tokens[0]
    return clauses


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()
