"""Results that come with their conversations."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coverage_core.errors import SkillcovError
from coverage_core.ingest.unpacking import zipfile


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"reward": 0.9999999}, "passed"),
        ({"reward": 0.99}, "failed"),
        ({"reward": 0, "traj": [], "info": {"error": "timeout"}}, "error"),
    ],
)
def test_tau_bench_outcomes(read_log, logs, fields, outcome):
    assert read_log(logs["tau_bench"]()[0] | fields).outcomes == [("task-7", outcome)]


def test_tau2_leaves_out_the_users_tools(read_log, logs):
    (results,) = logs["tau2_bench"](steps=[("search", {}, False)])
    simulation = results["simulations"][0]
    simulation["reward_info"] = None
    simulation["messages"][2:2] = [
        {"role": "user", "tool_calls": [{"id": "call_1", "name": "reboot", "requestor": "user"}]},
        {"role": "tool", "id": "call_1", "requestor": "user", "error": True},
    ]
    read = read_log(results)
    assert (read.steps, read.outcomes) == ([("search", "ok")], [("task-7", "error")])


def test_tau2_voice_and_solo_runs(read_log, logs):
    (results,) = logs["tau2_bench"]()
    results["tasks"][0]["ticket"] = "No signal"
    results["simulations"][0] |= {
        "messages": None,
        "ticks": [
            {"agent_chunk": {"content": "One "}, "agent_tool_calls": [{"id": "1", "name": "a"}]},
            {"agent_chunk": {"content": "moment"}, "agent_tool_results": [{"id": "1", "error": 1}]},
        ],
    }
    read = read_log(results)
    assert read.steps == [("a", "error")]
    assert (read.traces[0].turns, read.traces[0].reply) == (["No signal"], "One moment")


def test_tau2_folder_layout(read_log, logs, write):
    (results,) = logs["tau2_bench"]()
    simulations = results.pop("simulations")
    index = write("run/results.json", [results | {"simulation_index": [{"id": "1"}]}])
    with pytest.raises(SkillcovError, match="simulations are missing"):
        read_log(index)
    write("run/simulations/1.json", simulations)
    for given_path in (index, index.parent):
        read = read_log(given_path)
        assert (read.outcomes, read.traces[0].model) == ([("task-7", "passed")], "m")


def archived(log, method=zipfile.ZIP_ZSTANDARD):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name in ("samples/7_epoch_1.json", "_journal/summaries/1.json"):
            archive.writestr(zipfile.ZipInfo(name), json.dumps(log["samples"][0]), method)
        archive.writestr(
            zipfile.ZipInfo("header.json"), json.dumps(log | {"samples": None}), method
        )
    return content.getvalue()


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_inspect_archive_reads_like_its_json(read_log, logs, method):
    (log,) = logs["inspect"]()
    packed, plain = read_log(archived(log, method)), read_log(log)
    assert (packed.traces, packed.trials) == (plain.traces, plain.trials)
    assert packed.outcomes == [("trains/7", "passed")]


@given(data=st.data(), junk=st.binary(min_size=1, max_size=4))
def test_a_damaged_archive_gives_a_result_or_an_error(read_log, logs, data, junk):
    content = archived(logs["inspect"]()[0] | {"results": {"completed_samples": 1}})
    start = data.draw(st.integers(0, len(content)))
    try:
        read = read_log(content[:start] + junk + content[start + len(junk) :], "torn.eval")
        assert read.trials or read.runs[0].partial
    except SkillcovError as error:
        assert "torn.eval" in str(error)


@pytest.mark.parametrize(
    ("values", "outcomes"),
    [
        (["C", True, 1], ["passed"]),
        ([{"a": "C", "b": 1}], ["passed"]),
        ([{"a": "C", "b": 0}], ["failed"]),
        (["C", "P"], ["failed"]),
        (["N"], ["failed"]),
        (["splendid"], ["failed"]),
        ([], []),
    ],
)
def test_inspect_passes_on_full_marks_only(read_log, logs, values, outcomes):
    (log,) = logs["inspect"]()
    log["samples"][0]["scores"] = {str(n): {"value": value} for n, value in enumerate(values)}
    assert [trial.outcome for trial in read_log(log).trials] == outcomes


def test_inspect_events_add_the_calls_of_sub_agents_but_not_of_graders(read_log, logs):
    (log,) = logs["inspect"](steps=[("search", {}, False)])
    sample = log["samples"][0]
    sample["messages"].append({"role": "user", "content": [], "tool_call_id": ["call_1"]})
    sample["attachments"] = {"k": "long"}
    sample["events"] = [
        {"event": "tool", "id": "call_1", "function": "search"},
        {"event": "tool", "id": "2", "function": "inner", "arguments": {"q": "attachment://k"}},
        {"event": "span_begin", "type": "scorers"},
        {"event": "tool", "id": "3", "function": "grade"},
    ]
    calls = read_log(log).calls
    assert [(call.tool, call.args) for call in calls] == [
        ("search", "{}"),
        ("inner", '{"q":"long"}'),
    ]


def test_an_unscored_inspect_sample_is_not_left_out(read_log, logs):
    (log,) = logs["inspect"]()
    unscored = log["samples"][0] | {"id": 8, "scores": None}
    log["samples"].insert(0, unscored)
    assert sorted(read_log(log).outcomes) == [("trains/7", "passed"), ("trains/8", "error")]
    log["eval"]["scorers"] = [{"name": "match"}]
    assert read_log(log | {"samples": [unscored]}).outcomes == [("trains/8", "error")]


@pytest.mark.parametrize(("stated", "total"), [(10, 115), (110, 115)], ids=["apart", "included"])
def test_inspect_counts_cached_tokens_once(read_log, logs, stated, total):
    (log,) = logs["inspect"]()
    usage = {"input_tokens": stated, "output_tokens": 5, "total_tokens": total}
    usage |= {"input_tokens_cache_read": 70, "input_tokens_cache_write": 30}
    log["samples"][0]["model_usage"] = {"m": usage}
    assert read_log(log).traces[0].input_tokens == 110


def test_an_unfinished_inspect_log_is_partial(read_log, logs):
    read = read_log(logs["inspect"]()[0] | {"status": "cancelled", "samples": None})
    assert read.runs[0].partial == "cut-short"
    assert "no scored samples" in read.notes


def row(provider="a", success=True, **fields):
    case = {"description": "trains", "metadata": {"skills": ["S1"]}}
    return {"success": success, "testIdx": 0, "testCase": case, "provider": provider} | fields


def test_promptfoo_rows(read_log):
    rows = [row(), row("b", False, error="wrong", failureReason=1, gradingResult={"pass": False})]
    read = read_log({"results": [*rows, row("c", False, error="down", failureReason=2)]})
    names = [f"trains ({provider})" for provider in "abc"]
    assert read.outcomes == list(zip(names, ["passed", "failed", "error"], strict=True))
    assert (read.trials[0].tags, read.traces) == (["S1"], [])
    assert "have no trace" in read.notes


def test_a_shortened_promptfoo_name_holds_no_part_of_a_number(read_log):
    asked = {"q": "Please charge it to my card, 4111 1111 1111 1111, as soon as you can"}
    (trial,) = read_log(row(testCase={"vars": asked})).trials
    assert trial.test_id.startswith("q=Please charge it to my card,… ")


def test_promptfoo_holds_silence_against_a_provider_that_records_calls(read_log):
    called = {"output": [{"function": {"name": "search", "arguments": "{}"}}]}
    read = read_log([row(response=called), row(response={"output": "I would rather not."})])
    assert [len(trace.calls) for trace in read.traces] == [1, 0]


def test_promptfoo_calls_that_are_joined_with_text(read_log):
    item = {"type": "function_call", "call_id": "a", "name": "lookup", "arguments": "{}"}
    block = {"type": "tool_use", "id": "b", "name": "refund", "input": {"n": 1}}
    outputs = [f"{json.dumps(item)}\n{json.dumps(item)}", f"Let me check.\n\n{json.dumps(block)}"]
    read = read_log([row(response={"output": output}) for output in [*outputs, '{"a": 1}\nDone']])
    assert [([call.tool for call in t.calls], t.reply) for t in read.traces] == [
        (["lookup", "lookup"], None),
        (["refund"], "Let me check."),
        ([], '{"a": 1}\nDone'),
    ]


def test_results_without_a_verdict_are_errors(read_log, logs):
    (report,) = logs["skill_eval"]()
    report["trials"][0]["reward"] = None
    for log in (report, row(success=None), logs["tau_bench"]()[0] | {"reward": None}):
        assert [trial.outcome for trial in read_log(log).trials] == ["error"]


def test_promptfoo_with_fewer_rows_than_it_counts_is_partial(read_log):
    read = read_log({"results": [row()], "stats": {"successes": 1, "failures": 1}})
    assert read.runs[0].partial == "cut-short"


def test_skill_eval_counts_only_skills_that_were_loaded(read_log, logs):
    (report,) = logs["skill_eval"](steps=[])
    sources = {"pdf": "tool_use", "xlsx": "file_read", "offered": "init_list"}
    triggered = [{"name": name, "source": source} for name, source in sources.items()]
    report["trials"][0] |= {"reward": 0.49, "skills_triggered": triggered}
    read = read_log(report | {"skills_used": ["installed"]})
    assert [call.tool for call in read.calls] == ["skill:pdf", "skill:xlsx"]
    assert read.outcomes == [("trains", "failed")]
    assert [(grade.name, grade.score) for grade in read.trials[0].grades] == [("llm_rubric", 0.5)]
