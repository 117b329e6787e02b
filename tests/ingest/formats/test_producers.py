"""Logs as their producers write them. samples/README.md says where each came from."""

import json
from pathlib import Path

import pandas as pd
import pytest

from coverage_core.errors import SkillcovError

SAMPLES = Path(__file__).parent / "samples"
OK, ERROR = "ok", "error"
LOOKUP, REFUND, BILLING = ("lookup", OK), ("refund", ERROR), ("agent:billing", OK)


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("agents_input_list.json", [LOOKUP, REFUND, ("transfer_to_billing", OK), BILLING]),
        ("agents_export.jsonl", [LOOKUP, REFUND, BILLING]),
        ("agents_mcp_client.jsonl", [REFUND]),
        ("agents_mcp_server.jsonl", [REFUND]),
        ("bedrock_exchange.jsonl", [("refund", None)]),
        ("genai_load_skill.json", [("load_skill", OK), ("skill:pdf", OK)]),
        ("jaeger_api_v3.json", [("a", OK)]),
        ("langsmith_query.jsonl", [REFUND, ("cancel", ERROR), ("wipe", ERROR)]),
        ("lc_responses_default.json", [("web_search", ERROR), ("sql", OK)]),
        ("logfire.jsonl", [LOOKUP, REFUND, ("book", ERROR), ("page_agent", OK)]),
        ("logfire_approval.jsonl", [LOOKUP, ("wipe", ERROR)]),
        ("logfire_handoff.jsonl", [BILLING, LOOKUP]),
        ("mlflow.json", [LOOKUP, REFUND]),
        ("pydantic_messages.json", [LOOKUP, REFUND, ("lookup", ERROR)]),
        ("responses_chained.jsonl", [REFUND]),
    ],
)
def test_the_steps_and_their_status(read_log, name, steps):
    assert read_log(SAMPLES / name).steps == steps


@pytest.mark.parametrize(
    ("name", "tokens"),
    [("agents_export.jsonl", 30), ("bedrock_exchange.jsonl", 10), ("pydantic_messages.json", 204)],
)
def test_input_tokens(read_log, name, tokens):
    assert [trace.input_tokens for trace in read_log(SAMPLES / name).traces] == [tokens]


def test_both_ends_of_an_mcp_call_in_two_files(skillcov, sql):
    assert skillcov("ingest", *SAMPLES.glob("agents_mcp_*")).code == 0
    assert sql("SELECT tool, args, status FROM tool_calls") == [("refund", '{"n":1}', ERROR)]


def test_observations_without_names_are_refused(read_log):
    with pytest.raises(SkillcovError, match="`basic`"):
        read_log(SAMPLES / "langfuse_v2_fields.json")


def test_the_metadata_of_an_exported_trace_names_its_test(read_log):
    trace, *spans = map(json.loads, (SAMPLES / "agents_export.jsonl").read_text().splitlines())
    (read,) = read_log([trace | {"metadata": {"test_id": "x"}}, *spans]).traces
    assert (read.trace_id, read.test_id, len(read.calls)) == (trace["id"], "x", 3)


@pytest.fixture
def history():
    return json.loads((SAMPLES / "pydantic_messages.json").read_text())


def test_a_history_that_is_saved_after_every_run_counts_once(read_log, history):
    (trace,) = read_log([history[:3], history]).traces
    assert (len(trace.calls), trace.input_tokens, trace.reply) == (3, 204, "all done")


def test_a_history_beside_the_name_of_its_test(read_log, history):
    read = read_log({"test_id": "x", "outcome": "passed", "messages": history})
    assert (read.format, read.outcomes, len(read.calls)) == ("pydantic-ai", [("x", "passed")], 3)


def test_an_older_retry_prompt_and_a_typed_reply(read_log, history):
    history[2]["parts"][1] = {"part_kind": "retry-prompt", "tool_name": "refund", "content": "no"}
    history[2]["parts"][1]["tool_call_id"] = "c2"
    reply = {"part_kind": "tool-call", "tool_name": "final_result", "args": {"paid": 0}}
    read = read_log([[*history[:3], history[3] | {"parts": [reply]}]])
    assert (read.steps, read.traces[0].reply) == ([LOOKUP, REFUND], '{"paid":0}')


@pytest.fixture
def searched():
    """The table that `mlflow.search_traces` returns."""
    whole = json.loads(text := (SAMPLES / "mlflow.json").read_text())
    row = {key: whole["info"][key] for key in ("trace_id", "trace_metadata", "tags", "assessments")}
    return pd.DataFrame([row | {"trace": text, "spans": whole["data"]["spans"]}])


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.trace[0],
        lambda table: table.to_csv(),
        lambda table: table.drop(columns="trace").to_csv(index=False, sep=";"),
        lambda table: table.rename(columns=lambda name: name.replace("_", " ").title()).to_csv(),
        lambda table: table.to_json(),
        lambda table: table.to_json(orient="records"),
    ],
)
def test_mlflow_however_it_is_saved(read_log, searched, save):
    read = read_log(save(searched))
    (trace,) = read.traces
    assert (read.steps, read.outcomes) == ([LOOKUP, REFUND], [("test_a", "passed")])
    assert (trace.trace_id, trace.tags, trace.trial) == (searched.trace_id[0], ["S1"], 2)
    assert (trace.turns, trace.reply) == (["weather and refund"], "all done")
    assert (trace.model, trace.input_tokens, trace.calls[0].result) == ("m", 10, "sunny")


def test_mlflow_without_its_spans_is_refused(read_log, searched):
    with pytest.raises(SkillcovError, match="no spans"):
        read_log(searched.drop(columns=["trace", "spans"]).to_csv())
