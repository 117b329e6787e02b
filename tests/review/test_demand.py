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


@pytest.mark.parametrize(("examples", "needed"), [("[]", 1), ("[Compare these two offers]", 0)])
def test_wording_parts_the_sharers_of_a_rule_only_by_examples(demand, write, examples, needed):
    shared = MAP.replace("[search]}", "[search], examples: [Find a train to Graz]}")
    write("skills.yaml", shared + f"  - {{id: compare, tools: [search], examples: {examples}}}")
    skills = demand(("Find a train to Graz", ["search"]))["skills"]
    assert {s["id"]: s["requests"] for s in skills if s["id"] in ("find", "compare")} == {
        "find": 1,
        "compare": needed,
    }


def test_a_request_in_a_candidate_is_not_covered_by_its_first_step(demand):
    found = demand(*[("My dog needs a passport", ["search", "hand_over"])] * 5, ("a", ["search"]))
    assert [round(found[key]) for key in ("covered", "in_candidates")] == [17, 83]


def test_it_goes_on_after_a_failed_download(skillcov, write, capped, tmp_path, monkeypatch):
    write("skills.yaml", MAP)
    skillcov("ingest", write("live.csv", "query\nWhat are your opening hours?\n"), "--production")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    finished = capped("demand")
    assert finished.code == 0 and "could not be downloaded" in finished.err
    assert "No sentence model was used" in finished.out


def test_without_scikit_learn_it_says_what_it_left_out(demand, skillcov, monkeypatch):
    monkeypatch.setattr("coverage_core.api.demand.find_spec", lambda name: None)
    found = demand(("what are your opening hours?", []), ("a", ["book"]))
    assert (found["unmatched"], found["wording_left_out"]) == (50, True)
    assert "tool calls alone" in skillcov("report", "--format", "html").out
