import pytest

from coverage_core.skillmap.loading import load_map

pytest.importorskip("onnxruntime", reason="the default model needs it, and it has no wheel here")


@pytest.fixture
def luggage(discover, fate, topics, queries, two_skills):
    return fate(discover(queries), topics["luggage"])[1]


def test_accept(skillcov, discover, fate, topics, queries, two_skills, luggage):
    before = two_skills.read_text()
    assert skillcov("candidate", "accept", luggage, "--id", "bags", "--priority", "P0").code == 0
    assert two_skills.read_text().startswith(before)
    skill = load_map(two_skills).skills[-1]
    assert (skill.id, skill.priority, skill.tools) == ("bags", "P0", ())
    assert set(skill.examples) < set(topics["luggage"])
    assert fate(discover(queries), topics["luggage"]) == ("bags", "")


@pytest.mark.parametrize("scenario", [(), ("--scenario", "lost")])
def test_merge(skillcov, discover, fate, topics, queries, two_skills, luggage, scenario):
    assert skillcov("candidate", "merge", luggage, "--into", "S2", *scenario).code == 0
    skill = load_map(two_skills).skills[1]
    assert len((skill.scenarios[0] if scenario else skill).examples) == 6
    found = discover(queries)
    assert fate(found, topics["luggage"]) == fate(found, topics["password"]) == ("S2", "")


@pytest.mark.parametrize("model", ["english", "offline"])
def test_a_dismissal_outlasts_new_wording(skillcov, discover, fate, topics, luggage, model):
    assert skillcov("candidate", "dismiss", luggage).code == 0
    reworded = [f"{query.rstrip('?')} since my flight" for query in topics["luggage"]]
    next_week = reworded + topics["dinner"] + topics["weather"]
    found = discover(next_week, "--model", model)
    assert fate(found, reworded) == ("", "") and found["dismissed"] >= 10
    assert fate(found, topics["dinner"])[1]
    assert skillcov("candidate", "restore", luggage).code == 0
    assert fate(discover(next_week, "--model", model), reworded)[1]


def test_accepting_starts_a_map(skillcov, discover, queries, tmp_path):
    chosen = discover(queries)["candidates"][0]
    assert skillcov("candidate", "accept", chosen["id"]).code == 0
    assert load_map(tmp_path / "skills.yaml").skills[0].name == chosen["name"]


def test_a_spreadsheet_gets_a_row_to_paste(skillcov, write, luggage):
    sheet = write("map.csv", "Name,Skill ID,Priority,Examples\nWeather,S1,P0,\n")
    before = sheet.read_text()
    row = skillcov("candidate", "accept", luggage, "--map", sheet).out
    assert sheet.read_text() == before
    sheet.write_text(before + row)
    assert load_map(sheet).skills[1].id == luggage
    merged = skillcov("candidate", "merge", luggage, "--into", "S1", "--map", sheet).out
    assert merged.startswith("Weather,S1,P0,") and "luggage" in merged
    sheet.write_text("Name,Skill ID,Priority\nWeather,S1,P0\n")
    refused = skillcov("candidate", "merge", luggage, "--into", "S1", "--map", sheet)
    assert refused.code == 2 and "“examples”" in refused.err


def test_mistakes_change_nothing(skillcov, two_skills, luggage):
    before = two_skills.read_bytes()
    for arguments, remedy in [
        (("accept", luggage + "x"), f"Did you mean “{luggage}”?"),
        (("accept", luggage, "--id", "S1"), "Choose another id"),
        (("accept", luggage, "--id", "a/b"), "left as it is"),
        (("merge", luggage), "--into"),
        (("merge", luggage, "--into", "s1"), "Did you mean “S1”?"),
        (("restore", luggage), "was not dismissed"),
    ]:
        finished = skillcov("candidate", *arguments)
        assert finished.code == 2 and remedy in finished.err
    assert two_skills.read_bytes() == before


@pytest.fixture
def stored(skillcov, write, topics, two_skills):
    """Stores the queries, of which those about luggage called a tool. Returns what was found."""
    log = [
        {"trace_id": query, "query": query, "tool": "find_bag" if topic == "luggage" else None}
        for topic, alike in topics.items()
        for query in alike
    ]
    assert skillcov("ingest", write("log.jsonl", log), "--production").code == 0
    found = skillcov("discover", "--format", "json").json()["candidates"]
    return sorted(found, key=lambda candidate: "find_bag" not in candidate["tools"])


@pytest.mark.parametrize(
    "decision",
    [
        ("accept",),
        ("merge", "--into", "S1"),
        ("merge", "--into", "S1", "--scenario", "x"),
        ("dismiss",),
    ],
)
def test_a_decision_leaves_the_other_candidates_alone(skillcov, stored, monkeypatch, decision):
    monkeypatch.setattr("coverage_core.discovery.sorting.sort_requests", None)
    assert skillcov("candidate", decision[0], stored[0]["id"], *decision[1:]).code == 0
    assert skillcov("discover", "--format", "json").json()["candidates"] == stored[1:] != []
    if decision == ("dismiss",):
        assert skillcov("candidate", "restore", stored[0]["id"]).code == 0
        assert stored[0] in skillcov("discover", "--format", "json").json()["candidates"]


@pytest.mark.parametrize(
    ("tools", "by_wording", "error_rate"), [((), 100, None), (("--tool", "find_bag"), 0, 0)]
)
def test_an_accepted_skill_keeps_its_share(skillcov, stored, tools, by_wording, error_rate):
    assert skillcov("candidate", "accept", stored[0]["id"], "--id", "bags", *tools).code == 0
    demand = skillcov("demand", "--format", "json").json()
    (bags,) = [skill for skill in demand["skills"] if skill["id"] == "bags"]
    assert bags["share"] == stored[0]["share"] == 25
    assert (bags["by_wording"], bags["error_rate"]) == (by_wording, error_rate)
    assert demand["in_candidates"] == stored[1]["share"]


def test_any_other_edit_sorts_again(skillcov, stored, two_skills):
    two_skills.write_text(two_skills.read_text() + "  - {id: S3, name: Book a restaurant table}\n")
    assert skillcov("discover", "--format", "json").json()["skills"]["S3"] == 12


def test_an_ingest_keeps_the_sorting_ready(skillcov, stored, write, monkeypatch):
    skillcov("demand")
    skillcov("ingest", write("more.csv", "query\nMy luggage was lost again\n"), "--production")
    monkeypatch.setattr("coverage_core.discovery.sorting.sort_requests", None)
    monkeypatch.setattr("coverage_core.review.demand.traffic.TrafficReader.read", None)
    monkeypatch.setattr("coverage_core.store.cache.code_digest", lambda _: "after an upgrade")
    assert skillcov("discover", "--format", "json").json()["requests"] == 49
    assert skillcov("demand", "--format", "json").json()["requests"] == 49


def test_requests_older_than_those_sorted_count_in_demand(
    skillcov, write, topics, two_skills, monkeypatch
):
    monkeypatch.setattr("coverage_core.discovery.requests.MOST_STORED", 18)
    log = [
        {"trace_id": query, "query": query, "timestamp": f"2026-03-{day + 1:02}"}
        for topic in ("weather", "dinner")
        for day, query in enumerate(topics[topic])
    ]
    skillcov("ingest", write("log.jsonl", log), "--production")
    assert skillcov("discover", "--format", "json").json()["skills"]["S1"] == 9
    assert skillcov("demand", "--format", "json").json()["skills"][0]["requests"] == 12


@pytest.mark.parametrize("model", ["english", "multilingual", "offline"])
def test_a_merged_topic_stays_merged_next_week(skillcov, discover, fate, topics, luggage, model):
    assert skillcov("candidate", "merge", luggage, "--into", "S1").code == 0
    reworded = [f"{query.rstrip('?')} since my flight" for query in topics["luggage"]]
    found = discover(reworded + topics["dinner"] + topics["weather"], "--model", model)
    assert fate(found, reworded) == fate(found, topics["weather"]) == ("S1", "")
