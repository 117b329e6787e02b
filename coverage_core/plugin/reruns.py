"""Runs tests again once the normal run is over, in this process or on xdist's workers.

A part of the plugin that wants reruns adds a function to `Reruns.wishes`, in the main process. It
is called whenever all tests so far have reported, until it wishes for nothing more. A rerun reports
like any other test. Its item and its reports carry the wish's `properties` in `user_properties`.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import pytest

from coverage_core.errors import SkillcovError
from coverage_core.language import tr
from coverage_core.plugin import internals
from coverage_core.plugin.planning import CLAIM
from coverage_core.plugin.progress import RunProgress

_CHANNEL = "skillcov_channel"


class Rerun(NamedTuple):
    """A request for one more execution of a collected test."""

    node_id: str
    trial: int  # No other execution of the test that is reported may have this number.
    properties: dict[str, Any]  # These hold plain values, which can travel between processes.
    reported: bool = True  # If not, whoever wished for it keeps it from pytest, and uses `send`.


class Reruns:
    """In the main process, this gathers the wishes and sends each to where its test ran."""

    def __init__(self, config: pytest.Config, progress: RunProgress) -> None:
        self.wishes: list[Callable[[], Sequence[Rerun]]] = []  # Each is served before the next.
        self.receive: Callable[[str], None] = lambda text: None  # It gets what reruns `send`.
        self._config, self.progress = config, progress
        self._channels: dict[Any, Any] = {}  # Every living worker has one.
        self._waiting: set[Any] = set()
        self._busy: set[Any] = set()
        self._ran_on: dict[str, Any] = {}

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def next_round(self) -> Sequence[Rerun]:
        """Return the reruns that are due now. None are once the run has been cut short."""
        while self.wishes and not self.progress.broken:
            try:
                reruns = self.wishes[0]()
            except (SkillcovError, OSError) as error:  # The trials so far are still stored.
                self.progress.break_off(str(error))
                break
            if reruns:
                # Progress is shown as a share of this.
                self._session.testscollected += sum(rerun.reported for rerun in reruns)
                return reruns
            del self.wishes[0]
        return []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = internals.channel_to_worker(self._config, node, self._worker_waits)
        self._channels[node] = node.workerinput[_CHANNEL] = channel

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ran_on[report.nodeid] = getattr(report, "node", None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if node in self._busy:
            self.progress.break_off(tr("A worker crashed while it ran a test again."))
        self._channels.pop(node, None)
        self._waiting.discard(node)
        self._busy.discard(node)
        if self._waiting:  # This goes to the back of the queue, behind the report of the crash.
            internals.call_later(node)

    def _worker_waits(self, node: Any = None, sent: Sequence[str] = ()) -> None:
        for text in sent:
            self.receive(text)
        self._waiting |= {node} & self._channels.keys()
        self._busy.discard(node)
        if not self._waiting or self._waiting != self._channels.keys():
            return
        shares = defaultdict(list)
        for rerun in [] if internals.workers_are_stopping(self._config) else self.next_round():
            home = self._ran_on.get(rerun.node_id)
            shares[home if home in self._waiting else next(iter(self._waiting))].append(rerun)
        self._busy = set(shares)
        for worker in self._busy or set(self._waiting):
            self._waiting.remove(worker)
            self._channels[worker].send(list(map(tuple, shares[worker])))


class Rerunner:
    """Where tests run, this carries out the reruns. `reruns` is None in xdist's workers."""

    def __init__(self, reruns: Reruns | None) -> None:
        self._reruns = reruns
        self._last: pytest.Item | None = None
        self._unsent: list[str] = []

    def send(self, text: str) -> None:
        """Pass a result that pytest must not see to `Reruns.receive`, before the next round."""
        (self._reruns.receive if self._reruns else self._unsent.append)(text)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._last = item

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if session.config.pluginmanager.has_plugin("dsession"):  # The workers run the tests.
            return (yield)
        # A copy of a test that has run would carry what other plugins noted on it meanwhile.
        fresh = {item.nodeid: internals.further_trial(item) for item in session.items}
        try:
            with internals.session_fixtures_kept(session):
                result = yield
                for reruns in self._rounds(session):
                    _run(session, [_item_for(rerun, fresh[rerun.node_id]) for rerun in reruns])
        finally:
            if self._last:
                internals.tear_down_session(self._last)
        return result

    def _rounds(self, session: pytest.Session) -> Iterator[Sequence[Rerun]]:
        while not (session.shouldfail or session.shouldstop):
            sent, self._unsent = self._unsent, []
            reruns = self._reruns.next_round() if self._reruns else _ask(session.config, sent)
            if not reruns:
                return
            yield reruns
        if self._reruns:
            self._reruns.progress.broken = True
            raise (session.Failed if session.shouldfail else session.Interrupted)(
                session.shouldfail or session.shouldstop
            )


def _ask(config: pytest.Config, results: list[str]) -> list[Rerun]:
    """Tell the main process that this worker is free, and wait for its share of the next round."""
    channel = config.workerinput[_CHANNEL]  # type: ignore[attr-defined]
    with suppress(EOFError, OSError):  # The main process has ended.
        channel.send(results)
        return [Rerun(*sent) for sent in channel.receive()]
    return []


def _item_for(rerun: Rerun, original: pytest.Item) -> pytest.Item:
    item = internals.further_trial(original, rerun.trial)
    item.stash[CLAIM] = original.stash[CLAIM]._replace(trial=rerun.trial)
    item.user_properties += rerun.properties.items()
    return item


def _run(session: pytest.Session, items: list[pytest.Item]) -> None:
    for item, following in pairwise([*items, None]):
        if item and not (session.shouldfail or session.shouldstop):
            internals.announce(item)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
