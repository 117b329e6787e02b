import json

import pytest


def assert_holds(found, expected, place="report"):
    """Every expected field is there; the report may have more."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for index, value in enumerate(expected):
            assert_holds(found[index], value, f"{place}[{index}]")
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected), (
            place
        )


def expected(repository, name):
    return json.loads((repository / "tests/examples" / name).read_text(encoding="utf-8"))


def test_ten_rows_reach_all_seven_states(skillcov, repository):
    run, skills = (
        repository / "skill_maps/travel-run.csv",
        repository / "skill_maps/travel.yaml",
    )
    report = skillcov("report", run, "--map", skills, "--format", "json").json()
    assert_holds(report, expected(repository, "travel-run.expected.json"))
    text = skillcov("report", run, "--map", skills).out
    assert "S2 Find a connection [P0] 2/4 scenarios (missing: vague-date, timeout)" in text
    assert "Write a test tagged S1/nickname." in text


def test_the_real_airline_run(skillcov, repository, real_data, monkeypatch):
    monkeypatch.setenv("SKILLCOV_MAP", str(repository / "skill_maps/tau-airline.yaml"))
    log = real_data / "logs/tau-bench/gpt-4o-airline.json"
    assert "1,164 tool calls, 200 trials" in skillcov("ingest", log, "--run", "gpt-4o").out
    report = skillcov("report", "--format", "json").json()
    assert_holds(report, expected(repository, "tau-airline.expected.json"))
    assert [round(v, 1) for v in report["tests"]["pass_hat_k"].values()] == [42, 27.3, 22, 20]
    assert "11 of 11 tested, 2 verified" in skillcov("report").out
    counts = "SELECT (SELECT count(*) FROM trials) a, (SELECT count(*) FROM tool_calls) b"
    assert skillcov("sql", counts, "--format", "json").json() == [{"a": 200, "b": 1164}]


@pytest.mark.parametrize("name", ["travel-skills.csv", "travel-skills.zh.csv"])
@pytest.mark.parametrize(
    ("tags", "basic", "weighted"),
    [("S1;S2;S4;S6", 4 / 7, 68.75), ("S1;S2;S3;S4;S5;S6", 6 / 7, 93.75)],
)
def test_spreadsheet_maps(skillcov, repository, write, trial, name, tags, basic, weighted):
    run = write("run.jsonl", trial("test_trip", skills=tags))
    report = skillcov("report", run, "--map", repository / "skill_maps" / name, "--format", "json")
    assert_holds(
        report.json()["coverage"], {"basic": 100 * basic, "weighted": weighted, "depth": None}
    )
