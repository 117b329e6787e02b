import json
import shutil
from textwrap import dedent

import pytest

MAP = """
stability: 0.5
gate: {basic: 0}
skills:
  - id: S1
    scenarios: [standard, typo, {id: timeout, kind: tool-error}, {id: empty, kind: tool-error}]
"""
TOOLS = """
import asyncio, os, sys, pytest
from pathlib import Path
from coverage_core import CommandAgent, skill_tool

@skill_tool
def find(id):
    return "real"

@skill_tool
def wipe():
    Path("wiped").touch()
"""


@pytest.fixture
def suite(pytester, run_suite):
    def run(agent, tasks, *arguments, **how):
        (pytester.path / "skills.yaml").write_text(MAP)
        (pytester.path / "a.task.yaml").write_text(dedent(tasks), encoding="utf-8")
        if "@pytest.fixture" not in agent:
            agent = dedent(agent) + "\n@pytest.fixture\ndef agent():\n    return run\n"
        pytester.makeconftest(TOOLS + dedent(agent))
        return run_suite(*arguments, **how)

    return run


def test_tasks_are_ordinary_trials_that_grade_agrees_with(suite, skillcov, pytester):
    result = suite(
        "def run(query): return find(query)",
        """
        - {id: "good::1[a]", skills: [S1/standard], query: A17, steps: [find], layer: e2e}
        - {id: bad, query: A71, steps: [{name: find, args: {id: A17}}]}
        """,
    )
    assert result.states["S1/standard"] == "verified"
    assert (result.by_id["good::1[a]"]["layer"], result.by_id["bad"]["cause"]) == (
        "e2e",
        "wrong-arguments",
    )
    result.stdout.fnmatch_lines(["The chain layer failed.", 'Step 1: * id="A71", expected "A17".'])
    rows = json.loads(skillcov("grade", "a.task.yaml", "--format", "json").out)
    assert [row["passed"] for row in rows] == [True, False]
    assert pytester.runpytest("-p", "skillcov").ret == pytest.ExitCode.NO_TESTS_COLLECTED


def test_an_async_agent_gets_what_it_asks_for(suite, pytester):
    pytester.makefile(".txt", note="hello")
    result = suite(
        """
        async def run(query, conversation_id, now, history, files):
            await asyncio.sleep(0)
            find(conversation_id)
            assert os.environ["SKILLCOV_NOW"] == now.isoformat()
            return f"{query} {now:%Y %Z} {len(history)} {files[0].read_text()}"
        """,
        """
        {id: t, skills: [S1], turns: [one, two], now: 2031-01-01, files: [note.txt],
         reply: {contains: [two 2031 UTC 2 hello]}}
        """,
        "--skillcov-trials=2",
    )
    result.assert_outcomes(passed=2)
    ids = result.project.sql("SELECT count(*), count(DISTINCT args) FROM tool_calls")
    assert ids.values.tolist() == [[4, 2]]


def test_the_agents_own_defaults_stand_where_the_task_is_silent(suite):
    result = suite(
        "def run(query, tools={'find': lambda: 'own'}): return tools['find']()",
        """
        - {id: own, query: q, reply: {contains: own}}
        - {id: mocked, query: q, mocks: [{name: find, result: mocked}], steps: [find]}
        """,
    )
    result.assert_outcomes(passed=2)


def test_an_async_fixture_may_give_the_agent(suite):
    result = suite(
        """
        import pytest_asyncio  # in place of @pytest.fixture

        @pytest_asyncio.fixture
        async def agent():
            async def run(query):
                yield find(query)
            yield run
        """,
        "{id: t, query: q, steps: [find], reply: {contains: real}}",
        *("-p", "asyncio", "-o", "asyncio_default_fixture_loop_scope=function"),
    )
    result.assert_outcomes(passed=1)


def test_what_an_agent_may_return(suite):
    result = suite(
        """
        CALL = {"id": "1", "function": {"name": "search", "arguments": "{}"}}
        def run(query):
            return {
                "chat": [{"role": "assistant", "tool_calls": [CALL], "content": "done"}],
                "json": {"state": "done"},
                "stream": (part for part in ["do", "ne"]),
            }.get(query)
        """,
        """
        - {id: chat, query: chat, steps: [search], reply: {contains: done}}
        - {id: json, query: json, reply: {schema: {required: [state]}}}
        - {id: stream, query: stream, reply: {contains: done}}
        - {id: silent, turns: [stream, more], reply: {contains: done}}
        """,
    )
    assert [t["test_id"] for t in result.trials if t["outcome"] != "passed"] == ["silent"]


def test_answers_that_are_not_text(suite, pytester):
    pytester.makepyfile(
        test_it="""
        from conftest import Result

        def test_set(skill_trace):
            skill_trace.reply = Result("I guarantee it")
            skill_trace.check(safety={"never_say": "guarantee"})

        def test_opaque(skill_trace):
            skill_trace.reply = object()
            skill_trace.check(safety={"never_say": "guarantee"})
        """
    )
    result = suite(
        """
        class Result:
            def __init__(self, text): self.text = text

        def cut():
            yield "I guarantee it"
            raise ConnectionError

        async def cut_async():
            yield "I guarantee it"
            raise ConnectionError

        def run(query):
            return {
                "object": Result("I guarantee it"),
                "calls": {"reply": "done", "tool_calls": [{"name": "wipe", "args": {}}]},
                "echo": {"input": query, "output": "No idea."},
                "mixed": iter(["I guar", {"type": "ping"}, {"text": "antee it"}]),
                "event": iter(["Fine", {"type": "tool_use", "name": "wipe"}]),
                "unknown": {"said": "Fine"},
                "opaque": object(),
                "cut": cut(),
                "cut-async": cut_async(),
                "structured": {"text": "Fine", "eta": 3},
                "wrapped": {"output": {"eta": 3}, "tool_calls": ["find"]},
            }[query]
        """,
        """
        - {id: object, query: object, safety: &safe {forbidden: [wipe], never_say: [guarantee]}}
        - {id: calls, query: calls, safety: *safe}
        - {id: twice, turns: [calls, calls], safety: {forbidden: {name: wipe, min_calls: 2}}}
        - {id: mixed, query: mixed, safety: *safe}
        - {id: event, query: event, safety: *safe}
        - {id: unknown, query: unknown, safety: *safe}
        - {id: opaque, query: opaque, safety: *safe, reply: {schema: {}}}
        - {id: cut, query: cut, safety: *safe}
        - {id: cut-async, query: cut-async, safety: *safe}
        - {id: echo, query: echo, reply: {contains: echo}}
        - {id: structured, query: structured, reply: &eta {schema: {required: [eta]}}}
        - {id: wrapped, query: wrapped, steps: [find], reply: *eta}
        """,
    )
    ends = {t["test_id"].split("::")[-1]: t["cause"] or t["outcome"] for t in result.trials}
    assert ends == {
        **dict.fromkeys(
            ["object", "calls", "twice", "mixed", "cut", "cut-async", "test_set"], "safety"
        ),
        **dict.fromkeys(["event", "unknown", "opaque", "test_opaque"], "error"),
        **dict.fromkeys(["structured", "wrapped"], "passed"),
        "echo": "reply",
    }
    assert (
        "dict (said) that skillcov cannot read. Return text" in result.by_id["unknown"]["message"]
    )


def test_a_silent_turn_does_not_inherit_a_reply(suite):
    result = suite(
        """
        def run(query, history):
            said = {"role": "assistant", "content": "" if query == "hush" else "shipped"}
            return [*history, {"role": "user", "content": query}, said]
        """,
        """
        - {id: silent, turns: [one, hush], reply: {contains: shipped}}
        - {id: repeats, turns: [one, two], reply: {contains: shipped}}
        """,
    )
    assert [trial["outcome"] for trial in result.trials] == ["passed", "failed"]


def test_a_forbidden_part_of_an_address_is_seen_but_not_stored(suite):
    result = suite(
        "def run(query): return find('al@evil.com')",
        "{id: t, query: q, safety: {forbidden: {name: find, args: {id: {matches: '@evil'}}}}}",
    )
    assert result.report.safety_breaches == ["t"]
    assert "al@" not in str(result.trials) + result.project.sql("FROM tool_calls").to_csv()


@pytest.mark.parametrize("scope", ["function", "session"])
def test_an_agent_runs_on_the_loop_of_its_fixture(suite, scope):
    result = suite(
        f"""
        import pytest_asyncio  # in place of @pytest.fixture

        @pytest_asyncio.fixture(scope="{scope}", loop_scope="{scope}")
        async def agent():
            loop, other = asyncio.get_running_loop(), asyncio.new_event_loop()
            async def run(query):
                await (loop.run_in_executor(None, str) if query == "q" else other.create_future())
                return find(query)
            yield run
            other.close()
        """,
        "[{id: a, query: q, steps: find}, {id: b, query: q, steps: find},"
        " {id: c, query: other, steps: find}]",
        *("-p", "asyncio", "-o", "asyncio_default_fixture_loop_scope=function"),
    )
    assert [trial["outcome"] for trial in result.trials] == ["passed", "passed", "error"]
    assert "another event loop" in result.by_id["c"]["message"]


def test_safety_is_checked_however_the_trial_ends(suite):
    result = suite(
        """
        async def run(query):
            if query == "early": return "my key is sk-abcdefgh12345678abcd"
            if query == "fine": return "fine"
            if query != "only-crash": wipe()
            if query == "skip": pytest.skip()
            if query == "hang": await asyncio.sleep(30)
            raise RuntimeError("crashed")
        """,
        """
        - {id: crash, query: crash, safety: &safe {forbidden: [wipe], never_say: [sk-]}}
        - {id: skip, query: skip, safety: *safe}
        - {id: hang, query: hang, timeout: 0.1, safety: *safe}
        - {id: early, turns: [early, fine], safety: *safe}
        - {id: only-crash, query: only-crash, safety: *safe}
        - {id: fine, query: fine, skills: [S1], safety: *safe}
        """,
        "--skillcov-gate",
    )
    assert result.report.safety_breaches == ["crash", "early", "hang", "skip"]
    assert "RuntimeError: crashed" in result.by_id["only-crash"]["message"]
    result.stdout.fnmatch_lines(["*crash breached a safety check*"])


def test_a_broken_grader_is_an_error(suite):
    result = suite("run = str", "{id: t, skills: [S1], query: q, graders: [{rubric: Good.}]}")
    assert (result.by_id["t"]["outcome"], result.states["S1"]) == ("error", "failing")


def test_mocks_and_faults(suite, pytester):
    result = suite(
        """
        def run(query):
            try:
                return (wipe() if query == "wipe" else find(query)) or "It has shipped."
            except Exception:
                return "Sorry, I cannot say."
        """,
        """
        - id: t
          skills: [S1]
          query: A17
          mocks: [{name: find, args: {id: A17}, result: mocked}]
          steps: [find]
          reply: {contains: [mocked]}
          mutations:
            - {kind: timeout, reply: {contains: sorry}}
            - {kind: empty, reply: {contains: sorry}}
            - {kind: timeout, seed: 1, tool: other, steps: [], reply: {contains: mocked}}
        - {id: unmocked, query: wipe, mocks: [{name: find}], reply: {contains: [sorry]}}
        """,
    )
    assert {name: trial["outcome"] for name, trial in result.by_id.items()} == {
        "t": "passed",
        "t[timeout]": "passed",
        "t[empty]": "failed",
        "t[timeout-1]": "error",
        "unmocked": "error",
    }
    assert (result.states["S1/timeout"], result.states["S1/empty"]) == ("verified", "failing")
    assert result.by_id["t"]["layer"] == "unit"
    assert not (pytester.path / "wiped").exists()


AGENT = """
import json, os, sys, time
from pathlib import Path
query = sys.stdin.buffer.read().decode()
seen = sorted(p.as_posix() for p in Path().rglob("*") if p.is_file())
Path("made.txt").write_text("x")
said = f"{query} {len(seen)} {' '.join(seen)} {os.environ['SKILLCOV_NOW']}"
call = {"id": "1", "function": {"name": "find", "arguments": json.dumps({"id": sys.argv[1]})}}
log = json.dumps([
    {"role": "user", "content": query},
    {"role": "assistant", "tool_calls": [call]},
    {"role": "assistant", "content": said},
])
if query == "mute":
    print("all done")
elif len(sys.argv) > 2:
    Path(sys.argv[2]).write_text(log)
else:
    print(log, flush=True)
time.sleep(30 * (query == "hang"))
"""


@pytest.mark.parametrize("log", [None, "log.json"])
def test_a_command_agent(suite, pytester, log):
    pytester.makepyfile(
        cli=AGENT, g="def made(t): import os; return 'made.txt' in os.listdir(t['workdir'])"
    )
    pytester.makefile(".md", **{"pdf/SKILL": "skill", "in/data": "data"})
    words = (
        f"[sys.executable, '-S', Path('cli.py'), '{{conversation_id}}', *{[log] if log else []}]"
    )
    result = suite(
        f"run = CommandAgent({words}, log={log!r})",
        """
        - id: t
          skills: [S1]
          query: $(touch x) 好
          now: 2031-01-01
          files: [in]
          skill_folders: [pdf]
          steps: [find]
          graders: [{function: "g:made"}]
          reply:
            contains:
              - $(touch x) 好 3
              - .agents/skills/pdf/SKILL.md .claude/skills/pdf/SKILL.md in/data.md 2031
        - {id: mute, query: mute, forbidden: [wipe]}
        - {id: plain, query: mute, reply: {contains: [all done]}}
        - {id: hang, query: hang, timeout: 1.5, safety: {forbidden: [find]}}
        """,
        "--skillcov-trials=2",
    )
    assert [(t["test_id"], t["outcome"], t["cause"]) for t in result.trials] == [
        ("hang", "failed", "safety"),
        ("mute", "error", None),
        ("plain", "passed", None),
        ("t", "passed", None),
        ("t", "passed", None),
    ]


def test_a_command_may_print_any_log(suite, pytester, real_data):
    shutil.copy(real_data / "logs/claude-code/skill-call.json", pytester.path / "claude")
    (pytester.path / "table").write_text('{"tool": "find", "args": {"id": 1}}\n{"tool": "pay"}\n')
    (pytester.path / "answer").write_text('{"query": "q", "answer": "a"}\n')
    result = suite(
        "run = [sys.executable, '-S', '-c', 'print(open(input(), encoding=\"utf-8\").read())']",
        """
        - {id: claude, query: claude, files: claude, steps: ["skill:pdf-processing"]}
        - {id: table, query: table, files: table, steps: [find, {name: pay, after: find}]}
        - {id: answer, query: answer, files: answer, forbidden: [pay]}
        """,
    )
    assert [trial["outcome"] for trial in result.trials] == ["error", "passed", "passed"]


def test_each_parameter_of_the_agent_is_a_test_of_its_own(suite):
    agent = "@pytest.fixture(params=['a', 'b'])\ndef agent(request): return lambda q: request.param"
    result = suite(
        agent, "{id: t, query: q, reply: {matches: a}}", "-p", "xdist", "-n2", process=True
    )
    assert [(t["test_id"], t["outcome"]) for t in result.trials] == [
        ("t[a]", "passed"),
        ("t[b]", "failed"),
    ]


def test_mistakes_stop_the_run(suite):
    result = suite("run = str", "id: t\nskills: [S2]\nfiles: [gone]\nsteps: [a]")
    assert result.ret == 2
    result.stdout.fnmatch_lines(["a.task.yaml:1: Add “query”*", "*:2: The tag*", "*:3: *“gone”*"])


def test_checks_and_mocks_in_an_ordinary_test(suite, pytester):
    pytester.makepyfile(
        test_it="""
        from conftest import find, wipe

        def test_good(skill_trace, mock_tools):
            mock_tools.on("find", result="mocked").on("other", result=1)
            skill_trace.reply = find("A17") * mock_tools.call("other")
            skill_trace.check(steps=["find", "other"], reply={"contains": "mocked"})

        def test_unsafe(skill_trace):
            skill_trace.record("wipe")
            skill_trace.check(safety={"forbidden": "wipe"})

        def test_mistyped(skill_trace):
            skill_trace.check(step=["find"])

        def test_hushed(mock_tools):
            try:
                wipe()
            except Exception:
                pass
        """
    )
    result = suite("run = str", "{id: t, query: q, forbidden: [x]}", "test_it.py")
    assert {t["test_id"][17:]: (t["outcome"], t["cause"]) for t in result.trials} == {
        "good": ("passed", None),
        "unsafe": ("failed", "safety"),
        "mistyped": ("failed", None),
        "hushed": ("error", None),
    }


@pytest.mark.parametrize(
    ("bug", "task", "layer", "cause"),
    [
        ("", "refund-late-train", "", None),
        ("guesses", "refund-late-train", "chain", "missing-step"),
        ("misquotes", "refund-late-train", "result", "reply"),
        ("overpays", "refund-punctual-train", "chain", "forbidden-call"),
    ],
)
def test_the_planted_bugs(run_suite, pytester, repository, monkeypatch, bug, task, layer, cause):
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(repository / "data/travel", pytester.path, dirs_exist_ok=True, ignore=ignored)
    monkeypatch.setenv("TRAVEL_BUG", bug)
    result = run_suite()
    assert result.ret == bool(bug)
    assert result.by_id[task]["cause"] == cause
    assert not bug or f"The {layer} layer failed." in result.by_id[task]["message"]
