"""A tool that no mock can stop must not pass for a mocked one."""

import pytest

from coverage_core import MockTools, skill_tool
from coverage_core.capture import recording
from coverage_core.tasks import mocks
from tests.capture.agents_under_test import AGENTS, TOOLS, lookup

SCRIPT = [[("lookup", {"city": "Oslo"})]]
SAID = "No mock could answer lookup, so the real tool ran"


@pytest.fixture(autouse=True)
def _nothing_decorated(monkeypatch):
    monkeypatch.setattr(recording, "decorated", names := set())
    monkeypatch.setattr(mocks, "decorated", names)


@pytest.mark.parametrize("name", ["openai_chat", "anthropic_loop", "spans"])
def test_a_mock_that_was_passed_by_fails_the_test(name, noted, server):
    with pytest.raises(AssertionError, match=SAID), MockTools().on("lookup", result="rain"):
        AGENTS[name](SCRIPT, TOOLS, server.url)


def test_a_tool_without_a_mock_gives_a_warning(noted, server):
    with pytest.warns(UserWarning, match=SAID), MockTools().on("refund", result="done"):
        AGENTS["openai_chat"](SCRIPT, TOOLS, server.url)


@pytest.mark.filterwarnings("error:No mock")
def test_neither_an_earlier_call_nor_a_decorated_tool_is_held_against_it(noted, server):
    AGENTS["openai_chat"](SCRIPT, TOOLS, server.url)
    with MockTools().on("lookup", result="rain"):
        pass
    with MockTools().on("lookup", result="rain"):
        AGENTS["openai_chat"](SCRIPT, [skill_tool(lookup)], server.url)
    assert [call.result for call in noted.calls] == ["sunny in Oslo", "rain"]


def test_a_task_fails_if_its_mock_was_passed_by(inner_pytest, server):
    inner_pytest.makeconftest(f"""
        import pytest
        from tests.capture.agents_under_test import AGENTS, TOOLS

        @pytest.fixture
        def agent():
            return lambda query: AGENTS["openai_chat"]({SCRIPT}, TOOLS, {server.url!r}) and "Sun"
    """)
    (inner_pytest.path / "skills.yaml").write_text("skills: [{id: sky, tools: [lookup]}]")
    task = "{id: t, skills: [sky], query: Wet, steps: [lookup], mocks: [{name: lookup, result: x}]}"
    (inner_pytest.path / "t.task.yaml").write_text(task)
    done = inner_pytest.runpytest_inprocess("-pskillcov", "--skillcov")
    done.assert_outcomes(failed=1)
    assert SAID in done.stdout.str()
