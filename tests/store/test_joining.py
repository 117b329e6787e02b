import pytest

NODE = "tests/test_trip.py::test_a"


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_by_trace_id_in_either_order(ingest, write, junit, states, order):
    files = (
        write("log.jsonl", [{"trace_id": "t", "tool": "search"}]),
        junit("r.xml", ("test_a", {"trace_id": "t"})),
    )
    for index in order:
        ingest(files[index], "--run", "r")
    assert states() == ["verified", "untested"]


@pytest.mark.parametrize("test_id", [NODE, "test_a"])
def test_a_node_id_and_its_junit_spelling_are_one_test(write, junit, states, test_id):
    log = write("log.jsonl", [{"trace_id": "t", "test_id": test_id, "tool": "search"}])
    assert states(log, junit("r.xml", ("test_a", {"skill": "S2"}))) == ["verified", "unconfirmed"]


def test_by_test_and_trial(write, trial, states):
    rows = [
        {"test_id": "test", "trial": number, "trace_id": f"t{number}", "tool": tool}
        for number, tool in ((1, "search"), (2, "book"))
    ]
    results = write("r.jsonl", trial("test", "failed") + trial("test", number=2))
    assert states(write("log.jsonl", rows), results) == ["failing", "flaky"]


def test_a_lost_log_is_an_empty_trace_and_stops_the_gate(skillcov, junit, states):
    results = junit("r.xml", ("test_a", {"skill": "S1", "trace_id": "lost"}))
    assert states(results)[0] == "unconfirmed"
    gate = skillcov("gate", results)
    assert gate.code == 2
    assert "never arrived: lost" in gate.err


def test_a_trace_that_fits_several_trials_is_lent_to_none(skillcov, write, trial):
    log = write("log.jsonl", [{"test_id": "test", "trace_id": "t", "tool": "search"}])
    results = write("r.jsonl", trial("test", skills="S1") + trial("test", skills="S1", number=2))
    report = skillcov("report", log, results, "--format", "json").json()
    assert report["skills"][0]["state"] == "unconfirmed"
    assert report["joining"]["results_without_trace"] == 2


def test_logs_alone_are_exercised_and_say_how_to_add_results(skillcov, write):
    log = write("log.jsonl", [{"trace_id": "t", "tool": "search"}])
    text = skillcov("report", log).out
    assert "exercised" in text
    assert "Add JUnit XML" in text
    assert skillcov("gate", log).code == 2


def test_a_glob_names_a_test_in_either_spelling(write, junit, states):
    write("skills.yaml", "skills: [{id: S1, tests: ['tests/test_trip.py::*']}]")
    assert states(junit("r.xml", ("test_a", {}))) == ["verified"]


def test_a_retry_that_is_listed_as_a_case_of_its_own_verifies_nothing(junit, states):
    results = junit("r.xml", ("test_a", {"skill": "S1"}, "failure"), ("test_a", {"skill": "S1"}))
    assert states(results)[0] == "flaky"


@pytest.mark.parametrize(
    ("logged", "tests", "state"),
    [
        ("repo/tests/test_trip.py::test_a", ["tests.test_trip::test_a"], "verified"),
        ("test_a", ["m::test_a", "n::test_a"], "unconfirmed"),
        ("test_a", ["m::test_a[1]"], "unconfirmed"),
    ],
)
def test_tags_are_not_believed_beside_a_log_that_may_be_the_test_s(
    write, trial, states, skillcov, logged, tests, state
):
    log = write("log.jsonl", [{"test_id": logged, "tool": "search"}])
    results = write("r.jsonl", [row for test in tests for row in trial(test, skills="S1;S2")])
    assert states(log, results) == [state, "unconfirmed"]
    assert ("could not be paired" in skillcov("gate", log, results).out) == (state != "verified")


@pytest.mark.parametrize(("last", "state"), [("passed", "verified"), ("failed", "failing")])
def test_unnumbered_results_join_numbered_logs_only_where_order_is_moot(write, states, last, state):
    log = write("log.jsonl", [{"test_id": "t", "trial": n, "tool": "search"} for n in range(3)])
    rows = [
        {"test_id": "t", "outcome": word, "skills": "S1"} for word in ("passed", "passed", last)
    ]
    assert states(log, write("r.jsonl", rows))[0] == state


@pytest.mark.parametrize("grows", [False, True])
def test_one_logged_call_does_not_prove_later_trials(ingest, write, trial, states, sql, grows):
    rows = [{"test_id": "t", "trace_id": "x", "tool": "search", "timestamp": "2026-01-01 10:00"}]
    for day in range(1, 6):
        rows += [{"trace_id": f"other{day}", "tool": "think"}] * grows
        results = trial("t", skills="S1", number=None, timestamp=f"2026-01-0{day} 10:00")
        ingest(write("log.jsonl", rows), write("r.jsonl", results), "--run", "r")
    assert sql("SELECT count(*) FROM tool_calls WHERE tool = 'search'") == [1]
    assert states()[0] == "flaky"


def test_shards_that_reuse_a_trace_id_are_kept_apart(ingest, write, junit, states):
    for case, tool in (
        (("a", {"trace_id": 1}, "failure"), "search"),
        (("b", {"trace_id": 1}), "book"),
    ):
        ingest(
            write("l.jsonl", [{"trace_id": 1, "tool": tool}]), junit("r.xml", case), "--run", "r"
        )
    assert states() == ["failing", "verified"]


def test_a_trial_split_over_files_is_one_trial(write, trial, skillcov):
    first = write("1.jsonl", trial("t", skills="S1;S2", calls=["search"]))
    report = skillcov(
        "report", first, write("2.jsonl", trial("t", calls=["book"])), "--format", "json"
    ).json()
    assert (report["tests"]["trials"], report["coverage"]["basic"]) == (1, 100)


def test_a_log_that_has_only_its_header_is_refused(write, junit, skillcov):
    finished = skillcov(
        "gate", write("log.csv", "test_id,tool\n"), junit("r.xml", ("a", {"skill": "S1;S2"}))
    )
    assert finished.code == 2
    assert "log.csv: it holds no records" in finished.err


@pytest.mark.parametrize(("day", "state"), [("03-01", "verified"), ("01-01", "unconfirmed")])
def test_a_trace_from_months_ago_joins_nothing(write, trial, states, day, state):
    row = {"test_id": "t", "trace_id": "x", "tool": "search", "timestamp": f"2026-{day} 10:05"}
    results = trial("t", skills="S1", number=None, timestamp="2026-03-01 10:00")
    assert states(write("log.jsonl", [row]), write("r.jsonl", results))[0] == state


@pytest.mark.parametrize(("second", "state"), [("Trains?", "unconfirmed"), ("Book", "verified")])
def test_two_answers_to_one_request_are_not_added_up(write, junit, states, second, state):
    rows = [
        {"test_id": NODE, "trace_id": tool, "query": query, "tool": tool}
        for query, tool in (("Trains?", "search"), (second, "book"))
    ]
    assert states(write("log.jsonl", rows), junit("r.xml", ("test_a", {"skill": "S1"})))[0] == state


@pytest.mark.parametrize(("between", "state"), [("/", "verified"), ("-", "unconfirmed")])
def test_shards_of_one_command_keep_their_own_traces(write, junit, states, between, state):
    files = []
    for shard, tag, tool in (("a", "S1", "search"), ("b", "S2", "book")):
        files.append(write(f"{shard}{between}log.jsonl", [{"trace_id": 1, "tool": tool}]))
        files.append(junit(f"{shard}{between}r.xml", (shard, {"trace_id": 1, "skill": tag})))
    assert states(*files) == [state, state]
    assert states(*files[1:]) == ["unconfirmed", state]  # the first shard's log is lost


def test_an_outside_log_joins_a_test_whose_own_trace_is_empty(write, states):
    rows = [
        {"type": "skillcov", "version": 2},
        {"type": "trace", "trace_id": "e"},
        {"type": "trial", "test_id": NODE, "outcome": "passed", "trace_id": "e", "execution": "e"},
        {"type": "end", "records": 2},
    ]
    log = write("log.jsonl", [{"test_id": NODE, "tool": "search"}])
    assert states(write("run.jsonl", rows), log)[0] == "verified"
