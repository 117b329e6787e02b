from coverage_core import Project
from coverage_core.review.skill_graph import linked_skills, neighbourhood, risk_causes

MAP = """
skills:
  - {id: broken}
  - {id: later, status: planned}
  - {id: sound}
  - {id: middle, depends_on: [broken]}
  - {id: top, depends_on: [middle, [later, broken]]}
  - {id: safe, depends_on: [[broken, sound]]}
  - {id: alone}
"""


def test_risk_is_traced_to_the_bottom_of_each_chain(tmp_path):
    (tmp_path / "map.yaml").write_text(MAP)
    (tmp_path / "run.csv").write_text("test_id,outcome,skills\nt,passed,sound;middle;top;safe\n")
    project = Project(tmp_path / "map.yaml", tmp_path / "db")
    project.ingest(tmp_path / "run.csv")
    causes = risk_causes(project.report())
    assert causes == [("broken", ["middle", "top"], []), ("later", ["top"], ["broken"])]
    assert "alone" not in linked_skills(project.skill_map)
    assert neighbourhood(project.skill_map, "middle") == ["middle", "broken", "top"]


def test_a_chain_of_unverified_skills_is_named_whole(tmp_path):
    chain = "skills: [{id: top, depends_on: [mid]}, {id: mid, depends_on: [low]}, {id: low}]"
    (tmp_path / "map.yaml").write_text(chain)
    (tmp_path / "run.csv").write_text("test_id,outcome,skills\nt,passed,top\nu,failed,low\n")
    project = Project(tmp_path / "map.yaml", tmp_path / "db")
    project.ingest(tmp_path / "run.csv")
    assert risk_causes(project.report()) == [("low", ["top"], ["mid"]), ("mid", ["top"], ["low"])]
