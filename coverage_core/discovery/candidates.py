"""What a discovery found. This module loads no heavy library, so that a kept result opens fast."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

Mode = Literal["english", "multilingual", "offline"]
Progress = Callable[[str, int, int], None]  # what, how much is done, out of how much

MODEL_NAMES: dict[Mode, str] = {  # on the Hugging Face hub
    "english": "Xenova/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
# Sortings and weeks of demand outlast an upgrade. Raise this when the rules behind them change.
RULES_VERSION = 2
SMALLEST = 4  # requests in a candidate
EXAMPLES = 6  # of a candidate's queries go into the map


class Growth(Struct, frozen=True):
    """These are the requests in the last seven days of the traffic, and in the seven before."""

    earlier: int
    latest: int


class Candidate(Struct, frozen=True):
    """A group of alike requests that no skill of the map covers."""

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
    """Where a query went. With neither a skill nor a candidate, it is noise or dismissed."""

    query: str
    skill: str
    candidate: str


class Discovery(Struct, frozen=True):
    """All requests, sorted into known skills, candidates, dismissed ones and noise."""

    model: Mode
    requests: int
    skills: dict[str, int]  # requests by known skill
    noise: int
    dismissed: int
    candidates: list[Candidate]  # the largest first
    warnings: list[str]
    estimated: bool = False  # some of the counts are scaled up from a sample


class Topic(Struct, frozen=True):
    """A group of requests. One that belongs to no skill and is no candidate is noise."""

    requests: int
    skill: str | None = None
    candidate: Candidate | None = None
    dismissed_as: str | None = None  # the key of the dismissal that claims it


class SkillTexts(Struct, frozen=True):
    """What sorting reads of a skill. Each text is a gist."""

    about: list[str]  # its name and description
    examples: list[list[str]]  # its own, and then those of each scenario
    rules: str


class Knowledge(Struct, frozen=True):
    """All that a sorting depends on, apart from the traffic and the model."""

    skills: dict[str, SkillTexts]
    dismissed: dict[str, list[str]]  # the gists of each dismissal's queries
    settings: str  # the map's keys that change what a call means


class Sorting(Struct, frozen=True):
    """The outcome of the slow work. It is kept, and later decisions only relabel its topics."""

    model: Mode
    latin_share: float
    knowledge: Knowledge
    topics: list[Topic]
    topic_of: dict[str, int]  # by gist
    picture: list[tuple[float, float, str]]  # some of the gists, laid out on a plane
    left_out: int  # older traces
    named_by: str = ""  # the judge's model, if it was asked for names
    naming_problem: str = ""
    estimated: bool = False  # some of the counts are scaled up from a sample
