"""What the sources saw during one test. Several of them may have seen the same call."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from math import inf
from threading import RLock
from time import perf_counter
from typing import TYPE_CHECKING

from coverage_core.capture import recording, stand_ins
from coverage_core.capture.values import as_text, described, valid
from coverage_core.ingest.failures import call_status
from coverage_core.ingest.masking.shortened import without_shortened_values
from coverage_core.language import tr
from coverage_core.records import Call, Offer, Status

if TYPE_CHECKING:
    from coverage_core.capture.model_calls import ModelCall
    from coverage_core.ingest.spans.conventions import Span

__tracebackhide__ = True

# Events are put in order by a counter, because tests freeze and move the clock.
tick: Callable[[], int] = count(1).__next__
notices: dict[str, str] = {}  # the first problem of each kind, for the end of the run


@dataclass(slots=True, eq=False)
class Sighting:
    """One source's view of one call, and the ticks between which it took place."""

    call: Call
    source: str
    began: float = field(default_factory=tick)
    ended: float = inf
    failed: bool = False

    def keep(self, value: object) -> None:
        """Show the audit what the tool itself gave, before a framework makes text of it."""
        if stand_ins.overseer:
            stand_ins.overseer.keep(self, value)

    def finish(self, result: object, failed: bool = False) -> None:
        """Note what the tool answered. A failure that was noted before stands."""
        self.keep(result)
        self.call.result = None if result is stand_ins.STREAM else as_text(result)
        self.call.status = call_status("error" if failed or self.failed else "ok", self.call.result)


class Heard:
    """The notes of one test. Any thread may add to them."""

    def __init__(self) -> None:
        self.sources: set[str] = set()
        self.runs: list[Sighting] = []  # tools that were seen to run
        self.handoffs: list[Sighting] = []
        self.model_calls: list[ModelCall] = []
        self.spans: list[tuple[Span, str, float]] = []  # with its library and its milliseconds
        self.listed: dict[str, Offer] = {}  # the tools of a server or a graph
        self.hooked: set[str] = set()  # tools that a framework cannot run without our seeing it
        self.not_tools: set[str] = set()  # hand-offs and forms of output, which pose as tools
        self.streaming: set[ModelCall] = set()  # their responses have parts that are not yet read
        self.waiting: dict[tuple[str, str | None], list[Sighting]] = {}  # by source and call id
        self.replaced: dict[str, tuple[str, bool]] = {}  # results, and whether each is an error
        self.last_run: dict[str, float] = {}  # when a stand-in could last answer for each tool
        self.lock = RLock()
        self._paused: dict[tuple[str, str | None], Sighting] = {}

    def hear(self, source: str) -> None:
        """Note that a source saw a model call or a tool call."""
        self.sources.add(source)
        recording.expect_traces()
        if recording.is_late():
            notices["late"] = tr(
                "A thread or a task made calls after the test that started it had ended. They "
                "count for no test. Wait for it in that test, or start it in a shared fixture."
            )

    def list_tools(self, offers: Iterable[Offer]) -> None:
        """Note the tools that are at hand, in case no model is seen to be offered any."""
        self.listed.update((offer.name, offer) for offer in offers)

    @contextmanager
    def running(
        self,
        source: str,
        tool: str,
        args: object,
        call_id: str | None = None,
        pauses: tuple[type[BaseException], ...] = (),
    ) -> Iterator[Sighting]:
        """Record a call while it runs. It is an error until it is finished.

        `pauses` are the exceptions with which a tool waits for approval. When it goes on later
        under the same id, that is the same call.
        """
        self.hear(source)
        run, began = Sighting(new_call(tool, args, "error"), source), perf_counter()
        run.call.call_id, self.last_run[tool] = call_id, run.began
        if earlier := self._paused.pop((tool, call_id), None):
            self.runs.remove(earlier)
        self.runs.append(run)
        try:
            yield run
        except GeneratorExit:
            raise
        except pauses:
            run.call.status, self._paused[tool, call_id] = None, run
            raise
        except BaseException as fault:
            run.keep(fault)
            run.finish(fault_text(fault), failed=True)
            raise
        finally:
            run.ended, run.call.duration_ms = tick(), (perf_counter() - began) * 1000


def new_call(tool: str, args: object, status: Status | None, result: object = None) -> Call:
    """Make the record of a call from the objects that a tool took and gave."""
    answer = as_text(result)
    call = Call(valid(tool), as_text(args), call_status(status, answer), answer)
    if tool.startswith(("agent:", "skill:")):
        call.kind = "agent" if tool.startswith("agent:") else "skill"
    return call


def new_offer(name: object, description: object = None) -> Offer:
    """Make the record of a tool that was offered."""
    return Offer(described(name), as_text(description) or None)


def fault_text(fault: BaseException) -> str:
    """Describe an exception, without values that pydantic has cut too short to be masked."""
    return f"{type(fault).__name__}: {without_shortened_values(described(fault))}"
