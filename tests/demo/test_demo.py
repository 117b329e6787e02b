import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from coverage_core import settings
from coverage_core.api import Project
from coverage_core.cli.demo import build_demo


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return build_demo(tmp_path_factory.mktemp("demo"))


def test_the_history_tells_its_story(demo):
    weeks = demo.trend(weekly=True)
    assert [point.run.name for point in weeks] == [f"week-{n:02}" for n in range(1, 13)]
    assert {run.labels["data"] for run in demo.runs()} == {"synthetic"}
    assert [point.run.name for point in weeks if point.map_edited] == ["week-07"]
    verified = [list(point.summary.states.values()).count("verified") for point in weeks]
    assert verified[:6] == [3, 4, 5, 6, 8, 9]
    before, last = (point.summary.states for point in weeks[-2:])
    assert {skill: state for skill, state in last.items() if state != before[skill]} == {
        "budget": "failing",
        "weather": "flaky",
    }
    assert [skill.id for skill in demo.report().skills if skill.at_risk] == ["day-plan"]


def test_one_skill_is_unguarded(demo):
    assert [skill.id for skill in demo.report().skills if skill.guarded is False] == ["day-plan"]
    audited = [point.summary.coverage.guarded is not None for point in demo.trend()]
    assert audited == [False] * 8 + [True] * 4


def test_the_gate_catches_the_branch(demo):
    assert demo.gate("week-10").passed
    assert "cancel/privacy" in demo.gate("quicker-cancel", "week-10").reasons[0]


def test_the_weather_drops_only_by_chance_and_the_budget_for_real(demo):
    lost = {change.tag: change.shift.certainty for change in demo.diff("week-11", "week-12").lost}
    assert (lost["weather"], lost["budget"]) == ("noise", "real")
    assert demo.certainties(demo.trend(weekly=True))["week-09"]["basic"] == "noise"
    assert demo.gate("week-12", "week-11").excused[0].startswith("weather was verified")


def test_the_traffic_is_varied_and_masked_and_exceeds_the_map(demo):
    queries = demo.sql("SELECT query FROM traces WHERE run IS NULL")["query"]
    assert queries.nunique() > len(queries) / 2 > 400
    assert queries.str.contains("<email:").any()
    assert not queries.str.contains("@").any()
    for missing in ("luggage", "rental", "visa", "restaurant"):
        assert queries.str.contains(missing).sum() >= 10
        assert missing not in demo.skill_map.json_text


def test_the_example_passes_its_gate_under_pytest_as_in_the_history(demo, tmp_path):
    example = shutil.copytree(settings.bundled("data") / "travel", tmp_path / "travel")
    command = [sys.executable, "-m", "pytest", "--skillcov-gate"]
    done = subprocess.run(command, cwd=example, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    query = """SELECT DISTINCT test_id, outcome, coalesce(seq, -1), coalesce(tool || args, '')
        FROM trials LEFT JOIN tool_calls USING (run, trace_id)
        WHERE test_id LIKE '%.py::%' AND {} ORDER BY ALL"""
    real = Project(db=example / settings.DEFAULT_DB).sql(query.format("true")).values.tolist()
    made = demo.sql(query.format("run = 'week-12'")).values.tolist()
    differing = {row[0].partition("::")[2] for row in real + made if (row in real) != (row in made)}
    assert differing == {"test_under_a_price", "test_nothing_that_cheap", "test_forecast"}


def test_the_report_needs_and_touches_nothing_of_the_users(skillcov, tmp_path, monkeypatch):
    Path("skills.yaml").write_text("broken: [")
    monkeypatch.setenv("SKILLCOV_MAP", "elsewhere.yaml")
    monkeypatch.setenv("SKILLCOV_DB", "mine.duckdb")
    done = skillcov("demo", "--no-dashboard")
    assert done.code == 0, done.err
    assert "(synthetic example) · week-12" in done.out
    assert [path.name for path in tmp_path.iterdir()] == ["skills.yaml"]


def test_the_dashboard_gets_a_copy_that_is_deleted_afterwards(skillcov, monkeypatch):
    served = []

    def serve(map_path, db_path, port, read_only):
        served.append((map_path, Project(map_path, db_path).run().name, port, read_only))

    monkeypatch.setattr("coverage_core.cli.dashboard.serve", serve)
    assert skillcov("demo", "--port", 8765).code == 0
    [(map_path, *rest)] = served
    assert rest == ["week-12", 8765, False]
    assert not map_path.parent.exists()
