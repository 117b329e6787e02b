"""The slow work: from requests to a topic for each, at any size."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from coverage_core.discovery.candidates import SMALLEST, Knowledge, Mode, Progress, Sorting, Topic
from coverage_core.discovery.describing import Describer
from coverage_core.discovery.grouping import Grouping
from coverage_core.discovery.models import Array, digest
from coverage_core.discovery.requests import Request, Traffic, volume_of
from coverage_core.discovery.space import NOISE, Space, membership, unit
from coverage_core.discovery.turns import gist, is_small_talk
from coverage_core.language import tr
from coverage_core.skillmap.model import SkillMap

SAMPLE = 6_000  # Ward's memory grows with the square of this
_PLACED_AT_ONCE = 5_000
_LIKE_DISMISSED = 0.6
_UNRELATED = 0.1
_MOSTLY_CHATTER = 1 / 3
_OFTEN = 0.01  # share of the requests


class _Known(NamedTuple):
    """A topic that is known before sorting: part of a skill, or a dismissed candidate."""

    texts: list[str]
    skill: str | None = None
    dismissed_as: str | None = None


def sort_requests(
    traffic: Traffic,
    skill_map: SkillMap,
    knowledge: Knowledge,
    mode: Mode,
    *,
    older: Collection[str] = (),
    with_picture: bool = False,
    cache: Path | None = None,
    progress: Progress | None = None,
) -> Sorting:
    """Sort the traffic. The same requests give the same result, in whatever order they come.

    The `older` gists get a topic too, but they neither shape the topics nor count in them.
    """
    # More threads cost more than they gain, and change the order in which sums are rounded.
    with threadpool_limits(1):
        sorter = _Sorter(traffic.requests, knowledge, mode, older, cache, progress)
        if progress:
            progress(tr("Describing the candidates"), 2, 3)
        describer = Describer(sorter.texts, sorter.requests, sorter.space, skill_map)
        topics, topic_of = sorter.topics(describer)
        picture = describer.picture() if with_picture else []
    return Sorting(
        mode,
        traffic.latin_share,
        knowledge,
        topics,
        topic_of,
        picture,
        traffic.left_out,
        estimated=any(request.weight for request in traffic.requests),
    )


class _Sorter:
    """`_groups` has a number for each text: its place in `_known`, a higher one, or NOISE."""

    def __init__(
        self,
        requests: Sequence[Request],
        knowledge: Knowledge,
        mode: Mode,
        older: Collection[str],
        cache: Path | None,
        progress: Progress | None,
    ) -> None:
        alike: dict[str, list[Request]] = defaultdict(list)
        gists = {text: gist(text) for text in {request.text for request in requests}}
        for request in requests:
            alike[gists[request.text]].append(request)
        # A fixed, shuffled order, with frequent texts early: its start is the sample.
        self.texts = sorted(alike, key=lambda text: digest(text) // len(alike[text]))
        self.requests = [alike[text] for text in self.texts]
        self._all = self.texts + sorted(set(older) - alike.keys())
        self._known = _known_topics(knowledge)
        first = {topic.skill: n for n, topic in reversed(list(enumerate(self._known)))}
        self._shown = np.array([first[s] if s else NOISE for s in map(_shown, self.requests)])
        examples = [text for topic in self._known for text in topic.texts]
        owners = [number for number, topic in enumerate(self._known) for _ in topic.texts]
        size, sampled = len(self._all), min(len(self.texts), SAMPLE)
        sample = np.r_[:sampled, size : size + len(examples)]
        anchors = np.r_[self._shown[:sampled], owners].astype(int)
        self.space = Space(self._all + examples, sample, mode, cache, progress)
        if progress:
            progress(tr("Sorting the requests"), 1, 3)
        if (anchored := anchors != NOISE).any():
            self.space.learn_from(sample[anchored], anchors[anchored])
        vectors, known = self.space[sample], len(self._known)
        hinting = [any(request.at_a_gap for request in alike) for alike in self.requests[:sampled]]
        gaps = np.pad(hinting, (0, len(examples))) & ~anchored
        grouping = Grouping(vectors, anchors, sample >= size, gaps, known, self.space.too_far)
        self._centres = unit(
            membership(np.where(grouping.groups < known, grouping.groups, NOISE), known) @ vectors
        )
        rest = [
            grouping.place(self.space[np.arange(start, min(start + _PLACED_AT_ONCE, size))])
            for start in range(sampled, size, _PLACED_AT_ONCE)
        ]
        self._groups: Array = np.concatenate([grouping.groups[:sampled], *rest])
        self._correct(dict(zip(examples, owners, strict=True)))

    def _correct(self, examples: dict[str, int]) -> None:
        """Apply what a text's calls or words settle, wherever it lies."""
        often = max(SMALLEST, _OFTEN * sum(map(len, self.requests)))
        unused = max(len(self._known), self._groups.max() + 1)
        chatty = {number for text, number in examples.items() if is_small_talk(text)}
        small_talk = np.array(list(map(is_small_talk, self._all)))
        new = self._groups >= len(self._known)
        # The word lists know only some ways to say thanks. The others gather around those.
        for number in np.unique(self._groups[new & small_talk]):
            if small_talk[self._groups == number].mean() >= _MOSTLY_CHATTER:
                small_talk |= self._groups == number
        for index, text in enumerate(self._all):
            count = len(self.requests[index]) if index < len(self.texts) else 0
            if count and self._shown[index] != NOISE:
                self._groups[index] = self._shown[index]
            elif text in examples:
                self._groups[index] = examples[text]
            elif self._groups[index] not in chatty and small_talk[index]:
                self._groups[index] = NOISE
            elif self._groups[index] == NOISE and count >= often:
                self._groups[index] = unused + index  # asked again and again, in the same words

    def topics(self, describer: Describer) -> tuple[list[Topic], dict[str, int]]:
        """Return the topics, the largest first, and the place among them of each text's."""
        groups: dict[int, list[int]] = {number: [] for number in self._groups.tolist()}
        for index, number in enumerate(self._groups[: len(self.texts)].tolist()):
            groups[number].append(index)
        volume = {
            n: sum(volume_of(self.requests[i]) for i in members) for n, members in groups.items()
        }
        order = sorted(groups, key=lambda number: -volume[number])
        topics = [self._topic(n, np.array(groups[n]), volume[n], describer) for n in order]
        place = {number: index for index, number in enumerate(order)}
        return topics, dict(
            zip(self._all, map(place.__getitem__, self._groups.tolist()), strict=True)
        )

    def _topic(self, number: int, members: Array, volume: int, describer: Describer) -> Topic:
        known = self._known[number] if 0 <= number < len(self._known) else _Known([])
        seen = sum(len(self.requests[index]) for index in members)  # a sample is no more evidence
        if number == NOISE or known.skill or seen < (1 if known.dismissed_as else SMALLEST):
            return Topic(volume, known.skill)
        centre = unit(self.space[members[:_PLACED_AT_ONCE]].sum(axis=0, keepdims=True))[0]
        similarity = self._centres @ centre
        near = [(similarity[n], self._known[n]) for n in np.argsort(-similarity, kind="stable")]
        related = [topic.skill for alike, topic in near if topic.skill and alike > _UNRELATED]
        # Calls say less about a later turn, so there the wording has to agree with them.
        votes = Counter(request.skill for index in members for request in self.requests[index])
        behind = next((skill for skill in related if 3 * votes[skill] >= seen), None)
        if behind and not known.dismissed_as:
            return Topic(volume, behind)
        # New wording may set a dismissed topic apart from the queries that were kept of it.
        like = near[0][1].dismissed_as if near and near[0][0] >= _LIKE_DISMISSED else None
        candidate = describer.candidate(members, next(iter(related), None))
        return Topic(volume, None, candidate, known.dismissed_as or like)


def _known_topics(knowledge: Knowledge) -> list[_Known]:
    """A scenario with examples is a topic of its own: it may be worded quite unlike its skill."""
    topics = []
    for skill_id, skill in knowledge.skills.items():
        own, *scenarios = skill.examples
        topics.append(_Known(list(dict.fromkeys(skill.about + own)), skill_id))
        topics += (_Known(texts, skill_id) for texts in scenarios if texts)
    return topics + [_Known(texts, None, key) for key, texts in knowledge.dismissed.items()]


def _shown(alike: Sequence[Request]) -> str | None:
    """Return the skill that these requests' calls show, unless as many of them hint at a gap."""
    votes = Counter(r.skill for r in alike if r.skill and not r.follows)
    doubts = sum(r.at_a_gap or (r.follows and bool(r.skill)) for r in alike)
    return max(sorted(votes), key=votes.__getitem__) if votes.total() > doubts else None
