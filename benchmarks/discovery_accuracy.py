"""How well discovery sorts public labelled queries: `python -m benchmarks.discovery_accuracy`.

SKILLCOV_REAL_DATA names a folder that holds intents/{banking77,clinc150,crosswoz}.csv, each with
the columns query and label. docs/how-to/discovery.md explains the figures.
"""

import csv
import math
import os
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np
from scipy.optimize import linear_sum_assignment

from coverage_core.discovery.candidates import QueryFate
from coverage_core.discovery.decisions import fate_of, knowledge_of
from coverage_core.discovery.models import best_mode
from coverage_core.discovery.requests import Request, Traffic
from coverage_core.discovery.sorting import sort_requests
from coverage_core.skillmap.model import SkillMap

Groups = dict[str, list[str]]  # queries by label
Fates = list[tuple[str, QueryFate]]  # each with its label

_SEEDS = range(10, 13)  # the settings were chosen on other draws
_OFF_TOPIC = "oos"
_EXAMPLES = 5
_RAREST = 8
_WITH_CALLS = 0.3


def main() -> None:
    print("| data | cluster | missing | skewed | misplaced | misplaced, with calls |")
    with tempfile.TemporaryDirectory() as cache:
        draws = defaultdict(list)
        for seed in _SEEDS:
            rng = random.Random(seed)
            for name, groups in _sets(rng):
                draws[name].append(_figures(groups, rng, Path(cache)))
    for name, figures in draws.items():
        row = "{:.1f} | {:.1f} / {:.1f} / {:.1f} | {:.1f} / {:.1f} / {:.1f} | {:.1f} | {:.1f}"
        print(f"| {name} | {row.format(*(100 * np.mean(figures, axis=0)))} |")


def _sets(rng: random.Random) -> Iterator[tuple[str, Groups]]:
    banking, clinc, crosswoz = map(_read, ("banking77", "clinc150", "crosswoz"))
    for name, groups in (("BANKING77", banking), ("CLINC150", clinc), ("CrossWOZ", crosswoz)):
        yield name, groups
        labels = sorted(groups.keys() - {_OFF_TOPIC})
        for count in (8, 20):
            yield f"{name}, {count} labels", {k: groups[k] for k in rng.sample(labels, count)}
    domains: Groups = defaultdict(list)
    for label in sorted(crosswoz.keys() - {"general_thank"}):
        domains[label.partition("_")[0]] += crosswoz[label][:50]
    yield "CrossWOZ, 5 domains", domains


def _read(name: str) -> Groups:
    groups = defaultdict(list)
    path = Path(os.environ["SKILLCOV_REAL_DATA"], "intents", f"{name}.csv")
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            groups[row["label"]].append(row["query"])
    return groups


def _figures(groups: Groups, rng: random.Random, cache: Path) -> list[float]:
    groups = {label: rng.sample(queries, len(queries)) for label, queries in groups.items()}
    labels = sorted(groups.keys() - {_OFF_TOPIC})
    known = {k: groups[k][:_EXAMPLES] for k in rng.sample(labels, round(0.75 * len(labels)))}
    rest = {label: queries[len(known.get(label, ())) :] for label, queries in groups.items()}
    missing = _sorted(rest, known, cache)
    return [
        _cluster_accuracy(_sorted({label: groups[label] for label in labels}, {}, cache)),
        *_finds(missing, known),
        *_finds(_sorted(_skewed(rest, rng), known, cache), known),
        _misplaced(missing, known),
        _misplaced(_sorted(rest, known, cache, _WITH_CALLS), known),
    ]


def _skewed(groups: Groups, rng: random.Random) -> Groups:
    labels = sorted(groups.keys() - {_OFF_TOPIC})
    rng.shuffle(labels)
    largest = max(len(groups[label]) for label in labels)
    power = math.log(largest / _RAREST, len(labels))
    cut = {k: groups[k][: round(largest / rank**power)] for rank, k in enumerate(labels, 1)}
    kept = sum(map(len, cut.values())) / sum(len(groups[label]) for label in labels)
    off_topic = groups.get(_OFF_TOPIC, [])
    return cut | {_OFF_TOPIC: off_topic[: round(kept * len(off_topic))]}


def _sorted(groups: Groups, known: Groups, cache: Path, with_calls: float = 0) -> Fates:
    """Sort the queries under a map whose skills have only examples, and ids that say nothing."""
    ids = {label: f"K{number}" for number, label in enumerate(known)}
    skill_map = SkillMap(skills=[{"id": ids[k], "examples": some} for k, some in known.items()])
    requests = [
        Request(query, skill=ids.get(label) if number < with_calls * len(queries) else None)
        for label, queries in groups.items()
        for number, query in enumerate(queries)
    ]
    traffic = Traffic(requests, [])
    mode, knowledge = best_mode(traffic.latin_share), knowledge_of(skill_map, {})
    sorting = sort_requests(traffic, skill_map, knowledge, mode, cache=cache)
    label_of = {skill: label for label, skill in ids.items()}
    fates = ((k, fate_of(sorting, query)) for k, queries in groups.items() for query in queries)
    return [(k, fate._replace(skill=label_of.get(fate.skill, ""))) for k, fate in fates]


def _cluster_accuracy(fates: Fates) -> float:
    together = Counter((label, fate.candidate) for label, fate in fates if fate.candidate)
    labels, candidates = map(set, zip(*together, strict=True))
    table = np.array([[together[k, candidate] for candidate in candidates] for k in labels])
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(fates))


def _finds(fates: Fates, known: Groups) -> tuple[float, float, float]:
    """Return the recall and precision of missing labels, and the accuracy for known ones."""
    missing = Counter(label for label, _ in fates if label not in known and label != _OFF_TOPIC)
    sizes = Counter(fate.candidate for _, fate in fates if fate.candidate)
    together = Counter((k, fate.candidate) for k, fate in fates if fate.candidate and k in missing)
    found = [k for (k, new), n in together.items() if 2 * n > sizes[new] and 2 * n >= missing[k]]
    right = mean(fate.skill == label for label, fate in fates if label in known)
    return len(set(found)) / len(missing), len(found) / max(len(sizes), 1), right


def _misplaced(fates: Fates, known: Groups) -> float:
    return mean(fate.skill != (label if label in known else "") for label, fate in fates)


if __name__ == "__main__":
    main()
