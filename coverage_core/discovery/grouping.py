"""Sorts texts into known topics, new groups and noise.

Some texts are anchors: the map's own, and requests whose calls show their skill. They are
clustered together with the rest, because no fixed similarity for "known" holds from one kind of
traffic to the next. Clusters with next to no anchors start new groups. Then all groups compete for
the texts, as in k-means, and new ones that do not hold together are given up.
"""

import numpy as np

from coverage_core.discovery.candidates import SMALLEST
from coverage_core.discovery.clustering import Neighbours, clusters
from coverage_core.discovery.models import Array
from coverage_core.discovery.space import NOISE, membership, unit

_CLUSTERS_PER_KNOWN = 1.3  # at least, so that a rare new topic does not hide in a known one
_STRAY = 0.3  # a new cluster may hold this much of its fair share of anchors, or of one topic's
_FIT = 0.6  # of a cluster's usual similarity; below it, an anchor is only passing by
_NEIGHBOURS_SAY = 0.3
_TIGHT = 0.65  # how similar a text usually is to its group, where topics are narrow
_CLAIMING = 3  # so many of one topic's examples make a cluster known, however large it is
# Two groups' cosine, plus twice the share of one's links that lead to the other. A few texts are
# always cut up, even if they have one topic, so their groups are joined more readily.
_SAME_TOPIC_BY_SIZE = (100, 500), (0.7, 1.0)
_FIRM = 0.4  # the share of its links that stay inside a new group
_FIRM_BESIDE_KNOWN = 0.55
_PER_SIZE = 0.11
_ROUNDS = 6


class Grouping:
    """`groups` has a number for each vector: that of a known topic, a higher one, or NOISE.

    `anchors` gives each anchor's topic, of which there are `topics`, and NOISE for other texts.
    `examples` is true for the anchors that come from the map, and `gaps` for requests whose calls
    hint at a missing skill.
    """

    def __init__(
        self,
        vectors: Array,
        anchors: Array,
        examples: Array,
        gaps: Array,
        topics: int,
        too_far: float,
    ) -> None:
        self._vectors, self._examples, self._too_far = vectors, examples, too_far
        self._gaps, self._neighbours = gaps, Neighbours(vectors)
        self._blended = vectors + _NEIGHBOURS_SAY * (self._neighbours.averaged(vectors) - vectors)
        # A topic can have several groups. Each of the known groups has its topic's number here.
        self._anchors, self._topic_of = anchors.copy(), list(range(topics))
        self._least_similar = too_far
        groups = self._settle(self._start(), 3)
        for _ in range(_ROUNDS):
            thinned = self._thinned(groups)
            if np.array_equal(thinned, groups):
                break
            groups = self._settle(thinned, 2)
        self._centres = self._centres_of(groups)
        firm = self._measure(groups)[1][len(self._topic_of) :] >= 0
        new = np.where(firm, topics + np.arange(len(firm)), NOISE)
        self._numbers = np.r_[self._topic_of, new, NOISE].astype(int)
        self.groups: Array = self._numbers[groups]

    def place(self, vectors: Array) -> Array:
        """Find the groups of texts that took no part."""
        groups: Array = self._numbers[self._or_noise(*self._closest(vectors, self._centres))]
        return groups

    def _start(self) -> Array:
        if len(self._vectors) < SMALLEST or not self._vectors.any():
            return self._anchors
        fewest = round(_CLUSTERS_PER_KNOWN * len(self._topic_of))
        found = clusters(self._vectors, self._neighbours, self._anchors, fewest)
        anchored, size = self._anchors != NOISE, np.bincount(found)
        others = membership(np.where(self._examples, NOISE, found), len(size))
        sums = others @ self._vectors
        usual = np.linalg.norm(sums, axis=1) / others.sum(axis=1).clip(min=1)
        fits = np.sum(self._vectors * unit(sums)[found], axis=1) >= _FIT * usual[found]
        by_topic = membership(self._anchors, len(self._topic_of) + 1).T
        held = (membership(found).multiply(fits) @ by_topic).toarray()  # by cluster and topic
        shown = (membership(found).multiply(fits & self._examples) @ by_topic).toarray()
        enough = np.clip(_STRAY * (self._examples @ by_topic), 0.5, _CLAIMING)
        new = (held.sum(axis=1) <= _STRAY * size * anchored.mean()) & (shown < enough).all(axis=1)
        # Where calls are known, they tell a missing skill from a known one better than wording.
        new |= (np.bincount(found, self._gaps) > held.sum(axis=1)) & (shown < _CLAIMING).all(axis=1)
        # A broad skill leads in several clusters, and no one centre could stand for them all.
        for cluster, topic in enumerate(held.argmax(axis=1).tolist()):
            if not new[cluster] and held[cluster, topic] > 1 and held[:, topic].argmax() != cluster:
                self._anchors[(found == cluster) & (self._anchors == topic)] = len(self._topic_of)
                self._topic_of.append(topic)
        return np.where(new[found] & ~anchored, len(self._topic_of) + found, self._anchors)

    def _settle(self, groups: Array, steps: int) -> Array:
        """Take steps of k-means in which the anchors stay put."""
        for _ in range(steps):
            centres = self._centres_of(self._renumbered(groups))
            closest, similarity = self._closest(self._blended, centres)
            # Where topics are broad, even their own texts lie far from the centre.
            tightness = min(float(np.median(similarity)) / _TIGHT, 1)
            self._least_similar = self._too_far * tightness**3
            free = self._anchors == NOISE
            groups = np.where(free, self._or_noise(closest, similarity), self._anchors)
        return self._renumbered(groups)

    def _closest(self, vectors: Array, centres: Array) -> tuple[Array, Array]:
        """Return the group of each text's nearest centre or example, and how similar that is."""
        similarity = vectors @ np.vstack([centres, self._vectors[self._examples]]).T
        groups = np.r_[: len(centres), self._anchors[self._examples]][similarity.argmax(axis=1)]
        return groups, similarity.max(axis=1)

    def _or_noise(self, groups: Array, similarity: Array) -> Array:
        return np.where(similarity > self._least_similar, groups, NOISE)

    def _thinned(self, groups: Array) -> Array:
        """Join new groups to their twins and give up loose ones, but never two neighbours."""
        likeness, firmness = self._measure(groups)
        nearest, best = likeness.argmax(axis=1), likeness.max(axis=1)
        same = np.interp(len(groups), *_SAME_TOPIC_BY_SIZE)
        twins = [(n, nearest[n]) for n in np.argsort(-best) if best[n] > same]
        loose = [(n, NOISE) for n in np.argsort(firmness) if firmness[n] < 0]
        thinned, touched = groups.copy(), set[int]()
        for number, fate in twins + loose:
            if number >= len(self._topic_of) and touched.isdisjoint((number, nearest[number])):
                thinned[groups == number] = fate
                touched.update((number, nearest[number]))
        return thinned

    def _measure(self, groups: Array) -> tuple[Array, Array]:
        """Return how alike the groups are, and how far each is above the bar for a new one."""
        members = membership(groups, self._count(groups))
        sums, sizes = members @ self._vectors, members.sum(axis=1)
        pairs = np.maximum(sizes * (sizes - 1), 1)
        cohesion = np.maximum((np.square(sums).sum(axis=1) - sizes) / pairs, 0.01)
        topics = sums / (np.maximum(sizes, 1) * np.sqrt(cohesion))[:, None]  # cleared of chance
        links = members @ self._neighbours.near
        totals = np.maximum(links.sum(axis=1), 1e-6)
        shares = (links @ members.T).toarray() / totals[:, None]
        likeness = topics @ topics.T * np.outer(sizes > 1, sizes > 1) + 2 * shares
        np.fill_diagonal(likeness, -1)
        bar = _FIRM
        if known := len(self._topic_of):
            # Beside a large known group, it may be a splinter of it.
            beside = likeness[:, :known].argmax(axis=1)
            bar = _FIRM_BESIDE_KNOWN + _PER_SIZE * np.log(sizes[beside].clip(1, 150) / 20)
            # A splinter would have its share of neighbours whose calls show a skill.
            called = (self._anchors != NOISE) & ~self._examples
            bar -= 2 * (called.mean() - links @ called / totals)
        firmness = shares.diagonal() + 0.3 * (cohesion - 0.45) - bar  # chatter has little cohesion
        return likeness, np.where(sizes < SMALLEST, -1, firmness)

    def _centres_of(self, groups: Array) -> Array:
        return unit(membership(groups, self._count(groups)) @ self._vectors)

    def _count(self, groups: Array) -> int:
        return max(int(groups.max()) + 1, len(self._topic_of), 1)

    def _renumbered(self, groups: Array) -> Array:
        groups, new = groups.copy(), groups >= len(self._topic_of)
        groups[new] = len(self._topic_of) + np.unique(groups[new], return_inverse=True)[1]
        return groups
