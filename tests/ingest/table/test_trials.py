import pytest

from coverage_core.errors import SkillcovError
from coverage_core.records import Trace, Trial


def test_values_may_stand_on_any_one_row_of_a_trace(read):
    found = read(
        "trace_id,tool,test_id,trial,outcome,skills\n"
        "t1,search,,,,S2\nt1,book,test_a,,,\nt1,,,2,passed,S1/late\n"
    )
    assert found.trials == [Trial("test_a", "passed", 2, tags=["S1/late", "S2"], trace_id="t1")]
    assert found.of_calls("tool") == ["search", "book"]
    assert [trace["trace_id"] for trace in found.traces] == ["t1"]


def test_a_tool_column_gives_every_trial_a_trace(read):
    found = read("test_id,outcome,trace_id,tool\na,passed,t1,\nb,passed,,\nb,passed,,\n")
    traces = [trace["trace_id"] for trace in found.traces] + [t.trace_id for t in found.labels]
    assert [trial.trace_id for trial in found.trials] == traces
    assert (len(set(traces)), found.calls) == (3, [])
    assert read("test_id,outcome\nb,passed\n").trials[0].trace_id is None


def test_a_trial_without_an_outcome_is_an_error(read):
    found = read("test_id,trial,outcome,tool\na,1,passed,x\na,2,,x\nb,1,,x\n")
    assert found.outcomes == [("a", "passed"), ("a", "error"), ("b", "error")]
    assert found.source.notes == ["Trials with no outcome, which count as errors: 2."]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("10:00:00,passed,x 10:00:20,passed,y", [("passed", "xy")]),
        ("10:00:00,,x 10:00:20,passed,", [("passed", "x")]),
        ("11:00:00,passed,y 10:00:00,passed,x", [("passed", "x"), ("passed", "y")]),
        ("10:00:00,passed,x 10:01:00,failed,y", [("passed", "x"), ("failed", "y")]),
        ("10:00:00,passed,x 10:30:00,passed,", [("passed", "x"), ("passed", "")]),
        ("10:00:00,,x 10:00:05,,y 10:00:09,failed, 12:00:00,passed,z",
         [("failed", "xy"), ("passed", "z")]),
        ("10:00:00,,x 12:00:00,passed,y", [("error", "x"), ("passed", "y")]),
    ],
)  # fmt: skip
def test_dated_executions_are_separate_trials(read, rows, expected):
    lines = "".join(f"a,2026-03-01 {row}\n" for row in rows.split())
    found = read(f"test_id,time,outcome,tool\n{lines}")
    trials = [
        (t.outcome, "".join(c["tool"] for c in found.calls if c["trace_id"] == t.trace_id))
        for t in found.trials
    ]
    assert sorted(trials) == sorted(expected)
    assert all(trial.started for trial in found.trials if trial.outcome != "error")


def test_a_column_of_retries(read):
    found = read("test_id,outcome,retries\na,pass,0\nb,pass,2\nc,pass,yes\nd,pass,no\ne,pass,\n")
    assert [trial.retried for trial in found.trials] == [False, True, True, False, False]


def test_a_list_of_calls_needs_nothing_beside_it(read):
    (trace,) = read("query,tool_calls\n,search; book\n").labels
    assert [call.tool for call in trace.calls] == ["search", "book"]


def test_repeated_results_are_separate_trials(read):
    found = read("test_id,outcome\na,passed\na,failed\na,passed\n")
    assert sorted(found.outcomes) == [("a", "failed"), ("a", "passed"), ("a", "passed")]
    assert len({(trial.outcome, trial.fingerprint) for trial in found.trials}) == 3


def test_each_trace_of_a_test_is_a_trial(read):
    found = read("test_id,outcome,trace_id,tool\na,passed,t1,x\na,passed,t1,y\na,failed,t2,x\n")
    assert [(t.outcome, t.trace_id) for t in found.trials] == [("passed", "t1"), ("failed", "t2")]


def test_a_result_row_joins_the_calls_of_its_trial(read):
    found = read(
        "test_id,trial,outcome,trace_id,tool\na,1,,t1,x\na,2,,t2,x\na,2,failed,,\na,1,ok,,\n"
    )
    assert [(t.outcome, t.trace_id) for t in found.trials] == [("passed", "t1"), ("failed", "t2")]


def test_two_tests_may_judge_one_trace(read):
    found = read("test_id,outcome,trace_id\na,passed,t1\nb,failed,t1\n")
    assert found.outcomes == [("a", "passed"), ("b", "failed")]


def test_calls_without_a_result_are_a_log_to_join_later(read):
    found = read("test_id,trial,trace_id,tool,skills\na,3,t1,x,S1;S2\n")
    assert found.trials == []
    assert found.labels == [Trace("t1", test_id="a", trial=3, tags=["S1", "S2"])]


def test_derived_trace_ids_survive_growth(read):
    before = read("test_id,outcome,tool\na,passed,x\n").trials[0]
    after = read("test_id,outcome,tool\nb,passed,x\na,,y\na,passed,x\n").trials[0]
    assert before.trace_id == after.trace_id
    assert before.fingerprint != after.fingerprint


def test_rows_without_any_id_are_traces_of_their_own(read):
    assert len({trace["trace_id"] for trace in read("tool\ny\nx\nx\nx\n").traces}) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("test_id,outcome\na,passed\nb,pased\n", "line 3: “pased”.*Did you mean “passed”"),
        ("test_id,outcome\na,passed\nb,\n", "line 3: .*neither an outcome nor a score"),
        ("test_id,outcome\na,passed\na,\n", "line 3: .*neither an outcome nor a score"),
        ("test_id,outcome\n,failed\n", "line 2: .*no test_id"),
        ("test_id,trace_id,outcome\n,t1,failed\n", "line 2: .*no test_id"),
        ("test_id,trial,outcome\na,1,passed\na,1,failed\n", "line 3: .*contradicts.*line 2"),
        ("test_id,tool,outcome\na,x,passed\na,y,failed\n", "line 3: .*contradicts"),
        ("test_id,trace_id,tool,outcome\na,1,x,passed\nb,1,y,passed\n", "test_id “b” contradicts"),
        ("test_id,trace_id,tool,outcome\na,1,x,\na,2,y,\na,,,passed\n", "line 4: .*which trial"),
        ("test_id,trial,tool,outcome\na,1,x,passed\na,,y,\n", "line 3: .*which trial"),
        ("test_id,trial,outcome\na,first,passed\n", "line 2: “first”"),
        ('test_id,score\na,"1,000"\n', "line 2: “1,000”"),
        ("tool,status\nx,okk\n", "line 2: “okk”"),
        ("test_id,status\na,0\n", "neither an outcome"),
        ("trace_id,tool,outcome\nt,x,passed\n", "--column test_id=NAME"),
        ("test_id,tool,status\na,x,ok\na,,passed\n", "--column outcome=status"),
        ("trace_id,tool\n1.23457E+17,x\n", "line 2: .*lost its digits"),
        ("tool,Tool\nx,y\n", "two columns"),
        ("tool,tool_name\nx,x\nx,y\n", "line 3: .*“tool” and “tool_name” disagree"),
        ("test_id,outcome,verdict\na,passed,failed\n", "disagree.*--column outcome=outcome"),
        ('{"trace_id": "a", "traceId": "b", "tool": "x"}', "disagree"),
    ],
)
def test_nothing_doubtful_becomes_a_pass(read, text, message):
    with pytest.raises(SkillcovError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "outcomes", "statuses"),
    [
        ("Test,Status\na,✅ PASS\nb,Not run\n", ["passed", "skipped"], []),
        ("test_id,passed\na,TRUE\nb,0\n", ["passed", "failed"], []),
        ("用例编号,结果\na,通过\nb,不通过\n", ["passed", "failed"], []),
        ("test_id,tool,status\na,x,failed\nb,x,passed\n", ["failed", "passed"], [None, None]),
        ("test_id,tool,status\na,x,success\nb,x,failed\n", [], ["ok", "error"]),
        ("test_id,tool,status,result\na,x,ok,fail\n", ["failed"], ["ok"]),
        ("test_id,tool,result\na,x,3 trains\nb,x,error\n", [], [None, None]),
        ("test_id,tool,status,tool_status\na,x,passed,error\n", ["passed"], ["error"]),
        ("test_id,outcome,passed\na,passed,true\nb,skipped,false\n", ["passed", "skipped"], []),
        ("tool,status\nx,pending\nx,Denied\nx,cancelled\nx,timed_out\n", [], ["error"] * 4),
        ("tool,is_error,error\nx,true,\nx,false,boom\nx,false,\n", [], ["error", "error", None]),
        ("tool,status,error\nx,ok,boom\nx,ok,{}\n", [], ["error", "ok"]),
        ("tool,status,success\nx,completed,0\nx,failed,1\n", [], ["error", "error"]),
        ("tool,status,status_code\nx,done,503\nx,done,200\n", [], ["error", "ok"]),
        ("tool,error_code\nx,0\nx,200\nx,E42\n", [], [None, None, "error"]),
        ("test_id,status,success\na,ok,false\nb,ok,true\n", ["failed", "passed"], []),
        ("test_id,result,status\na,yes,failed\nb,fail,ok\n", ["failed", "failed"], []),
        ("test_id,status,score\na,success,0.1\n", [None], []),
        ("tool,outcome\nx,success\nx,failure\n", [], ["ok", "error"]),
        ("tool,status\nx,200\nx,503\nx,Timed out\nx,\n", [], ["ok", "error", "error", None]),
        ("tool,error\nx,\nx,no route\nx,False\n", [], [None, "error", None]),
        ("tool,success\nx,1\nx,false\n", [], ["ok", "error"]),
    ],
)
def test_outcomes_and_statuses_are_told_apart(read, text, outcomes, statuses):
    found = read(text)
    assert [trial.outcome for trial in found.trials] == outcomes
    assert found.of_calls("status") == statuses


@pytest.mark.parametrize("cell", ["0.8", "0,8", "80%", " 80 % "])
def test_scores(read, cell):
    assert read(f"test_id;score\na;{cell}\n").trials[0].score == 0.8


@pytest.mark.parametrize(
    ("cells", "expected"),
    [("1.200 35,5", [1200, 35.5]), ("1.250,5 12.5", [1250.5, 12.5]), ("1.200 35.5", [1.2, 35.5])],
)
def test_points_mark_thousands_only_beside_decimal_commas(read, cells, expected):
    text = "tool;duration_ms\n" + "".join(f"x;{cell}\n" for cell in cells.split())
    assert read(text).of_calls("duration_ms") == expected


@pytest.mark.parametrize("cell", ["S1;S2", "S1, S2", "S1、S2", "['S1', 'S2']", "S2；S1;"])
def test_tags(read, cell):
    assert read(f"test_id\toutcome\tskills\na\tpassed\t{cell}\n").trials[0].tags == ["S1", "S2"]
