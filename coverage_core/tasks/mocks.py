"""Mock tools: answers that depend on the arguments, with every call recorded."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, nullcontext
from copy import deepcopy
from pathlib import Path
from threading import Lock
from typing import Any, Self

from coverage_core.capture.hooks import DECORATOR, guarded, start_capture
from coverage_core.capture.recording import Recorder, decorated, recorder_now
from coverage_core.capture.stand_ins import REAL, StandIn, overseen, standing_in
from coverage_core.capture.values import as_text
from coverage_core.errors import SkillcovError, did_you_mean
from coverage_core.ingest.failures import call_status
from coverage_core.ingest.masking import Masker
from coverage_core.language import tr
from coverage_core.records import Call, Trace
from coverage_core.skillmap.rules import STEP_PREFIXES, Rule
from coverage_core.tasks.graders import decoded
from coverage_core.tasks.misses import call_text, nearest_miss
from coverage_core.tasks.task import Mock


class UnmockedTool(AssertionError):
    """The agent called a tool for which there is no answer."""


class ToolError(Exception):
    """The error that a mock, or a mutation, gives in place of a result."""


class MockTools:
    """Inside `with`, it answers for every tool that a hook or `@skill_tool` sees, mocked or not."""

    def __init__(
        self,
        mocks: Iterable[Mock] = (),
        recorder: Recorder | None = None,
        masker: Masker | None = None,
    ) -> None:
        self.calls: list[Call] = []
        self.unmocked: list[str] = []  # kept, because agents catch their tools' errors
        self.fault: StandIn | None = None  # a mutation's, which is asked first
        self._recorder, self._masker = recorder, masker or Masker()
        self._mocks = [(_rule_of(mock), mock) for mock in mocks]
        self._answered: Counter[str] = Counter()
        self._earlier: list[Call] = []  # what ran out of reach before `with`
        self._lock, self._stack = Lock(), ExitStack()

    def on(
        self,
        name: str,
        args: Mapping[str, Any] | None = None,
        *,
        result: Any = None,
        error: str | Exception | None = None,
    ) -> Self:
        """Set a tool's answer. `args` is as in a rule, and `result` may be a function of them."""
        fields = {"name": name, "args": dict(args or {})}
        mock = Mock.model_validate(fields, context=self._masker)
        mock = mock.model_copy(update={"result": result, "error": error})
        self._mocks.append((_rule_of(mock), mock))
        return self

    def replay(self, recorded: Trace | str | Path, trace_id: str | None = None) -> Self:
        """Answer as the tools did in a trace, or in a log file."""
        trace = recorded if isinstance(recorded, Trace) else _trace_in(Path(recorded), trace_id)
        self._mocks += [(_rule_of(mock), mock) for mock in recorded_mocks(trace, self._masker)]
        return self

    def call(self, name: str, args: Mapping[str, Any] | str | None = None) -> Any:
        """Call a mock, for an agent that dispatches tools by name. `args` may be JSON text."""
        given = decoded(args or "{}") if isinstance(args, str) else dict(args or {})

        def mocked() -> Any:
            result = self.fault(name, given) if self.fault else REAL
            return self._answer(name, given) if result is REAL else result

        with self._recorder.calling(name, given) if self._recorder else nullcontext(id) as finish:
            finish(result := overseen(name, given, mocked))
            return result

    def __getitem__(self, name: str) -> Callable[..., Any]:
        return lambda **args: self.call(name, args)

    def verify(self) -> None:
        """Fail if the agent called a tool that no mock answered, even if it caught the error."""
        __tracebackhide__ = True
        self.note_real_runs()
        if self.unmocked:
            raise UnmockedTool("\n".join(dict.fromkeys(self.unmocked)))

    def note_real_runs(self) -> None:
        """Warn of each tool that ran where no mock could stop it. If it has a mock, that fails."""
        for call in self._out_of_reach()[len(self._earlier) :]:
            sentence = tr(
                "No mock could answer {tool}, so the real tool ran. Put @skill_tool on it.",
                tool=call.tool,
            )
            # An error may be the agent's own refusal to run it.
            if call.status == "ok" and any(rule.names(call.tool) for rule, _ in self._mocks):
                self.unmocked.append(sentence)
            else:
                warnings.warn(sentence, stacklevel=1)

    def stand_in(self, name: str, args: dict[str, Any]) -> Any:
        """Answer in a tool's place. A stage is part of the agent, so it runs unless mocked."""
        is_stage = name.startswith(STEP_PREFIXES)
        if is_stage and not any(rule.names(name) for rule, _ in self._mocks):
            return REAL
        return self._answer(name, args)

    def __enter__(self) -> Self:
        start_capture()
        self._earlier = self._out_of_reach()
        self._stack.enter_context(standing_in(self.stand_in))
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._stack.close()
        if kind is None:
            self.verify()

    def _out_of_reach(self) -> list[Call]:
        """Return the answered calls of a home-made loop, or of a framework that has only spans."""
        recorder = self._recorder or recorder_now()
        if recorder and (sources := recorder.heard.sources - {DECORATOR}):
            from coverage_core.capture.summary import completed

            heard = recorder.heard
            reached = {*decorated, *heard.hooked, *heard.last_run, *(c.tool for c in self.calls)}
            with guarded(", ".join(sorted(sources))):
                return [
                    call
                    for call in completed(Trace(""), heard, []).calls
                    if call.kind == "tool" and call.tool not in reached
                    if call.status == "ok" or call.result is not None
                ]
        return []

    def _answer(self, name: str, args: Any) -> Any:
        call = Call(name, as_text(args), "error")
        self.calls.append(call)
        mock = self._choose(Call(name, self._masker.digests.text(call.args or "")))
        error: Any = mock.error
        if error is not None:
            call.result = str(error)
            raise error if isinstance(error, Exception) else ToolError(error)
        result = mock.result(**args) if callable(mock.result) else deepcopy(mock.result)
        call.result = as_text(result)
        call.status = call_status("ok", call.result)
        return result

    def _choose(self, call: Call) -> Mock:
        """Pick the mock that says most about the arguments. Equals take turns; the last stays."""
        args = decoded(call.args)
        named = [(rule, mock) for rule, mock in self._mocks if rule.names(call.tool)]
        fitting = [
            (rule, mock)
            for rule, mock in named
            if not any(rule.unmet(args))
            and not (mock.exact and isinstance(args, dict) and args.keys() - rule.args.keys())
        ]
        if not fitting:
            raise self._refusal(call, [rule for rule, _ in named])
        best, _ = max(fitting, key=lambda pair: (len(pair[0].args), pair[0].name == call.tool))
        turns = [mock for rule, mock in fitting if rule.identity == best.identity]
        with self._lock:
            self._answered[best.identity] += 1
            return turns[min(self._answered[best.identity], len(turns)) - 1]

    def _refusal(self, call: Call, rules: list[Rule]) -> UnmockedTool:
        sentence = tr("No mock answers {call}.", call=call_text(call))
        if not rules:
            sentence += did_you_mean(call.tool, (rule.name for rule, _ in self._mocks))
        elif (miss := nearest_miss(rules, [call])).cause == "wrong-arguments":
            sentence += f" {miss.reason}"
        self.unmocked.append(sentence)
        return UnmockedTool(sentence)


def recorded_mocks(trace: Trace, masker: Masker | None = None) -> Iterator[Mock]:
    """Yield a mock for each call whose answer was logged, in order."""
    # An empty answer is stored as none. Beside other answers, its status shows that it came.
    has_answers = any(call.result is not None for call in trace.calls)
    for call in trace.calls:
        failed = call.status == "error"
        answered = call.result is not None or (has_answers and call.status == "ok")
        if call.kind == "tool" and (failed or answered):
            given = decoded(call.args)
            args = {
                key: {"in": [value]} if isinstance(value, dict) else value  # never taken for a test
                for key, value in (given.items() if isinstance(given, dict) else ())
            }
            result = decoded(call.result) if call.result else ""
            answer = {"error": call.result or "Error"} if failed else {"result": result}
            fields = {"name": call.tool, "args": args, "exact": True, **answer}
            yield Mock.model_validate(fields, context=masker)


def _rule_of(mock: Mock) -> Rule:
    return Rule.model_construct(name=mock.name, args=mock.args)


def _trace_in(log: Path, trace_id: str | None) -> Trace:
    from coverage_core.store.logs import traces_in

    traces = traces_in([log], None)
    if trace_id is None and len(traces) == 1:
        return traces[0]
    if found := [trace for trace in traces if trace.trace_id == trace_id]:
        return found[0]
    raise SkillcovError(
        tr(
            "{file} holds {count} traces. Name one with trace_id, such as “{id}”.",
            file=log,
            count=len(traces),
            id=traces[0].trace_id if traces else "",
        )
    )
