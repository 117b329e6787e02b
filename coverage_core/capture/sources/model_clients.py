"""The OpenAI and Anthropic clients, for home-made loops. Both are built on the same base class.

They have no hook for this, so we wrap the two methods through which every request and every
parsed response or chunk passes, whether the client is plain or async.
"""

import re
from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from coverage_core.capture import stand_ins
from coverage_core.capture.heard import Heard, Sighting, fault_text
from coverage_core.capture.hooks import ANTHROPIC, OPENAI, guarded, wrap
from coverage_core.capture.model_calls import ModelCall, is_forced, results_in
from coverage_core.capture.sources.streams import StreamedResponse
from coverage_core.capture.values import as_text
from coverage_core.ingest.offers import offers_in
from coverage_core.ingest.values import Json, mapping, mappings, parsed

__tracebackhide__ = True

# The last two are Anthropic's paths on Bedrock and Vertex.
_MODEL_PATH = re.compile(r"/(chat/completions|responses|messages|invoke[\w-]*)$|awPredict$")
_open: WeakKeyDictionary[Any, tuple[ModelCall, StreamedResponse | None]] = WeakKeyDictionary()


def hear(module: Any) -> None:
    """Listen to all clients of the package, those that exist already among them."""
    source = OPENAI if module.__name__ == "openai" else ANTHROPIC

    def build(heard: Heard, original: Any, client: Any, options: Any, **kwargs: Any) -> Any:
        request = original(client, options, **kwargs)
        with guarded(source):
            if not (body := _body_of(request)):
                return request
            call = _asked(heard, source, body)
            if heard.replaced and _replace_results(heard, body):
                options = copy(options)
                options.json_data, options.extra_json = body, None
                request = original(client, options, **kwargs)
            streams = body.get("stream") or "stream" in request.url.path.rpartition("/")[2]
            _open[request] = call, StreamedResponse() if streams else None
        return request

    def parse(_: Heard, original: Any, *args: Any, **kwargs: Any) -> Any:
        with guarded(source):
            _note_response(kwargs["response"].request, kwargs["data"])
        return original(*args, **kwargs)

    wrap(module._base_client.BaseClient, "_build_request", build)
    wrap(module._base_client.BaseClient, "_process_response_data", parse)
    _hear_raw_responses(module, source)


def _hear_raw_responses(module: Any, source: str) -> None:
    """Hear the responses whose body the loop reads itself, which the client never parses."""

    def note(response: Any) -> None:
        with guarded(source):
            found = _open.get(response.request)
            is_json = "json" in response.headers.get("content-type", "")
            if found and not found[1] and is_json and response.is_closed:
                _note_response(response.request, msgspec.json.decode(response.content))

    def receive(_: Heard, original: Any, *args: Any, **kwargs: Any) -> Any:
        with guarded(source):
            if "x-stainless-raw-response" in kwargs["response"].request.headers:
                note(kwargs["response"])
        return original(*args, **kwargs)

    def read(_: Heard, original: Any, response: Any) -> Any:
        content = original(response)
        note(response.http_response)
        return content

    async def await_read(_: Heard, original: Any, response: Any) -> Any:
        content = await original(response)
        note(response.http_response)
        return content

    def iterate(_: Heard, original: Any, response: Any, *args: Any, **kwargs: Any) -> Any:
        with guarded(source):
            if response.http_request in _open:
                raise NotImplementedError  # Its parts are not kept, so the user gets a notice.
        return original(response, *args, **kwargs)

    clients, responses = module._base_client, module._response
    for client, response, reading in (
        (clients.SyncAPIClient, responses.APIResponse, read),
        (clients.AsyncAPIClient, responses.AsyncAPIResponse, await_read),
    ):
        wrap(client, "_process_response", receive)
        wrap(response, "read", reading)
        for name in ("iter_bytes", "iter_text", "iter_lines"):
            wrap(response, name, iterate)


def _note_response(request: Any, data: object) -> None:
    if found := _open.get(request):
        call, stream = found
        _answered(call, stream, mapping(data))
        if stream is None:
            del _open[request]  # A raw response may be parsed as well.
        if stand_ins.overseer:
            stand_ins.overseer.vet(call, streamed=stream is not None)


def _body_of(request: Any) -> Json | None:
    """Return a copy of what is sent, if it asks a model to go on with a conversation."""
    path = request.url.path
    if request.method != "POST" or not _MODEL_PATH.search(path) or "count-tokens" in path:
        return None
    body = mapping(msgspec.json.decode(request.content))
    return body if "messages" in body or "input" in body else None


def _messages(body: Json) -> list[Json]:
    given = body.get("messages") or body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else mappings(given)


def _asked(heard: Heard, source: str, body: Json) -> ModelCall:
    offered = offers_in(body.get("tools") or body.get("functions"))
    call = ModelCall(heard, source, offered, as_text(body.get("model")))
    call.forced = is_forced(offered, body.get("tool_choice") or body.get("function_call"))
    instructions = body.get("system") or body.get("instructions")
    for request, result in call.ask(_messages(body), instructions=instructions):
        if heard.last_run.get(request.call.tool, 0) < request.began:  # no hook saw the tool run
            _ask_stand_ins(heard, request, result)
    return call


def _answered(call: ModelCall, stream: StreamedResponse | None, data: Json) -> None:
    if stream:
        with call.heard.lock:
            stream.add(data)
            call.grow(stream.so_far)
    elif "choices" in data:
        choices = mappings(data["choices"])[:1]
        messages = [mapping(choice.get("message")) | {"role": "assistant"} for choice in choices]
        call.answer(messages, mapping(data.get("usage")))
    else:
        message = {"role": "assistant", "content": data.get("content")}
        call.answer(mappings(data.get("output")) or [message], mapping(data.get("usage")))


def _ask_stand_ins(heard: Heard, request: Sighting, result: Json) -> None:
    """The tool has run, but a stand-in may still choose what the model is told."""
    call = request.call
    try:
        answer, failed = stand_ins.late_answer_for(call.tool, mapping(parsed(call.args))), False
    except Exception as error:
        answer, failed = f"Error: {fault_text(error)}", True
    if answer is stand_ins.REAL and stand_ins.overseer:
        answer = stand_ins.overseer.relay(call)
    if answer is not stand_ins.REAL:
        request.finish(answer, failed)
        heard.replaced[repr(result)] = call.result or "", failed


def _replace_results(heard: Heard, body: Json) -> bool:
    """Put the stand-ins' answers into a request, whose history has the real results each time."""
    changed = False
    for message in _messages(body):
        for _, result in results_in(message):
            if found := heard.replaced.get(repr(result)):
                result["output" if "output" in result else "content"], changed = found[0], True
                if "tool_use_id" in result:
                    result["is_error"] = found[1]
    return changed
