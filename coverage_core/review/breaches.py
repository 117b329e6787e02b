"""Counts where a run's calls and replies break the map's JSON Schemas, by tool and field."""

from collections import Counter
from collections.abc import Iterable, Iterator

from coverage_core.records import Trace
from coverage_core.skillmap.contracts import Contracts
from coverage_core.skillmap.model import SkillMap
from coverage_core.skillmap.schemas import Problem
from coverage_core.store.database import Connection
from coverage_core.store.results import load_results
from coverage_core.store.traces import list_traces, load_traces

_TRACES_AT_ONCE = 50_000


class _Tally:
    def __init__(self) -> None:
        self.checked = Counter[tuple[str, bool]]()
        self._counts = Counter[tuple[str, str, str, str]]()
        self._examples: dict[tuple[str, ...], tuple[str, str]] = {}

    def add(self, owner: str, part: str, problems: Iterable[Problem], trace: Trace) -> None:
        for key, text in {(owner, part, p.field, p.keyword): p.text for p in problems}.items():
            self._counts[key] += 1
            self._examples.setdefault(key, (text, trace.trace_id))

    def rows(self) -> list[list[object]]:
        return [
            [*key[:3], count, self.checked[key[0], key[1] == "reply"], *self._examples[key]]
            for key, count in self._counts.most_common()
        ]


def find_breaches(
    db: Connection, run_id: int, skill_map: SkillMap
) -> tuple[list[list[object]], int]:
    """Return the breaches, the most frequent first, and how many calls and replies were checked.

    Each has a trace to look at. A reply is listed under its skill.
    """
    contracts, tally = Contracts(skill_map), _Tally()
    results = load_results(db, run_id)
    tags = {t: r.tags + r.trace_tags for r in results for t in r.traces}
    skipped = {t for r in results if r.outcome == "skipped" for t in r.traces}
    for trace in _traces(db, run_id, skipped):
        for call in (call for call in trace.calls if call.tool in skill_map.contracts):
            tally.checked[call.tool, False] += 1
            breaches = list(contracts.breaches(call))
            for side in {breach.side for breach in breaches}:
                tally.add(call.tool, side, (b.problem for b in breaches if b.side == side), trace)
        schemas = contracts.reply_schemas(tags.get(trace.trace_id, trace.tags))
        if schemas and trace.reply is not None:
            found = {skill: schema.problems_in(trace.reply) for skill, schema in schemas.items()}
            skill = min(found, key=lambda skill: len(found[skill]))
            tally.checked[skill, True] += 1
            tally.add(skill, "reply", found[skill], trace)
    return tally.rows(), tally.checked.total()


def _traces(db: Connection, run_id: int, skipped: set[str]) -> Iterator[Trace]:
    ids = sorted(set(list_traces(db, run_id)) - skipped)
    for start in range(0, len(ids), _TRACES_AT_ONCE):
        yield from load_traces(db, run_id, ids[start : start + _TRACES_AT_ONCE]).values()
