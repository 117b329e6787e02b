"""`skill_trace`: what one attempt of a test did."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn, TypeVar

import pytest
from msgspec import structs

from coverage_core.capture.heard import Heard, Sighting, new_call, tick
from coverage_core.capture.hooks import DECORATOR, guarded
from coverage_core.capture.merging import BY_HAND, content_of
from coverage_core.capture.recording import Finish, recording_to
from coverage_core.capture.values import as_text
from coverage_core.language import tr
from coverage_core.records import Call, Cause, Grade, Status, Trace

TRACE = pytest.StashKey["SkillTrace"]()  # of the running attempt, while a run is being recorded
Reply = TypeVar("Reply")
_NUMBERS = {"score": float, "input_tokens": int, "output_tokens": int}


class SkillTrace:
    """Set `query`, `reply`, `score`, `grades` and `cause` directly; they go with the trial."""

    def __init__(self, shared: bool = False) -> None:
        self.shared = shared  # it is that of a fixture that several tests use
        self.score: float | None = None
        self.grades: list[Grade] = []
        self.cause: Cause | None = None
        self.error: str | None = None  # why the trial could not be judged
        self.wanted = False  # the test asked for the fixture
        self.checker: Callable[[SkillTrace, dict[str, Any]], None] | None = None  # the fixture's
        self.clear()
        self._borrowed: set[object] | None = set()  # None once the test has called `clear`

    def __setattr__(self, name: str, value: Any) -> None:
        """What is not a number fails the test that set it, rather than the whole session."""
        is_number = name in _NUMBERS and value is not None
        super().__setattr__(name, _NUMBERS[name](value) if is_number else value)

    def clear(self) -> None:
        """Forget what was called and said so far, such as the calls that prepared the test."""
        self.heard = Heard()
        self._calls: list[Call] = []  # from the decorator, from shared fixtures, and by hand
        self._noted: dict[int, Sighting] = {}  # when each of them came, by its `id`
        self.turns: list[str] = []
        self.replies: list[object] = []
        self.model: str | None = None
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self._borrowed = None

    @property
    def query(self) -> str | None:
        return self.turns[0] if self.turns else None

    @query.setter
    def query(self, text: str) -> None:
        self.turns[:1] = [text]

    @property
    def reply(self) -> object:
        return self.replies[-1] if self.replies else None

    @reply.setter
    def reply(self, said: object) -> None:
        """Earlier replies stay, for the checks on what must never be said."""
        if said is not None:
            self.replies.append(said)

    @property
    def calls(self) -> list[Call]:
        """The calls so far, each once, whoever saw them."""
        return self.trace.calls if self.heard.sources - {DECORATOR} else self._calls

    @calls.setter
    def calls(self, calls: list[Call]) -> None:
        self._calls = calls

    @property
    def tools(self) -> list[str]:
        return [call.tool for call in self.calls]

    @property
    def trace(self) -> Trace:
        """A copy of the trace so far, unmasked and without an id. What the test set comes first."""
        trace = Trace(
            "",
            [structs.replace(call) for call in self._calls],
            [as_text(turn) or "" for turn in self.turns],
            as_text(self.reply),
            earlier_replies=self._earlier_replies(),
            model=as_text(self.model),
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            heard=sorted(self.heard.sources),
        )
        if captured := self.heard.sources - {DECORATOR}:
            with guarded(", ".join(sorted(captured))):
                from coverage_core.capture.summary import completed

                own = (self._sighting(call) for call in self._calls)
                return completed(trace, self.heard, [s for s in own if s.source != DECORATOR])
        trace.offered = list(self.heard.listed.values())
        return trace

    def record(
        self, tool: Any, args: object = None, status: Status | None = "ok", result: object = None
    ) -> None:
        """Add one tool call or, given anything but a tool's name, a whole conversation."""
        if not isinstance(tool, str) or tool.lstrip().startswith(("[", "{")):
            from coverage_core.ingest.conversation import traces_of

            self.add(traces_of(tool))
        elif status not in ("ok", "error", None):
            raise ValueError(tr("The status must be “ok” or “error”, not “{word}”.", word=status))
        else:
            self._calls.append(call := new_call(tool, args, status, result))
            self._sighting(call)

    def talking_to(self, agent: Callable[[str], Reply]) -> Callable[[str], Reply]:
        """Wrap a function from request to reply, so that both are recorded."""

        def ask(request: str) -> Reply:
            self.turns.append(request)
            self.reply = reply = agent(request)
            return reply

        return ask

    def add(self, parts: list[Trace]) -> None:
        """Add the parts of one conversation. What is recorded already is not counted again."""
        calls = [call for part in parts for call in part.calls]
        if all(call.started for call in calls):
            calls.sort(key=lambda call: call.started or 0)
        self._merge(calls)
        self.heard.list_tools(offer for part in parts for offer in part.offered)
        ranked = sorted(parts, key=lambda part: (part.rank, part.started or 0))
        turns = next((part.turns for part in ranked if part.turns), [])
        grown = bool(self.turns) and turns[: len(self.turns)] == self.turns
        self.turns = list(turns) if grown else self.turns + turns
        for part in sorted(ranked, key=lambda part: -part.rank):  # the best reply comes last
            self.replies += filter(None, [*part.earlier_replies, part.reply])
        self.model = next((part.model for part in ranked if part.model), self.model)
        for name in ("input_tokens", "output_tokens"):
            if tokens := sum(getattr(part, name) or 0 for part in parts):
                setattr(self, name, tokens + (0 if grown else getattr(self, name) or 0))

    def check(self, **checks: Any) -> None:
        """Assert the checks of a task script, given under its keys, such as `steps`."""
        __tracebackhide__ = True
        assert self.checker, "only the skill_trace fixture can check"
        self.checker(self, checks)

    def paused(self) -> AbstractContextManager[None]:
        """Inside `with`, record nothing, such as while a judge that has tools does its work."""
        return recording_to(None)

    def borrow(self, fixture: object, lent: Trace) -> None:
        """Add the calls of a fixture that several tests share, unless they were added before."""
        if self._borrowed is not None and fixture not in self._borrowed:
            self._borrowed.add(fixture)
            self.heard.sources.update(lent.heard)
            self.heard.list_tools(lent.offered)
            for call in map(structs.replace, lent.calls):
                self._calls.append(call)
                self._noted[id(call)] = Sighting(call, "a fixture", tick(), tick())

    def abort(self, reason: str) -> NoReturn:
        """End the trial as an error: it could not be judged, as when a grader is down."""
        __tracebackhide__ = True
        self.error = reason
        pytest.fail(reason, pytrace=False)

    @contextmanager
    def calling(self, tool: str, args: object) -> Iterator[Finish]:
        """Record a call while it runs. It is an error until it has returned."""
        with self.heard.running(DECORATOR, tool, args) as run:
            self._calls.append(run.call)
            self._noted[id(run.call)] = run
            yield run.finish

    def _sighting(self, call: Call) -> Sighting:
        """Return how a call came to be known. One that is new was recorded by hand just now."""
        return self._noted.setdefault(id(call), Sighting(call, BY_HAND))

    def _earlier_replies(self) -> list[str]:
        """List each reply but the last once. A conversation that grows repeats them."""
        said = [as_text(reply) or "" for reply in self.replies]
        return [text for text in dict.fromkeys(said) if text != said[-1]]

    def _merge(self, calls: list[Call]) -> None:
        """Add calls in their order. One that is known already only gains its status and result."""
        known: dict[object, list[Call]] = {}
        for call in self._calls:
            known.setdefault(content_of(call), []).append(call)
        before: dict[int, list[Call]] = {}
        new: list[Call] = []
        for call in calls:
            alike = known.get(content_of(call), [])
            twin = next((old for old in alike if old.call_id in (None, call.call_id)), None)
            if twin is None:
                new.append(structs.replace(call, started=None))  # the list alone gives the order
                self._sighting(new[-1])
                continue
            alike[:] = [old for old in alike if old is not twin]
            twin.status = "error" if call.status == "error" else twin.status or call.status
            twin.call_id, twin.result = call.call_id, twin.result or call.result
            before[id(twin)], new = new, []
        self._calls = [c for old in self._calls for c in (*before.get(id(old), ()), old)] + new
