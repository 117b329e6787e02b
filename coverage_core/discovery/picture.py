"""Lays a sample of the queries out on a plane, with alike ones close together."""

from typing import NamedTuple

import numpy as np
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from coverage_core.discovery.finding import SkillSearch

_MOST_POINTS = 800
_FEWEST_POINTS = 8


class Point(NamedTuple):
    x: float
    y: float
    query: str
    skill: str
    candidate: str


def picture(finding: SkillSearch) -> list[Point]:
    chosen = np.arange(min(len(finding.sorting.texts), _MOST_POINTS))
    vectors = finding.sorting.space[chosen]
    if len(chosen) < _FEWEST_POINTS or vectors.shape[1] < 2 or not vectors.any():
        return []
    layout = TSNE(perplexity=min(30, len(chosen) / 4), max_iter=400, random_state=0)
    with threadpool_limits(1):
        places = layout.fit_transform(vectors).tolist()
    texts = zip(places, finding.sorting.texts, finding.skill_of, finding.candidate_of, strict=False)
    return [Point(x, y, *about) for (x, y), *about in texts]
