import pytest

pytestmark = pytest.mark.skill(layer="integration")


@pytest.mark.skill("weather/standard")
def test_forecast(ask):
    assert "rainy, at 15 degrees" in ask("Will it rain in Ghent tomorrow?")


@pytest.mark.skill("day-plan/standard", layer="e2e")
def test_plan_a_day(ask):
    """This is weak on purpose: `pytest --skillcov-audit` shows that any sights would do."""
    reply = ask("Plan a day in Porto on 2030-06-01")
    assert "leaves at" in reply
    assert "See " in reply


@pytest.mark.skill("currency/standard")
def test_todays_rates(ask):
    pytest.skip("needs the live exchange rates")
