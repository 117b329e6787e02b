"""What a discovery found."""

from typing import NamedTuple

from msgspec import Struct

from coverage_core.discovery.models import Mode


class Growth(Struct, frozen=True):
    """Requests in the last seven days of the traffic, and in the seven before."""

    earlier: int
    latest: int


class Candidate(Struct, frozen=True):
    id: str
    name: str
    requests: int
    share: float  # percent of all requests
    growth: Growth | None  # None with less than two weeks of traffic
    phrases: list[str]
    queries: list[str]  # varied ones, the most typical first
    tools: dict[str, int]  # in how many of its requests' conversations each was called
    nearest_skill: str | None


class QueryFate(NamedTuple):
    """Neither a skill nor a candidate: noise."""

    query: str
    skill: str
    candidate: str


class Discovery(Struct, frozen=True):
    model: Mode
    requests: int
    skills: dict[str, int]  # requests by known skill
    noise: int
    dismissed: int
    candidates: list[Candidate]  # the largest first
    warnings: list[str]
