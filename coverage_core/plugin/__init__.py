"""The pytest plugin. Every project that has skillcov loads this module, so it only declares."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

import pytest

from coverage_core.plugin.options import SAFETY_CHECK, Options, add_options

if TYPE_CHECKING:
    from coverage_core.plugin.trace import SkillTrace
    from coverage_core.tasks.mocks import MockTools


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    options = Options.of(config)
    config.addinivalue_line(
        "markers",
        "skill(*tags, confirm=True, layer=None): the skills or scenarios that a test proves, such "
        "as 'S2' or 'S2/timeout'. confirm=False believes them whatever tools were called. "
        "layer is 'unit', 'integration' or 'e2e'.",
    )
    if options.record or options.skills or options.junit:
        from coverage_core.plugin.wiring import register

        register(config, options)


def pytest_collection_finish(session: pytest.Session) -> None:
    """A test sees the same calls in `skill_trace` whether or not the run is recorded."""
    if any("_skillcov_trace" in getattr(item, "fixturenames", ()) for item in session.items):
        from coverage_core.capture.hooks import start_capture
        from coverage_core.plugin.shared_fixtures import shared_fixtures

        start_capture()
        shared_fixtures(session.config)


@pytest.fixture
def _skillcov_trace(request: pytest.FixtureRequest) -> Iterator["SkillTrace"]:
    """Our own code asks for this name, because a project may have a `skill_trace` of its own."""
    from coverage_core.capture.hooks import start_capture
    from coverage_core.capture.recording import recording_to
    from coverage_core.plugin.shared_fixtures import shared_fixtures
    from coverage_core.plugin.trace import TRACE, SkillTrace

    recorded = request.node.stash.get(TRACE, None)
    trace = recorded or SkillTrace()  # nothing is stored, but the test may look at what was called
    trace.wanted, trace.checker = True, partial(_check, request.node)
    if recorded:
        yield trace
    else:
        start_capture()  # it may have been asked for only now
        shared_fixtures(request.config).lend(request.node, trace)
        with recording_to(trace):
            yield trace


@pytest.fixture
def skill_trace(_skillcov_trace: "SkillTrace", request: pytest.FixtureRequest) -> "SkillTrace":
    """This test's tool calls and conversation, for skillcov."""
    return request.getfixturevalue("skill_trace") if _hides_another(request) else _skillcov_trace


@pytest.fixture
def mock_tools(
    _skillcov_trace: "SkillTrace", request: pytest.FixtureRequest
) -> Iterator["MockTools"]:
    """Mock tools for skillcov. They answer in place of the real ones, and unmocked calls fail."""
    from coverage_core.plugin.tasks.running import mock_tools_of

    if _hides_another(request):
        yield request.getfixturevalue("mock_tools")
        return
    with mock_tools_of(request.node, _skillcov_trace) as tools:
        yield tools


def _hides_another(request: pytest.FixtureRequest) -> bool:
    """Whether a plugin that was loaded before ours has this fixture. pytest prefers the later."""
    loaded = (plugin for _, plugin in request.config.pluginmanager.list_name_plugin())
    earlier = takewhile(lambda plugin: plugin is not sys.modules[__name__], loaded)
    return any(hasattr(plugin, str(request.fixturename)) for plugin in earlier)


def _check(test: pytest.Item, trace: "SkillTrace", checks: dict[str, object]) -> None:
    __tracebackhide__ = True
    from coverage_core.plugin.tasks.running import check

    if checks.get("safety") and (SAFETY_CHECK, "true") not in test.user_properties:
        test.user_properties.append((SAFETY_CHECK, "true"))
    check(test, trace, checks)
