"""Finds which calls of a trace satisfy which rules."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

from coverage_core.skillmap.rules import WHOLE, Rule, parse_arguments


class CallLike(Protocol):
    """These are the parts of a call that a rule can look at."""

    @property
    def tool(self) -> str: ...
    @property
    def args(self) -> str | None: ...
    @property
    def status(self) -> str | None: ...
    @property
    def result(self) -> str | None: ...


class Match(NamedTuple):
    """A match says which rules a trace met. Each is known by its index in `Matcher.rules`."""

    matched: dict[int, list[int]]  # rule -> the positions of its calls
    tried: dict[int, list[int]]  # the same, had errored calls counted


class Matcher:
    """A matcher checks calls against a list of rules."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        self._by_tool: dict[str, list[int]] = {}
        self._exact: dict[str, list[int]] = {}
        self._globs: list[int] = []
        for index, rule in enumerate(self.rules):
            if any(symbol in rule.name for symbol in "*?["):
                self._globs.append(index)
            else:
                self._exact.setdefault(rule.name, []).append(index)

    def naming(self, tool: str) -> list[int]:
        """Return the rules whose name fits a tool."""
        if tool not in self._by_tool:
            globs = [index for index in self._globs if self.rules[index].names(tool)]
            self._by_tool[tool] = self._exact.get(tool, []) + globs
        return self._by_tool[tool]

    def reads_arguments(self, tool: str) -> bool:
        return any(self.rules[index].args for index in self.naming(tool))

    def reads_result(self, tool: str) -> bool:
        return any(self.rules[index].result for index in self.naming(tool))

    def keys_read(self, tool: str, part: Literal["args", "result"]) -> set[str] | None:
        """Return the keys of the arguments or the result that can decide a match; None for all."""
        paths = [path for index in self.naming(tool) for path in getattr(self.rules[index], part)]
        # A dotted path may also be the name of one key.
        return None if WHOLE in paths else {*paths, *(path.partition(".")[0] for path in paths)}

    def fitting(self, call: CallLike) -> list[int]:
        """Return the rules whose name, arguments and result fit a call, whatever its status."""
        arguments, fitting = None, []
        for index in self.naming(call.tool):
            rule = self.rules[index]
            if rule.args:
                arguments = parse_arguments(call.args) if arguments is None else arguments
                if any(rule.unmet(arguments)):
                    continue
            # An errored call never has the wanted result, yet it was an attempt at the rule.
            attempt = call.status == "error" and rule.status is None
            if attempt or not (rule.result and any(rule.unmet_result(call.result))):
                fitting.append(index)
        return fitting

    def match(self, calls: Sequence[CallLike]) -> Match:
        """Check the calls of one trace."""
        return self.tally((self.fitting(call), call.status) for call in calls)

    def tally(self, calls: Iterable[tuple[Sequence[int], str | None]]) -> Match:
        """Do the same for calls that are given as their `fitting` rules and their status."""
        matched: dict[int, list[int]] = {}
        tried: dict[int, list[int]] = {}
        for position, (fitting, status) in enumerate(calls):
            for index in fitting:
                rule = self.rules[index]
                if rule.accepts_status(status):
                    matched.setdefault(index, []).append(position)
                elif rule.status is not None:
                    continue
                tried.setdefault(index, []).append(position)
        return Match(self._often_enough(matched), self._often_enough(tried))

    def _often_enough(self, found: dict[int, list[int]]) -> dict[int, list[int]]:
        return {i: calls for i, calls in found.items() if len(calls) >= self.rules[i].min_calls}
