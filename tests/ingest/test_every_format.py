"""What holds for all log formats alike."""

import contextlib
import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coverage_core.api import Project
from coverage_core.errors import SkillcovError
from coverage_core.ingest.columns import Columns
from coverage_core.ingest.conversation import traces_of
from coverage_core.store.database import Store

FORMAT_OF = {"responses": "openai", "otlp": "otel", "otel_sdk": "otel", "phoenix": "otel"}
WITH_RESULTS = ("tau_bench", "tau2_bench", "inspect", "promptfoo", "skill_eval")
MAP = """
skills:
  - id: find
    tools: [search]
    scenarios: [{id: down, kind: tool-error, tools: [{name: search, status: error}]}]
  - {id: group, tools: [{name: book, args: {seats: {gt: 1}}}]}
  - {id: compare, tools: [{name: search, min_calls: 2}]}
"""

words = st.text(st.characters(codec="utf-8"), max_size=12).map("a{}".format)
arguments = st.fixed_dictionaries({"seats": st.integers(0, 3), "to": words})
steps = st.lists(
    st.tuples(st.sampled_from(["search", "book", "查询"]), arguments, st.booleans()),
    min_size=1,
    max_size=4,
)
odd_values = st.sampled_from(
    [
        None,
        True,
        -1,
        1e308,
        10**30,
        "",
        "x",
        "{",
        "\ud83d",
        "NaN",
        [],
        [None],
        [[1]],
        [{}],
        {},
        {"a": {}},
    ]
)


def as_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


@settings(max_examples=15)
@given(steps=steps, query=words, reply=words)
def test_the_conversation_comes_back(spelling, logs, read_log, steps, query, reply):
    read = read_log(logs[spelling](steps=steps, query=query, reply=reply))
    (trace,) = read.traces
    assert read.format == FORMAT_OF.get(spelling, spelling.replace("_", "-"))
    assert [call.tool for call in trace.calls] == [tool for tool, _, _ in steps]
    if spelling != "skill_eval":  # it logs only names
        assert [json.loads(call.args) for call in trace.calls] == [args for _, args, _ in steps]
        assert read.steps == [(tool, "error" if failed else "ok") for tool, _, failed in steps]
        assert all("fine" in call.result for call in trace.calls)
    if spelling != "mcp":
        assert (trace.turns, trace.reply) == ([query], reply)
    assert [trial.outcome for trial in read.trials] == ["passed"] * (spelling in WITH_RESULTS)


@settings(max_examples=2)
@given(steps=steps.filter(lambda steps: len(steps) > 2))
def test_every_format_gives_the_same_report(logs, read_log, tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("same")
    (folder / "skills.yaml").write_text(MAP)
    project = Project(folder / "skills.yaml", Store())
    states = {}
    for name in logs.keys() - {"skill_eval"}:
        (folder / name).mkdir()
        (folder / name / "log").write_text(as_lines(logs[name](steps=steps)), "utf-8")
        if name not in WITH_RESULTS:
            (trace,) = read_log(folder / name / "log").traces
            named = f'<properties><property name="trace_id" value="{trace.trace_id}"/></properties>'
            named = "" if trace.test_id else named  # MCP has no trace id, so it names the test
            xml = f'<testsuite><testcase name="t">{named}</testcase></testsuite>'
            (folder / name / "junit").write_text(xml)
        project.ingest(folder / name, run=name)
        report = project.report(name)
        states[name] = [(s.state, [c.state for c in s.scenarios]) for s in report.skills]
    searches = [failed for tool, _, failed in steps if tool == "search"]
    booked = any(
        tool == "book" and args["seats"] > 1 and not failed for tool, args, failed in steps
    )
    state = {True: "verified", False: "untested"}
    expected = [
        (state[False in searches], [state[True in searches]]),
        (state[booked], []),
        (state[searches.count(False) > 1], []),
    ]
    assert states == dict.fromkeys(states, expected)


@pytest.mark.parametrize(
    "save",
    [
        lambda records: json.dumps(records).encode(),
        lambda records: json.dumps(records, indent=2).encode(),
        lambda records: "\n".join(json.dumps(r, indent=4) for r in records).encode(),
        lambda records: as_lines(records).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda records: as_lines(records).encode("utf-16"),
        lambda records: as_lines(records).strip().encode(),
        lambda records: gzip.compress(as_lines(records).encode()),
    ],
    ids=["array", "indented", "objects", "windows", "powershell", "unended", "gzip"],
)
def test_the_way_of_saving_changes_nothing(spelling, logs, read_log, save):
    plain, saved = read_log(logs[spelling]()), read_log(save(logs[spelling]()))
    assert (saved.traces, saved.trials) == (plain.traces, plain.trials)


def test_a_conversation_in_memory_reads_like_its_file(spelling, logs, read_log):
    assert traces_of(logs[spelling]()) == read_log(logs[spelling]()).traces


def places(value):
    """Each container with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=60)
@given(data=st.data())
def test_odd_values_give_a_result_or_an_error(spelling, logs, read_log, data):
    records = logs[spelling]()
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(records))), max_size=3)):
        holder[key] = data.draw(odd_values)
    try:
        Columns.of(read_log(records, "odd.jsonl").traces)
    except SkillcovError as error:
        assert "odd.jsonl" in str(error)


@settings(max_examples=30)
@given(data=st.data(), junk=st.binary(max_size=4), skip_bad=st.booleans())
def test_damaged_bytes_give_a_result_or_an_error(spelling, logs, read_log, data, junk, skip_bad):
    content = as_lines(logs[spelling]()).encode()
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.integers(0, 30))
    try:
        read_log(content[:start] + junk + content[end:], "torn.jsonl", skip_bad=skip_bad)
    except SkillcovError as error:
        assert "torn.jsonl" in str(error)


def test_a_cut_off_file_is_never_taken_for_whole(spelling, logs, read_log, tmp_path):
    content = json.dumps(logs[spelling](), indent=1)
    (tmp_path / "good.jsonl").write_text(as_lines(logs["openai"]()), "utf-8")
    for size in range(8, len(content), len(content) // 12):
        (tmp_path / "cut").write_text(content[:size])
        with pytest.raises(SkillcovError, match=r"cut, line \d+"):
            read_log(tmp_path)


def test_masking_reaches_every_field(logs, read_log, skillcov, sql, write, tmp_path):
    """An address goes into each text of each log in turn, as long as the log stays readable."""
    for name, log in logs.items():
        for index in range(len(list(places(log())))):
            holder, key = list(places(records := log()))[index]
            if isinstance(holder[key], str):
                holder[key] += " ada@example.com"
                with contextlib.suppress(SkillcovError):
                    if "ada@" in repr(vars(read_log(records))):
                        write(f"logs/{name}-{index}.jsonl", records)
    assert len(list((tmp_path / "logs").iterdir())) > 150
    assert skillcov("ingest", "logs").code == 0
    for table in ("stored_traces", "stored_calls", "stored_trials"):
        stored = str(sql(f"SELECT t::VARCHAR FROM {table} t"))
        assert "<email:" in stored
        assert "ada@" not in stored
