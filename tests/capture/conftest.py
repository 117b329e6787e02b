import pytest

from coverage_core.capture import hooks, recording
from coverage_core.plugin.trace import SkillTrace
from tests.capture.model_server import model_server


@pytest.fixture(scope="session")
def _server():
    with model_server() as running:
        yield running


@pytest.fixture
def server(_server):
    _server.requests.clear()
    return _server


@pytest.fixture
def noted(monkeypatch):
    """A trace that is being recorded. No source may have had a fault by the end."""
    monkeypatch.setattr(recording, "_in_use", False)
    hooks.start_capture()
    with recording.recording_to(trace := SkillTrace()):
        yield trace
    said = dict(hooks.notices)
    hooks.notices.clear()
    assert said == {}
