"""Applies what the team decided to a sorting, so that a decision does not sort everything again."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, islice

from msgspec.structs import replace

from coverage_core.discovery.candidates import (
    EXAMPLES,
    Candidate,
    Discovery,
    Knowledge,
    QueryFate,
    SkillTexts,
    Sorting,
    Topic,
)
from coverage_core.discovery.turns import gist, is_small_talk
from coverage_core.language import tr
from coverage_core.skillmap.model import Skill, SkillMap

_FEW = 30  # different requests


def knowledge_of(skill_map: SkillMap, dismissed: Mapping[str, Candidate]) -> Knowledge:
    """Gather what is known already: the map's skills, and the candidates that were dismissed."""
    return Knowledge(
        {skill.id: _texts_of(skill, skill_map) for skill in skill_map.skills},
        {key: _gists(candidate.queries) for key, candidate in dismissed.items()},
        skill_map.model_dump_json(include={"ignore_tools", "fallback", "error_when", "mask"}),
    )


def _texts_of(skill: Skill, skill_map: SkillMap) -> SkillTexts:
    # An id such as `refund-status` says something, and one such as `S2` does not.
    titled = skill.title != skill.id or (len(skill.id) > 1 and not any(map(str.isdigit, skill.id)))
    about = [skill.title.replace("_", " ") if titled else None, skill.description]
    return SkillTexts(
        _gists(map(skill_map.masker.text, filter(None, about))),
        [_gists(skill.examples), *(_gists(part.examples) for part in skill.scenarios)],
        " ".join([skill.status, *(rule.identity for rule in skill.all_rules())]),
    )


def _gists(texts: Iterable[str]) -> list[str]:
    """The map holds a text on one line with nothing unprintable, so a gist does too."""
    lines = (" ".join("".join(c if c.isprintable() else " " for c in t).split()) for t in texts)
    return list(dict.fromkeys(filter(None, map(gist, lines))))


def with_decisions(sorting: Sorting, now: Knowledge) -> Sorting | None:
    """Relabel the topics that were accepted, merged, dismissed or restored since the sorting.

    Return None if anything else has changed, as the requests must then be sorted again.
    """
    then, topics = sorting.knowledge, list(sorting.topics)
    if then.settings != now.settings or then.skills.keys() - now.skills.keys():
        return None
    shown = {n: topic.candidate for n, topic in enumerate(topics) if topic.candidate}
    for number in shown:
        key = topics[number].dismissed_as
        if key and now.dismissed.get(key) != then.dismissed[key]:
            topics[number] = replace(topics[number], dismissed_as=None)
    for key, texts in now.dismissed.items():
        if texts != then.dismissed.get(key):
            if not (claimed := [n for n in shown if _gists(shown[n].queries) == texts]):
                return None
            topics[claimed[0]] = replace(topics[claimed[0]], dismissed_as=key)
    for skill_id, skill in now.skills.items():
        if skill == (old := then.skills.get(skill_id)):
            continue
        examples, before = set(chain(*skill.examples)), set(chain(*old.examples) if old else ())
        if old and (before - examples or (old.about, old.rules) != (skill.about, skill.rules)):
            return None
        unexplained = examples - before
        for number, candidate in shown.items():
            if (taken := set(_gists(candidate.queries[:EXAMPLES]))) <= examples:
                topics[number] = Topic(candidate.requests, skill_id)
                unexplained -= taken
        if unexplained or not (old or examples):
            return None
    return replace(sorting, knowledge=now, topics=topics)


def fate_of(sorting: Sorting, query: str) -> QueryFate:
    """Tell where one of the sorted queries went."""
    number = sorting.topic_of.get(query, sorting.topic_of.get(gist(query)))
    topic = Topic(0) if number is None else sorting.topics[number]
    candidate = None if topic.dismissed_as else topic.candidate
    return QueryFate(query, topic.skill or "", candidate.id if candidate else "")


def summarise(sorting: Sorting) -> Discovery:
    """Count a sorting's requests, and list the candidates that are still open."""
    skills: Counter[str] = Counter()
    for topic in sorting.topics:
        skills[topic.skill or ""] += topic.requests
    total, unknown = skills.total(), skills.pop("", 0)
    dismissed = sum(topic.requests for topic in sorting.topics if topic.dismissed_as)
    candidates = [t.candidate for t in sorting.topics if t.candidate and not t.dismissed_as]
    noise = unknown - dismissed - sum(candidate.requests for candidate in candidates)
    by_skill = dict((+skills).most_common())
    return Discovery(
        sorting.model,
        total,
        by_skill,
        noise,
        dismissed,
        candidates,
        _warnings(sorting),
        sorting.estimated,
    )


def _warnings(sorting: Sorting) -> list[str]:
    found, skills = [], sorting.knowledge.skills.values()
    distinct = sum(not is_small_talk(text) for text in islice(sorting.topic_of, 10 * _FEW))
    if distinct < _FEW:
        found.append(
            tr("Different requests: only {count}. Topics show better in more.", count=distinct)
        )
    found += filter(None, [sorting.naming_problem])
    if sorting.left_out:
        found.append(tr("The oldest {count:,} traces were left out.", count=sorting.left_out))
    if skills and not any(skill.examples[0] for skill in skills):
        found.append(
            tr(
                "No skill has examples, so some candidates may be skills that the map has. "
                "Merge those into their skills."
            )
        )
    if sorting.model != "multilingual" and sorting.latin_share < 0.95:
        found.append(
            tr(
                "Queries in Chinese and other scripts were compared by their characters. The "
                "multilingual model compares them by meaning."
            )
        )
    return found
