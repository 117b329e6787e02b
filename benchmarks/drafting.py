"""`skillcov init` on the synthetic tool definitions of a large MCP server."""

import json

from benchmarks.timing import Bench

USUAL_TOOLS = 500


def run(bench: Bench) -> None:
    count = USUAL_TOOLS * bench.scale
    tools = [
        {
            "name": f"tool_{bench.seed}_{number}",
            "description": f"Looks up the records of kind {number}.",
            "inputSchema": {"type": "object", "properties": {f"id_{number}": {"type": "string"}}},
        }
        for number in range(count)
    ]
    (bench.folder / "tools.json").write_text(json.dumps({"tools": tools}), encoding="utf-8")
    bench.skillcov(f"init on {count:,} tools", "init", "tools.json")
