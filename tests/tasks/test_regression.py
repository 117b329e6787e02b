import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from coverage_core import Project
from coverage_core.ingest.masking.records import masked
from coverage_core.skillmap.yaml_document import parse_yaml
from coverage_core.tasks.mocks import MockTools, ToolError
from coverage_core.tasks.regression import task_from_trace
from coverage_core.tasks.script import NO_MAP, Script
from coverage_core.tasks.task import Task

PROSE = ("thought", "summary")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.text().filter(str.strip), st.text(), st.dictionaries(st.text(max_size=5), JSON), JSON)
def test_any_trace_gives_a_draft_that_describes_it(make_trace, query, reply, args, result):
    trace = make_trace(("a", args, result), "b!", turns=[query], reply=reply)
    document = parse_yaml(task_from_trace(trace, NO_MAP), "t")
    task = document.build(Task, NO_MAP.masker)
    document.raise_mistakes()
    trace = masked(trace, NO_MAP.masker)
    assert task.requests == tuple(trace.turns)
    assert not Script(task).grade(trace).passed
    assert Script(task.model_copy(update={"draft": False})).grade(trace).passed


def test_from_production_to_a_failing_test(skillcov, write):
    write("skills.yaml", "ignore_tools: [think]\nskills: [{id: mail, tools: [send]}]")
    row = {"trace_id": "p1", "query": "Mail bo@example.com", "reply": "Sent", "result": "ok"}
    rows = [row | {"tool": "think"}, row | {"tool": "send", "args": {"to": "bo@example.com"}}]
    skillcov("ingest", write("log.jsonl", rows), "--production")
    file = write("keep.txt", "").with_name("p1.task.yaml")
    assert skillcov("regression", "p1", "--id", "mail-once", "-o", file).code == 0
    text = file.read_text(encoding="utf-8")
    assert "example.com" not in text
    assert 'skills: ["mail"]' in text
    assert '\nsteps:\n  - {"name": "send", "args": {"to": "<email:' in text
    assert skillcov("regression", "p1", "-o", file).code == 2
    assert skillcov("regression", "p2").code == 2
    again = write("again.jsonl", [row | {"test_id": "mail-once"} for row in rows])
    assert (
        "draft"
        in json.loads(skillcov("grade", file, again, "--format", "json").out)[0]["reasons"][0]
    )


def test_a_test_id_stands_for_its_failed_trial(skillcov, write, trial):
    log = write(
        "log.jsonl", trial("t", calls=["good"]) + trial("t", "failed", calls=["bad"], number=2)
    )
    assert '{"name": "bad"}' in skillcov("regression", "t", log).out


def replayed(text, trace, skill_map):
    """Make a trace's calls against its script's mocks, with the agent's prose in other words."""
    document = parse_yaml(text.replace("draft: true\n", ""), "t")
    task = document.build(Task, skill_map.masker)
    document.raise_mistakes()
    with MockTools(task.mocks, masker=skill_map.masker) as tools:
        for call in (call for call in trace.calls if call.kind == "tool"):
            args = json.loads(call.args or "{}")
            with suppress(ToolError):
                tools.call(call.tool, args | {k: "other" for k in args if k in PROSE})
    assert Script(task).grade(structs.replace(trace, calls=tools.calls)).passed
    return task


def test_an_empty_answer_and_free_text_do_not_stop_a_replay(skillcov, write):
    scenario = "{id: big, tools: [{name: pay, args: {sum: 9}}]}"
    write("skills.yaml", f"skills: [{{id: pay, tools: [pay], scenarios: [{scenario}]}}]")
    row = {"trace_id": "p1", "query": "Pay", "status": "ok"}
    prose = {"summary": "the user wants to pay now"}
    rows = [row | {"tool": "log", "result": ""}, row | {"tool": "ask", "status": None}]
    rows.append(row | {"tool": "pay", "args": {"sum": 9} | prose, "result": "done"})
    skillcov("ingest", write("log.jsonl", rows), "--production")
    project = Project()
    text = project.regression_task("p1")
    task = replayed(text, project.traces(0, ["p1"])[0], project.skill_map)
    assert task.skills == ("pay", "pay/big")
    assert "pytest --skillcov FILE" in text


def test_every_failed_airline_trace_gives_a_task_that_can_be_judged(real_data, skillcov, write):
    write("skills.yaml", "ignore_tools: [think]\nskills: [{id: book, tools: [book_reservation]}]")
    project = Project()
    run = project.ingest(real_data / "logs/tau-bench/gpt-4o-airline.json").run
    failed = [t for t in project.recorded_trials(run) if t.result.outcome != "passed"]
    assert len(failed) > 100
    for trace in (trial.trace for trial in failed):
        replayed(task_from_trace(trace, project.skill_map), trace, project.skill_map)
