"""A synthetic suite of weak and strong tests, which can run on each agent of `tests/capture`."""

from coverage_core import skill_tool
from tests.capture.agents_under_test import AGENTS

FRAMEWORKS = (
    *("decorator", "langchain", "agents", "pydantic", "mcp"),
    *("openai_chat", "openai_responses", "anthropic_loop"),
)
LOOPS = FRAMEWORKS[5:]
MAP = """
gate: {basic: 0, p0: 0}
skills:
  - {id: strong, tools: [weather]}
  - {id: empty, tools: [customer]}
  - {id: shallow, tools: [stock]}
  - {id: effect, tools: [refund]}
"""
SUITE = """
import pytest
from tests.audit.planted import converse, ran

@pytest.fixture
def ask(skill_trace):
    return lambda *calls: converse({framework!r}, {url!r}, skill_trace, calls)

@pytest.mark.skill("strong")
def test_the_value(ask):
    assert "sunny" in ask(("weather", dict(city="Oslo")))

@pytest.mark.skill("empty")
def test_nothing(ask):
    ask(("customer", dict(name="Ann")))

@pytest.mark.skill("shallow")
def test_only_the_call(ask, skill_trace):
    assert ask(("stock", dict(item="tea")))
    assert skill_trace.tools == ["stock"]

@pytest.mark.skill("effect")
def test_the_effect(ask):
    before = len(ran)
    ask(("refund", dict(order="A4471")))
    assert ran[before:] == [("refund", "A4471")]
"""
ran: list[tuple[str, str]] = []  # These calls really took place.


def expected(framework: str) -> dict[str, bool]:
    """In a home-made loop the tool still runs, so a test of its effect has nothing to notice."""
    return {"strong": True, "empty": False, "shallow": False, "effect": framework not in LOOPS}


def weather(city: str) -> str:
    """Gives the weather."""
    ran.append(("weather", city))
    return f"sunny in {city}"


def customer(name: str) -> str:
    """Gives a customer's last order."""
    ran.append(("customer", name))
    return "A4471"


def stock(item: str) -> str:
    """Counts an item."""
    ran.append(("stock", item))
    return '{"left": 12}'


def refund(order: str) -> str:
    """Pays an order back."""
    ran.append(("refund", order))
    return "paid"


TOOLS = [weather, customer, stock, refund]


def converse(framework, url, noted, calls):
    """Have an agent make the calls in turn, and return its reply, which quotes the last result."""
    if framework not in ("decorator", "mcp"):
        AGENTS[framework]([*([call] for call in calls), []], TOOLS, url)
        return noted.trace.reply
    result = None  # These two have no model.
    for name, args in calls:
        args = {key: result if value == "$result" else value for key, value in args.items()}
        if framework == "mcp":
            result = AGENTS["mcp"]([[(name, args)]], TOOLS, url)[0].content[0].text
        else:
            result = skill_tool(globals()[name])(**args)
    return f"I found: {result}"
