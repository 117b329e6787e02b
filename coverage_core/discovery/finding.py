"""A discovery from start to end: known skills, candidates and noise."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from coverage_core.discovery.anchors import Known, known_topics
from coverage_core.discovery.arrays import NOISE
from coverage_core.discovery.candidates import Candidate, Discovery, QueryFate
from coverage_core.discovery.decisions import dismissed
from coverage_core.discovery.describing import Describer
from coverage_core.discovery.grouping import SMALLEST
from coverage_core.discovery.models import Mode, Progress, best_mode
from coverage_core.discovery.requests import Request, Traffic
from coverage_core.discovery.sorting import Sorting
from coverage_core.discovery.space import is_latin
from coverage_core.discovery.turns import gist, is_small_talk
from coverage_core.language import tr

if TYPE_CHECKING:
    from coverage_core.api import Project

_FEW = 30  # distinct queries


def mode_for(traffic: Traffic) -> Mode:
    return best_mode(_latin_share(traffic))


def _latin_share(traffic: Traffic) -> float:
    return sum(is_latin(request.text) for request in traffic.requests) / len(traffic.requests)


class SkillSearch:
    """The same traffic, map and decisions give the same result, in whatever order they come."""

    def __init__(
        self,
        project: "Project",
        traffic: Traffic,
        mode: Mode | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._traffic, self._map = traffic, project.optional_map
        self._mode = mode or mode_for(traffic)
        known = known_topics(self._map.skills, self._map) if self._map else []
        for candidate in dismissed(project.store).values():
            known.append(Known(None, list(map(gist, candidate.queries))))
        alike: dict[str, list[Request]] = defaultdict(list)
        for request in traffic.requests:
            alike[gist(request.text)].append(request)
        counts = Counter({text: len(requests) for text, requests in alike.items()})
        # More threads cost more than they gain, and change the order in which sums are rounded.
        with threadpool_limits(1):
            cache = project.store.cache_folder
            self.sorting = Sorting(counts, known, self._mode, cache, progress)
            self._requests = [alike[text] for text in self.sorting.texts]
            self.skill_of = [""] * len(counts)  # for each of the sorting's texts
            self.candidate_of = [""] * len(counts)
            self.discovery = self._conclude()

    def assignments(self) -> list[QueryFate]:
        """One for each row of the input."""
        fates = zip(self.skill_of, self.candidate_of, strict=True)
        fate_of = dict(zip(self.sorting.texts, fates, strict=True))
        return [QueryFate(row, *fate_of.get(gist(row), ("", ""))) for row in self._traffic.rows]

    def _conclude(self) -> Discovery:
        groups: dict[int, list[int]] = defaultdict(list)
        for index, number in enumerate(self.sorting.groups.tolist()):
            groups[number].append(index)
        known, new, set_aside = self.sorting.known, [], 0
        for number, members in groups.items():
            if number == NOISE:
                self._assign(members, None)
            elif number < len(known) and known[number].skill is None:
                set_aside += self._volume(members)
            elif number < len(known):
                self._assign(members, known[number].skill)
            elif (used := self._skill_behind(members)) or self._volume(members) < SMALLEST:
                self._assign(members, used)
            else:
                new.append(members)
        candidates = self._describe(sorted(new, key=self._volume, reverse=True))
        skills: Counter[str] = Counter()
        for skill, requests in zip(self.skill_of, self._requests, strict=True):
            skills[skill] += len(requests)
        noise = skills.pop("", 0) - set_aside - sum(c.requests for c in candidates)
        total, by_skill = len(self._traffic.requests), dict(skills.most_common())
        return Discovery(
            self._mode, total, by_skill, noise, set_aside, candidates, self._warnings()
        )

    def _assign(self, members: Sequence[int], by_wording: str | None) -> None:
        for index in members:
            self.skill_of[index] = self._skill_used([index]) or by_wording or ""

    def _skill_used(self, members: Sequence[int]) -> str | None:
        """The likeliest one, if the calls of most of these requests point to known skills."""
        requests = [request for index in members for request in self._requests[index]]
        votes = Counter(r.skill for r in requests if r.skill and not r.follows)
        return (
            max(sorted(votes), key=votes.__getitem__) if 2 * votes.total() > len(requests) else None
        )

    def _skill_behind(self, members: Sequence[int]) -> str | None:
        """Calls say less about a later turn, so there the wording has to agree with them."""
        votes = Counter(r.skill for index in members for r in self._requests[index])
        related = self.sorting.skills_near(np.array(members))
        often = (skill for skill in related if 3 * votes[skill] >= votes.total())
        return self._skill_used(members) or next(often, None)

    def _volume(self, members: Sequence[int]) -> int:
        return sum(len(self._requests[index]) for index in members)

    def _describe(self, groups: list[list[int]]) -> list[Candidate]:
        describer = Describer(self.sorting, self._requests, self._map)
        candidates = [describer.candidate(np.array(members)) for members in groups]
        for candidate, members in zip(candidates, groups, strict=True):
            for index in members:
                self.candidate_of[index] = candidate.id
        return candidates

    def _warnings(self) -> list[str]:
        found = []
        distinct = sum(not is_small_talk(text) for text in self.sorting.texts[: 10 * _FEW])
        if distinct < _FEW:
            found.append(
                tr("Different requests: only {count}. Topics show better in more.", count=distinct)
            )
        if self._traffic.left_out:
            found.append(
                tr("The oldest {count:,} traces were left out.", count=self._traffic.left_out)
            )
        if self._map and not any(skill.examples for skill in self._map.skills):
            found.append(
                tr(
                    "No skill has examples, so some candidates may be skills that the map has. "
                    "Merge those into their skills."
                )
            )
        if self._mode != "multilingual" and _latin_share(self._traffic) < 0.95:
            found.append(
                tr(
                    "Queries in Chinese and other scripts were compared by their characters. To "
                    "compare them by meaning: pip install “skillcov[multilingual]”"
                )
            )
        return found
