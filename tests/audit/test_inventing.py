"""An invented result has the shape of the true one, and other values."""

import json
from copy import deepcopy
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from random import Random
from typing import NamedTuple
from uuid import UUID

import pytest
from pydantic import BaseModel

from coverage_core.ingest.failures import is_plain_error
from coverage_core.plugin.audit.inventing import invented


class Tier(Enum):
    GOLD, TIN = 1, 2


class Customer(BaseModel, frozen=True):
    name: str
    tier: Tier


class Point(NamedTuple):
    x: float
    y: float


@pytest.mark.parametrize(
    "value",
    [
        *(0, 10, -7, 0.0, 0.85, 1e-9, Decimal("19.90"), True, "0", "Ann", "北京晴", "Ærø", b"ok"),
        *(date(2030, 2, 28), datetime(2030, 5, 6, 9), UUID(int=17), Tier.GOLD, Point(1.5, 2.0)),
        *(Customer(name="Ann", tier=Tier.TIN), {"a", "b"}, [{"id": 1}], {"Old Mill": 95}),
    ],
)
def test_the_type_stays_and_the_value_does_not(value):
    before = deepcopy(value)
    changed = invented(value)
    assert type(changed) is type(value) and changed != value == before


def test_text_that_code_parses_stays_valid():
    when, key = "2030-12-31T23:59:59+01:00", "123e4567-e89b-42d3-a456-426614174000"
    changed = json.loads(invented(json.dumps({"when": when, "key": key, "type": "text"})))
    assert datetime.fromisoformat(changed["when"]) != datetime.fromisoformat(when)
    assert UUID(changed["key"]) != UUID(key) and UUID(changed["key"]).version == 4
    assert changed["type"] == "text"


def test_keys_change_only_where_they_are_data():
    assert "Old Mill" not in invented({"Old Mill": 95, "Canal Inn": 75})
    for record in ({"First Name": "Ann"}, {"line1": 3}, {"Total": 5}):
        assert invented(record).keys() == record.keys()


@pytest.mark.parametrize(
    "flags",
    [{"success": True}, {"ok": True}, {"error": False}, {"error": "none"}, {"isError": False}],
)
def test_a_result_does_not_become_an_error(flags):
    changed = invented(flags | {"euros": 48})
    assert changed["euros"] != 48 and not is_plain_error(changed)


def test_a_number_changes_alike_as_text():
    rng = Random(3)
    for number in (rng.randrange(10 ** rng.randint(1, 9)) for _ in range(500)):
        assert str(invented(number)) == invented(str(number)) != str(number)
