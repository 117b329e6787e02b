"""Credits the calls of a class-, module- or session-scoped fixture to each test that uses it."""

import inspect
from collections.abc import Generator
from contextlib import ExitStack
from functools import wraps
from typing import Any

import pytest

from coverage_core.capture.recording import owner, recording_to
from coverage_core.plugin.internals import active_fixtures, is_visible
from coverage_core.plugin.trace import SkillTrace
from coverage_core.records import Trace

_NAME = "skillcov-sharedfixtures"


class SharedFixtures:
    """Keeps the calls that each shared fixture made, for as long as the fixture lives."""

    def __init__(self) -> None:
        self._traces: dict[pytest.FixtureDef[Any], Trace] = {}  # of those that are set up

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function":
            return (yield)
        # With parameters, it is torn down while the next test is set up and recording. These two
        # finalizers run after and before its own.
        pause = ExitStack()
        request.addfinalizer(pause.close)
        try:
            with recording_to(own := SkillTrace(shared=True)):
                return (yield)
        finally:
            request.addfinalizer(lambda: pause.enter_context(recording_to(None)))
            if (trace := own.trace).calls or trace.offered:
                self._traces[fixturedef] = trace

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, Any, Any]:
        """Make an async test the owner of its tasks. anyio runs it in a shared fixture's task."""
        test, recorder = pyfuncitem.obj, owner.get()
        if not inspect.iscoroutinefunction(test):
            return (yield)

        @wraps(test)
        async def owning(*args: Any, **kwargs: Any) -> Any:
            before = owner.set(recorder)
            try:
                return await test(*args, **kwargs)
            finally:
                owner.reset(before)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pyfuncitem, "obj", owning)
            return (yield)

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        self._traces.pop(fixturedef, None)

    def lend(self, test: pytest.Item, trace: SkillTrace) -> None:
        """Add the calls of the shared fixtures that a test has by now. Each is added once."""
        if self._traces:
            used = _fixtures_used(test)
            # A fixture may build on the one of its own name that it overrides.
            extended = {fixture.argname for fixture in used if fixture.argname in fixture.argnames}
            for fixture, lent in list(self._traces.items()):
                if fixture in used or (fixture.argname in extended and is_visible(fixture, test)):
                    trace.borrow(fixture, lent)


def shared_fixtures(config: pytest.Config) -> SharedFixtures:
    """Return the session's one watcher of shared fixtures, which starts on first use."""
    if (watcher := config.pluginmanager.get_plugin(_NAME)) is None:
        config.pluginmanager.register(watcher := SharedFixtures(), _NAME)
    assert isinstance(watcher, SharedFixtures)
    return watcher


def _fixtures_used(test: pytest.Item) -> set[pytest.FixtureDef[Any]]:
    """Leave out the session's and package's fixtures that a test gets only through `autouse`.

    Such a fixture prepares the whole suite, and its calls would confirm the tags of every test.
    """
    if not isinstance(test, pytest.Function):
        return set()
    active = active_fixtures(test)
    waiting = [
        *inspect.signature(test.function).parameters,
        *(name for mark in test.iter_markers("usefixtures") for name in mark.args),
        *(active.keys() - test.fixturenames),  # through `request.getfixturevalue`
    ]
    asked = set()
    while waiting:
        if (name := waiting.pop()) in active and name not in asked:
            asked.add(name)
            waiting += active[name].argnames
    return {f for name, f in active.items() if name in asked or f.scope in ("class", "module")}
