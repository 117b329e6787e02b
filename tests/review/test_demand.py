import pytest

MAP = """\
timezone: Asia/Shanghai
fallback: [hand_over]
skills:
  - {id: find, tools: [search]}
  - {id: cheap, tools: [{name: search, args: {filter.price: {lt: 100}}}]}
  - {id: book, tools: [book]}
  - {id: greet, examples: [What are your opening hours]}
"""


@pytest.fixture
def demand(skillcov, write, trial):
    """Demand after ingesting requests, with only `find` verified."""
    write("skills.yaml", MAP)
    skillcov("ingest", write("run.jsonl", trial("test", calls=["search"])))
    ids = iter(range(1000))

    def after(*requests, time="2026-03-03T12:00:00Z"):
        rows = [
            row | {"test_id": None, "outcome": None, "trial": None}
            for query, calls in requests
            for row in trial("", calls=calls, trace_id=next(ids), query=query, timestamp=time)
        ]
        assert skillcov("ingest", write("live.jsonl", rows), "--production").code == 0
        return skillcov("demand", "--format", "json").json()

    return after


def test_shares_error_rates_and_traffic_weighted_coverage(demand):
    found = demand(
        ("a", [("search", {"filter": {"price": 500}})]),
        ("b", [("search", {"filter": {"price": 50}})]),
        ("c", ["search", "book!"]),
        ("what are your opening hours?", []),
        ("zzz", ["hand_over"]),
    )
    assert (found["requests"], found["covered"], found["unmatched"]) == (5, 20, 20)
    assert {s["id"]: (s["share"], s["error_rate"]) for s in found["skills"]} == {
        "find": (60, 0),
        "cheap": (20, 0),
        "book": (20, 100),
        "greet": (20, None),
    }
    metrics = found["weeks"][0]["metrics"]
    assert (metrics["call_validity"]["value"], metrics["fallback_rate"]["value"]) == (80, 20)


def test_weeks_follow_the_map_s_time_zone_and_later_ingests(demand):
    demand(("a", ["search"]), time="2026-03-08T15:59:00Z")
    demand(("b", ["book"]), time="2026-03-08T16:00:00Z")
    weeks = demand(("c", ["book"]), time="2026-03-02T01:00:00Z")["weeks"]
    assert [(w["monday"], w["requests"], w["covered"]) for w in weeks] == [
        ("2026-03-02", 2, 50),
        ("2026-03-09", 1, 0),
    ]


def test_a_map_edit_is_not_answered_from_the_cache(demand, write, skillcov):
    assert demand(("a", ["search"]))["covered"] == 100
    write("skills.yaml", MAP + "  - {id: other, tools: [search]}")
    assert skillcov("demand", "--format", "json").json()["covered"] == 0


def test_demand_ranks_the_next_tests(demand, skillcov):
    assert "No production traces" in skillcov("next", "--by", "demand").err
    demand(("a", ["book"]))
    assert skillcov("next").out.startswith("1. cheap")
    assert skillcov("next", "--by", "demand").out.startswith("1. book")


def test_wording_gives_no_credit_to_a_request_that_an_unmapped_tool_served(demand):
    found = demand(("what are your opening hours?", ["museum_hours"]))
    assert (found["skills"][0]["id"], found["skills"][0]["share"]) == ("greet", 100)
    assert (found["covered"], found["by_wording"]) == (0, 100)
