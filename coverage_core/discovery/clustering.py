"""Links each text to those most like it, and clusters that graph by Ward's method."""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster
from sklearn.cluster import ward_tree
from sklearn.metrics import adjusted_rand_score

from coverage_core.discovery.models import Array
from coverage_core.discovery.space import NOISE, Sparse, membership, unit

_ROWS_AT_ONCE = 200
_DIMENSIONS = 192
_MOST = 1_500
_CUTS_TRIED = 50
_SMALLEST_MEAN_SIZE = 5
_NEAR_BY_SIZE = (500, 2_000), (12, 20)  # more neighbours would drown a small topic
# Modularity overlooks small clusters among many: from 40 to 120 clusters, cut up to 10% finer,
# unless there are anchors to tell.
_FINER = (40, 120), (1, 1.1)


class Neighbours:
    """The graph of texts, with each one's `near` neighbours and a `wide` circle of them."""

    def __init__(self, vectors: Array) -> None:
        size = len(vectors)
        near = int(np.clip(1.2 * size**0.5, 1, np.interp(size, *_NEAR_BY_SIZE)))
        nearest, similarity = _nearest(vectors, min(int(2.5 * near), size - 1))
        self.near = _graph(nearest[:, :near], similarity[:, :near])
        self.wide = _graph(nearest, similarity)

    def averaged(self, rows: Array) -> Array:
        """Return, for each text, the mean of its near neighbours' rows."""
        weights = np.maximum(self.near.sum(axis=1), 1e-6)
        averaged: Array = self.near @ rows / weights[:, None]
        return averaged


def clusters(vectors: Array, neighbours: Neighbours, anchors: Array, fewest: int) -> Array:
    """Give each text the number of its cluster.

    The tree is cut where the clusters stand apart best, and are as broad as the anchors' topics.
    """
    smooth = unit(neighbours.averaged(unit(neighbours.averaged(vectors))))
    halfway = unit(vectors + smooth)  # smoothing makes any knot of texts look like a topic
    # Merging only along links keeps the cost linear. A chain through all texts joins the islands.
    links = neighbours.near + sparse.eye_array(len(vectors), k=1)
    axes = np.linalg.eigh(smooth.T @ smooth)[1][:, -_DIMENSIONS:]
    children = ward_tree(smooth @ axes, connectivity=sparse.csr_matrix(links))[0]
    steps = np.arange(len(children), dtype=float)
    tree = np.column_stack([children, steps, np.ones_like(steps)])

    def cut(count: float) -> Array:
        numbers: Array = fcluster(tree, int(count), "maxclust") - 1
        return numbers

    def quality(count: int) -> float:
        groups = cut(count)
        # Alone, the first favours knots of paraphrases, and the second a few broad topics.
        apart = 1.5 * _silhouette(halfway, groups) + _modularity(neighbours, groups)
        return apart + 2 * _agreement(anchors, groups)

    most = np.clip(len(vectors) / _SMALLEST_MEAN_SIZE, 2, _MOST)
    counts = np.geomspace(np.clip(fewest, 2, most), most, _CUTS_TRIED).astype(int)
    best = max(np.unique(counts), key=quality)
    return cut(best if fewest else best * np.interp(best, *_FINER))


def _agreement(anchors: Array, groups: Array) -> float:
    """Tell how well the clusters match the anchors' topics. One topic alone says nothing."""
    topics, found = anchors[anchors != NOISE], groups[anchors != NOISE]
    if not 1 < len(np.unique(topics)) < len(topics):
        return 0
    return float(adjusted_rand_score(topics, found))


def _silhouette(vectors: Array, groups: Array) -> float:
    """Measure it by cosine distance, for which the clusters' sums do in place of all pairs."""
    sizes = np.bincount(groups).astype(np.float32)
    totals = vectors @ (membership(groups) @ vectors).T
    own = np.arange(len(groups)), groups
    within = 1 - (totals[own] - 1) / np.maximum(sizes[groups] - 1, 1)
    totals[own] = -sizes[groups]
    between = 1 - (totals / sizes).max(axis=1)
    scores = (between - within) / np.maximum(np.maximum(within, between), 1e-6)
    return float(np.mean(scores * (sizes[groups] > 1)))


def _modularity(neighbours: Neighbours, groups: Array) -> float:
    members = membership(groups)
    outgoing = members @ neighbours.wide
    inside, links = outgoing.multiply(members), outgoing.sum(axis=1)
    total = max(links.sum(), 1e-6)
    return float(inside.sum() / total - np.square(links / total).sum())


def _nearest(vectors: Array, count: int) -> tuple[Array, Array]:
    """Return each text's neighbours, the nearest first, and how similar they are."""
    found, similarities = [], []
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        distance = -vectors[start : start + _ROWS_AT_ONCE] @ vectors.T
        np.fill_diagonal(distance[:, start:], np.inf)
        nearest = np.argpartition(distance, count, axis=1)[:, :count]
        distance = np.take_along_axis(distance, nearest, axis=1)
        found.append(np.take_along_axis(nearest, distance.argsort(axis=1), axis=1))
        similarities.append(-np.sort(distance, axis=1))
    return np.vstack(found), np.vstack(similarities)


def _graph(nearest: Array, similarity: Array) -> Sparse:
    size, count = nearest.shape
    weights = np.exp(-3 * np.arange(count, dtype=np.float32) / max(count, 1)) * (similarity > 0)
    starts = np.arange(size + 1) * count
    directed = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (size, size))
    return directed + directed.T
