"""Places texts in one space: mostly by meaning, where a model can read them, and by wording."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from coverage_core.discovery.candidates import Mode, Progress
from coverage_core.discovery.models import DIMENSIONS, Array, embed
from coverage_core.discovery.turns import LONGEST, UNSPACED, is_latin

Sparse = Any  # a SciPy CSR array
NOISE = -1  # in place of a group's number

_WORDING_SHARE = 0.2
_BILINGUAL = 0.05  # from this share of a second script, wording would only keep the two apart
# The mean of a few texts is mostly their topics, so it is diluted by so many blank ones.
_BLANKS_BY_SIZE = (100, 500), (300, 10)
_STRICTER_BY_SIZE = (100, 500), (1.25, 1)  # what is left of it makes all texts more alike
_FOCUS = 0.45
_FEW_EXAMPLES = 50  # so many teach only half as much
_RUNS = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)")
_STEM = 4


class _Wording(NamedTuple):
    dimensions: int
    rarity: float  # the power of the IDF: lower, and names of things weigh less
    too_far: float


_BESIDE_A_MODEL = _Wording(128, 0.7, 0.32)
_ALONE = _Wording(384, 0.5, 0.22)  # without a model, alike texts are less similar


def unit(rows: Array) -> Array:
    """Scale each row to length 1. A row of zeros stays as it is."""
    scaled: Array = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
    return scaled


def membership(groups: Array, count: int | None = None) -> Sparse:
    """Return a row for each group: `membership(groups) @ rows` adds up the rows of its members."""
    members = np.flatnonzero(groups != NOISE)
    shape = groups.max() + 1 if count is None else count, len(groups)
    return sparse.csr_array((np.ones(len(members), np.float32), (groups[members], members)), shape)


def _terms(text: str) -> list[str]:
    """List words and their beginnings or, where there are no spaces, characters and pairs."""
    found: list[str] = []
    for characters, word in _RUNS.findall(text[:LONGEST].casefold()):
        if word:
            found += word, word[:_STEM] + "~"
        else:
            found += *characters, *map(str.__add__, characters, characters[1:])
    return found


class Space:
    """A space is fitted to the texts in `sample`. What they all have in common is taken off.

    A text that is less similar to a narrow topic than `too_far` is not about it.
    """

    def __init__(
        self,
        texts: Sequence[str],
        sample: Array,
        mode: Mode,
        cache: Path | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._texts = texts
        self._focus: Array | None = None
        self._latin = np.array(list(map(is_latin, texts)))
        self._read = self._latin if mode == "english" else np.full(len(texts), mode != "offline")
        self._meanings = np.zeros((len(texts), DIMENSIONS * (mode != "offline")), np.float16)
        if self._read.any():
            readable = self._at(np.flatnonzero(self._read))
            self._meanings[self._read] = embed(readable, mode, cache, progress)
        mixed = _BILINGUAL < self._latin[sample].mean() < 1 - _BILINGUAL
        self._wording_share = 0.0 if mixed and mode == "multilingual" else _WORDING_SHARE
        read = self._read[sample].mean() >= 0.5
        dimensions, rarity, too_far = _BESIDE_A_MODEL if read else _ALONE
        self.too_far = too_far * float(np.interp(len(sample), *_STRICTER_BY_SIZE))
        self._counter = CountVectorizer(analyzer=_terms, binary=True, dtype=np.float32)
        held = self._counter.fit_transform([*self._at(sample), "0"])[:-1]  # it needs some term
        holders = np.asarray(held.sum(axis=0)).ravel()
        weights = (1 + np.log((1 + len(sample)) / (1 + holders))) ** rarity
        self._weights = (weights * (holders > 1)).astype(np.float32)
        size = min(dimensions, *held.shape)
        _, strengths, axes = randomized_svd(self._weighted(held), size, n_iter=3, random_state=0)
        self._axes = axes.T * (strengths > 1e-3)
        self._centres = [self._centre(part, self._latin[sample]) for part in self._parts(sample)]

    def __getitem__(self, chosen: Array) -> Array:
        """Return vectors of length 1, or of zeros for a text that is like no other."""
        script = self._latin[chosen].astype(int)
        meaning, wording = (
            unit(part - centres[script] * part.any(axis=1, keepdims=True))
            for part, centres in zip(self._parts(chosen), self._centres, strict=True)
        )
        share = self._wording_share
        vectors = unit(np.hstack([meaning * (1 - share) ** 0.5, wording * share**0.5]))
        return vectors if self._focus is None else unit(vectors @ self._focus)

    def learn_from(self, examples: Array, topics: Array) -> None:
        """From here on, play down the ways in which the examples of one topic differ."""
        vectors, members = self[examples], membership(topics)
        means = members @ vectors / members.sum(axis=1).clip(min=1)[:, None]
        differences = vectors - means[topics]
        spread = differences.T @ differences / (len(vectors) - len(set(topics)) + _FEW_EXAMPLES)
        variances, axes = np.linalg.eigh(spread * len(spread))
        self._focus = axes / np.sqrt(1 + _FOCUS * variances.clip(min=0))

    def _at(self, chosen: Array) -> list[str]:
        return [self._texts[index] for index in chosen]

    def _parts(self, chosen: Array) -> tuple[Array, Array]:
        meanings = self._meanings[chosen].astype(np.float32)
        held = self._counter.transform(self._at(chosen))
        return meanings, unit(self._weighted(held) @ self._axes)

    def _weighted(self, held: Sparse) -> Sparse:
        return normalize(held.multiply(self._weights).tocsr())

    @staticmethod
    def _centre(part: Array, latin: Array) -> Array:
        """Return one for each script, so that texts do not gather by their language."""
        blanks = int(np.interp(len(part), *_BLANKS_BY_SIZE))
        return np.array([part[s].sum(axis=0) / (int(s.sum()) + blanks) for s in (~latin, latin)])
