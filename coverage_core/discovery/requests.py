"""The requests to sort: from stored production traces, or straight from files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from coverage_core.discovery.calls import skills_used
from coverage_core.discovery.models import Progress
from coverage_core.discovery.turns import asking_turns
from coverage_core.errors import SkillcovError
from coverage_core.ingest.inputs import read_inputs
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.source import Reading, ReadOptions, Source
from coverage_core.ingest.table import read_queries
from coverage_core.ingest.table import rows as table_rows
from coverage_core.ingest.table.reading import tables
from coverage_core.ingest.table.words import column_names
from coverage_core.language import tr
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.conversations import count_conversations, latest_conversations
from coverage_core.store.ingesting import Destination
from coverage_core.store.runs import list_sources

if TYPE_CHECKING:
    from coverage_core.api import Project

MOST_STORED = 100_000
MOST_IN_FILES = 500_000


class Request(NamedTuple):
    text: str  # masked
    time: float | None = None
    tools: frozenset[str] = frozenset()  # called anywhere in its conversation
    skill: str | None = None  # that those calls point to
    follows: bool = False  # it is not its conversation's first request


@dataclass
class Traffic:
    requests: list[Request]
    rows: list[str]  # the query of each row of a table, and the first request of any other trace
    left_out: int = 0  # older traces
    notes: Sequence[str] = ()  # from the readers of files


def stored_traffic(project: "Project") -> Traffic:
    with project.store.reading() as db:
        count = count_conversations(db)
    if not count:
        raise SkillcovError(
            tr(
                "No production queries are stored. Name a file of queries or logs, or store some "
                "with “skillcov ingest FILES --production”."
            )
        )
    requests, rows = _read(project, MOST_STORED)
    return Traffic(requests, [text for _, text in rows], max(count - MOST_STORED, 0))


def traffic_in_files(
    project: "Project",
    files: Sequence[str],
    columns: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    progress: Progress | None = None,
) -> Traffic:
    """Nothing is stored."""
    masker = project.optional_map.masker if project.optional_map else Masker()
    options = ReadOptions(project.zone, columns or {}, skip_bad, progress=progress)
    sources: list[Source] = []
    rows: dict[str, list[str]] = {}  # by file
    requests: list[Request] = []

    def traced() -> Iterator[Reading]:
        """Takes the rows of tables on the way. A bare list of queries needs no database."""
        for reading in read_inputs(files, options):
            sources.append(source := reading.source)
            if reading.format == "table":
                queries = read_queries(source)
                _check_size(len(queries) + sum(map(len, rows.values())), files)
                rows[source.name] = [masker.text(query or "") for query in queries]
                if not _has_traces(source):
                    requests.extend(Request(text) for text in rows[source.name] if text.strip())
                    continue
            yield reading

    readings = traced()
    if first := next(readings, None):
        scratch = project.in_memory()
        scratch.ingest_readings(chain([first], readings), Destination(production=True))
        with scratch.store.reading() as db:
            _check_size(count_conversations(db), files)
            logs = {s.source_id: s.name for s in list_sources(db) if s.name not in rows}
        found, openings = _read(scratch, MOST_IN_FILES)
        requests += found
        for source_id, text in openings:
            if source_id in logs:
                rows.setdefault(logs[source_id], []).append(text)
    if not requests:
        raise SkillcovError(
            tr(
                "{file}: there are no queries in it. A table needs a “query” column; name yours "
                "with --column query=NAME.",
                file=", ".join(files),
            )
        )
    notes = [f"{source.name}: {note}" for source in sources for note in source.notes]
    names = dict.fromkeys(source.name for source in sources)
    in_order = [text for name in names for text in rows.get(name, ())]
    return Traffic(requests, in_order, notes=list(map(masker.text, notes)))


def _has_traces(table: Source) -> bool:
    headers = (table_rows.header(table, container) for container in tables(table))
    known = {name for header in headers for name in column_names(header, table.options.columns)}
    return not known.isdisjoint(("trace_id", "tool", "timestamp"))


def _check_size(count: int, files: Sequence[str]) -> None:
    if count > MOST_IN_FILES:
        raise SkillcovError(
            tr(
                "{file}: more than the limit of {most:,} queries. Give a part of them.",
                file=", ".join(files),
                most=MOST_IN_FILES,
            )
        )


def _read(project: "Project", most: int) -> tuple[list[Request], list[tuple[int, str]]]:
    """The requests, and each trace's source and first request."""
    skill_map = project.optional_map
    with project.store.reading() as db:
        conversations = latest_conversations(db, most, skill_map or SkillMap(skills=()))
    skills = skills_used([conversation.calls for conversation in conversations], skill_map)
    requests, openings = [], []
    tool_sets: dict[frozenset[str], frozenset[str]] = {}  # one copy of each
    for (source_id, started, turns, calls), skill in zip(conversations, skills, strict=True):
        tools = frozenset(call.tool for call in calls)
        tools = tool_sets.setdefault(tools, tools)
        for number, text in enumerate(asking_turns(turns)):
            requests.append(Request(text, started, tools, skill, number > 0))
            if not number:
                openings.append((source_id, text))
    return requests, openings
