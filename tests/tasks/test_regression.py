import json

from hypothesis import given
from hypothesis import strategies as st

from coverage_core.ingest.masking.records import masked
from coverage_core.skillmap.yaml_document import parse_yaml
from coverage_core.tasks.regression import task_from_trace
from coverage_core.tasks.script import NO_MAP, Script
from coverage_core.tasks.task import Task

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
