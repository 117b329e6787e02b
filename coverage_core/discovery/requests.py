"""The requests to sort: from stored production traces, or straight from files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

from coverage_core.coverage.targets import Targets
from coverage_core.discovery.calls import CallPattern, odd_tool_test, skills_shown
from coverage_core.discovery.turns import asking_turns, is_latin
from coverage_core.errors import SkillcovError
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.source import Reading, Source
from coverage_core.ingest.table import rows as table_rows
from coverage_core.ingest.table.reading import read_queries, tables
from coverage_core.ingest.table.words import column_names
from coverage_core.language import tr
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.conversations import count_conversations, latest_conversations
from coverage_core.store.database import Connection
from coverage_core.store.runs import PRODUCTION, list_sources
from coverage_core.store.traces import CallSummary

MOST_STORED = 100_000
MOST_IN_FILES = 500_000


class Request(NamedTuple):
    """One thing that a user asked for."""

    text: str  # masked
    time: float | None = None
    tools: frozenset[str] = frozenset()  # called anywhere in its conversation
    skill: str | None = None  # that those calls point to
    at_a_gap: bool = False  # there were calls, and they point to no skill
    follows: bool = False  # it is not its conversation's first request
    weight: int | None = None  # of a sampled one: how many it stands for


def volume_of(requests: Iterable[Request]) -> int:
    """Count requests as users are shown them: a sampled one counts for all that it stands for."""
    return sum(request.weight or 1 for request in requests)


@dataclass
class Traffic:
    """The requests of some traces or files."""

    requests: list[Request]
    rows: list[tuple[str, str]]  # the file and query of each row of a table, or of each trace
    left_out: int = 0  # older traces
    notes: Sequence[str] = ()  # from the readers of files

    @cached_property
    def latin_share(self) -> float:
        return sum(is_latin(request.text) for request in self.requests) / max(len(self.requests), 1)


def stored_traffic(db: Connection, skill_map: SkillMap, most: int = MOST_STORED) -> Traffic:
    """Read the latest production traces."""
    conversations = latest_conversations(db, most, skill_map)
    targets, is_odd = Targets(skill_map), odd_tool_test(skill_map)

    @cache
    def read(calls: tuple[CallSummary, ...]) -> tuple[CallPattern, frozenset[str]]:
        rules = targets.matcher.match(calls).tried.keys() & targets.owner_of.keys()
        skills = frozenset(targets.owner_of[rule].tag.partition("/")[0] for rule in rules)
        tools = frozenset(call.tool for call in calls)
        return CallPattern(skills, frozenset(filter(is_odd, tools))), tools

    calls = [read(tuple(conversation.calls)) for conversation in conversations]
    shown = skills_shown(Counter(pattern for pattern, _ in calls), skill_map)
    files = {source.source_id: source.name for source in list_sources(db, PRODUCTION)}
    requests, rows = [], []
    for conversation, (pattern, tools) in zip(conversations, calls, strict=True):
        source_id, started, turns, _, weight = conversation
        skill = shown[pattern]
        at_a_gap = any(pattern) and not skill
        for number, text in enumerate(asking_turns(turns)):
            requests.append(Request(text, started, tools, skill, at_a_gap, number > 0, weight))
            if not number:
                rows.append((files[source_id], text))
    return Traffic(requests, rows, max(count_conversations(db) - most, 0))


def traffic_in_files(
    readings: Iterable[Reading], masker: Masker, read_logs: Callable[[Iterator[Reading]], Traffic]
) -> Traffic:
    """Read the requests in some files. A bare list of queries needs no `read_logs`."""
    sources: list[Source] = []
    rows: dict[str, list[str]] = {}  # by file
    requests: list[Request] = []

    def traced() -> Iterator[Reading]:
        for reading in readings:
            sources.append(source := reading.source)
            if reading.format == "table":
                queries = read_queries(source)
                _check_size(len(queries) + sum(map(len, rows.values())), sources)
                rows[source.name] = [masker.text(query or "") for query in queries]
                if not _has_traces(source):
                    requests.extend(Request(text) for text in rows[source.name] if text.strip())
                    continue
            yield reading

    logs = traced()
    if first := next(logs, None):
        logged, in_tables = read_logs(chain([first], logs)), set(rows)
        _check_size(len(logged.rows) + logged.left_out, sources)
        requests += logged.requests
        for name, text in logged.rows:
            if name not in in_tables:
                rows.setdefault(name, []).append(text)
    names = dict.fromkeys(source.name for source in sources)
    if not requests:
        raise SkillcovError(
            tr(
                "{file}: there are no queries in it. A table needs a “query” column; name yours "
                "with --column query=NAME.",
                file=_listed(sources),
            )
        )
    notes = [f"{source.name}: {note}" for source in sources for note in source.notes]
    in_order = [(name, text) for name in names for text in rows.get(name, ())]
    return Traffic(requests, in_order, notes=list(map(masker.text, notes)))


def _has_traces(table: Source) -> bool:
    headers = (table_rows.header(table, container) for container in tables(table))
    known = {name for header in headers for name in column_names(header, table.options.columns)}
    return not known.isdisjoint(("trace_id", "tool", "timestamp"))


def _check_size(count: int, sources: Sequence[Source]) -> None:
    if count > MOST_IN_FILES:
        raise SkillcovError(
            tr(
                "{file}: more than the limit of {most:,} queries. Give a part of them.",
                file=_listed(sources),
                most=MOST_IN_FILES,
            )
        )


def _listed(sources: Sequence[Source]) -> str:
    names = list(dict.fromkeys(source.name for source in sources))
    return ", ".join(names[:5] + ["…"] * (len(names) > 5))
