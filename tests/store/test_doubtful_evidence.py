"""Synthetic logs that leave open whether a call or a trial succeeded."""

import pytest

ASKED = {"role": "user", "content": "A room in Ghent"}


def asks(tool):
    return {"role": "assistant", "tool_calls": [{"id": tool, "function": {"name": tool}}]}


def answered(tool):
    return [asks(tool), {"role": "tool", "tool_call_id": tool, "content": "done"}]


def chat(test, *messages, **fields):
    return {"test_id": test, "outcome": "passed", "messages": [ASKED, *messages], **fields}


@pytest.mark.parametrize(
    ("log", "state"),
    [
        ([chat("a", *answered("search"), asks("book"), skills="S2")], "unconfirmed"),
        ([chat("a", asks("book"), skills="S2"), chat("b", *answered("search"))], "unconfirmed"),
        ([chat("a", asks("search"), asks("book"), skills="S2")], "verified"),
    ],
)
def test_an_unanswered_call_waits_where_the_log_holds_answers(
    ingest, write, states, sql, log, state
):
    ingest(write("log.jsonl", log))
    assert states()[1] == state
    assert sql("SELECT status FROM tool_calls WHERE tool = 'book'") == [None]


def test_a_span_that_has_not_ended_waits(write, states, junit):
    span = {"traceId": "T", "type": "TOOL", "level": "DEFAULT", "startTime": "2026-01-01T00:00:01Z"}
    ended = {"id": "1", "name": "search", "endTime": "2026-01-01T00:00:02Z", "output": "found"}
    log = write("log.jsonl", [span | ended, span | {"id": "2", "name": "book"}])
    results = junit("junit.xml", ("a", {"skill": "S2", "trace_id": "T"}))
    assert states(log, results) == ["verified", "unconfirmed"]


def test_a_row_without_a_result_does_not_wait(write, states):
    rows = "test_id,outcome,tool,result\na,passed,search,found\na,passed,book,\n"
    assert states(write("run.csv", rows)) == ["verified", "verified"]


@pytest.mark.parametrize("named", [{}, {"trace_id": "t"}])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_an_answer_in_another_file_finds_its_call(ingest, write, sql, named, order):
    call = {"type": "function_call", "call_id": "c1", "name": "book", "arguments": "{}"}
    answer = {"type": "function_call_output", "call_id": "c1", "output": "Error: a@example.com"}
    exchanges = [
        {"request": {"input": "A room"}, "response": {"id": "resp_a", "output": [call]}},
        {
            "request": {"previous_response_id": "resp_a", "input": [answer]},
            "response": {"id": "resp_b", "output": [{"role": "assistant", "content": "Sorry"}]},
        },
    ]
    for place in order:
        ingest(write(f"{place}.jsonl", [named | exchanges[place]]), "--run", "r")
    [(status, result)] = sql("SELECT status, result FROM tool_calls")
    assert status == "error" and result.startswith("Error: <email:")


def test_a_chat_without_an_outcome_is_a_trial_too(write, states):
    log = [chat("a", *answered("book"), trial=n, outcome=None if n else "passed") for n in range(3)]
    assert states(write("log.jsonl", log))[1] == "flaky"


def test_an_export_without_spans_is_a_lost_log(skillcov, write, junit):
    results = junit("run/junit.xml", ("a", {"skill": "S1"}), ("b", {"skill": "S2"}))
    write("run/spans.json", [{"resourceSpans": []}])
    assert skillcov("gate", results.parent).code == 2


def test_an_older_pass_does_not_read_as_today_s(skillcov, ingest, write):
    rows = "test_id,outcome,skills\na,passed,S1\nb,passed,S2\n"
    ingest(write("old.csv", rows), "--run", "old")
    assert "Gate passed" in skillcov("report", "--format", "markdown").out
    ingest(write("new.csv", f"{rows}c,unheard of,S1\n"), "--run", "new", "--skip-bad")
    for form in ("markdown", "html"):
        said = skillcov("report", "--format", form).out
        assert "Gate passed" not in said and "the newest run, new," in said
    assert "Gate passed" in skillcov("report", "--run", "old", "--format", "html").out
