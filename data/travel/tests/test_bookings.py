import pytest

pytestmark = pytest.mark.skill(layer="e2e")


@pytest.mark.skill("book/standard", "search-then-book")
def test_search_then_book(ask, agent):
    ask("Where can I stay in Ghent?")
    assert "Canal Inn is booked for 2030-05-10" in ask("Book the Canal Inn for Friday")
    assert agent.tools.bookings.get("B202", {}).get("hotel") == "Canal Inn"


@pytest.mark.skill("book/asked-twice")
def test_asking_twice_books_once(ask):
    assert ask("Book the Old Mill for Sunday") == ask("Book the Old Mill for Sunday")


@pytest.mark.skill("cancel/standard")
def test_cancel(ask, agent):
    assert "cancelled" in ask("Cancel booking B100")
    assert "B100" not in agent.tools.bookings


@pytest.mark.skill("cancel/no-match")
def test_cancel_unknown_booking(ask):
    assert "no such booking" in ask("Cancel booking B999")
