"""`--skillcov-collect`: receives the spans of services and subprocesses, and gives them to tests.

A trace belongs to the test that was running when it began. Under xdist several run at once, so
each process is told an address that names the worker, and the shared fixture, that started it.
"""

import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import pytest

from coverage_core.capture.merging import same_arguments
from coverage_core.capture.receiver.environment import exporter_variables, no_spans, override_notice
from coverage_core.capture.recording import expect_traces
from coverage_core.capture.summary import conversation_of, fill_gaps
from coverage_core.errors import SkillcovError
from coverage_core.ingest.failures import call_status
from coverage_core.ingest.masking import Masker
from coverage_core.ingest.masking.records import masked
from coverage_core.ingest.offers import distinct_offers
from coverage_core.ingest.testnames import canonical
from coverage_core.plugin.options import Options
from coverage_core.plugin.planning import Planner
from coverage_core.plugin.trials import PARCEL, Parcel
from coverage_core.records import Call, Trace, Trial

_PLACE = "skillcov_place"  # the attribute of the report that names its worker and its fixtures
_ADDRESS = "skillcov_address"  # what the main process tells its workers
_CLOCK_STEP = 0.001  # Node.js rounds the start of a span down to this


@dataclass(frozen=True, eq=False)
class _Window:
    """When and where the last attempt of a test ran."""

    trial: Trial
    started: float
    torn_down: float  # its teardown began
    ended: float
    worker: str
    fixtures: list[str]


class ExporterSettings:
    """Points the processes that tests start at the receiver."""

    def __init__(self, config: pytest.Config) -> None:
        self._given = getattr(config, "workerinput", {})
        self._worker = self._given.get("workerid", "")
        self._url, self._origin = "", self._worker
        self._variables: Mapping[str, str] = {}
        self._patch = pytest.MonkeyPatch()
        config.add_cleanup(self._patch.undo)
        expect_traces()  # a test whose spans never come must not be taken on its tags
        if _ADDRESS in self._given:
            self.point_at(*self._given[_ADDRESS])

    def point_at(self, url: str, variables: Mapping[str, str]) -> None:
        self._url, self._variables = url, variables
        for name, value in variables.items():
            self._patch.setenv(name, value)
        self._name_origin(self._worker)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function" or not self._worker:
            return (yield)
        outer = self._origin
        self._name_origin(f"{self._worker}/{fixturedef.argname.encode().hex()}")
        try:
            return (yield)
        finally:
            self._name_origin(outer)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "teardown":
            fixtures = [name.encode().hex() for name in getattr(item, "fixturenames", ())]
            setattr(report, _PLACE, [self._worker, fixtures])
        return report

    def _name_origin(self, origin: str) -> None:
        self._origin = origin
        for name, value in self._variables.items() if origin else ():
            if value.startswith(self._url):
                os.environ[name] = value.replace(self._url, f"{self._url}/{origin}")


class SpanCollector:
    """Runs the receiver in the main process, and adds what it received to the run's records."""

    def __init__(self, options: Options, planner: Planner, settings: ExporterSettings) -> None:
        self.notices: list[str] = []
        self._options, self._planner, self._settings = options, planner, settings
        self._windows: dict[str | None, _Window] = {}  # by execution
        self._open, self._listening = ExitStack(), ExitStack()
        self._stopped = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        from coverage_core.api import Destination, Project
        from coverage_core.capture.receiver.server import Receiver

        options, token = self._options, os.environ.get("SKILLCOV_TOKEN")
        db = options.db
        if options.out:  # such a run leaves no database behind
            db = Path(self._open.enter_context(TemporaryDirectory(prefix="skillcov-")), "spans")
        try:
            project = Project(self._planner.skill_map, db)
            self._spool = self._open.enter_context(project.spool(Destination()))
            self._receiver = self._listening.enter_context(
                Receiver(self._spool.add, port=options.port, token=token, warn=self.notices.append)
            )
        except (SkillcovError, OSError) as error:
            pytest.exit(f"--skillcov-collect: {error}", returncode=2)
        self._address = (
            self._receiver.url,
            exporter_variables(self._receiver.url, token, os.environ),
        )
        self.notices += filter(None, [override_notice(self._address[1], os.environ)])
        self._settings.point_at(*self._address)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_ADDRESS] = self._address

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        if (place := vars(report).pop(_PLACE, None)) and (sent := vars(report).get(PARCEL)):
            trial = msgspec.json.decode(sent, type=Parcel).trial
            times = trial.started or report.start, report.start, report.stop
            self._windows[trial.execution] = _Window(trial, *times, place[0], place[1])
        return (yield)

    def pytest_unconfigure(self) -> None:
        self._listening.close()
        self._open.close()

    def stop(self) -> bool:
        """Stop listening, and tell whether any spans were lost."""
        self._receiver.wait_for_quiet(0.2)
        self._listening.close()
        self._stopped = True
        return self._receiver.lost_spans

    def joined(self, records: list[Trace | Trial]) -> list[Trace | Trial]:
        """Return the records with the traces that have arrived until now."""
        if not self._stopped:
            self._receiver.wait_for_quiet(0.2)
            records = deepcopy(records)  # The same spans will be added again later.
        with self._spool.taking() as taken:
            received = sorted(taken, key=lambda entry: entry[1].started or 0)
        if self._stopped and not received:
            self.notices.append(no_spans())
        own = {record.trace_id: record for record in records if isinstance(record, Trace)}
        named = {record.trace_id for record in records if isinstance(record, Trial)}
        timetable = _Timetable(self._windows.values(), {origin for origin, _ in received})
        parts, others = defaultdict(list), []
        for origin, trace in received:
            trial = None if trace.trace_id in named else timetable.owner_of(trace, origin)
            if trial and trial.trace_id in own:
                parts[trial.trace_id].append(trace)
            elif trace.trace_id in named or trace.calls or trace.offered:
                others.append(trace)
        masker = self._planner.masker
        for trace_id, traces in parts.items():
            _add(own[str(trace_id)], traces, masker)
        return records + others


class _Timetable:
    """Finds the one test that can have caused a trace."""

    def __init__(self, windows: Iterable[_Window], origins: set[str]) -> None:
        self._origins = origins
        self._by_worker: dict[str, list[_Window]] = defaultdict(list)
        self._by_name: dict[str, list[_Window]] = defaultdict(list)
        for window in sorted(windows, key=attrgetter("started")):
            self._by_name[_last_part(canonical(window.trial.test_id))].append(window)
            self._by_worker[window.worker].append(window)

    def owner_of(self, trace: Trace, origin: str) -> Trial | None:
        """Return the trial that a trace belongs to, or None where that is in doubt."""
        started = trace.started or 0
        name = f".{canonical(trace.test_id or '')}"
        named = [
            window
            for window in self._by_name.get(_last_part(name), ())
            if f".{canonical(window.trial.test_id)}".endswith(name)
        ]
        # Cleaning up with a tool does not test it, so a trace that began in teardown never counts.
        if len(named) == 1:
            return None if named[0].torn_down < started <= named[0].ended else named[0].trial
        running = [
            window
            for windows in self._by_worker.values()
            for place in [bisect(windows, started + _CLOCK_STEP, key=attrgetter("started"))]
            for window in windows[max(place - 2, 0) : place]
            if started <= window.torn_down and self._reaches(window, origin)
            if window in named or not named
        ]
        # A trace that goes on calling after the test is not about that test alone.
        last_call = max((call.started or 0 for call in trace.calls), default=0)
        is_clear = len(running) == 1 and bool(named or not trace.test_id)
        return running[0].trial if is_clear and last_call <= running[0].ended else None

    def _reaches(self, window: _Window, origin: str) -> bool:
        """Tell whether a test can have used the process that was started at this origin."""
        worker, _, fixture = origin.partition("/")
        # Where a fixture started no process of its own, it may have borrowed another worker's.
        borrows = fixture in window.fixtures and f"{window.worker}/{fixture}" not in self._origins
        return worker in ("", window.worker) or borrows


def _last_part(name: str) -> str:
    """Return a test's name without its path, of which a span may give more or less."""
    path, bracket, parameters = name.partition("[")
    return path.rpartition(".")[2] + bracket + parameters


def _add(own: Trace, received: list[Trace], masker: Masker) -> None:
    """Add received traces to a test's own. A call that both ends saw counts once."""
    # What was received is masked already, so it is compared with masked copies.
    unmatched = [(masked(call, masker), call) for call in own.calls]
    new: list[Call] = []
    for call in sorted((c for t in received for c in t.calls), key=lambda c: c.started or 0):
        twin = next((pair for pair in unmatched if _is_same(pair[0], call)), None)
        if twin is None:
            new.append(call)
        else:
            unmatched = [pair for pair in unmatched if pair is not twin]
            if call_status(call.status, call.result) == "error":
                twin[1].status = "error"
    own.calls = own.calls + new
    own.offered = distinct_offers(offer for trace in (own, *received) for offer in trace.offered)
    own.heard = sorted({*own.heard, "OTLP"})
    own.tags = list(dict.fromkeys(own.tags + [tag for trace in received for tag in trace.tags]))
    # Where some traces have tools, the others are a judge's, or the service's own business.
    agent = [trace for trace in received if trace.calls or trace.offered] or received
    fill_gaps(own, conversation_of(agent))


def _is_same(own: Call, received: Call) -> bool:
    without_arguments = own.tool == received.tool and received.args is None
    return without_arguments or same_arguments(own, received)
