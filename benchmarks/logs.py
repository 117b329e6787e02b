"""Chat and OTLP logs, beside the `json` + pandas scripts that one would write for them."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.timing import Bench

USUAL_BYTES = 100 * 10**6
CITIES = ["Ghent", "Lyon", "Porto", "Graz", "Turku", "Kraków", "杭州", "成都", "Leeds", "Bari"]
TOOLS = ["search_transport", "search_hotels", "get_weather", "book_hotel", "get_booking", "think"]
INSTRUCTIONS = "You are a travel assistant. Look things up before you answer, and be brief."
PERSONAL_SHARE = 0.03
SPANS_PER_LINE = 64

Json = dict[str, Any]
Step = tuple[str, str, str, bool]  # tool, arguments, result, whether it failed


def run(bench: Bench) -> None:
    for kind, lines, script in (
        ("chat", synthetic_chats, chat_script),
        ("OTLP", _exports, otlp_script),
    ):
        log, records = bench.folder / f"{kind}.jsonl", lines(random.Random(bench.seed))
        _grow(log, records, USUAL_BYTES * bench.scale)
        work = f"{kind} log of {log.stat().st_size / 1e6:,.0f} MB"
        ours = bench.skillcov(work, "ingest", log, "--production", "--db", f"{kind}.duckdb")
        theirs = bench.function(work, "baseline", script, log)
        stored = re.findall(r"([\d,]+) tool calls", ours.output)[-1].replace(",", "")
        if stored != theirs.output.strip():
            raise RuntimeError(f"{work}: {stored} calls, but the script found {theirs.output}")
        _grow(log, records, USUAL_BYTES * bench.scale * 101 // 100)
        grown = f"the {kind} log again, grown by 1%"
        bench.skillcov(grown, "ingest", log, "--production", "--db", f"{kind}.duckdb")
        log.unlink()


def chat_script(path: str) -> None:
    """Extracts each call with its result. Unlike an ingest, it masks and stores nothing."""
    calls = []
    with Path(path).open(encoding="utf-8") as file:
        for chat in map(json.loads, file):
            messages = chat["messages"]
            query = next((m["content"] for m in messages if m["role"] == "user"), None)
            results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
            for message in messages:
                for call in message.get("tool_calls") or ():
                    result = results.get(call["id"], "")
                    calls.append(
                        {
                            "trace_id": chat["trace_id"],
                            "query": query,
                            "tool": call["function"]["name"],
                            "args": call["function"]["arguments"],
                            "status": "error" if result.startswith("Error") else "ok",
                            "result": result,
                        }
                    )
    _summarise(calls)


def otlp_script(path: str) -> None:
    """The same for the tool spans of an OTLP file."""
    calls = []
    with Path(path).open(encoding="utf-8") as file:
        resources = (resource for line in file for resource in json.loads(line)["resourceSpans"])
        for span in (s for r in resources for scope in r["scopeSpans"] for s in scope["spans"]):
            attributes = {a["key"]: next(iter(a["value"].values())) for a in span["attributes"]}
            if attributes.get("gen_ai.operation.name") == "execute_tool":
                calls.append(
                    {
                        "trace_id": span["traceId"],
                        "started": int(span["startTimeUnixNano"]),
                        "tool": attributes["gen_ai.tool.name"],
                        "args": attributes.get("gen_ai.tool.call.arguments"),
                        "status": "error" if span["status"].get("code") == 2 else "ok",
                        "result": attributes.get("gen_ai.tool.call.result"),
                    }
                )
    _summarise(calls)


def _summarise(calls: list[Json]) -> None:
    import pandas as pd

    by_tool = pd.DataFrame(calls).groupby("tool")["trace_id"].agg(["size", "nunique"])
    print(by_tool["size"].sum())


def _grow(path: Path, records: Iterator[Json], size: int) -> None:
    with path.open("ab") as file:
        for record in records:
            file.write(msgspec.json.format(msgspec.json.encode(record), indent=0) + b"\n")
            if file.tell() >= size:
                return


def _conversation(rng: random.Random) -> tuple[str, list[Step], str]:
    """A synthetic request, the one to eight calls that it took, and the reply."""
    origin, city = rng.sample(CITIES, 2)
    day = f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
    query = f"Any trains from {origin} to {city} on {day}, and a hotel near the station?"
    arguments: Json = {"city": city, "date": day, "max_price": rng.randint(40, 400)}
    if rng.random() < PERSONAL_SHARE:
        arguments["contact"] = f"guest{rng.randint(1, 99_999)}@example.com"
        query += f" You can reach me at {arguments['contact']}."
    steps = []
    for page in range(rng.randint(1, 8)):
        offers = [
            {"id": f"B{rng.randint(1, 9999)}", "price": rng.randint(20, 400)} for _ in range(3)
        ]
        failed = rng.random() < 0.04
        result = "Error: the supplier timed out" if failed else json.dumps({"offers": offers})
        asked = json.dumps(arguments | {"page": page}, ensure_ascii=False)
        steps.append((rng.choice(TOOLS), asked, result, failed))
    return query, steps, f"There are {rng.randint(2, 9)} trains to {city}, and I found a hotel."


def synthetic_chats(rng: random.Random) -> Iterator[Json]:
    """Yield conversations as OpenAI's messages."""
    while True:
        query, steps, reply = _conversation(rng)
        messages: list[Json] = [
            {"role": "system", "content": INSTRUCTIONS},
            {"role": "user", "content": query},
        ]
        for tool, arguments, result, _ in steps:
            call_id = f"call_{rng.getrandbits(96):024x}"
            function = {"name": tool, "arguments": arguments}
            call = {"id": call_id, "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        messages.append({"role": "assistant", "content": reply})
        yield {"trace_id": f"{rng.getrandbits(128):032x}", "model": "m-1", "messages": messages}


def _exports(rng: random.Random) -> Iterator[Json]:
    """Batches as a collector writes them, so that traces run over from line to line."""
    spans = synthetic_spans(rng)
    resource = {"attributes": _pairs({"service.name": "travel-agent"})}
    while True:
        scope = {"scope": {"name": "agent"}, "spans": [next(spans) for _ in range(SPANS_PER_LINE)]}
        yield {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}


def synthetic_spans(rng: random.Random) -> Iterator[Json]:
    """For each call a model's span and a tool's, and then the agent's span around them all."""
    now = 1_767_571_200 * 10**9
    while True:
        query, steps, reply = _conversation(rng)
        began, root = now, f"{rng.getrandbits(64):016x}"
        ids = {"traceId": f"{rng.getrandbits(128):032x}", "parentSpanId": root}
        for tool, arguments, result, failed in steps:
            thinking = {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": "m-1",
                "gen_ai.usage.input_tokens": rng.randint(100, 4000),
                "gen_ai.usage.output_tokens": rng.randint(10, 200),
            }
            calling = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.id": f"call_{rng.getrandbits(96):024x}",
                "gen_ai.tool.call.arguments": arguments,
                "gen_ai.tool.call.result": result,
            }
            for name, attributes in (("chat m-1", thinking), (f"execute_tool {tool}", calling)):
                started, now = now, now + rng.randint(10**6, 10**9)
                status = {"code": 2} if failed and attributes is calling else {}
                own = {"spanId": f"{rng.getrandbits(64):016x}", "status": status}
                yield ids | own | _span(name, started, now, attributes)
        whole = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "travel",
            "gen_ai.input.messages": _said("user", query),
            "gen_ai.output.messages": _said("assistant", reply),
        }
        own = {"traceId": ids["traceId"], "spanId": root, "status": {}}
        yield own | _span("invoke_agent travel", began, now, whole)


def _span(name: str, started: int, ended: int, attributes: Json) -> Json:
    times = {"startTimeUnixNano": str(started), "endTimeUnixNano": str(ended)}
    return {"name": name, "kind": 1, **times, "attributes": _pairs(attributes)}


def _said(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def _pairs(attributes: Json) -> list[Json]:
    return [
        {"key": key, "value": {"stringValue" if isinstance(value, str) else "intValue": str(value)}}
        for key, value in attributes.items()
    ]
