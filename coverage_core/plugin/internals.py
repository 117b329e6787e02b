"""Every private part of pytest and its plugins that skillcov uses, and why no public one will do.

When a new release of pytest breaks the plugin, look here first. None of this runs in a project
that merely has skillcov installed.
"""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from asyncio import Runner

    from _pytest.junitxml import LogXML

_XDIST_EVENT = "skillcov_waits"
_SCOPES = ("function", "class", "module", "package", "session")


def leave_our_asserts_alone(config: pytest.Config) -> None:
    """Stop pytest from recompiling our whole package in every fresh environment.

    The public `PYTEST_DONT_REWRITE` would have to stand in each module, and pytest still parses it.
    """
    getattr(config.pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("coverage_core")


def junit_writer(config: pytest.Config) -> "LogXML | None":
    """Return what writes `--junitxml`, or None in xdist's workers.

    The public `record_testsuite_property` is a fixture, and does nothing under xdist.
    """
    from _pytest.junitxml import xml_key

    return config.stash.get(xml_key, None)


def repeat_step(item: pytest.Item) -> int | None:
    """Return which of pytest-repeat's repeats an item is, counting from 0."""
    params: dict[str, int] = getattr(getattr(item, "callspec", None), "params", {})
    return params.get("__pytest_repeat_step_number")


def active_fixtures(item: pytest.Item) -> dict[str, pytest.FixtureDef[Any]]:
    """Return the fixtures that a running test has so far. No hook tells of a cached one."""
    return getattr(getattr(item, "_request", None), "_fixture_defs", {})


def is_visible(fixture: pytest.FixtureDef[Any], item: pytest.Item) -> bool:
    """Return whether a test can reach a fixture, even one that another overrides."""
    by_name = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return fixture in by_name.get(fixture.argname, ())


def runner_of_fixtures(request: pytest.FixtureRequest) -> "Runner | None":
    """Return the event loop on which pytest-asyncio made `agent`, or else another async fixture.

    Their clients work on no other loop, and neither plugin has a public way to ask for it.
    """
    active = active_fixtures(request.node)
    for name in ("agent", *request.fixturenames):
        fixture = active.get(name)
        if fixture and (
            inspect.iscoroutinefunction(fixture.func) or inspect.isasyncgenfunction(fixture.func)
        ):
            with suppress(ValueError, pytest.FixtureLookupError):
                stated = getattr(fixture.func, "_loop_scope", None)
                scope = stated or request.config.getini("asyncio_default_fixture_loop_scope")
                scope = scope if scope in _SCOPES else fixture.scope
                runner: Runner = request.getfixturevalue(f"_{scope}_scoped_runner")
                return runner
    return None


class MadeModule(pytest.Module):
    """A test module that is built rather than imported. Only a module's tests get fixtures."""

    def make_module(self) -> ModuleType:
        raise NotImplementedError

    def _getobj(self) -> ModuleType:
        return self.make_module()


def further_trial(item: pytest.Item, number: int | None = None) -> pytest.Item:
    """Copy a test into an item of its own, with fresh fixtures, that xdist can send anywhere.

    Parametrizing would reach neither unittest classes nor the items of other collectors.
    """
    twin: Any = copy.copy(item)
    if number:
        _rename(twin, number)
    twin.stash = twin._store = pytest.Stash()
    twin.stash._storage.update(item.stash._storage)
    twin.own_markers = list(item.own_markers)
    twin.user_properties = list(item.user_properties)
    twin._report_sections = []
    twin.keywords = type(twin.keywords)(twin)
    twin.keywords.update(item.keywords)
    if isinstance(item, pytest.Function):
        if isinstance(item.parent, pytest.Class):  # each trial gets an instance of its own
            vars(twin).pop("_instance", None)
            twin._obj = None
        twin._initrequest()
    return twin  # type: ignore[no-any-return]


def _rename(twin: Any, number: int) -> None:
    """pytest and xdist tell items apart by node id. The recorded test id stays as it was."""
    old = twin.nodeid
    new = f"{old[:-1]}-trial{number}]" if old.endswith("]") else f"{old}[trial{number}]"
    if hasattr(twin, "_id"):  # from pytest 9.2
        twin._id = twin._id.parse(new)
    else:
        twin._nodeid = new


@contextmanager
def session_fixtures_kept(session: pytest.Session) -> Iterator[None]:
    """Keep the session's fixtures past the last test, since more tests may follow.

    pytest ends them with the test that has no next one, and no hook can change that argument.
    """
    state: Any = session._setupstate
    tear_down = state.teardown_exact
    state.teardown_exact = lambda following: tear_down(following or session)
    try:
        yield
    finally:
        del state.teardown_exact


def run_unreported(item: pytest.Item) -> list[pytest.TestReport]:
    """Run a test and end all but the session's fixtures, with no word to the terminal or JUnit.

    The public hook for running a test always reports it, and subtests call the hooks themselves.
    """
    from _pytest.runner import runtestprotocol

    hooks = item.config.hook
    with pytest.MonkeyPatch.context() as patch:
        for hook in (hooks.pytest_runtest_logreport, hooks.pytest_exception_interact):
            patch.setattr(hook, "_hookexec", lambda *_: [])
        return runtestprotocol(item, log=False, nextitem=None)


def tear_down_session(last: pytest.Item) -> None:
    """End the fixtures that were kept. A failure is reported at the last test, as pytest does."""
    state = last.session._setupstate
    call = pytest.CallInfo.from_call(lambda: state.teardown_exact(None), "teardown")
    if call.excinfo:
        announce(last)
        last.ihook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(last, call))


def announce(item: pytest.Item) -> None:
    """Let a test that was not collected report from an xdist worker, which checks each report."""
    for plugin in item.config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "WorkerInteractor":
            item.session.items.append(item)
            plugin.item_index = len(item.session.items) - 1


def channel_to_worker(config: pytest.Config, node: Any, on_message: Callable[..., None]) -> Any:
    """Open a line to an xdist worker. xdist has none for plugins once the worker has started.

    `on_message(node, sent)` is called through xdist's queue, so after the worker's earlier reports.
    """
    setattr(config.pluginmanager.get_plugin("dsession"), f"worker_{_XDIST_EVENT}", on_message)
    channel = node.gateway.newchannel()
    channel.setcallback(lambda sent: node.putevent((_XDIST_EVENT, {"node": node, "sent": sent})))
    return channel


def call_later(node: Any) -> None:
    """Have `on_message` called without a worker, once xdist has handled what it is busy with."""
    node.putevent((_XDIST_EVENT, {}))


def workers_are_stopping(config: pytest.Config) -> bool:
    """Return whether xdist is ending the run early, as for `-x`."""
    return bool(getattr(config.pluginmanager.get_plugin("dsession"), "shouldstop", False))
