"""A scripted model on loopback, which speaks the APIs of OpenAI and Anthropic.

The model's name is its script, in JSON: a list of turns, each a list of tools and arguments.
After the last turn it replies. Each response counts 10 tokens in and 3 out. The argument "$result"
stands for the last tool result, and an empty turn replies with that result.
"""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

REPLY = "It is sunny. The refund failed."


@contextmanager
def model_server():
    """Gives the server. It has its `url`, and the bodies of all `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        calls, text = _next_move(body)
        api = _chat if "chat" in self.path else _responses if "resp" in self.path else _anthropic
        whole, events = api(calls, text)
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events
        )
        content = (stream if body.get("stream") else json.dumps(whole)).encode()
        self.send_response(200)
        kind = "text/event-stream" if body.get("stream") else "application/json"
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _next_move(body):
    """A model whose name is no script says its name."""
    if not body["model"].startswith("["):
        return [], body["model"]
    history = json.dumps(body.get("messages") or body["input"])
    for number, turn in enumerate(json.loads(body["model"])):
        if f"call_{number}_" not in history:
            result = _last_result(body)
            calls = [
                (
                    f"call_{number}_{n}",
                    tool,
                    json.dumps(args).replace('"$result"', json.dumps(result)),
                )
                for n, (tool, args) in enumerate(turn)
            ]
            return calls, None if calls else f"I found: {result}"
    return [], REPLY


def _last_result(body):
    said = body.get("messages") or body["input"]
    while not isinstance(said, str):
        said = said[-1] if isinstance(said, list) else said.get("content") or said.get("output", "")
    return said


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _chat(calls, text):
    listed = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": args}}
        for id, name, args in calls
    ]
    head = {"id": "c", "created": 1, "model": "scripted", "object": "chat.completion"}
    usage = {"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13}
    reason = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": text, "tool_calls": listed or None}
    whole = head | {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}
    deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(text or "") if half)]
    for index, (id, name, args) in enumerate(calls):
        start = {"index": index, "id": id, "type": "function"}
        deltas.append({"tool_calls": [start | {"function": {"name": name, "arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": half}}]}
            for half in _halves(args)
        ]
    head["object"] = "chat.completion.chunk"
    chunks = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    return whole | {"usage": usage}, [*chunks, head | {"choices": [], "usage": usage}]


def _responses(calls, text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    items = [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": args}
        for id, name, args in calls
    ] or [
        {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
        | {"content": content}
    ]
    usage = {"input_tokens": 10, "output_tokens": 3, "total_tokens": 13}
    usage |= {"input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}}
    usage |= {"output_tokens_details": {"reasoning_tokens": 0}}
    head = {"id": "r", "object": "response", "created_at": 1, "model": "scripted", "output": []}
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events = [{"type": "response.created", "response": head}]
    for stage in ("added", "done"):
        events += [
            {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
            for index, item in enumerate(items)
        ]
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def _anthropic(calls, text):
    blocks = [
        {"type": "tool_use", "id": id, "name": name, "input": json.loads(args)}
        for id, name, args in calls
    ] or [{"type": "text", "text": text}]
    head = {"id": "m", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    usage = {"input_tokens": 10, "output_tokens": 1}
    events = [{"type": "message_start", "message": head | {"usage": usage}}]
    for index, block in enumerate(blocks):
        empty = block | ({"input": {}} if calls else {"text": ""})
        kind, key = ("input_json_delta", "partial_json") if calls else ("text_delta", "text")
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [
            {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: half}}
            for half in _halves(calls[index][2] if calls else text)
        ]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 3}})
    whole = head | stop | {"content": blocks, "usage": usage | {"output_tokens": 3}}
    return whole, [*events, {"type": "message_stop"}]
