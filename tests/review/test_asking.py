import csv

from coverage_core.review.demand.asking import skills_asked_for
from coverage_core.skillmap.model import SkillMap


def test_only_a_clear_match_counts():
    skills = [
        {"id": "book", "name": "Book a hotel", "examples": ["Reserve a room for tonight"]},
        {"id": "cancel", "name": "Cancel a hotel", "examples": ["Call off my stay", "退订房间"]},
        {"id": "upgrade", "name": "Cancel a hotel upgrade", "status": "planned"},
    ]
    asked = {
        "Hi! Reserve a room for tonight. Thanks.": "book",
        "please reserve a hotel room": "book",
        "退订房间": "cancel",
        "a hotel": None,
        "cancel a hotel upgrade": None,
        "Rent a car for tonight": None,
        "": None,
    }
    assert skills_asked_for(list(asked), SkillMap(skills=skills)) == list(asked.values())


def test_matches_on_real_queries_are_mostly_right(real_data):
    with (real_data / "intents/clinc150.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    known = sorted({row["label"] for row in rows} - {"oos"})[:112]
    examples = {label: [r["query"] for r in rows if r["label"] == label][:5] for label in known}
    skills = [{"id": f"K{n}", "examples": examples[label]} for n, label in enumerate(known)]
    rows = [row for row in rows if row["query"] not in examples.get(row["label"], ())]
    asked = skills_asked_for([row["query"] for row in rows], SkillMap(skills=skills))
    right = [known[int(s[1:])] == row["label"] for s, row in zip(asked, rows, strict=True) if s]
    assert len(right) > 600 and sum(right) > 0.9 * len(right)
