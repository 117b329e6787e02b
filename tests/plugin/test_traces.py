import asyncio
import inspect
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from coverage_core.capture import recording
from coverage_core.capture.recording import skill_tool
from coverage_core.errors import SkillcovError
from coverage_core.plugin.trace import SkillTrace

CALL = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": '{"to": "X"}'}}
OPENAI = [
    {"role": "user", "content": "Trains?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "08:10"},
    {"role": "assistant", "content": "At 08:10."},
]
USE = {"type": "tool_use", "id": "c1", "name": "search", "input": {"to": "X"}}
ANTHROPIC = [
    {"role": "user", "content": "Trains?"},
    {"role": "assistant", "content": [USE]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "08:10"}]},
    {"role": "assistant", "content": [{"type": "text", "text": "At 08:10."}]},
]


@pytest.fixture
def trace(monkeypatch):
    monkeypatch.setattr(recording, "_in_use", False)
    with recording.recording_to(trace := SkillTrace()):
        yield trace


def calls(trace):
    return [(call.tool, json.loads(call.args), call.status) for call in trace.calls]


def test_who_has_a_trace(suite):
    suite.write("""
        @skill("S2")
        def test_asks_and_calls_nothing(skill_trace): ...
        @skill("S2/standard", confirm=False)
        def test_unit(skill_trace): ...
        @skill("S3")
        def test_does_not_ask(): ...
    """)
    suite.record()
    traced = suite.rows("SELECT test_id FROM trials JOIN traces USING (trace_id)")
    assert traced == [["test_it.py::test_asks_and_calls_nothing"]]
    assert suite.states() == {"S2": "verified", "S2/standard": "verified", "S3": "unconfirmed"}


def test_with_the_decorator_every_test_has_a_trace_even_before_the_import(suite):
    suite.write("@skill_tool\ndef search(): ...", "tools")
    suite.write("""
        @skill("S3")
        def test_first_and_silent(): ...
        @skill("S2")
        def test_imports_late():
            import tools
            tools.search()
    """)
    suite.record()
    assert suite.states() == {"S2": "verified", "S3": "unconfirmed"}


def test_calls_at_import_and_in_teardown_prove_nothing(suite):
    suite.write("""
        @skill_tool
        def book(when): ...
        book("import")

        @pytest.fixture(scope="module")
        def shared(): book("shared")
        @pytest.fixture
        def own():
            book("own")
            yield
            book("teardown")

        def test_a(shared, own): book("test")
    """)
    suite.record()
    assert [args["when"] for _, args, _ in suite.calls()] == ["shared", "own", "test"]


def test_the_fixture_works_when_nothing_is_recorded(suite):
    suite.write("""
        def test_a(skill_trace):
            skill_tool(len)([])
            assert skill_trace.tools == ["len"]
    """)
    suite.run().assert_outcomes(passed=1)


def test_a_mocked_tool_is_never_reached(suite):
    suite.write("""
        reached = []
        @skill_tool
        def wipe(table="all"): reached.append(table)

        def test_a(mock_tools, skill_trace):
            with pytest.raises(BaseException): wipe("users")
            print("reached", reached)
    """)
    suite.record("-s").stdout.re_match_lines([r".*reached \[\]"])
    assert suite.calls() == [("wipe", {"table": "users"}, "error")]


def test_strange_values_never_break_the_session(suite):
    suite.write("""
        import datetime
        def test_values(skill_trace):
            loop = []
            loop.append(loop)
            day = datetime.date(2030, 5, 6)
            skill_trace.record("search", {"loop": loop, "half": "\\ud83d", "day": day})
            skill_trace.reply, skill_trace.score, skill_trace.input_tokens = object(), 1, 12.0
        def test_score(skill_trace): skill_trace.score = "high"
        def test_status(skill_trace): skill_trace.record("search", status="failed")
        def test_message(): raise ValueError("\\ud83d\\x00")
    """)
    suite.record("--tb=no", "-rN").assert_outcomes(passed=1, failed=3)
    assert suite.calls() == [
        ("search", {"loop": "[[...]]", "half": "?", "day": "2030-05-06"}, "ok")
    ]


def test_a_trace_id_property_joins_a_log_that_is_ingested_later(suite):
    suite.write('@skill("S2")\ndef test_a(record_property): record_property("trace_id", "t1")')
    assert suite.run("--skillcov-run=r", "--skillcov-gate").ret == 2
    (suite.path / "log.csv").write_text("trace_id,tool\nt1,search\n")
    suite.project.ingest("log.csv", run="r")
    assert suite.project.gate().passed
    assert suite.states() == {"S2": "verified"}


@pytest.mark.parametrize("chat", [OPENAI, ANTHROPIC, {"messages": OPENAI}, json.dumps(OPENAI)])
def test_a_whole_conversation(trace, chat):
    trace.record(chat)
    assert [(call.tool, json.loads(call.args)) for call in trace.calls] == [("search", {"to": "X"})]
    assert (trace.query, trace.reply) == ("Trains?", "At 08:10.")


def test_a_call_counts_once_however_often_it_is_told(trace):
    skill_tool("search")(lambda to: "08:10")("X")
    trace.record(OPENAI[:3])
    trace.record(OPENAI)
    assert (trace.tools, trace.turns) == (["search"], ["Trains?"])
    trace.record([*OPENAI, {"role": "assistant", "content": "Or at 09:00."}])
    assert (trace.trace.earlier_replies, trace.reply) == (["At 08:10."], "Or at 09:00.")


def test_a_second_call_with_equal_arguments_is_kept(trace):
    again = {"role": "assistant", "tool_calls": [CALL | {"id": "c2"}]}
    trace.record(OPENAI)
    trace.record([*OPENAI, again])
    assert trace.tools == ["search", "search"]


def test_what_is_no_conversation_is_refused(trace):
    with pytest.raises(SkillcovError, match="not a conversation"):
        trace.record({"answer": 42})


def test_the_decorator_names_the_arguments_that_were_given(trace):
    class Tools:
        @skill_tool
        def search(self, to: str, day="today", **more):
            """Finds trains."""
            return to

        @skill_tool(name="book")
        @staticmethod
        def reserve(nights):
            nights.append("changed")
            raise TimeoutError("slow")

    assert Tools().search("Ghent", seats=2) == "Ghent"
    with pytest.raises(TimeoutError):
        Tools.reserve([1])
    assert calls(trace) == [
        ("search", {"to": "Ghent", "seats": 2}, "ok"),
        ("book", {"nights": [1]}, "error"),
    ]
    assert [call.result for call in trace.calls] == ["Ghent", "TimeoutError: slow"]
    assert Tools.search.__doc__ == "Finds trains."
    assert list(inspect.signature(Tools().search).parameters) == ["to", "day", "more"]


def test_async_tools_are_recorded_in_the_order_that_they_start(trace):
    @skill_tool
    async def search(steps):
        for _ in range(steps):
            await asyncio.sleep(0)
        return 1 / steps

    @skill_tool
    async def stream():
        yield 1
        raise OSError

    async def agent():
        await asyncio.gather(search(3), search(0), return_exceptions=True)
        await skill_tool("wrapped")(lambda: asyncio.sleep(0))()
        return [item async for item in stream()]

    with pytest.raises(OSError):
        asyncio.run(agent())
    assert inspect.iscoroutinefunction(search)
    assert calls(trace) == [
        ("search", {"steps": 3}, "ok"),
        ("search", {"steps": 0}, "error"),
        ("wrapped", {}, "ok"),
        ("stream", {}, "error"),
    ]


def test_calls_from_threads_and_generators_are_recorded(trace):
    @skill_tool
    def pages(n):
        yield from range(2)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda n: next(pages(n)), range(50))) == {0}
    assert sorted(args["n"] for _, args, status in calls(trace) if status == "ok") == [*range(50)]


def test_a_stage_or_a_loaded_skill_is_no_tool_call(trace):
    skill_tool("agent:decide")(len)([])
    trace.record("skill:pdf")
    trace.record("search")
    assert [call.kind for call in trace.calls] == ["agent", "skill", "tool"]


def test_talking_to_keeps_the_turns_and_every_reply(trace):
    ask = trace.talking_to(str.upper)
    assert [ask("a"), ask("b")] == ["A", "B"]
    assert (trace.turns, trace.reply) == (["a", "b"], "B")
    assert trace.trace.earlier_replies == ["A"]


@pytest.mark.parametrize(
    ("result", "status"),
    [("Error: the gateway is down", "error"), ({"ok": False}, "error"), ("Errors found: 0", "ok")],
)
def test_a_returned_error_is_an_error(trace, result, status):
    skill_tool("book")(lambda: result)()
    trace.record("book", result=result)
    assert [call.status for call in trace.calls] == [status, status]


def test_tools_that_only_a_unit_test_imports_still_leave_a_trace_in_its_shard(suite):
    suite.write("@skill('S3')\ndef test_silent(): ...", "test_a")
    suite.write("@skill('S2', confirm=False)\ndef test_unit(): skill_tool(len)", "test_b")
    for shard, file in enumerate(["test_a.py", "test_b.py"], 1):
        suite.run(file, "--skillcov-run=r", f"--skillcov-shard={shard}/2")
    assert suite.states() == {"S2": "verified", "S3": "unconfirmed"}


def test_the_confirm_mark_reaches_junit_and_the_portable_file(suite):
    suite.write("@skill('S2', confirm=False)\ndef test_a(): ...\n@skill('S3')\ndef test_b(): ...")
    suite.run("--junitxml=j.xml")
    assert (suite.path / "j.xml").read_text().count('"skillcov_confirm" value="false"') == 1
    suite.run("--skillcov-out=p.jsonl")
    assert (suite.path / "p.jsonl").read_text().count('"confirm":false') == 1
