"""Turns a group of requests into a candidate that a person can judge, and draws all of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, count

import numpy as np

from coverage_core.discovery.candidates import Candidate, Growth
from coverage_core.discovery.models import Array
from coverage_core.discovery.naming import id_for, key_phrases, names_for
from coverage_core.discovery.requests import Request, volume_of
from coverage_core.discovery.space import Space, unit
from coverage_core.discovery.turns import LONGEST, phrases_in
from coverage_core.skillmap.model import SkillMap

_WEEK = 7 * 86_400
_MOST_READ = 300  # texts of a group
_MOST_COMPARED = 6_000  # texts that show how rare a phrase is
_MOST_QUERIES = 20
_MOST_TOOLS = 5
_MOST_POINTS = 600
_FEWEST_POINTS = 8


class Describer:
    """Describes groups of texts. `requests` holds those that each of the texts stands for."""

    def __init__(
        self,
        texts: Sequence[str],
        requests: Sequence[Sequence[Request]],
        space: Space,
        skill_map: SkillMap,
    ) -> None:
        self._texts, self._requests, self._space, self._map = texts, requests, space, skill_map
        self._taken = {skill.id for skill in skill_map.skills}
        self._compared = texts[:_MOST_COMPARED]
        self._phrases = Counter(phrase for text in self._compared for phrase in phrases_in(text))
        times = [request.time for alike in requests for request in alike if request.time]
        self._start, self._end = min(times, default=0), max(times, default=0)
        self._total = sum(map(volume_of, requests))

    def candidate(self, members: Array, nearest_skill: str | None) -> Candidate:
        """Describe one group, under an id that no skill and no earlier group has."""
        requests = [request for index in members for request in self._requests[index]]
        read = members[:_MOST_READ]
        typed = [_plainest(self._requests[index])[:LONGEST] for index in read]
        vectors = self._space[read]
        typical = vectors @ unit(vectors.sum(axis=0, keepdims=True))[0]
        queries = [typed[index] for index in _varied(vectors, typical)]
        texts = [self._texts[index] for index in read]
        phrases = key_phrases(texts, queries, self._phrases, len(self._compared))
        by_typicality = [typed[index] for index in np.argsort(-typical, kind="stable")]
        return Candidate(
            *self._id_and_name(by_typicality, phrases),
            requests=volume_of(requests),
            share=100 * volume_of(requests) / self._total,
            growth=self._growth(requests),
            phrases=phrases,
            queries=queries,
            tools=self._tools(requests),
            nearest_skill=nearest_skill,
        )

    def picture(self) -> list[tuple[float, float, str]]:
        """Lay a sample of the texts out on a plane, with alike ones close together."""
        from sklearn.manifold import TSNE

        texts = self._texts[:_MOST_POINTS]
        vectors = self._space[np.arange(len(texts))]
        # t-SNE crashes the whole process on points that all lie in one place.
        if len(texts) < _FEWEST_POINTS or vectors.shape[1] < 2 or np.ptp(vectors, 0).max() < 1e-4:
            return []
        layout = TSNE(perplexity=min(20, len(texts) / 4), max_iter=350, angle=0.8, random_state=0)
        places = np.nan_to_num(layout.fit_transform(vectors)).tolist()
        return [(x, y, text) for (x, y), text in zip(places, texts, strict=True)]

    def _id_and_name(self, queries: list[str], phrases: list[str]) -> tuple[str, str]:
        names = list(names_for(queries))
        # An id is typed, so the key phrase does for it where that is the heart of the name.
        short = [(id_for(p), names[0]) for p in phrases[:1] if " " in p and p in names[0].lower()]
        plain = ((id_for(name), name) for name in names[:10])
        numbered = ((f"{id_for(names[0]) or 'topic'}-{n}", names[0]) for n in count(2))
        found = next(p for p in chain(short, plain, numbered) if p[0] and p[0] not in self._taken)
        self._taken.add(found[0])
        return found

    def _growth(self, requests: Iterable[Request]) -> Growth | None:
        if self._end - self._start < 2 * _WEEK - 86_400:
            return None
        weeks_ago: Counter[float] = Counter()
        for request in requests:
            if request.time:
                weeks_ago[(self._end - request.time) // _WEEK] += request.weight or 1
        return Growth(weeks_ago[1], weeks_ago[0])

    def _tools(self, requests: Iterable[Request]) -> dict[str, int]:
        called: Counter[str] = Counter()
        for request in requests:
            for tool in request.tools:
                called[tool] += request.weight or 1
        shown = [tool for tool in sorted(called) if not self._map.ignores(tool)]
        return {
            tool: called[tool] for tool in sorted(shown, key=lambda t: -called[t])[:_MOST_TOOLS]
        }


def _plainest(alike: Iterable[Request]) -> str:
    return min((len(request.text), request.text) for request in alike)[1]


def _varied(vectors: Array, typical: Array) -> list[int]:
    """Choose the most typical, and then those that are typical and unlike the ones before."""
    repeats = np.zeros(len(vectors))
    chosen: list[int] = []
    for _ in range(min(_MOST_QUERIES, len(vectors))):
        chosen.append(int(np.argmax(typical - 0.6 * repeats)))
        repeats = np.maximum(repeats, vectors @ vectors[chosen[-1]])
        repeats[chosen] = np.inf
    return chosen
