"""Synthetic production traffic: invented requests, answered by the example agent."""

import re
import tomllib
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from travel_agent import Agent

from coverage_core.capture.recording import recording_to
from coverage_core.plugin.trace import SkillTrace
from coverage_core.records import Trace
from demo_history.suite import as_if_by_a_model

WEEKS = 6
OUTAGES = {"weather": 0.15, "transport": 0.03, "hotel": 0.02, "booking": 0.02}


def traces(start: datetime, rng: Random) -> Iterator[Trace]:
    topics = tomllib.loads(Path(__file__).with_name("requests.toml").read_text(encoding="utf-8"))
    slots = topics.pop("slots")
    for week in range(WEEKS):
        for topic in topics.values():
            first, last = topic["weekly"]
            for _ in range(round(first + (last - first) * week / (WEEKS - 1))):
                at = start + timedelta(weeks=week, days=rng.randrange(7), hours=rng.uniform(7, 23))
                wording = rng.choice(topic["wordings"])
                if not topic.get("bare"):
                    wording = f"{{opening}}{wording}{{closing}}"
                request = re.sub(r"{(\w+)}", lambda slot: rng.choice(slots[slot[1]]), wording)
                yield _answered(request.lower() if rng.random() < 0.2 else request, at, rng)


def _answered(request: str, at: datetime, rng: Random) -> Trace:
    agent, noted = Agent(at.date()), SkillTrace()
    agent.tools.down = {service for service, share in OUTAGES.items() if rng.random() < share}
    with recording_to(noted):
        noted.talking_to(agent)(request)
    return as_if_by_a_model(noted.trace, at.timestamp(), rng)
