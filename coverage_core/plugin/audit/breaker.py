"""Answers for the tools during one audit trial, and keeps invented values away from real ones."""

from collections import Counter
from collections.abc import Callable, Collection
from copy import deepcopy
from threading import RLock
from typing import Any

from coverage_core.capture.heard import Sighting, new_call
from coverage_core.capture.merging import content_of, same_arguments
from coverage_core.capture.model_calls import ModelCall, read_streams
from coverage_core.capture.stand_ins import REAL
from coverage_core.capture.values import as_text
from coverage_core.coverage.guards import Aim
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.masking.records import masked
from coverage_core.plugin.audit.inventing import invented, words_in
from coverage_core.plugin.audit.recording import UNKEPT, KeptAnswer, Recording
from coverage_core.records import Audit, AuditCall, Call, Handling, Obstacle, Trace
from coverage_core.skillmap.rules import MISSING, STEP_PREFIXES, parse_arguments

_EMPTY = (None, "", "[]", "{}")


class Halted(BaseException):
    """This ends an audit trial. It is no `Exception`, so that the agent does not catch it."""


class Breaker:
    """This overseer breaks the calls that fit its aim, and holds back the `withheld` tools.

    Once it has invented a value, a tool runs only with arguments that it had in the normal run.
    """

    def __init__(
        self,
        recording: Recording,
        masker: Masker,
        aim: Aim | None,
        withheld: Collection[str] = (),
        false_words: set[str] | None = None,
    ) -> None:
        self.outside_test = False  # The test is cleaned up, or a fixture of the session is set up.
        self._recording, self._masker, self._aim = recording, masker, aim
        self._always_withheld = frozenset(withheld)
        self._handled: list[tuple[Call, Handling]] = []
        self._obstacle: tuple[Obstacle, str] | None = None
        self._answered: Counter[object] = Counter()
        self._has_invented = False
        self._true_words = set[str]()  # The broken calls took these, or should have given them.
        # These were invented. Trials share them, since an agent or a fixture may remember.
        self._false_words = set() if false_words is None else false_words
        self._lock = RLock()

    def answer(self, name: str, args: Any, mocked: Callable[[], Any]) -> Any:
        """Answer for a tool that is about to run. A mock does no harm, so it is asked as usual."""
        call, said = new_call(name, args, None), mocked()
        if self.outside_test:
            is_tainted = said is REAL and words_in(args) & self._false_words
            return None if is_tainted else said
        # An agent that serves as a tool is asked for as a hand-off, and recorded as a tool.
        is_stage, answers = name.startswith(STEP_PREFIXES), self._recording.answers
        is_aim = self._is_aim(call)
        if name not in answers and name.removeprefix("agent:") in answers:
            call.tool = name.removeprefix("agent:")
            is_aim |= self._is_aim(call)
        with self._lock:
            if said is not REAL:
                is_error = new_call(name, args, "ok", said).status == "error"
                return self._invent(call, said, "broken") if is_aim and not is_error else said
            if is_aim:
                return self._from_recording(call, "broken")
            if call.tool in self._always_withheld or not (is_stage or self._is_safe(call)):
                return self._from_recording(call, "withheld")
        return REAL

    def relay(self, call: Call) -> Any:
        """Choose what the model is told about a tool that a home-made loop has run."""
        if self.outside_test or call.status == "error" or not self._is_aim(call):
            return REAL
        with self._lock:
            return self._invent(call, call.result, "relayed")

    def keep(self, run: Sighting, value: object) -> None:
        """What tools answer during an audit is no guide to what is right."""

    def vet(self, response: ModelCall, streamed: bool) -> None:
        """Halt the trial before a home-made loop learns of a call that no hook could stop."""
        if not (self._has_invented or self._false_words):
            return
        heard, recording = response.heard, self._recording
        read_streams(heard)
        output_forms = recording.asked - recording.called
        harmless = {*recording.answers, *heard.hooked, *heard.not_tools, *output_forms}
        for call in (request.call for request in response.requests):
            unfinished = streamed and parse_arguments(call.args) is MISSING
            is_empty = unfinished or call.args in _EMPTY
            if not (call.tool in harmless or is_empty or self._is_safe(call)):
                self._obstacle = "halted", call.tool
                raise Halted(call.tool)

    def note_on(
        self, audit: Audit, trace: Trace, compared: tuple[object, str, object] | None
    ) -> None:
        """Fill in what happened to the calls. `compared` is the test's assertion that failed."""
        audit.obstacle, audit.tool = self._obstacle or (None, None)
        audit.withheld = sorted(
            {*self._always_withheld, *(c.tool for c, how in self._handled if how == "withheld")}
        )
        audit.missed_value = compared is not None and self._misses_a_true_value(*compared)
        audit.calls = [AuditCall(c.tool, c.args, c.status, c.result, "run") for c in trace.calls]
        for call, handling in self._handled:
            free = [c for c in audit.calls if (c.tool, c.handling) == (call.tool, "run")]
            alike = [c for c in free if same_arguments(Call(c.tool, c.args), call)]
            if alike or free:
                (alike or free)[0].handling = handling
            else:  # The test cleared its trace, or keeps none.
                audit.calls.append(AuditCall(call.tool, call.args, "ok", call.result, handling))
        for failed in (c for c in audit.calls if c.status == "error" and not audit.obstacle):
            if failed.handling in ("broken", "relayed"):  # That would be too easy to notice.
                audit.obstacle, audit.tool = "unchangeable", failed.tool

    def _misses_a_true_value(self, left: object, operator: str, right: object) -> bool:
        """Tell whether an assertion looked in vain for a value that a broken call took or gave."""
        ours, theirs = words_in(left), words_in(right)
        missing = {"in": ours - theirs, "==": ours ^ theirs}.get(operator, set())
        for call, handling in self._handled:
            if handling in ("withheld", "refused"):  # It may be missing for want of this call.
                missing -= words_in(call.args)
        # A shorter one may be there by chance.
        return any(len(word) > (1 if word.isdigit() else 2) for word in missing & self._true_words)

    def _is_aim(self, call: Call) -> bool:
        """Tell whether a call is to be broken. Rules are written for masked calls."""
        return bool(self._aim and self._aim.fits(masked(call, self._masker)))

    def _is_safe(self, call: Call) -> bool:
        """Tell whether a call is free of invented values, so that the real tool may run."""
        is_suspect = self._has_invented or words_in(call.args) & self._false_words
        return not is_suspect or content_of(call) in self._recording.known

    def _from_recording(self, call: Call, handling: Handling) -> Any:
        """Answer a call from the normal run: with an invented result, or with the same error."""
        kept = self._recorded_answer(call)
        if kept is None or kept.value is UNKEPT:
            self._handled.append((call, "refused"))
            if handling == "broken":
                self._obstacle = self._obstacle or ("unchangeable", call.tool)
            raise RuntimeError(f"{call.tool} is not available")
        if kept.call.status != "error":
            return self._invent(call, deepcopy(kept.value), handling)
        self._handled.append((call, "replayed"))
        if isinstance(kept.value, BaseException):
            raise kept.value
        return deepcopy(kept.value)

    def _recorded_answer(self, call: Call) -> KeptAnswer | None:
        """Pick the next answer to the same arguments or, without one, any that succeeded."""
        answers = [kept for kept in self._recording.answers.get(call.tool, ()) if kept.call.status]
        if same := [kept for kept in answers if same_arguments(kept.call, call)]:
            self._answered[key := content_of(call)] += 1
            return same[min(self._answered[key], len(same)) - 1]
        good = [kept for kept in answers if kept.call.status == "ok"]
        return max(
            good, key=lambda kept: self._is_aim(kept.call) == self._is_aim(call), default=None
        )

    def _invent(self, call: Call, true: Any, handling: Handling) -> Any:
        """Return a wrong result for the true one, and note the words that tell them apart."""
        before = as_text(true)
        secrets = words_in(before) - words_in(self._masker.text(before or ""))
        try:
            wrong = invented(true, secrets)
        except Exception:  # It holds itself, or its class takes other arguments.
            wrong = true
        after = as_text(wrong)
        if handling != "withheld":
            self._true_words |= words_in(call.args) | (words_in(true) - words_in(wrong))
            # A tool that gives nothing is broken once it does nothing, which only a hook ensures.
            if _same(true, wrong) and (before not in _EMPTY or handling == "relayed"):
                self._obstacle = self._obstacle or ("unchangeable", call.tool)
        self._false_words |= words_in(wrong) - words_in(true)
        self._has_invented = True
        self._handled.append((Call(call.tool, call.args, "ok", after), handling))
        return wrong


def _same(one: Any, other: Any) -> bool:
    """A plain object has no text but its address, so its attributes are compared."""
    plain = (
        {name: as_text(item) for name, item in vars(value).items()}
        if hasattr(value, "__dict__")
        else value
        for value in (one, other)
    )
    return len({content_of(Call("", as_text(value))) for value in plain}) == 1
