"""Synthetic logs: one conversation, as each format spells it."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import pytest

from coverage_core.ingest.failures import call_status
from coverage_core.ingest.inputs import read_inputs
from coverage_core.ingest.source import ReadOptions
from coverage_core.records import RunInfo, Trace, Trial

START = 1_767_571_200
TRACE_ID = "0af7651916cd43dd8448eb211c80319c"


@dataclass
class Talk:
    query: str = "Any trains to 杭州?"
    reply: str = "One leaves at 9:05."
    steps: list = field(  # tool, arguments, whether it failed
        default_factory=lambda: [("search", {"to": "杭州"}, False), ("book", {"seats": 2}, True)]
    )
    note: str = "fine"  # ends each result

    def calls(self):
        for number, (tool, args, failed) in enumerate(self.steps, 1):
            yield (
                number,
                f"call_{number}",
                tool,
                args,
                f"Error: {self.note}" if failed else self.note,
                failed,
            )


def at(second):
    return datetime.fromtimestamp(START + second, UTC).isoformat()


def chat(talk):
    messages = [{"role": "user", "content": talk.query}]
    for _, id, tool, args, result, _ in talk.calls():
        function = {"name": tool, "arguments": json.dumps(args, ensure_ascii=False)}
        call = {"id": id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": id, "content": result})
    return [*messages, {"role": "assistant", "content": talk.reply}]


def openai(talk):
    return [{"trace_id": TRACE_ID, "model": "m", "messages": chat(talk)}]


def responses(talk):
    items = [{"role": "user", "content": talk.query}]
    for _, id, tool, args, result, _ in talk.calls():
        items.append({"type": "reasoning", "summary": []})
        items.append(
            {"type": "function_call", "call_id": id, "name": tool, "arguments": json.dumps(args)}
        )
        items.append({"type": "function_call_output", "call_id": id, "output": result})
    said = [{"type": "output_text", "text": talk.reply}]
    output = [{"type": "message", "role": "assistant", "content": said}]
    return [{"trace_id": TRACE_ID, "input": items, "output": output}]


def blocks(talk):
    messages = [{"role": "user", "content": talk.query}]
    for _, id, tool, args, result, failed in talk.calls():
        use = {"type": "tool_use", "id": id, "name": tool, "input": args}
        answer = {"type": "tool_result", "tool_use_id": id, "content": result, "is_error": failed}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
    return [*messages, {"role": "assistant", "content": [{"type": "text", "text": talk.reply}]}]


def anthropic(talk):
    return [{"trace_id": TRACE_ID, "model": "m", "messages": blocks(talk)}]


def claude_code(talk):
    return [
        {"type": message["role"], "sessionId": TRACE_ID, "uuid": f"u{n}", "parentUuid": f"u{n - 1}"}
        | {"timestamp": at(n), "message": message}
        for n, message in enumerate(blocks(talk))
    ]


def gemini_cli(talk):
    lines = [{"sessionId": TRACE_ID, "projectHash": "p", "startTime": at(0)}]
    lines.append({"id": "q", "type": "user", "content": [{"text": talk.query}]})
    for n, id, tool, args, result, failed in talk.calls():
        call = {"id": id, "name": tool, "args": args, "status": "error" if failed else "success"}
        call["result"] = [{"functionResponse": {"id": id, "response": {"output": result}}}]
        lines.append({"id": f"m{n}", "type": "gemini", "timestamp": at(n), "toolCalls": [call]})
    return [*lines, {"id": "r", "type": "gemini", "content": talk.reply, "model": "m"}]


def mcp(talk):
    lines = [{"jsonrpc": "2.0", "id": 0, "method": "initialize"}]
    for n, _, tool, args, result, failed in talk.calls():
        params = {"name": tool, "arguments": args, "_meta": {"test_id": "t"}}
        answer = {"content": [{"type": "text", "text": result}], "isError": failed}
        lines.append({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params})
        lines.append({"jsonrpc": "2.0", "id": n, "result": answer})
    return lines


def spans(talk):
    """Number, name, input, output and failure. The root is number 0, and ends last."""
    for n, _, tool, args, result, failed in talk.calls():
        yield n, tool, args, result, failed
    yield 0, "agent", talk.query, talk.reply, False


def inference(n, name, given, result):
    kind = {"openinference.span.kind": "TOOL" if n else "AGENT"} | (
        {"tool.name": name} if n else {}
    )
    return kind | {"input.value": json.dumps(given) if n else given, "output.value": result}


def gen_ai(n, name, given, result):
    if n:
        call = {"name": name, "call.arguments": json.dumps(given), "call.result": result}
        return {"gen_ai.operation.name": "execute_tool"} | {
            f"gen_ai.tool.{k}": v for k, v in call.items()
        }
    return {"gen_ai.operation.name": "invoke_agent"} | {
        f"gen_ai.{way}.messages": json.dumps(
            [{"role": role, "parts": [{"type": "text", "content": said}]}]
        )
        for way, role, said in (("input", "user", given), ("output", "assistant", result))
    }


def otlp(talk):
    lines = []
    for n, name, given, result, failed in spans(talk):
        pairs = gen_ai(n, name, given, result).items()
        span = {"traceId": TRACE_ID, "spanId": f"{n:016x}", "parentSpanId": "0" * 16 if n else ""}
        span |= {"name": "span", "status": {"code": 2} if failed else {}}
        span |= dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano"), f"{START + n}000000000")
        span["attributes"] = [{"key": key, "value": {"stringValue": value}} for key, value in pairs]
        lines.append({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    return lines


def otel_sdk(talk):
    return [
        {"name": "span", "context": {"trace_id": f"0x{TRACE_ID}", "span_id": f"0x{n}"}}
        | {"parent_id": "0x0" if n else None, "start_time": at(n), "end_time": at(n + 1)}
        | {"status": {"status_code": "ERROR" if failed else "UNSET"}}
        | {"attributes": gen_ai(n, name, given, result)}
        for n, name, given, result, failed in spans(talk)
    ]


def phoenix(talk):
    return [
        {"name": "span", "context.trace_id": TRACE_ID, "context.span_id": f"s{n}"}
        | {"parent_id": "s0" if n else None, "start_time": at(n), "end_time": at(n + 1)}
        | {"span_kind": "TOOL" if n else "AGENT", "status_code": "ERROR" if failed else "OK"}
        | {f"attributes.{key}": value for key, value in inference(n, name, given, result).items()}
        for n, name, given, result, failed in spans(talk)
    ]


def jaeger(talk):
    listed = [
        {"traceID": TRACE_ID.lstrip("0"), "spanID": f"s{n}", "operationName": "span"}
        | {"references": [{"spanID": "s0"}] if n else [], "startTime": (START + n) * 10**6}
        | {
            "tags": [
                {"key": key, "value": value}
                for key, value in (gen_ai(n, name, given, result) | {"error": failed}).items()
            ]
        }
        for n, name, given, result, failed in spans(talk)
    ]
    return [{"data": [{"spans": listed}]}]


def langfuse(talk):
    return [
        {"id": f"s{n}", "traceId": TRACE_ID, "parentObservationId": "s0" if n else None}
        | {"type": "TOOL" if n else "SPAN", "name": name, "startTime": at(n), "endTime": at(n + 1)}
        | {"input": given, "output": result, "level": "ERROR" if failed else "DEFAULT"}
        for n, name, given, result, failed in spans(talk)
    ]


def langsmith(talk):
    return [
        {"id": f"s{n}", "trace_id": TRACE_ID, "parent_run_id": "s0" if n else None, "name": name}
        | {"run_type": "tool" if n else "chain", "start_time": at(n), "end_time": at(n + 1)}
        | {"inputs": given if n else {"input": given}, "outputs": {"output": result}}
        | {"error": result if failed else None}
        for n, name, given, result, failed in spans(talk)
    ]


def tau_bench(talk):
    return [{"task_id": 7, "trial": 0, "reward": 1.0, "info": {}, "traj": chat(talk)}]


def flagged(talk, call_key, answer_key, error):
    messages = [{"role": "user", "content": talk.query}]
    for _, id, tool, args, result, failed in talk.calls():
        call = {"id": id, call_key: tool, "arguments": args}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append(
            {"role": "tool", answer_key: id, "content": result, "error": failed and error}
        )
    return [*messages, {"role": "assistant", "content": talk.reply}]


def tau2_bench(talk):
    simulation = {"id": TRACE_ID, "task_id": "7", "trial": 0, "termination_reason": "user_stop"}
    simulation |= {"reward_info": {"reward": 1.0}, "messages": flagged(talk, "name", "id", True)}
    return [
        {"info": {"agent_info": {"llm": "m"}}, "tasks": [{"id": "7"}], "simulations": [simulation]}
    ]


def inspect(talk):
    sample = {"id": 7, "epoch": 1, "scores": {"match": {"value": "C", "explanation": talk.note}}}
    sample["messages"] = flagged(talk, "function", "tool_call_id", {"type": "unknown"})
    return [
        {
            "status": "success",
            "eval": {"task": "trains", "model": "m"},
            "plan": {},
            "samples": [sample],
        }
    ]


def promptfoo(talk):
    calls = [
        {"name": tool, "input": args, "output": result, "is_error": failed}
        for _, _, tool, args, result, failed in talk.calls()
    ]
    graded = [{"score": 1, "reason": talk.note, "assertion": {"type": "contains"}}]
    row = {"success": True, "score": 1, "testIdx": 0, "testCase": {"description": "trains"}}
    row |= {"gradingResult": {"componentResults": graded}, "provider": {"id": "m"}}
    row |= {"prompt": {"raw": talk.query}, "vars": {"query": talk.query}}
    row["response"] = {"output": talk.reply, "metadata": {"toolCalls": calls}}
    return [{"results": {"timestamp": at(0), "results": [row], "stats": {"successes": 1}}}]


def skill_eval(talk):
    log = [{"type": "agent_start", "instruction": talk.query, "timestamp": at(0)}]
    log.append({"type": "agent_result", "output": talk.reply, "timestamp": at(1)})
    trial = {"trial_id": 1, "reward": 0.5, "session_log": log}
    trial["grader_results"] = [{"grader_type": "llm_rubric", "score": 0.5, "details": talk.note}]
    trial["tools_used"] = [tool for tool, _, _ in talk.steps]
    return [{"task": "trains", "pass_rate": 0.5, "trials": [trial]}]


SPELLINGS = [openai, responses, anthropic, claude_code, gemini_cli, mcp, otlp, otel_sdk, phoenix]
SPELLINGS += [jaeger, langfuse, langsmith, tau_bench, tau2_bench, inspect, promptfoo, skill_eval]


def _logged(spelling, **talk):
    return spelling(Talk(**talk))


@pytest.fixture(scope="session")
def logs():
    """By name, a function from the fields of `Talk` to a log's records."""
    return {spelling.__name__: partial(_logged, spelling) for spelling in SPELLINGS}


@pytest.fixture(scope="session", params=[spelling.__name__ for spelling in SPELLINGS])
def spelling(request):
    return request.param


class Read:
    def __init__(self, path, options):
        records = []
        for reading in read_inputs([path], ReadOptions(**options)):
            records += reading.records
            self.format, self.notes = reading.format, " ".join(reading.source.notes)
        self.traces, self.trials, self.runs = (
            [record for record in records if isinstance(record, kind)]
            for kind in (Trace, Trial, RunInfo)
        )
        self.calls = [call for trace in self.traces for call in trace.calls]
        self.steps = [(call.tool, call_status(call.status, call.result)) for call in self.calls]
        self.outcomes = [(trial.test_id, trial.outcome) for trial in self.trials]


@pytest.fixture(scope="session")
def read_log(tmp_path_factory):
    """Reads a path, bytes, text, an object as JSON, or a list as JSON Lines."""
    folder = tmp_path_factory.mktemp("logs")

    def read(content, name="log", **options):
        if isinstance(content, list | dict):
            records = content if isinstance(content, list) else [content]
            content = "".join(json.dumps(record) + "\n" for record in records)
        if isinstance(content, str | bytes):
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
            content = folder / name
        return Read(content, options)

    return read


@pytest.fixture
def sql(skillcov):
    return lambda query: [
        tuple(row.values()) for row in skillcov("sql", query, "--format", "json").json()
    ]
