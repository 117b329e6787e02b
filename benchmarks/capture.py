"""What capture adds to one tool call and the model call that asks for it, in each framework.

The agents are those of the tests. Each figure is the difference in CPU time between the quickest
of several conversations that are recorded, their summary included, and the quickest of those that
are not. The two take turns, so that a busy machine slows both. In the latter the hooks are idle.
"""

import asyncio
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.timing import Bench, Row

CONVERSATIONS, CALLS = 15, 10


def run(bench: Bench) -> None:
    figures = bench.folder / "capture.json"
    bench.function("all conversations", "library", measure, bench.scale, figures)
    for name, (without, heard) in json.loads(figures.read_text()).items():
        added = f"{(heard - without) * 1000:+.2f} ms on {without * 1000:.2f} ms a call"
        bench.record(Row(f"capture, {name}: {added}", "plugin", heard - without))


def measure(scale: int, figures: str) -> None:
    """Runs in a process of its own, because hooks cannot be taken off again."""
    import agents

    from coverage_core.capture.hooks import notices, start_capture
    from coverage_core.capture.recording import recording_to
    from coverage_core.plugin.trace import SkillTrace
    from tests.capture import agents_under_test as built
    from tests.capture.model_server import model_server
    from tests.frameworks import scripted_agents as scripted

    script = [[("lookup", {"city": f"Town {number}"})] for number in range(CALLS)]

    def seconds_a_call(converse: Callable[[], object], capture: bool) -> float:
        """A larger scale has more conversations in one test."""
        began = time.process_time()
        with recording_to(noted := SkillTrace() if capture else None):
            for _ in range(scale):
                converse()
        if noted and (len(noted.calls) != CALLS * scale or notices):
            sys.exit(f"{len(noted.calls)} calls were heard. {notices}")
        return (time.process_time() - began) / CALLS / scale

    def quickest(converse: Callable[[], object]) -> list[float]:
        pairs = [
            (seconds_a_call(converse, False), seconds_a_call(converse, True))
            for _ in range(max(CONVERSATIONS // scale, 3))
        ]
        return [min(seconds) for seconds in zip(*pairs, strict=True)]

    with model_server() as server:
        given = script, built.TOOLS, server.url
        conversations: dict[str, Callable[[], object]] = {
            "LangGraph": lambda: built.langchain(*given, how="fake"),
            "OpenAI Agents SDK": lambda: asyncio.run(
                agents.Runner.run(scripted.openai_agent(script), "Hi", max_turns=CALLS + 1)
            ),
            "Pydantic AI": lambda: asyncio.run(scripted.pydantic_agent(script).run("Hi")),
            "MCP client": lambda: built.mcp_client(*given),
            "OpenAI client": lambda: built.openai_chat(*given),
            "OpenAI client, streamed": lambda: built.openai_chat(*given, streamed=True),
            "Anthropic client": lambda: built.anthropic_loop(*given),
            "OpenTelemetry": lambda: built.spans(*given),
        }
        start_capture()
        both = {name: quickest(converse) for name, converse in conversations.items()}
    Path(figures).write_text(json.dumps(both))
