"""Public logs and results give the counts that were published with them."""

import json
from fractions import Fraction
from math import comb

import pytest

FORMATS = ["anthropic", "claude-code", "gemini-cli", "inspect", "junit", "langfuse", "langsmith"]
FORMATS += ["mcp", "openai", "otel", "promptfoo", "tau-bench", "tau2-bench"]


@pytest.fixture
def published(real_data):
    files = json.loads((real_data / "logs/expected.json").read_text("utf-8"))["files"]
    # The published counts leave out errors that a tool returned as text: here, "SQL Error: ...".
    files["langsmith/post-patch.jsonl"]["expected"]["errored_calls"] += 1
    return {name: entry for name, entry in files.items() if entry["format"] != "skill-md"}


def stored_counts(sql, run):
    where = f"WHERE run = '{run}'"
    calls = sql(f"SELECT tool, status FROM tool_calls {where}")
    tests = sql(
        "SELECT count(*), count(*) FILTER (outcome = 'passed'), "
        f"count(*) FILTER (outcome = 'skipped') FROM trials {where} GROUP BY test_id"
    )
    tools = [tool for tool, _ in calls]
    return {
        "traces": len(sql(f"SELECT DISTINCT trace_id FROM traces {where}")),
        "tool_calls": len(calls),
        "errored_calls": sum(status == "error" for _, status in calls),
        "per_tool": {tool: tools.count(tool) for tool in set(tools)},
        "tests": len(tests),
        "trials": sum(trials for trials, _, _ in tests),
        "passed": sum(passed for _, passed, _ in tests),
        "skipped": sum(skipped for _, _, skipped in tests),
        "pass_hat_k": {
            str(k): float(
                round(sum(Fraction(comb(c, k), comb(n, k)) for n, c, _ in tests) / len(tests), 4)
            )
            for k in range(1, min((n for n, _, _ in tests), default=0) + 1)
        },
    }


@pytest.mark.parametrize("format", FORMATS)
def test_each_file_gives_its_counts(format, published, real_data, skillcov, sql):
    names = [name for name, entry in published.items() if entry["format"] == format]
    assert names
    for name in names:
        done = skillcov("ingest", real_data / "logs" / name, "--run", name)
        assert done.code == 0, done.err
        assert f"({format})" in done.out
        expected, found = published[name]["expected"], stored_counts(sql, name)
        assert {key: found[key] for key in expected} == expected, name


def test_the_whole_folder_ingests_once(published, real_data, skillcov, sql):
    assert {entry["format"] for entry in published.values()} == set(FORMATS)
    done = skillcov("ingest", real_data / "logs", "--run", "all")
    assert done.code == 0, done.err
    assert "expected.json" in done.err.partition("Passed over")[2]
    found = stored_counts(sql, "all")
    for key in ("traces", "tool_calls", "errored_calls", "trials", "passed", "skipped"):
        assert found[key] == sum(entry["expected"].get(key, 0) for entry in published.values())
    assert "Nothing new" in skillcov("ingest", real_data / "logs", "--run", "all").out
