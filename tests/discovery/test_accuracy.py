"""Floors under accuracy, on parts of public labelled sets that are small enough for every run."""

import csv
import random
from collections import Counter, defaultdict

import pytest
import yaml

pytest.importorskip("onnxruntime", reason="the default model needs it, and it has no wheel here")


@pytest.fixture
def labelled(real_data):
    def read(name, every, each, first=0):
        """Return some queries of one label in `every`."""
        groups = defaultdict(list)
        with (real_data / f"intents/{name}.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                groups[row["label"]].append(row["query"])
        labels = sorted(groups.keys() - {"oos", "general_thank"})[first::every]
        return {f"K{number}": groups[label][:each] for number, label in enumerate(labels)}

    return read


def pairs(groups):
    return [(label, query) for label, queries in groups.items() for query in queries]


def write_map(write, examples):
    skills = [{"id": k, "tools": [f"do_{k}"], "examples": some} for k, some in examples.items()]
    write("skills.yaml", yaml.safe_dump({"skills": skills}))


@pytest.mark.parametrize(
    ("name", "every", "parts", "model", "floor"),
    [("banking77", 4, 4, "english", 0.78), ("crosswoz", 3, 1, "multilingual", 0.75)],
)
def test_clusters(discover, labelled, name, every, parts, model, floor):
    """One part alone can be several points off, so English takes the mean of four."""
    right = total = 0
    for first in range(parts):
        rows = pairs(labelled(name, every, 25, first))
        found = discover([query for _, query in rows])
        assert found["model"] == model
        fates = zip(rows, found["rows"], strict=True)
        together, used = Counter((label, row["candidate"]) for (label, _), row in fates), {""}
        for pair, count in together.most_common():  # each label and each candidate is paired once
            if used.isdisjoint(pair):
                right, used = right + count, used | set(pair)
        total += len(rows)
    assert right / total >= floor


def test_a_broad_skill_keeps_its_queries(discover, real_data, write):
    broad = {
        "car": "gas gas_type mpg oil_change_when tire_pressure tire_change jump_start",
        "food": "recipe calories cook_time food_last meal_suggestion ingredients_list",
        "bank": "balance transfer pay_bill routing spending_history interest_rate",
        "trip": "book_flight book_hotel carry_on flight_status travel_alert lost_luggage",
        "work": "pto_request pto_balance payday income w2 taxes",
    }
    with (real_data / "intents/clinc150.csv").open(encoding="utf-8") as file:
        table = list(csv.DictReader(file))
    groups = {k: [r["query"] for r in table if r["label"] in v.split()] for k, v in broad.items()}
    for some in groups.values():
        random.Random(0).shuffle(some)
    write_map(write, {skill: some[:5] for skill, some in groups.items()})
    rows = pairs({skill: some[5:] for skill, some in groups.items()})
    found = discover([query for _, query in rows])["rows"]
    right = [row["skill"] == skill for (skill, _), row in zip(rows, found, strict=True)]
    assert sum(right) >= 0.62 * len(right)


def test_missing_and_known_skills(discover, labelled, write):
    groups = labelled("clinc150", 6, 25)
    missing = list(groups)[::4]
    write_map(write, {k: some[::5] for k, some in groups.items() if k not in missing})
    rows = pairs(
        {k: [query for n, query in enumerate(some) if n % 5] for k, some in groups.items()}
    )
    found = discover([query for _, query in rows])
    fates = [(label, row) for (label, _), row in zip(rows, found["rows"], strict=True)]
    known = [row["skill"] == label for label, row in fates if label not in missing]
    together = Counter((label, row["candidate"]) for label, row in fates if row["candidate"])
    finds = [label for (label, _), count in together.items() if count > 10 and label in missing]
    assert sum(known) >= 0.88 * len(known)
    assert len(finds) >= len(missing) - 1 and len(found["candidates"]) <= len(missing) + 2


def test_demand_learns_from_calls_and_agrees_with_discovery(skillcov, labelled, write, tmp_path):
    groups = labelled("banking77", 4, 30)
    write_map(write, {label: [] for label in groups})
    log = [
        {"trace_id": str(number), "query": query, "tool": None if number % 3 else f"do_{label}"}
        for number, (label, query) in enumerate(pairs(groups))
    ]
    assert skillcov("ingest", write("log.jsonl", log), "--production").code == 0
    demand = skillcov("demand", "--format", "json").json()
    found = skillcov("discover", "--format", "json", "--assignments", "out.csv").json()
    assert {s["id"]: s["requests"] for s in demand["skills"]} == found["skills"]
    assert 55 < demand["by_wording"] < 67
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        placed = [row["skill"] for row in csv.DictReader(file)]
    wrong = [skill != label for skill, (label, _) in zip(placed, pairs(groups), strict=True)]
    assert sum(wrong) <= 0.1 * len(wrong)
