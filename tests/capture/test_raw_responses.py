"""A loop may read a response's body itself, without having the client parse it."""

import asyncio
import json

import anthropic
import openai
import pytest

from coverage_core.capture.heard import notices

ASKED = {
    "model": json.dumps([[("lookup", {"city": "Oslo"})]]),
    "messages": [{"role": "user", "content": "Rain?"}],
    "max_tokens": 9,
}


def endpoint(client, server):
    made = client(api_key="none", base_url=server.url)
    return made.chat.completions if hasattr(made, "chat") else made.messages


@pytest.mark.parametrize("client", [openai.OpenAI, anthropic.Anthropic])
def test_a_raw_response_is_heard_once(client, noted, server):
    model = endpoint(client, server)
    model.with_raw_response.create(**ASKED)
    model.with_raw_response.create(**ASKED).parse()
    with model.with_streaming_response.create(**ASKED) as response:
        response.json()
    assert (noted.tools, noted.trace.input_tokens) == (["lookup"] * 3, 30)


@pytest.mark.parametrize("client", [openai.AsyncOpenAI, anthropic.AsyncAnthropic])
def test_a_raw_response_is_heard_when_awaited(client, noted, server):
    async def ask():
        model = endpoint(client, server)
        await model.with_raw_response.create(**ASKED)
        async with model.with_streaming_response.create(**ASKED) as response:
            await response.json()

    asyncio.run(ask())
    assert noted.tools == ["lookup"] * 2


def test_a_body_that_is_read_in_parts_gives_a_notice(noted, server):
    model = endpoint(openai.OpenAI, server).with_streaming_response
    with model.create(**ASKED, stream=True) as response:
        assert "lookup" in "".join(response.iter_lines())
    assert "calls may be missing" in notices.pop("OpenAI client")
