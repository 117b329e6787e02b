"""Keeps what a test's tools answered in the normal run, as the objects that they returned.

The stored text would not do: a dict in place of the agent's own class would crash it. These objects
are unmasked, and never leave the process.
"""

from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from math import inf
from typing import Any, NamedTuple

from coverage_core.capture import stand_ins
from coverage_core.capture.heard import Sighting
from coverage_core.capture.hooks import ANTHROPIC, OPENAI
from coverage_core.capture.merging import content_of
from coverage_core.capture.model_calls import ModelCall, read_streams
from coverage_core.records import Call

UNKEPT: Any = object()  # It stands for a stream, or for an object that cannot be copied.


class KeptAnswer(NamedTuple):
    """A call, with the object that it returned or the exception that it raised."""

    call: Call
    value: Any


class Recording:
    """The calls of one test, or those of the fixtures that tests share."""

    def __init__(self) -> None:
        self.answers: dict[str, list[KeptAnswer]] = defaultdict(list)  # A hook can stop these.
        self.known: set[tuple[str, object]] = set()  # These are all calls, by tool and arguments.
        self.asked: set[str] = set()  # The model asked for these tools through a client we hear.
        self.called: set[str] = set()  # These are the tools in its trace.

    def add(self, other: "Recording") -> "Recording":
        """Take in the calls of another recording."""
        for tool, answers in other.answers.items():
            self.answers[tool] += answers
        self.known |= other.known
        self.asked |= other.asked
        self.called |= other.called
        return self

    def unstoppable(self) -> list[str]:
        """Return the tools that we only hear of once they have run, as from spans."""
        return sorted(self.called - self.answers.keys() - self.asked)


class Keeper:
    """During the normal run, this overseer changes nothing and keeps every answer."""

    def __init__(self) -> None:
        self._values: dict[Sighting, Any] = {}
        self._model_calls: set[ModelCall] = set()

    def answer(self, name: str, args: Any, mocked: Callable[[], Any]) -> Any:
        return mocked()

    def relay(self, call: Call) -> Any:
        return stand_ins.REAL

    def keep(self, run: Sighting, value: object) -> None:
        if run.source not in (OPENAI, ANTHROPIC) and run not in self._values:
            self._values[run] = UNKEPT if value is stand_ins.STREAM else _copied(value)

    def vet(self, response: ModelCall, streamed: bool) -> None:
        self._model_calls.add(response)

    def recording(self) -> Recording:
        """Return what has been kept."""
        kept = Recording()
        open_runs: dict[str, Sighting] = {}
        for run in sorted(self._values, key=lambda run: run.began):
            kept.known.add(content_of(run.call))
            # Where two hooks saw one call, the outer one is asked first, so its object is needed.
            outer = open_runs.get(run.call.tool)
            if not (outer and outer.source != run.source and run.began < outer.ended):
                open_runs[run.call.tool] = run
                kept.answers[run.call.tool].append(KeptAnswer(run.call, self._values[run]))
        for response in list(self._model_calls):
            read_streams(response.heard)
            for request in response.requests:
                if not (request.call.status and request.ended == inf):  # else the provider ran it
                    kept.asked.add(request.call.tool)
                    kept.known.add(content_of(request.call))
        return kept


def _copied(value: object) -> Any:
    """Copy a result, because the agent may go on to change it."""
    try:
        return value if isinstance(value, BaseException) else deepcopy(value)
    except Exception:
        return UNKEPT
