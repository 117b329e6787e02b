import pytest

TRIALS = "SELECT test_id, trial, outcome FROM trials ORDER BY ALL"
CALLS = "SELECT tool FROM tool_calls ORDER BY trace_id, seq"


def call(trace, tool, second=None, **more):
    time = {} if second is None else {"timestamp": f"2026-03-02T10:00:{second:02}Z"}
    return {"trace_id": trace, "tool": tool, **time, **more}


@pytest.mark.parametrize("where", [[], ["--run", "r"], ["--production"]])
def test_the_same_content_under_another_name_changes_nothing(ingest, write, sql, trial, where):
    rows = trial("test_a", calls=["search", "search"])
    ingest(write("a.jsonl", rows), *where)
    assert "Nothing new" in ingest(write("b.jsonl", rows), *where)
    assert sql(CALLS) == ["search", "search"]
    assert len(sql("FROM runs")) == ("--production" not in where)


def test_a_real_repeat_is_marked_with_trial(ingest, junit, sql):
    results = junit("a.xml", ("test_a", {}))
    for number in (1, 2, 2):
        ingest(results, "--run", "r", "--trial", number)
    assert sql("SELECT trial FROM trials ORDER BY 1") == [1, 2]


@pytest.mark.parametrize("where", [["--run", "r"], ["--production"]])
def test_a_grown_log_adds_only_what_is_new(ingest, write, sql, where):
    rows = [call("t1", "search"), call("t1", "search"), call("t2", "book")]
    ingest(write("log.jsonl", rows), *where)
    said = ingest(write("log.jsonl", [*rows, call("t2", "book"), call("t3", "pay")]), *where)
    assert "1 traces, 2 tool calls" in said.splitlines()[1]
    assert sql(CALLS) == ["search", "search", "book", "book", "pay"]


def test_a_grown_table_of_results_adds_only_the_new_trials(ingest, write, sql, trial):
    rows = trial("test_a") + trial("test_b", "failed")
    ingest(write("r.jsonl", rows), "--run", "r")
    ingest(write("r.jsonl", rows + trial("test_c")), "--run", "r")
    assert [row[0] for row in sql(TRIALS)] == ["test_a", "test_b", "test_c"]


def test_shards_add_tests_and_further_results_add_trials(ingest, junit, sql):
    ingest(junit("1.xml", ("test_a", {}), ("test_b", {})), "--run", "r")
    ingest(junit("2.xml", ("test_c", {})), "--run", "r")
    ingest(junit("3.xml", ("test_a", {}), ("test_b", {}, "failure")), "--run", "r")
    assert [(test[-1], *rest) for test, *rest in sql(TRIALS)] == [
        ("a", 1, "passed"),
        ("a", 2, "passed"),
        ("b", 1, "passed"),
        ("b", 2, "failed"),
        ("c", 1, "passed"),
    ]


@pytest.mark.parametrize("together", [True, False])
def test_a_trace_split_over_files_is_one_trace_in_order_of_time(ingest, write, sql, together):
    late = write("a.jsonl", [call("t", "book", 5)])
    early = write("b.jsonl", [call("t", "search", 1, query="Trains?")])
    for files in [(late, early)] if together else [(late,), (early,)]:
        ingest(*files, "--run", "r")
    assert sql(CALLS) == ["search", "book"]
    assert sql("SELECT trace_id, query FROM traces") == [("t", "Trains?")]


def test_a_reused_trace_id_does_not_lend_a_failed_trial_s_calls(ingest, write, trial, states):
    ingest(write("1.jsonl", trial("test", "failed", "S1", ["search"], trace_id="t")), "--run", "r")
    ingest(write("2.jsonl", trial("test", "passed", "S1", [], 2, trace_id="t")), "--run", "r")
    assert states()[0] == "failing"


def test_replace_starts_the_run_afresh(ingest, write, sql, trial):
    ingest(write("1.jsonl", trial("test_a", calls=["search"])), "--run", "r")
    ingest(write("2.jsonl", trial("test_b", calls=["book"])), "--run", "r", "--replace")
    assert (sql(TRIALS), sql(CALLS)) == ([("test_b", 1, "passed")], ["book"])


def test_new_content_or_a_new_time_makes_a_new_run(ingest, write, sql, trial):
    first = write("1.jsonl", trial("test_a"))
    assert "run-20260302-000000" in ingest(first, "--at", "2026-03-02")
    ingest(first, "--at", "2026-03-02")
    ingest(first, "--at", "2026-03-09")
    ingest(write("2.jsonl", trial("test_b")))
    assert len(sql("FROM runs")) == 3


def test_time_decides_which_run_is_latest(ingest, write, trial, skillcov):
    ingest(write("1.jsonl", trial("test_a")), "--run", "new", "--at", "2026-03-09")
    ingest(write("2.jsonl", trial("test_b")), "--run", "old", "--at", "2026-03-02")
    assert skillcov("report", "--format", "json").json()["run"]["name"] == "new"


def test_one_bad_file_stores_nothing_even_with_replace(ingest, write, trial, skillcov, sql):
    ingest(write("1.jsonl", trial("test_a")), "--run", "r")
    good, bad = write("2.jsonl", trial("test_b")), write("3.xml", "<testsuite><testcase")
    finished = skillcov("ingest", good, bad, "--run", "r", "--replace")
    assert finished.code == 2
    assert "3.xml" in finished.err
    assert sql(TRIALS) == [("test_a", 1, "passed")]


def test_production_never_counts_as_coverage(ingest, write, trial, states, sql):
    ingest(write("run.jsonl", trial("test_a")))
    ingest(write("live.jsonl", trial("test_b", calls=["search"])), "--production")
    assert states() == ["untested", "untested"]
    assert sql("SELECT run, tool FROM tool_calls") == [(None, "search")]


def test_trial_repeats_even_a_result_that_names_its_execution(ingest, junit, sql):
    results = junit("a.xml", ("test_a", {"skillcov_execution": "e1"}))
    ingest(results, "--run", "r")
    ingest(results, "--run", "r", "--trial", 2)
    assert sql("SELECT trial FROM trials ORDER BY 1") == [1, 2]


def test_every_reply_of_a_table_s_trace_is_kept(ingest, write, sql):
    ingest(write("log.jsonl", [call("t", "book", reply=reply) for reply in ("a", "a", "b", "c")]))
    assert sql("SELECT earlier_replies, reply FROM traces") == [(["a", "b"], "c")]


def test_equal_results_are_a_new_run_after_another_run_or_a_week(ingest, write, sql, trial):
    ingest(write("r.jsonl", trial("test_a", "failed")), "--at", "2026-03-02")
    for outcome in ("failed", "failed", "passed", "failed"):
        ingest(write("r.jsonl", trial("test_a", outcome)))
    outcomes = sql("SELECT outcome FROM trials JOIN runs USING (run) ORDER BY time")
    assert outcomes == ["failed", "failed", "passed", "failed"]
