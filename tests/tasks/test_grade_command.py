import json
import runpy
from collections import Counter

import jsonschema
import pytest
import yaml

from coverage_core.tasks.loading import task_schema_text

TASKS = """\
- {id: one, skills: [S1], steps: [find], safety: {forbidden: [wipe]}}
- {id: two, skills: [S2], steps: [book]}
"""


@pytest.fixture
def graded(skillcov, write):
    write("a.task.yaml", TASKS)

    def run(rows, *options, code=1):
        finished = skillcov("grade", ".", write("log.jsonl", rows), "--format", "json", *options)
        assert finished.code == code, finished.err
        return json.loads(finished.out)

    return run


def test_json_ignores_the_recorded_outcome(graded, trial):
    rows = trial("one", "failed", calls=["find"]) + trial("one", calls=["wipe"], number=2)
    first, second = graded(rows + trial("other", calls=["wipe"]))
    assert first == {"test_id": "one", "trial": 1, "passed": True, "layer": None, "reasons": []}
    assert (second["trial"], second["passed"], second["layer"]) == (2, False, "safety")


def test_traces_need_no_result(graded):
    rows = [{"test_id": "one", "trace_id": name, "tool": "find"} for name in "ab"]
    assert [(row["trial"], row["passed"]) for row in graded(rows, code=0)] == [(1, True), (2, True)]


def test_a_trial_without_its_trace_does_not_pass(skillcov, write, trial):
    write("a.task.yaml", "{id: one, forbidden: [wipe]}")
    write(
        "log.jsonl",
        trial("one", calls=[]) + trial("one", number=2) + trial("one", "skipped", number=3),
    )
    finished = skillcov("grade", "a.task.yaml", "log.jsonl")
    assert finished.code == 1
    assert "No trace was recorded.\n1 of 2 trials passed" in finished.out


def test_no_matching_trace_is_exit_2(skillcov, write, trial):
    write("a.task.yaml", TASKS)
    finished = skillcov("grade", "a.task.yaml", write("log.jsonl", trial("ones", calls=["find"])))
    assert (finished.code, finished.out) == (2, "")
    assert "Did you mean “ones”?" in finished.err
    assert skillcov("grade", "a.task.yaml", write("log.jsonl", trial("one"))).code == 2


def test_an_early_message_in_a_stored_chat_breaches_safety(skillcov, write):
    said = [("user", "Hi"), ("assistant", "I guarantee it"), ("user", "Ok"), ("assistant", "Bye")]
    traj = [{"role": role, "content": content} for role, content in said]
    log = write("log.json", json.dumps([{"task_id": 1, "reward": 1, "traj": traj}]))
    skillcov("ingest", log, "--run", "r")
    write("a.task.yaml", "{id: task-1, safety: {never_say: [guarantee]}}")
    assert "The safety layer failed." in skillcov("grade", "a.task.yaml", "--run", "r").out


def test_saved_verdicts_are_ordinary_trials(graded, skillcov, write, trial):
    write("skills.yaml", "gate: {basic: 0}\nstability: 0.5\nskills: [{id: S1}, {id: S2}]")
    graded(trial("one", calls=["find"]) + trial("one", calls=["wipe"], number=2), "--save", "v")
    report = skillcov("report", "--run", "v", "--format", "json").json()
    assert [skill["state"] for skill in report["skills"]] == ["verified", "failing"]
    gate = skillcov("gate")
    assert (gate.code, "never arrived: task:" in gate.err) == (2, True)
    assert skillcov("grade", "a.task.yaml", "--save", "v").code == 2


@pytest.mark.parametrize(
    ("guard", "graded_code", "gate_code"),
    [
        ({"trace_id": "2", "reply": "Hello"}, 0, 0),
        ({"trace_id": "2", "reply": "Hello", "tool": "wipe"}, 1, 1),
        ({"trace_id": "2", "reply": "Ask al@corp.example"}, 1, 1),
        ({"outcome": "passed"}, 1, 2),
        (None, 0, 2),
    ],
)
def test_a_saved_run_passes_the_gate_only_with_all_evidence(
    skillcov, write, guard, graded_code, gate_code
):
    write("skills.yaml", "skills: [{id: S1, tools: [find]}]")
    safety = "{forbidden: [wipe], never_say: ['@corp.example']}"
    write(
        "a.task.yaml", f"[{{id: a, skills: [S1], steps: [find]}}, {{id: guard, safety: {safety}}}]"
    )
    logs = [write("a.jsonl", [{"test_id": "a", "trace_id": "1", "tool": "find"}])]
    logs += [write("guard.jsonl", [{"test_id": "guard", **guard}])] if guard else []
    assert skillcov("grade", "a.task.yaml", *logs, "--save", "v").code == graded_code
    assert skillcov("gate", "--run", "v").code == gate_code


def test_the_mean_reward_is_not_a_pass_rate(skillcov, write, trial):
    write("skills.yaml", "skills: [{id: S1}]")
    write("g.py", "def ledger(t): return 1\ndef tone(t): return float(t['reply'])")
    graders = "[{function: 'g:ledger', weight: 0.7}, {function: 'g:tone', weight: 0.3}]"
    write("a.task.yaml", f"{{id: one, skills: [S1], graders: {graders}}}")
    tones = enumerate(["1", "0.7", "0", "0", "0"], 1)
    write("log.jsonl", [r for n, t in tones for r in trial("one", calls=[], number=n, reply=t)])
    finished = skillcov("grade", "a.task.yaml", "log.jsonl", "--save", "v", "--jobs", 2)
    assert "5 of 5 trials passed (100.0%).\nMean reward 0.802" in finished.out
    tests = skillcov("report", "--format", "json").json()["tests"]
    assert (tests["pass_hat_k"]["5"], tests["mean_score"]) == (100, pytest.approx(0.802))


def test_all_mistakes_at_once(skillcov, write):
    write("skills.yaml", "skills: [{id: refund}]")
    write("b.task.yml", "id: a\nsteps: [{name: x, optional: true}]")
    write(
        "a.task.yaml",
        """\
        - id: a
          skills: [refnud]
          step: [x]
        - id: b
          steps:
            - {name: x, any_of: [y]}
            - {name: x, aftr: y}
          reply: {matches: "(", schema: {type: strnig}, contains: [""]}
          graders:
            - {command: a | b}
            - {rubric: r, weight: 0}
          now: soon
        - id: c
          query: Hi
          skills: [refund]
          steps: [x]
          mutations: [{kind: timeout, reply: {contains: later}}, synonym]
        """,
    )
    finished = skillcov("grade", ".", "no-log")
    expected = [
        ("a.task.yaml:2", "Did you mean “refund”?"),
        ("a.task.yaml:3", "Did you mean “steps”?"),
        ("a.task.yaml:6", "either “name” or “any_of”"),
        ("a.task.yaml:7", "Did you mean “after”?"),
        ("a.task.yaml:8", "empty"),
        ("a.task.yaml:8", "not a regular expression"),
        ("a.task.yaml:8", "not a JSON Schema"),
        ("a.task.yaml:10", "without a shell"),
        ("a.task.yaml:11", "more than 0"),
        ("a.task.yaml:12", "not a time"),
        ("a.task.yaml:17", "Add {id: timeout, kind: tool-error} to the scenarios of refund"),
        ("a.task.yaml:17", "No synonym fits"),
        ("b.task.yml:1", "already used at a.task.yaml:1"),
        ("b.task.yml:1", "checks nothing"),
    ]
    assert finished.code == 2
    for line, (place, words) in zip(finished.err.splitlines(), expected, strict=True):
        assert line.startswith(f"{place}: ") and words in line


@pytest.mark.parametrize(
    "text", ["", "[]", "hello", "- 1", "id: a", "{id: a, steps: [], reply: {}, safety: {}}", "a: ["]
)
def test_a_file_that_checks_nothing(skillcov, write, trial, text):
    write("a.task.yaml", text)
    finished = skillcov("grade", "a.task.yaml", write("log.jsonl", trial("a", calls=["x"])))
    assert (finished.code, finished.err[:12]) == (2, "a.task.yaml:")


def test_the_published_schema_is_current_and_fits_the_examples(repository, schema_keys):
    text = (repository / "skill_maps" / "task.schema.json").read_text(encoding="utf-8")
    assert schema_keys(json.loads(text)) == schema_keys(json.loads(task_schema_text()))
    validator = jsonschema.Draft202012Validator(json.loads(text))
    examples = list(repository.glob("data/**/*.task.yaml"))
    assert examples
    for path in examples:
        validator.validate(yaml.safe_load(path.read_bytes()))
    assert not validator.is_valid({"id": "a", "step": ["x"]})


def test_agreement_with_tau_bench(skillcov, real_data, repository, tmp_path):
    log, tasks = real_data / "logs/tau-bench/gpt-4o-airline.json", tmp_path / "air.task.yaml"
    runpy.run_path(str(repository / "data/tau_airline_tasks.py"))["write_tasks"](log, tasks)
    reward = {
        (f"task-{t['task_id']}", t["trial"]): t["reward"] for t in json.loads(log.read_bytes())
    }
    rows = json.loads(skillcov("grade", tasks, log, "--format", "json").out)
    counts = Counter((row["passed"], reward[row["test_id"], row["trial"]] == 1) for row in rows)
    assert counts == {(True, True): 82, (False, False): 114, (True, False): 2, (False, True): 2}
