"""Random maps and runs, against a slow and literal reading of docs/reference/coverage.md."""

import json
import random
from fnmatch import fnmatchcase
from fractions import Fraction
from math import comb
from pathlib import Path

import pytest
from msgspec import structs

from coverage_core import Project
from coverage_core.ingest.source import Reading, Source
from coverage_core.records import Call, Trace, Trial
from coverage_core.review.history import Summary
from coverage_core.skillmap.model import SkillMap
from coverage_core.store.ingesting import Destination

TOOLS = ["a1", "a2", "b", "c", "d"]
KINDS = ["normal", "normal", "boundary", "tool-error", "regression", "safety"]
SEEDS = range(150)


def random_rules(rng):
    def rule():
        options = {"status": rng.choice(["ok", "error", "any"]), "args": {"n": 1}, "min_calls": 2}
        options["result"] = {"code": 0}
        chosen = {key: value for key, value in options.items() if rng.random() < 0.22}
        return {"name": rng.choice([*TOOLS, "a*"]), **chosen}

    return [rule() for _ in range(rng.choice([0, 1, 1, 2]))]


def random_target(rng, name):
    target = {"id": name, "tools": random_rules(rng)}
    if rng.random() < 0.2:
        target["confirm"] = rng.random() < 0.4
    if rng.random() < 0.15:
        target["tests"] = [f"*{rng.randrange(6)}"]
    return target


def random_map(rng):
    skills = []
    for number in range(rng.randint(1, 4)):
        earlier = [skill["id"] for skill in skills]
        skills.append(
            random_target(rng, f"S{number}")
            | {
                "priority": rng.choice(["P0", "P1", "P2"]),
                "status": rng.choice(["active"] * 8 + ["planned", "retired"]),
                "depends_on": [
                    rng.sample(earlier, rng.randint(1, len(earlier)))
                    for _ in range(rng.randint(0, 2) if earlier else 0)
                ],
                "scenarios": [
                    random_target(rng, f"c{n}") | {"kind": rng.choice(KINDS)}
                    for n in range(rng.randint(0, 3))
                ],
            }
        )
    return {
        "skills": skills,
        "stability": rng.choice([0.5, 0.8, 1]),
        "confirm": rng.random() < 0.95,
        "error_when": [{"name": "*", "result": {"code": 2}}] * (rng.random() < 0.3),
    }


def random_calls(rng):
    statuses = ["ok", "ok", "error", None]
    return [
        Call(
            rng.choice(TOOLS),
            json.dumps({"n": rng.randint(1, 2)}),
            rng.choice(statuses),
            json.dumps({"code": rng.choice([0, 0, 1, 2])}),
        )
        for _ in range(rng.randint(0, 4))
    ]


def random_run(rng, spec):
    """Trials and traces. Some trials have no trace, and some traces no trial."""
    tags = sorted(SkillMap.model_validate(spec).tags)
    trials, traces = [], [Trace(f"u{n}", random_calls(rng)) for n in range(rng.randint(0, 1))]
    share_traced = rng.choice([0, 0.75, 0.75, 0.75])
    outcomes = ["passed"] * rng.choice([2, 7]) + ["failed", "error", "skipped"]
    for test in range(rng.randint(1, 8)):
        marks = rng.sample(tags, min(len(tags), rng.randint(0, 2)))
        traced, calls = rng.random() < share_traced, random_calls(rng)
        confirm = rng.random() < 0.9
        for number in range(1, rng.choice([1, 1, 2, 5]) + 1):
            outcome = rng.choice(outcomes)
            trace_id = f"t{test}-{number}" if traced else None
            retried = outcome == "passed" and rng.random() < 0.1
            trials.append(
                Trial(
                    f"test{test}", outcome, number, None, marks, trace_id, retried, confirm=confirm
                )
            )
            if traced:
                traces.append(Trace(trace_id, calls if rng.random() < 0.8 else random_calls(rng)))
    return trials, traces


def measure(spec, records):
    project = Project(SkillMap.model_validate(spec)).in_memory()
    reading = Reading(Source("run", Path("run")), "synthetic", "digest", records)
    project.ingest_readings([reading], Destination())
    return project.report()


def matches(rule, calls, errors_count=False):
    status = rule.get("status", "any" if errors_count else "ok")
    found = [
        call
        for call in calls
        if fnmatchcase(call.tool, rule["name"])
        and all(json.loads(call.args)[key] == v for key, v in rule.get("args", {}).items())
        and (
            ("status" not in rule and call.status == "error")
            or all(json.loads(call.result)[key] == v for key, v in rule.get("result", {}).items())
        )
        and status in ("any", call.status or "ok")
    ]
    return len(found) >= rule.get("min_calls", 1)


class Literal:
    """A target is a skill with one of its scenarios, or with None."""

    def __init__(self, spec, trials, traces):
        self.spec, self.trials = spec, trials
        self.active = [skill for skill in spec["skills"] if skill["status"] == "active"]
        self.calls = {trace.trace_id: list(map(self.judged, trace.calls)) for trace in traces}
        joined = {trial.trace_id for trial in trials}
        self.loose = [calls for trace_id, calls in self.calls.items() if trace_id not in joined]

    def judged(self, call):
        failed = any(matches(rule, [call]) for rule in self.spec["error_when"])
        return structs.replace(call, status="error") if failed else call

    def trace(self, trial):
        return self.calls.get(trial.trace_id, [] if self.calls else None)

    def own(self, skill, scenario):
        def same(a, b):
            return {"status": "ok"} | a == {"status": "ok"} | b

        def lists(other, rule):
            return any(same(rule, r) for t in (other, *other["scenarios"]) for r in t["tools"])

        rules = (scenario or skill)["tools"]
        return [rule for rule in rules if sum(lists(other, rule) for other in self.active) == 1]

    def speaking(self, skill):
        usual = [s for s in skill["scenarios"] if s["kind"] not in ("tool-error", "safety")]
        return usual if usual or skill["tools"] else skill["scenarios"]

    def named(self, skill, scenario, trial):
        tag = f"{skill['id']}/{scenario['id']}" if scenario else skill["id"]
        globs = (scenario or skill).get("tests", [])
        return bool(trial) and (
            tag in trial.tags or any(fnmatchcase(trial.test_id, glob) for glob in globs)
        )

    def claimed(self, skill, scenario, trial):
        """Gives the tags through which the trial claims the target."""
        parts = [scenario] if scenario else [None, *self.speaking(skill)]
        return {(part or skill)["id"] for part in parts if self.named(skill, part, trial)}

    def contradicted(self, skill, scenario, trial, calls):
        confirm = (self.spec | skill | (scenario or {}))["confirm"] and (not trial or trial.confirm)
        rules = (scenario or skill)["tools"]
        if scenario and not rules and scenario["kind"] != "safety":
            rules = skill["tools"]
        trying = bool(scenario) and scenario["kind"] != "normal"
        checked = confirm and calls is not None and rules
        return checked and not any(matches(rule, calls, trying) for rule in rules)

    def shown(self, skill, scenario, trial, calls):
        if any(matches(rule, calls or []) for rule in self.own(skill, scenario)):
            return True
        parts = [] if scenario else self.speaking(skill)
        return not self.contradicted(skill, scenario, trial, calls) and (
            self.named(skill, scenario, trial)
            or any(self.shown(skill, part, trial, calls) for part in parts)
        )

    def state(self, *target):
        def shows(trial):
            return self.shown(*target, trial, self.trace(trial))

        def supports(trial):
            return trial.outcome == "passed" and not trial.retried and shows(trial)

        def tried(trial):
            calls = self.calls.get(trial.trace_id, [])
            return any(matches(rule, calls, True) for rule in self.own(*target))

        def fails(trial):
            went_wrong = trial.outcome in ("failed", "error") or trial.retried
            return went_wrong and bool(self.claimed(*target, trial) or shows(trial) or tried(trial))

        def tags_of(name):
            own = [trial for trial in self.trials if trial.test_id == name]
            return {tag for trial in own for tag in self.claimed(*target, trial)} or {None}

        def verifies(test):
            groups = [
                [t for t in ran if tag in tags_of(t.test_id)] for tag in tags_of(test[0].test_id)
            ]
            return sum(map(supports, test)) >= stability * len(test) and any(
                sum(map(supports, peers)) >= sum(map(fails, peers)) for peers in groups
            )

        safety = target[1] and target[1]["kind"] == "safety"
        claiming = [trial for trial in self.trials if self.claimed(*target, trial)]
        trials = self.trials
        if not safety and any(trial.outcome != "passed" for trial in claiming):
            trials = [t for t in trials if t.test_id in {claim.test_id for claim in claiming}]
        ran = [trial for trial in trials if trial.outcome != "skipped"]
        tests = [[t for t in ran if t.test_id == name] for name in {t.test_id for t in ran}]
        passed = [trial for trial in ran if trial.outcome == "passed"]
        stability = Fraction(str(self.spec["stability"]))
        rows = {
            "verified": any(map(verifies, tests)),
            "flaky": any(map(shows, passed)),
            "failing": any(t in claiming or shows(t) or tried(t) for t in ran if t not in passed),
            "unconfirmed": any(trial in claiming for trial in passed),
            "exercised": any(self.shown(*target, None, calls) for calls in self.loose),
            "skipped": any(trial.outcome == "skipped" for trial in claiming),
            "untested": True,
        }
        if safety and (rows["failing"] or any(t in claiming and not supports(t) for t in ran)):
            return "failing"
        if safety and rows["skipped"]:
            return "skipped"
        return next(state for state, holds in rows.items() if holds)

    def holds(self, skill_id):
        skill = next((skill for skill in self.active if skill["id"] == skill_id), None)
        return (
            skill is not None
            and self.state(skill, None) == "verified"
            and all(any(map(self.holds, group)) for group in skill["depends_on"])
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_states_and_figures_follow_the_definitions(seed):
    rng = random.Random(seed)
    spec = random_map(rng)
    trials, traces = random_run(rng, spec)
    literal, report = Literal(spec, trials, traces), measure(spec, [*trials, *traces])

    weights, verified, depth = [], [], 0
    for skill, found in zip(literal.active, report.skills, strict=True):
        assert found.state == literal.state(skill, None)
        states = [literal.state(skill, scenario) for scenario in skill["scenarios"]]
        assert [scenario.state for scenario in found.scenarios] == states
        assert found.at_risk == (found.verified and not literal.holds(skill["id"]))
        weights.append(3 - int(skill["priority"][1]))
        verified.append(found.verified)
        states = states or [found.state]
        depth += weights[-1] * Fraction(states.count("verified"), len(states))
    if weights:
        earned = sum(weight for weight, counts in zip(weights, verified, strict=True) if counts)
        has_scenarios = any(skill["scenarios"] for skill in literal.active)
        tested = sum(s.state in ("verified", "flaky", "failing") for s in report.skills)
        assert report.coverage.tested == Fraction(100 * tested, len(verified))
        assert report.coverage.basic == Fraction(100 * sum(verified), len(verified))
        assert report.coverage.weighted == Fraction(100 * earned, sum(weights))
        assert report.coverage.depth == (100 * depth / sum(weights) if has_scenarios else None)

    ran = [trial for trial in trials if trial.outcome != "skipped"]
    counts = [
        (len(test), sum(t.outcome == "passed" and not t.retried for t in test))
        for test in ([t for t in ran if t.test_id == name] for name in {t.test_id for t in ran})
    ]
    assert list(report.tests.pass_at_k) == list(range(1, max(counts, default=[0])[0] + 1))
    for k in report.tests.pass_at_k:
        enough = [(n, c) for n, c in counts if n >= k]
        at = sum(1 - Fraction(comb(n - c, k), comb(n, k)) for n, c in enough)
        hat = sum(Fraction(comb(c, k), comb(n, k)) for n, c in enough)
        assert report.tests.pass_at_k[k] == 100 * at / len(enough)
        assert report.tests.pass_hat_k[k] == 100 * hat / len(enough)


@pytest.mark.parametrize("seed", SEEDS[:30])
def test_a_new_passing_test_never_lowers_basic_or_weighted_coverage(seed):
    rng = random.Random(seed)
    spec = random_map(rng)
    spec["skills"][0]["status"] = "active"
    trials, traces = random_run(rng, spec)
    traces.append(Trace("any"))  # A run's first trace rightly ends the trust in its tags.
    before = measure(spec, [*trials, *traces])
    tags = rng.sample(sorted(before.map.tags), rng.randint(0, 1))
    new = [Trial("new", "passed", tags=tags, trace_id="new"), Trace("new", random_calls(rng))]
    after = measure(spec, [*trials, *traces, *new])
    assert after.coverage.basic >= before.coverage.basic
    assert after.coverage.weighted >= before.coverage.weighted


def dropped(rng, trials, traces):
    return trials, rng.sample(traces, rng.randint(1, max(len(traces) - 1, 1)))


def garbled(rng, trials, traces):
    spellings = ["{}#1", "suite > {} (call)", "other"]
    return trials, [
        structs.replace(trace, test_id=rng.choice(spellings).format(trace.test_id))
        for trace in traces
    ]


def copied(rng, trials, traces):
    copies = [structs.replace(t, test_id=f"py311.{t.test_id}", trace_id=None) for t in trials]
    return trials + rng.sample(copies, rng.randint(1, len(copies))), traces


@pytest.mark.parametrize("seed", SEEDS[:20])
def test_losing_evidence_never_verifies_an_unconfirmed_skill(seed):
    rng = random.Random(seed)
    skills = [{"id": f"S{n}", "tools": [tool]} for n, tool in enumerate([*TOOLS, "never"])]
    trials, traces = [], []
    for n, skill in enumerate(skills + rng.sample(skills, 3)):
        outcome = "failed" if n < len(TOOLS) and rng.random() < 0.15 else "passed"
        named = f"t{n}" if rng.random() < 0.3 else None
        trials.append(Trial(f"test{n}", outcome, tags=[skill["id"]], trace_id=named))
        traces.append(Trace(f"t{n}", random_calls(rng)[:1], test_id=f"test{n}"))
    before = measure({"skills": skills}, [*trials, *traces])
    unconfirmed = {skill.id for skill in before.skills if skill.state == "unconfirmed"}
    assert unconfirmed
    for damage in (dropped, garbled, copied):
        results, logs = damage(rng, trials, traces)
        after = measure({"skills": skills}, [*results, *logs])
        assert not unconfirmed & {skill.id for skill in after.skills if skill.verified}


@pytest.mark.parametrize("seed", SEEDS[:20])
def test_row_order_does_not_matter_and_ingesting_again_changes_nothing(seed, write, trial):
    rng = random.Random(seed)
    spec = random_map(rng)
    trials, traces = random_run(rng, spec)
    calls = {trace.trace_id: trace.calls for trace in traces}
    rows = [
        row
        for t in trials
        for row in trial(
            t.test_id,
            t.outcome,
            ";".join(t.tags),
            t.trace_id
            and [(c.tool + "!" * (c.status == "error"), c.args) for c in calls[t.trace_id]],
            t.trial,
        )
    ]
    as_logged, shuffled = write("a.jsonl", rows), write("b.jsonl", rng.sample(rows, len(rows)))

    def figures(*files):
        project = Project(SkillMap.model_validate(spec)).in_memory()
        for file in files:
            project.ingest(file, run="run")
        report = project.report()
        return report.coverage, report.skills, report.tests, report.tools_called

    assert figures(shuffled) == figures(as_logged) == figures(as_logged, shuffled, as_logged)


def edited(rng, spec):
    """Replace, reweigh, retire, drop or add one skill. Now and then, change a setting too."""
    skills = [skill | {"depends_on": []} for skill in spec["skills"]]
    place, other = rng.randrange(len(skills)), random_map(rng)["skills"][0]
    change = rng.choice([other, {"priority": "P0"}, {"status": "retired"}, {"status": "active"}])
    skills[place] |= change | {"id": skills[place]["id"]}
    skills += [random_target(rng, "new")] * (rng.random() < 0.3)
    return spec | {"skills": skills} | ({"stability": 0.3} if rng.random() < 0.1 else {})


@pytest.mark.parametrize("seed", range(60))
def test_a_trend_under_an_edited_map_equals_a_fresh_report(seed):
    rng = random.Random(seed)
    spec = random_map(rng)
    ids = [skill["id"] for skill in spec["skills"]]
    if len(ids) > 1:
        kinds = ("sequence", "branch", "conflict")
        spec["paths"] = [{"id": kind, "kind": kind, "steps": rng.sample(ids, 2)} for kind in kinds]
    trials, traces = random_run(rng, spec)
    stored = Project(SkillMap.model_validate(spec)).in_memory()
    reading = Reading(Source("run", Path("run")), "synthetic", "digest", [*trials, *traces])
    stored.ingest_readings([reading], Destination())
    for _ in range(3):
        project = Project(SkillMap.model_validate(edited(rng, spec)), stored.store)
        [point] = project.trend(as_measured=False)
        assert point.summary == Summary.of(project.report())
