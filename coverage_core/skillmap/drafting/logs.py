"""Drafts skills from what logs and test results show: tools, tags and typical queries."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from coverage_core.ingest.columns import Columns
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.source import Record
from coverage_core.ingest.steps import STEP_TOOLS
from coverage_core.ingest.testnames import canonical
from coverage_core.language import tr
from coverage_core.records import Trace, Trial
from coverage_core.skillmap.drafting.draft import Draft, DraftSkill

_EXAMPLES = 3
_LONGEST_EXAMPLE = 200
# They serve the agent, not the user.
_BOOKKEEPING = {"think", "final_answer", "TodoWrite", "write_todos", *STEP_TOOLS}


class Usage:
    """Counts what some logs and results show, and then adds skills for it to a draft."""

    def __init__(self) -> None:
        self._calls: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()
        self._tools: dict[str, set[str]] = defaultdict(set)  # by trace
        self._queries: dict[str, str] = {}  # by trace
        self._traces_of_test: dict[str, set[str]] = defaultdict(set)
        self._tests_of_tag: dict[str, set[str]] = defaultdict(set)
        self._offered: dict[str, str | None] = {}  # each tool's description
        self._masker = Masker()

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if isinstance(record, Trace | Trial) and record.test_id:
                test = canonical(record.test_id)
                if record.trace_id:
                    self._traces_of_test[test].add(record.trace_id)
                for tag in record.tags:
                    self._tests_of_tag[tag].add(test)
            if isinstance(record, Trace):
                self._add_calls((record.trace_id, call.tool, call.status) for call in record.calls)
                self._add_queries((record.trace_id, turn) for turn in record.turns[:1])
                for offer in record.offered:
                    self._offered[offer.name] = self._offered.get(offer.name) or offer.description
            elif isinstance(record, Columns):
                calls = record.calls.select(["trace_id", "tool", "status"]).to_pydict()
                traces = record.traces.select(["trace_id", "query"]).to_pydict()
                self._add_calls(zip(*calls.values(), strict=True))
                self._add_queries(zip(*traces.values(), strict=True))

    def draft_into(self, draft: Draft) -> None:
        draft.from_logs = bool(self._calls or self._tests_of_tag)
        self._draft_tags(draft)
        self._draft_called(draft)
        self._draft_offered(draft)

    def _draft_called(self, draft: Draft) -> None:
        for tool, calls in sorted(self._calls.items(), key=lambda item: (-item[1], item[0])):
            if tool in _BOOKKEEPING and not draft.skill_naming(tool):
                draft.ignore_tools.append(tool)
                continue
            name, errors = self._masker.text(tool), self._errors[tool]
            skill = draft.skill_of_tool(name)
            skill.comments.append(
                tr("{tool}: calls {calls}, errors {errors}", tool=name, calls=calls, errors=errors)
            )
            if examples := self._examples(tool):
                skill.fields.setdefault("examples", examples)

    def _draft_offered(self, draft: Draft) -> None:
        for name, description in self._offered.items():
            tool = self._masker.text(name)
            if name in _BOOKKEEPING and not draft.skill_naming(tool):
                draft.ignore_tools += [] if name in self._calls else [tool]
                continue
            draft.describe(tool, description)
            if draft.from_logs and name not in self._calls:
                note = tr("{tool}: offered to the model, but never called", tool=tool)
                draft.skill_of_tool(tool).comments.append(note)

    def _add_calls(self, calls: Iterable[tuple[str, str, str | None]]) -> None:
        for trace, tool, status in calls:
            if tool.strip():
                self._calls[tool] += 1
                self._errors[tool] += status == "error"
                self._tools[trace].add(tool)

    def _add_queries(self, queries: Iterable[tuple[str, str | None]]) -> None:
        for trace, query in queries:
            if query and len(query) <= _LONGEST_EXAMPLE:
                self._queries.setdefault(trace, query)

    def _draft_tags(self, draft: Draft) -> None:
        tests: dict[str, set[str]] = defaultdict(set)  # of the skills that only tags name
        for tag, tagged in sorted(self._tests_of_tag.items()):
            skill_id, _, scenario = (part.strip() for part in self._masker.text(tag).partition("/"))
            if not skill_id or ";" in tag or "/" in scenario:
                continue
            if skill_id not in draft.skills or skill_id in tests:
                tests[skill_id] |= tagged
            skill = draft.skills.setdefault(skill_id, DraftSkill({"id": skill_id}))
            scenarios = skill.fields.get("scenarios", [])
            if scenario and scenario not in (known["id"] for known in scenarios):
                skill.fields["scenarios"] = [*scenarios, {"id": scenario}]
        for skill_id, tagged in tests.items():
            skill = draft.skills[skill_id]
            skill.comments.append(tr("Tests that carry this tag: {count}", count=len(tagged)))
            if tools := self._always_called(tagged):
                draft.give_tools(skill, [self._masker.text(tool) for tool in tools])

    def _always_called(self, tests: set[str]) -> list[str]:
        traces = (trace for test in tests for trace in self._traces_of_test.get(test, ()))
        called = [self._tools[trace] for trace in traces if trace in self._tools]
        return sorted(set.intersection(*called) - _BOOKKEEPING) if called else []

    def _examples(self, tool: str) -> list[str]:
        examples: dict[str, None] = {}
        for _, query in sorted(self._queries_by_tool[tool]):
            examples[" ".join(self._masker.text(query).split())] = None
            if len(examples) == _EXAMPLES:
                break
        return list(filter(None, examples))

    @cached_property
    def _queries_by_tool(self) -> dict[str, list[tuple[int, str]]]:
        """Group queries by tool. One that led to fewer tools says more about each of them."""
        found = defaultdict(list)
        for trace, query in self._queries.items():
            tools = self._tools.get(trace, set()) - _BOOKKEEPING
            for tool in tools:
                found[tool].append((len(tools), query))
        return found
