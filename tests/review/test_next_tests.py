import ast

import pytest

from coverage_core import Project, SkillcovError

MAP = """\
gate: {basic: 60, depth: 50}
skills:
  - {id: base, priority: P2, tools: [parse]}
  - {id: top, priority: P0, depends_on: [base], tools: [book], scenarios: [usual, late]}
  - {id: '退款 "1"', owner: billing, tools: [refund], scenarios: [usual, {id: x, kind: safety}]}
  - {id: rare, priority: P2}
"""
CALLS = {"base": ["parse"], "top": ["book"], '退款 "1"': ["refund"], "rare": []}


@pytest.fixture
def meeting_with(write, trial):
    """The meeting on a run that has a passing test for each tag."""
    write("skills.yaml", MAP)

    def meeting(*tags):
        rows = [
            row
            for tag in ("top/usual", *tags)
            for row in trial(
                f"test {tag}", skills=tag, calls=[] if "/x" in tag else CALLS[tag.split("/")[0]]
            )
        ]
        project = Project().in_memory()
        project.ingest(write("run.jsonl", rows))
        return project.meeting()

    return meeting


def test_the_gain_of_each_gap_is_exact(meeting_with):
    before = meeting_with()
    gaps = before.next_tests().gaps
    assert gaps[0].target.tag == '退款 "1"/usual'
    assert len(gaps) == 6
    for gap in gaps:
        after = meeting_with(gap.target.tag).report.coverage
        for figure in ("basic", "weighted", "depth"):
            gained = getattr(after, figure) - getattr(before.report.coverage, figure)
            assert gap.gain.get(figure, 0) == gained


def test_the_way_to_the_gate_passes_it_and_is_short(meeting_with):
    way = [gap.target.tag for gap in meeting_with().next_tests().way_to_gate()]
    assert meeting_with(*way).verdict.passed
    for step in way:
        assert not meeting_with(*(tag for tag in way if tag != step)).verdict.passed


def test_risk_and_skeletons(meeting_with):
    ranking = meeting_with().next_tests()
    freed = {gap.target.tag: ranking.out_of_risk(gap) for gap in ranking.gaps}
    assert {tag: skills for tag, skills in freed.items() if skills} == {"base": ["top"]}
    for gap in ranking.gaps:
        [test] = ast.parse(ranking.skeleton(gap)).body
        assert test.decorator_list[0].args[0].value == gap.target.tag


def test_an_assignment_is_still_there_next_week(skillcov, write, trial):
    write("skills.yaml", MAP)
    skillcov("ingest", write("1.jsonl", trial("test_a")))
    project = Project()
    project.assign("base", "search team", "ask ann@example.com")
    skillcov("ingest", write("2.jsonl", trial("test_b")))
    assert "→ search team ask ann@example.com" in skillcov("next").out


def test_project_ranks_gaps_by_gain_or_by_demand(write, trial):
    write("skills.yaml", "skills: [{id: a}, {id: b, priority: P0}, {id: c, tools: [cancel]}]")
    project = Project()
    project.ingest(write("run.jsonl", trial("test_a", skills="a")))
    assert [gap.target.tag for gap in project.next_tests()] == ["b", "c"]
    with pytest.raises(SkillcovError, match="No production traces"):
        project.demand()
    project.ingest(write("live.csv", "trace_id,tool\nt1,cancel\n"), production=True)
    assert (project.demand().requests, project.demand().covered) == (1, 0)
    assert [gap.target.tag for gap in project.next_tests(top=1, by_demand=True)] == ["c"]
