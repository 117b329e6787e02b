"""Matches queries to skills by their wording alone, for requests whose calls do not tell.

It needs no model, so demand works offline and at production sizes. It errs towards no match:
a wrong match would count a request as proved.
"""

import numpy as np
from sklearn.preprocessing import normalize

from coverage_core.discovery.anchors import known_topics
from coverage_core.discovery.arrays import membership
from coverage_core.discovery.terms import TermWeights
from coverage_core.discovery.turns import gist
from coverage_core.skillmap.model import SkillMap

_CLOSE_ENOUGH = 0.4  # to all of a skill's texts together
_CLEAR_LEAD = 0.2  # over the next skill
_VERBATIM = 0.9  # to one of its texts
_QUERIES_AT_ONCE = 5_000


def skills_asked_for(queries: list[str], skill_map: SkillMap) -> list[str | None]:
    """A request for a planned or retired skill matches none."""
    topics = known_topics(skill_map.skills, skill_map)
    texts = [text for topic in topics for text in topic.texts]
    if not texts or not queries:
        return [None] * len(queries)
    ids = list(dict.fromkeys(topic.skill for topic in topics))
    owners = np.array([ids.index(topic.skill) for topic in topics for _ in topic.texts])
    active = {skill.id for skill in skill_map.active}
    gists = list(map(gist, queries))
    distinct = list(dict.fromkeys(gists))
    asked: dict[str, str | None] = {}
    parts = -(-len(distinct) // _QUERIES_AT_ONCE)
    for some in (distinct[part::parts] for part in range(parts)):
        rows = TermWeights(texts + some, rarity=1).rows
        examples, asking = rows[: len(texts)], rows[len(texts) :]
        scores = (asking @ normalize(membership(owners) @ examples).T).toarray()
        pairs = (asking @ examples.T).tocoo()
        same = pairs.data >= _VERBATIM
        scores[pairs.row[same], owners[pairs.col[same]]] = 1
        second, best = np.sort(np.pad(scores, ((0, 0), (1, 0))), axis=1)[:, -2:].T
        sure = (best >= _CLOSE_ENOUGH) & (best - second >= _CLEAR_LEAD)
        for index, owner in zip(np.flatnonzero(sure), scores[sure].argmax(axis=1), strict=True):
            asked[some[index]] = ids[owner] if ids[owner] in active else None
    return [asked.get(text) for text in gists]
